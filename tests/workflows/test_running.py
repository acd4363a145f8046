import json

import pytest

from mapmill_jobs.core.errors import RequestError
from mapmill_jobs.specs.redaction import MASK
from tests.support.backend import create_upload
from tests.support.command_line import SUM_REDUCER, WORD_MAPPER
from tests.support.waiting import wait_until
from tests.workflows.support import build_shell_spec, get_step_states, get_steps_by_name

FAILING_STEP = build_shell_spec("echo broken >&2; exit 3")
COUNTER_STEP = build_shell_spec("echo reporter:counter:Lines,Bad.Ones,3 >&2")


def test_step_reads_output_of_previous_step(harness):
    harness.write_file("gutenberg/a.txt", "b a b\nc b a\n")
    harness.write_file("mapper.py", WORD_MAPPER)
    harness.write_file("reducer.py", SUM_REDUCER)
    scripts = {"mapper": "mapper.py", "reducer": "reducer.py", "files": ["mapper.py", "reducer.py"]}
    top = {"mapper": "cat", "reducer": "sh -c 'sort -k2nr | head'", "output": "top10"}
    steps = {"top": {"input": "${count.output}", **top}, "count": {"input": "${books}", **scripts}}

    submitted = harness.submit_workflow(steps, parameters={"books": "gutenberg"})
    job = harness.wait_for_job(submitted)

    assert harness.read_output(job) == "b\t3\na\t2\nc\t1\n"
    assert submitted.output == job.output == "top10"
    assert (job.counters, job.progress.fraction) == ({"words": {"lines": 2}}, 1)
    assert [(step.name, step.after, step.attempts) for step in job.steps] == [("count", [], 1), ("top", ["count"], 1)]
    assert [(listed_job.id, listed_job.step, listed_job.parent) for listed_job in harness.list_child_jobs(job)] == [
        (step.job, step.name, job.id) for step in job.steps
    ]
    assert [listed_job.id for listed_job in harness.backend.jobs.list_jobs(harness.user, parent="none").items] == [
        job.id
    ]
    assert [change.state for change in job.history] == ["queued", "running", "succeeded"]
    assert f"Step 'top' starts, as job {job.steps[1].job}." in harness.deployment.read_log(job)
    assert harness.read_files("job-outputs") == {}


@pytest.mark.parametrize(("workflow", "step"), [({"keep": True}, {}), ({}, {"keep": True})])
def test_keep_preserves_intermediate_output(harness, workflow, step):
    submitted = harness.submit_workflow(
        {"a": build_shell_spec("echo 1", **step), "b": build_shell_spec("cat", input="${a.output}")}, **workflow
    )
    job = harness.wait_for_job(submitted)
    assert (
        harness.read_files(job.steps[0].output)["part-00000"]
        == harness.read_files(submitted.output)["part-00000"]
        == "1\n"
    )


@pytest.mark.parametrize(
    "output_fields", [{"output": "${a.output}/next"}, {"output": "${a.output}", "overwrite": True}]
)
def test_final_output_in_intermediate_directory_is_preserved(harness, output_fields):
    assert (
        harness.read_output(
            harness.run_workflow({"a": build_shell_spec("echo 1"), "b": build_shell_spec("echo 2", **output_fields)})
        )
        == "2\n"
    )


def test_file_moved_into_intermediate_directory_is_preserved(harness):
    harness.write_file("more.txt", "2\n")
    add = {"kind": "move", "path": "more.txt", "to": "${a.output}/more.txt"}
    job = harness.run_workflow(
        {"a": build_shell_spec("echo 1"), "add": add, "b": build_shell_spec("cat", input="${a.output}", after=["add"])}
    )
    assert harness.read_files(job.steps[0].output)["more.txt"] == "2\n"


@pytest.mark.parametrize(
    "script",
    [
        "CREATE EXTERNAL TABLE t (n int) LOCATION '${a.output}'",
        "CREATE EXTERNAL TABLE t (n int) PARTITIONED BY (d int) LOCATION 't';"
        "ALTER TABLE t ADD PARTITION (d=1) LOCATION '${a.output}'",
    ],
)
def test_output_read_by_table_is_preserved(harness, script):
    last = build_shell_spec("cat", input=["${b.output}"], after=["table"])
    table = {"kind": "hive", "script": script}
    job = harness.run_workflow(
        {"a": build_shell_spec("echo 7"), "b": build_shell_spec("echo 8"), "table": table, "last": last}
    )
    assert "the table default.t reads it" in job.steps[0].detail
    assert job.steps[1].output is None
    assert harness.read_output(harness.run_job({"kind": "hive", "script": "SELECT n FROM t"})) == "7\n"


