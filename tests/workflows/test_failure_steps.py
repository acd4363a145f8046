"""Steps that wait for a step with `when: failed`."""

import pytest

from mapmill_jobs.core.errors import InvalidRequestError
from tests.workflows.support import build_shell_spec, get_step_states


@pytest.mark.parametrize("outcome", ["succeeded", "failed"])
def test_step_after_failure_step_depends_on_the_steps_before_that(harness, outcome):
    steps = {
        "first": build_shell_spec("true" if outcome == "succeeded" else "false"),
        "alert": build_shell_spec("echo alert", after="first", when="failed"),
        "second_alert": build_shell_spec("true", after="alert", when="failed"),
        "alert_reader": build_shell_spec("cat", input="${alert.output}"),
        "alert_condition": build_shell_spec("true", when="${alert.state} == 'succeeded'"),
        "in_line": build_shell_spec("true", after="second_alert"),
        "joined": {"kind": "delete", "path": "in.txt", "after": ["first", "alert"]},
    }
    on_success, on_failure = ("succeeded", "skipped") if outcome == "succeeded" else ("skipped", "succeeded")
    assert get_step_states(harness.run_workflow(steps, expected_state=outcome)) == {
        "first": outcome,
        **dict.fromkeys(["alert", "second_alert", "alert_reader", "alert_condition"], on_failure),
        **dict.fromkeys(["in_line", "joined"], on_success),
    }


def test_step_after_failure_step_that_names_no_other_runs_on_success(harness):
    steps = {
        "first": build_shell_spec("true"),
        "alert": build_shell_spec("true", when="failed"),
        "last": build_shell_spec("echo 1", after="alert"),
    }
    assert harness.read_output(harness.run_workflow(steps)) == "1\n"


@pytest.mark.parametrize(
    ("fix", "state"), [({"when": "failed"}, "skipped"), ({"after": ["first", "alert"]}, "succeeded")]
)
def test_delete_that_waits_only_for_failure_step_must_state_its_outcome(harness, fix, state):
    steps = {"first": build_shell_spec("true"), "alert": build_shell_spec("true", after="first", when="failed")}
    delete = {"kind": "delete", "path": "in.txt", "after": "alert"}
    with pytest.raises(InvalidRequestError, match="waits only for 'alert'"):
        harness.submit_workflow(steps | {"delete": delete})
    assert get_step_states(harness.run_workflow(steps | {"delete": delete | fix}))["delete"] == state
