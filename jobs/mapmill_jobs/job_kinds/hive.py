"""HiveQL scripts."""

from mapmill_jobs.job_kinds.query_language import QueryLanguageKind
from mapmill_jobs.output.commit import CommitManifest
from mapmill_jobs.queries.hive.planner import plan_hive_script


class HiveKind(QueryLanguageKind):
    uses_catalog = True

    def can_rerun_after_commit(self, manifest: CommitManifest) -> bool:
        # A script may read the files and tables that it changes.
        return not (manifest.removes_files or manifest.catalogue)


KIND = HiveKind(plan_hive_script)