def test_resume_preserves_output_of_succeeded_workflow(harness):
    first = harness.run_workflow({"a": build_shell_spec("echo 1")})
    steps = {"a": build_shell_spec("echo 1"), "b": build_shell_spec("exit ${status}", input="${a.output}")}
    second = harness.run_workflow(steps, resume=first.id, parameters={"status": "1"}, expected_state="failed")
    assert harness.rerun_job(second, parameters={"status": "0"}).steps[0].reused
    assert harness.read_output(first) == "1\n"


def test_resume_preserves_outputs_marked_keep(harness):
    steps = {"a": build_shell_spec("echo 1"), "b": build_shell_spec("exit 1", input="${a.output}")}
    first = harness.run_workflow(steps, keep=True, expected_state="failed")
    harness.run_workflow(steps | {"b": build_shell_spec("cat", input="${a.output}")}, resume=first.id)
    assert harness.read_files(first.steps[0].output)["part-00000"] == "1\n"


def test_intermediate_output_can_be_moved(harness):
    save = {"kind": "move", "path": "${a.output}", "to": "saved", "after": ["b"]}
    job = harness.run_workflow(
        {"a": build_shell_spec("echo 1"), "b": build_shell_spec("cat", input="${a.output}"), "save": save}
    )
    assert harness.read_output(job) == harness.read_files("saved")["part-00000"] == "1\n"


def test_independent_steps_run_concurrently_and_cancel_propagates(harness):
    inner = {"kind": "workflow", "steps": {"c": build_shell_spec("sleep 600")}}
    job = harness.submit_workflow(
        {"a": build_shell_spec("sleep 600"), "b": inner, "last": build_shell_spec("true", after=["a", "b"])}
    )
    wait_until(
        lambda: (
            [listed_job.state for listed_job in harness.backend.jobs.list_jobs(harness.user, kind="shell").items]
            == ["running"] * 2
        )
    )
    assert harness.get_job(job).progress.phase == "a, b"

    cancelled = harness.backend.jobs.cancel_job(harness.user, job.id)

    assert set(get_step_states(cancelled).values()) == {"cancelled"}
    assert [listed_job.state for listed_job in harness.backend.jobs.list_jobs(harness.user).items] == ["cancelled"] * 4
    wait_until(lambda: not harness.backend.flows.list_due_workflows())


def test_cancelled_step_fails_workflow_without_retry(harness):
    job = harness.submit_workflow({"a": build_shell_spec("sleep 600", retries=3)})
    harness.backend.jobs.cancel_job(harness.user, harness.wait_for_step(job, "a", "running").job)
    assert harness.wait_for_job(job, "failed").error.message == "Step 'a' failed. Its job was cancelled."


def test_fifty_workflows_do_not_starve_their_steps(harness):
    jobs = [
        harness.submit_workflow({"a": build_shell_spec(f"echo {n}"), "b": build_shell_spec("cat", input="${a.output}")})
        for n in range(50)
    ]
    assert [harness.read_output(harness.wait_for_job(job)) for job in jobs] == [f"{n}\n" for n in range(50)]


def test_failure_skips_dependent_steps_and_runs_handlers(harness):
    harness.write_file("bad.py", "import sys\nfor line in sys.stdin:\n    1 / 0\n")
    steps = {
        "tell": build_shell_spec("echo ${bad.state}: ${bad.error}", when="failed", output="told"),
        "bad": {"input": "in.txt", "mapper": "bad.py"},
        "next": build_shell_spec("true", after="bad"),
        "apart": build_shell_spec("true"),
        "if_apart_fails": build_shell_spec("true", after="apart", when="failed"),
        "tidy": build_shell_spec("true", when="always"),
    }
    job = harness.run_workflow(steps, expected_state="failed")

    assert get_step_states(job) == {"bad": "failed"} | dict.fromkeys(
        ("tell", "apart", "tidy"), "succeeded"
    ) | dict.fromkeys(("next", "if_apart_fails"), "skipped")
    assert job.error.message.startswith("Step 'bad' failed. The mapper failed at bad.py, line 3")
    assert (job.error.step, job.error.source, job.error.record.text) == ("bad", "1 / 0", "b")
    assert harness.read_files("told")["part-00000"].startswith("failed: The mapper failed at bad.py, line 3")


