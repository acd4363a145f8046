"""examples/workflow, streaming to Hive to shell, by the clock and by a backfill."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.waiting import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/workflow"
RANKS = "1. /home (4)\n2. /docs (3)\n3. /prices (2)\n"


def test_the_example_runs_each_day_once_its_input_is_complete(cli, sdk):
    def get_finished_run(run_count):
        runs = list(sdk.schedules.runs("pages"))
        return len(runs) == run_count and runs[0]["state"] not in ("waiting", "queued", "running") and runs[0]

    def upload_input(day):
        sdk.upload(EXAMPLE / "visits.txt", f"visits/{day}/")
        sdk.objects.write(f"visits/{day}/_SUCCESS", b"")

    timing_options = ["--cron", "0 2 * * *", "--timezone", "Europe/Berlin", "--wait-for", "visits/${time-1d:%F}"]
    day_parameter = ["--param", "day=${time-1d:%F}"]
    cli("schedules", "add", str(EXAMPLE / "flow.yaml"), "--name", "pages", "--paused", *timing_options, *day_parameter)
    upload_input("2020-02-29")
    cli("schedules", "backfill", "pages", "2020-03-01", "2020-03-01")
    assert wait_until(lambda: get_finished_run(1))["state"] == "succeeded"

    # Reschedule instead of waiting until 02:00.
    now = datetime.now(UTC)
    sdk.schedules.change("pages", at=now, timezone="UTC", paused=False)
    day = f"{now - timedelta(days=1):%F}"
    wait_until(lambda: sdk.schedules.get("pages")["last_run"]["detail"] == f"Waiting for 'visits/{day}/_SUCCESS'.")
    upload_input(day)
    run = wait_until(lambda: get_finished_run(2))
    assert (run["trigger"], run["state"], run["detail"]) == ("clock", "succeeded", None)

    for reported in ("2020-02-29", day):
        report = sdk.objects.read(f"reports/{reported}/part-00000").decode()
        assert report == f"The most visited pages of {reported}\n{RANKS}"
