"""Shell and Java jobs: one program, run once by the engine's script runner."""

from mapmill_jobs.core.errors import JobError
from mapmill_jobs.execution.context import JobContext, JobResult
from mapmill_jobs.specs.programs import JavaSpec, ShellSpec
from mapmill_jobs.streaming.engine import check_output_names, create_task_context
from mapmill_jobs.streaming.failure_analysis.analysis import analyze_failure
from mapmill_jobs.streaming.file_localization import localize_files
from mapmill_jobs.streaming.phase import Phase, TaskFailedError
from mapmill_jobs.streaming.planning.config_builder import build_config
from mapmill_jobs.streaming.planning.inputs import find_inputs, list_searched_prefixes
from mapmill_jobs.streaming.program_jobs.commands import prepare_command, to_streaming_spec
from mapmill_jobs.streaming.progress import ProgressTracker
from mapmill_jobs.streaming.tasks.program import ProgramTask
from mapmill_jobs.streaming.tasks.task_attempt import TaskId, translate_disk_full
from mapmill_jobs.streaming.tasks.working_directory import FILES_DIRECTORY_NAME


def run(spec: ShellSpec | JavaSpec, context: JobContext) -> JobResult:
    store, paths, files_directory = (context.store, context.paths, context.scratch_directory / FILES_DIRECTORY_NAME)
    streaming_spec = to_streaming_spec(spec)
    config = build_config(streaming_spec)
    with translate_disk_full():
        localize_files(spec.files, spec.archives, store, paths, files_directory)
        program = prepare_command(spec, files_directory, context.host)
    files = context.read_consistently(
        list_searched_prefixes(spec.input, paths), lambda: find_inputs(spec.input, config.input, store, paths)
    )
    job = create_task_context(streaming_spec, context, config, {program.role: program}, files_directory, map_count=1)
    tracker = ProgressTracker(context.observer, map_count=1, reduce_count=0)
    try:
        (result,) = Phase(context, tracker, config.map).run([ProgramTask(job, TaskId("map", 0), files)])
    except TaskFailedError as failure:
        raise JobError(analyze_failure(failure.task, failure.error, streaming_spec, context)) from None
    assert result
    check_output_names(result.uploads, job.output_key)
    summary = {
        "input_files": len(files),
        "input_bytes": sum(file.size for file in files),
        "output_bytes": sum(upload.size for upload in result.uploads),
    }
    return JobResult(result.uploads, tracker.get_counters(), summary, input_files=files)