def test_retries_back_off_exponentially(harness):
    job = harness.run_workflow({"a": FAILING_STEP | {"retries": 2, "backoff_seconds": 0.2}}, expected_state="failed")
    first, second, third = harness.list_child_jobs(job)
    assert (second.created_at - first.finished_at).total_seconds() >= 0.2
    assert (third.created_at - second.finished_at).total_seconds() >= 0.4
    assert (job.steps[0].attempts, job.steps[0].jobs) == (3, [first.id, second.id, third.id])


def test_step_with_late_input_succeeds_on_retry(harness):
    job = harness.submit_workflow(
        {
            "a": build_shell_spec("true"),
            "b": build_shell_spec("cat", input="late", after="a", retries=20, backoff_seconds=0.05),
        }
    )
    assert "'late' does not exist" in harness.wait_for_step(job, "b", "retrying").error
    harness.write_file("late", "here\n")
    assert harness.read_output(harness.wait_for_job(job)) == "here\n"


def test_conditions_read_counters_states_and_parameters(harness):
    steps = {
        "a": COUNTER_STEP,
        "many": build_shell_spec("true", when="${a.counters.Lines.Bad.Ones} > ${limit}"),
        "few": build_shell_spec("true", when="${a.counters.Lines.Bad.Ones} <= ${limit} and ${a.counters.No.Such} == 0"),
        "after_many": build_shell_spec("true", after="many"),
        "join": build_shell_spec("echo ${few.state}", when="${many.state} == succeeded or ${few.state} == 'succeeded'"),
    }
    job = harness.run_workflow(steps, parameters={"limit": 10})
    assert [name for name, state in get_step_states(job).items() if state == "skipped"] == ["many", "after_many"]
    assert harness.read_output(job) == "succeeded\n"


def test_file_steps_delete_move_and_create_directories(harness):
    for path in ("live/old", "live/deep/er/old", "live2/stays", "one"):
        harness.write_file(path, "old")
    steps = {
        "make": build_shell_spec("echo new"),
        "drop": {"kind": "delete", "path": "live", "after": "make"},
        "drop_file": {"kind": "delete", "path": "one"},
        "drop_nothing": {"kind": "delete", "path": "absent"},
        "swap": {"kind": "move", "path": "${make.output}", "to": "live", "after": "drop"},
        "room": {"kind": "mkdir", "path": "a/b"},
    }
    job = harness.run_workflow(steps)
    assert harness.read_files() == {
        "in.txt": "b\na\nb\n",
        "live/_SUCCESS": "",
        "live/part-00000": "new\n",
        "live2/stays": "old",
    }
    assert harness.deployment.store.is_directory(harness.paths.to_key("a/b"))
    assert (job.output, harness.read_output(job)) == ("live", "new\n")


def test_move_does_not_overwrite(harness):
    harness.write_file("taken", "mine")
    job = harness.run_workflow(
        {"swap": {"kind": "move", "path": "in.txt", "to": "taken", "retries": 1, "backoff_seconds": 0}},
        expected_state="failed",
    )
    assert "'taken' already exists" in job.error.message
    assert harness.read_files() == {"in.txt": "b\na\nb\n", "taken": "mine"}


def test_an_output_that_an_earlier_step_deletes_may_exist_at_submit(harness):
    harness.write_file("out/old", "old")
    harness.run_workflow(
        {"clear": {"kind": "delete", "path": "out"}, "a": build_shell_spec("echo 1", output="out", after="clear")}
    )
    assert harness.read_files("out") == {"_SUCCESS": "", "part-00000": "1\n"}


def test_scripts_are_copied_at_submit_but_generated_files_are_not(harness):
    harness.write_file("bin/say.sh", "echo first; cat made lib/word")
    harness.write_file("lib/word", "side\n")
    harness.run_job(build_shell_spec("echo stale", output="made"))
    steps = {
        "make": build_shell_spec(
            "cat", input="gate", output="made", overwrite=True, when="${go}", retries=20, backoff_seconds=0.05
        ),
        "say": build_shell_spec("bin/${verb}.sh", files=["lib", "made/part-00000#made"], after="make"),
    }
    job = harness.submit_workflow(steps, parameters={"verb": "say", "go": True})
    harness.write_file("bin/say.sh", "echo second")
    harness.deployment.store.delete_directory(harness.paths.to_key("lib"))
    harness.write_file("gate", "fresh\n")

    assert harness.read_output(harness.wait_for_job(job)) == "first\nfresh\nside\n"
    assert harness.read_output(harness.rerun_job(job)) == "first\nfresh\nside\n"


def test_steps_refer_to_uploads_by_name(harness):
    files = create_upload("files", "bin/up.sh", "tr a-z A-Z"), create_upload("input", "book.txt", "x\n")
    job = harness.run_workflow({"a": build_shell_spec("bin/up.sh", input="book.txt")}, *files)
    rerun = harness.backend.job_service.rerun_job(harness.user, job.id)
    harness.deployment.store.delete_directory(harness.paths.get_private_directory(job.id))
    assert harness.read_output(job) == harness.read_output(harness.wait_for_job(rerun)) == "X\n"


def test_rerun_starts_from_failed_step(harness):
    inner = {
        "one": build_shell_spec("cat", input="${source}"),
        "two": build_shell_spec("cat; test ${ok} = yes", input="${one.output}"),
    }
    steps = {
        "first": build_shell_spec("echo 1"),
        "nested": {"kind": "workflow", "parameters": {"source": "${first.output}"}, "steps": inner},
        "last": build_shell_spec("cat", input="${nested.output}"),
    }
    failed = harness.run_workflow(steps, parameters={"ok": "no"}, expected_state="failed")
    assert failed.error.message.startswith("Step 'nested' failed. Step 'two' failed.")

    job = harness.rerun_job(failed, parameters={"ok": "yes"})

    assert harness.read_output(job) == "1\n"
    executed_steps = sorted(
        listed_job.step for listed_job in harness.backend.jobs.list_jobs(harness.user, kind="shell").items
    )
    assert executed_steps == ["first", "last", "one", "two", "two"]
    assert (job.steps[0].reused, job.steps[0].job) == (True, failed.steps[0].job)
    assert list(harness.read_files("job-outputs")) == [f"{job.id}/_SUCCESS", f"{job.id}/part-00000"]


def test_rerun_repeats_step_that_changed_or_lost_its_output(harness):
    steps = {
        "a": build_shell_spec("echo ${n}"),
        "b": build_shell_spec("echo b"),
        "c": build_shell_spec("cat ${file}", input=["${a.output}", "${b.output}"]),
    }
    failed = harness.run_workflow(steps, parameters={"n": 1, "file": "absent"}, expected_state="failed")
    harness.deployment.store.delete_directory(harness.paths.to_key(get_steps_by_name(failed)["b"].output))
    job = harness.rerun_job(failed, parameters={"n": 2, "file": "-"})
    assert sorted(harness.read_output(job).split()) == ["2", "b"]


def test_move_rejects_directory_with_reserved_output(harness):
    harness.write_file("all/a", "x")
    other = harness.backend.job_service.submit_job(harness.user, build_shell_spec("sleep 600", output="all/out"))
    failed = harness.run_workflow({"go": {"kind": "move", "path": "all", "to": "moved"}}, expected_state="failed")
    harness.backend.jobs.cancel_job(harness.user, other.id)
    assert "will publish its output in 'all'" in failed.error.message


def test_secrets_are_passed_to_steps_and_redacted(harness):
    steps = {"a": build_shell_spec("echo $ONE ${TWO} | tee /dev/stderr; exit 1", secrets=["TWO=second-secret"])}
    job = harness.run_workflow(steps, secrets={"ONE": "first-secret"}, expected_state="failed")
    assert job.error.stderr == f"{MASK} {MASK}"
    assert (
        "-secret"
        not in job.model_dump_json()
        + harness.deployment.read_log(job)
        + harness.list_child_jobs(job)[0].model_dump_json()
    )


@pytest.mark.parametrize(
    ("step", "message", "field"),
    [
        (build_shell_spec("true", after="b"), "in a cycle: b -> b", "steps.b"),
        (build_shell_spec("true", after="aa"), "no step 'aa' to come after. Did you mean 'a'", "steps.b.after"),
        (build_shell_spec("cat", input="${aa.output}"), "no such step. Did you mean 'a'", "steps.b.input"),
        (build_shell_spec("cat", input="${a.outptu}"), "A step has: output", "steps.b.input"),
        (build_shell_spec("cat", input="${bokos}"), "Did you mean 'books'", "steps.b.input"),
        (build_shell_spec("true", when="${z.state} == failed"), "no such step", "steps.b"),
        (build_shell_spec("true", when="sometimes"), "cannot be read", "steps.b.when"),
        (build_shell_spec("true", retry=1), "Did you mean 'retries'", "steps.b.retry"),
        (build_shell_spec("python3 gone.py | sort", after="a"), "no such file is shipped", "steps.b.command"),
        (build_shell_spec("cat", input="absent"), "does not exist", "steps.b.input"),
        (build_shell_spec("true", output="out"), "Step 'a' writes 'out' too", "steps.b.output"),
        (build_shell_spec("true", output="bin", after="a"), "already exists", "steps.b.output"),
        (build_shell_spec("true", network=True), "Only an administrator", "steps.b.network"),
        (build_shell_spec("true", files="/user/admin/in.txt"), "out of your reach", "steps.b.files"),
        ({"input": "${a.output}", "mapper": "gone.py"}, "no such file is shipped", "steps.b.mapper"),
        ({"input": "${a.output}", "mapper": "bin/bad.py"}, "syntax error", "steps.b.mapper"),
        ({"input": "${a.output}"}, "'mapper' is required", "steps.b.mapper"),
        ({"kind": "remove", "path": "x"}, "no kind of step", "steps.b.kind"),
        ({"kind": "delete", "path": "/shared"}, "is protected", "steps.b.path"),
        ({"kind": "delete", "path": "/user/admin/x"}, "out of your reach", "steps.b.path"),
        ({"kind": "delete", "path": "bin/${empty}"}, "parent directory", "steps.b.path"),
        ({"kind": "workflow", "steps": {"c": build_shell_spec("gone.sh")}}, "Step 'c'", "steps.b.steps.c.command"),
    ],
)
def test_validation_error_names_step_and_stores_nothing(harness, step, message, field):
    harness.write_file("bin/bad.py", "def (\n")
    steps = {"a": build_shell_spec("a.sh", output="out"), "b": step}
    with pytest.raises(RequestError, match=f"^Step 'b'.*{message}") as raised:
        harness.submit_workflow(steps, create_upload("files", "a.sh", "true"), parameters={"books": "x", "empty": ""})
    assert raised.value.field == field
    assert not harness.backend.jobs.list_jobs(harness.user).items
    assert not harness.read_files(f"/.mapmill/{harness.user.name}")


@pytest.mark.parametrize("fields", [{"kind": "workflow"}, {"parameters": {}}])
def test_deeply_nested_spec_is_rejected(harness, fields):
    with pytest.raises(RequestError, match="nested over"):
        harness.run_job(fields | {"steps": {"a": {"env": json.loads("[" * 600 + "]" * 600)}}})


def test_workflow_runs_on_postgresql_and_s3(cluster_service):
    http = cluster_service.create_user().http
    for path, text in {"live/old/part": "old", "up.sh": "tr a-z A-Z"}.items():
        http.put(f"/objects/{path}", content=text)
    steps = {
        "a": build_shell_spec("echo new"),
        "b": build_shell_spec("up.sh", input="${a.output}"),
        "drop": {"kind": "delete", "path": "live", "after": "b"},
        "swap": {"kind": "move", "path": "${b.output}", "to": "live", "after": "drop"},
    }
    job = http.post("/jobs", params={"wait": 50}, json={"kind": "workflow", "steps": steps}, timeout=60).json()
    assert http.get(f"/jobs/{job['id']}/output").text == "NEW\n"
    entries = http.get("/objects", params={"recursive": True}).json()["items"]
    assert [entry["path"] for entry in entries if entry["size"]] == ["live/part-00000", "up.sh"]
