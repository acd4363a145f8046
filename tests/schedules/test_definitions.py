"""Creating and updating schedules: validation, permissions and stored files."""

import json
from contextlib import nullcontext

import pytest

from mapmill_jobs.core.errors import ConflictError, ForbiddenError, InvalidRequestError, NotFoundError, RequestError
from mapmill_jobs.specs.redaction import MASK
from mapmill_jobs.worker.factory import create_cleanup_service
from tests.support.backend import create_upload


@pytest.mark.parametrize(
    ("fields", "field", "message_pattern"),
    [
        ({"at": "2041-02-28"}, "at", "has passed"),
        ({"cron": "0 0 */15 * 1#4"}, "cron", "No date matches"),
        ({"time_zone": "UTC"}, "time_zone", "Did you mean 'timezone'"),
        ({"missed": "some"}, "missed", "'latest', 'all' or 'skip'"),
        ({"wait_for": "../x"}, "wait_for", "'..'"),
        ({"wait_for": "${day}"}, "wait_for", "day"),
        ({"job": {"maper": "cat"}}, "job.maper", "Did you mean 'mapper'"),
        ({"job": {"input": "in.tx"}}, "job.input", "Did you mean 'in.txt'"),
        ({"job": {"input": ["${time:%F}", "nothing"]}}, "job.input", "'nothing' does not exist"),
        ({"job": {"input": "logs/${time:%F}", "mapper": "gone.py"}}, "job.mapper", "gone.py"),
        ({"job": {"output": "out/${day}"}}, "job.output", "day"),
        ({"at": "2042-01-01", "job": {"output": "taken"}}, "job.output", "already exists"),
        ({"job": {"output": "fixed"}}, "job.output", r"Every run would write 'fixed'.*\$\{time}.*`overwrite`"),
        ({"job": {"output": "/shared"}}, "job.output", "shared"),
    ],
)
def test_schedule_that_could_never_run_is_rejected(sqlite_site, fields, field, message_pattern):
    sqlite_site.put("taken/a", "a\n")
    with pytest.raises(RequestError, match=message_pattern) as error:
        sqlite_site.add_schedule(create_upload("files", "side.txt", "a"), **fields)
    assert error.value.field == field
    assert sqlite_site.schedules.list_schedules(sqlite_site.admin).items == []
    assert sqlite_site.read_files("/.mapmill") == {}


def build_workflow(**steps):
    return {"kind": "workflow", "steps": steps}


WRITE_STEP = {"kind": "shell", "command": "true", "output": "d/out"}
PIG_SCRIPT = "a = LOAD 'in.txt'; STORE a INTO 'd/out';"


@pytest.mark.parametrize(
    ("job", "field"),
    [
        (build_workflow(a=WRITE_STEP), "job.steps.a.output"),
        (build_workflow(a=WRITE_STEP | {"output": None}) | {"output": "d/out"}, "job.steps.a.output"),
        (build_workflow(a=WRITE_STEP, b={"kind": "delete", "path": "d/other"}), "job.steps.a.output"),
        (
            build_workflow(a=WRITE_STEP | {"output": None}, b={"kind": "move", "path": "${a.output}", "to": "d/out"}),
            "job.steps.b.to",
        ),
        (build_workflow(a={"kind": "pig", "script": PIG_SCRIPT}), "job.steps.a.output"),
        ({"kind": "pig", "script": PIG_SCRIPT}, "job.output"),
        (WRITE_STEP | {"command": "cat rates", "files": "${time:%F}#rates"}, "job.output"),
        (WRITE_STEP | {"overwrite": True}, None),
        (build_workflow(a=WRITE_STEP) | {"overwrite": True}, None),
        (build_workflow(a={"kind": "delete", "path": "d"}, b=WRITE_STEP | {"after": "a"}), None),
        (build_workflow(a=WRITE_STEP, b={"kind": "move", "path": "${a.output}", "to": "${time:%F}"}), None),
        (build_workflow(a=WRITE_STEP | {"output": None}, b=WRITE_STEP | {"output": "d/${a.id}"}), None),
    ],
)
def test_output_that_only_the_first_run_could_write_is_rejected(sqlite_site, job, field):
    with pytest.raises(InvalidRequestError, match="Every run would write 'd/out'") if field else nullcontext() as error:
        sqlite_site.schedules.create(sqlite_site.admin, {"cron": "@daily", "job": job})
    assert not field or error.value.field == field


def test_schedule_that_may_be_valid_at_run_time_is_accepted(sqlite_site):
    sqlite_site.put("out/01/a", "a\n")
    awaited = sqlite_site.add_schedule(wait_for="later", job={"input": "later", "output": "out/${time:%H}"})
    assert sqlite_site.schedules.get(sqlite_site.admin, awaited).notes == []
    coarse = sqlite_site.add_schedule(job={"output": "out/${time:%F}"})
    assert "both write 'out/2041-03-01'" in sqlite_site.schedules.get(sqlite_site.admin, coarse).notes[0]


@pytest.mark.parametrize(
    ("job", "is_fully_validated"),
    [
        ({"kind": "pig", "script": "a = LOAD '<>'; DUMP a;"}, True),
        ({"kind": "workflow", "steps": {"a": {"input": "<>", "mapper": "cat"}}}, True),
        ({"kind": "hive", "script": "CREATE TABLE t (a string); LOAD DATA INPATH '<>' INTO TABLE t"}, False),
        ({"kind": "query", "input": "<>", "header": True, "steps": [{"select": "price"}]}, False),
        ({"kind": "shell", "command": "cat rates", "files": "<>#rates"}, False),
    ],
)
def test_only_a_dated_path_may_be_missing(sqlite_site, job, is_fully_validated):
    def create_schedule(path):
        spec = json.loads(json.dumps(job).replace("<>", path))
        return sqlite_site.schedules.create(sqlite_site.admin, {"cron": "@daily", "job": spec})

    assert ["cannot be fully checked" in note for note in create_schedule("in/${time:%F}").notes] == [True] * (
        not is_fully_validated
    )
    with pytest.raises(InvalidRequestError, match=r"'typo.*does not exist"):
        create_schedule("typo")


def test_time_is_substituted_in_uploaded_script(sqlite_site):
    script = create_upload("script", "a.pig", "a = LOAD 'in/${time:%H}'; DUMP a;")
    schedule = sqlite_site.schedules.create(sqlite_site.admin, {"cron": "@hourly", "job": {"kind": "pig"}}, [script]).id
    sqlite_site.put("in/01", "a\n")
    sqlite_site.advance_clock_and_schedule(minutes=30)
    assert (
        sqlite_site.jobs.get_job(sqlite_site.admin, sqlite_site.list_runs(schedule)[0].job).spec["script"]
        == "a = LOAD 'in/01'; DUMP a;"
    )


def test_a_design_is_read_at_each_run(sqlite_site):
    design = {"parameters": {"word": None}, "input": "in.txt", "mapper": "grep ${word}", "output": "o/${time:%H}"}
    sqlite_site.put("find.json", json.dumps(design))
    job = {"design": "find.json", "parameters": {"word": "a${time:%H}"}}
    with pytest.raises(InvalidRequestError, match="word"):
        sqlite_site.schedules.create(sqlite_site.admin, {"cron": "@hourly", "job": {"design": "find.json"}})
    schedule = sqlite_site.schedules.create(sqlite_site.admin, {"cron": "@hourly", "overlap": "allow", "job": job}).id
    sqlite_site.advance_clock_and_schedule(minutes=30)
    sqlite_site.put("find.json", json.dumps(design | {"mapper": "grep -v ${word}"}))
    sqlite_site.advance_clock_and_schedule(hours=1)
    jobs = [sqlite_site.jobs.get_job(sqlite_site.admin, run.job) for run in sqlite_site.list_runs(schedule)]
    assert [(job.spec["mapper"], job.output) for job in jobs] == [("grep a01", "o/01"), ("grep -v a02", "o/02")]


def test_a_schedule_keeps_its_files_until_they_are_replaced(sqlite_site):
    def read_job_files():
        job = sqlite_site.schedules.run_now(sqlite_site.admin, schedule).job
        return sqlite_site.read_files(f"/.mapmill/admin/{job}")

    schedule = sqlite_site.add_schedule(create_upload("files", "lib/a.txt", "one"))
    create_cleanup_service(sqlite_site.backend).sweep_store(min_age_seconds=0)
    sqlite_site.schedules.change(sqlite_site.admin, schedule, {"job": {"input": "in.txt", "mapper": "tac"}})
    assert read_job_files() == {"files/lib/a.txt": "one"}
    sqlite_site.schedules.change(sqlite_site.admin, schedule, {}, [create_upload("files", "b.txt", "two")])
    assert read_job_files() == {"files/b.txt": "two"}
    assert sorted(sqlite_site.read_files("/.mapmill").values()) == ["one", "two", "two"]
    sqlite_site.schedules.delete(sqlite_site.admin, schedule)
    assert sorted(sqlite_site.read_files("/.mapmill").values()) == ["one", "two"]


@pytest.mark.parametrize("secrets", [{"KEY": "90210777"}, ["KEY=90210777"], {"KEY": 90210777}])
def test_secrets_are_redacted_and_survive_an_update(sqlite_site, secrets):
    schedule = sqlite_site.add_schedule(job={"secrets": secrets, "input": "90210777/${time:%H}"})
    sqlite_site.advance_clock_and_schedule(minutes=30)
    redacted = sqlite_site.schedules.get(sqlite_site.admin, schedule)
    assert MASK in redacted.last_run.detail
    assert "90210777" not in sqlite_site.schedules.list_schedules(sqlite_site.admin).model_dump_json()

    sqlite_site.schedules.change(sqlite_site.admin, schedule, {"job": redacted.job | {"input": "in.txt"}})
    job = sqlite_site.schedules.run_now(sqlite_site.admin, schedule).job
    assert sqlite_site.jobs.get_stored_job(sqlite_site.admin, job).spec["secrets"] == {"KEY": "90210777"}
    with pytest.raises(InvalidRequestError, match="is masked"):
        sqlite_site.add_schedule(job=redacted.job)


def test_schedule_is_private_and_runs_with_its_owners_permissions(site):
    ada, bob = site.create_user("ada"), site.create_user("bob")
    schedule = site.add_schedule(user=ada, name="mine")
    service = site.schedules
    for call, arguments in [
        *(
            (call, ())
            for call in (service.get, service.list_runs, service.run_now, service.cancel_waiting, service.delete)
        ),
        (service.change, ({"paused": True},)),
        (service.backfill, ("2041-01-01", "2041-01-01")),
    ]:
        for name in (schedule, "mine"):
            with pytest.raises(NotFoundError):
                call(bob, name, *arguments)
    assert service.list_schedules(bob).items == service.list_schedules(bob, owner="ada").items == []
    assert [item.id for item in service.list_schedules(site.admin, owner="ada").items] == [schedule]

    for job in ({"input": "/user/bob/${time:%F}"}, {"input": "in.txt", "network": True}):
        with pytest.raises(ForbiddenError):
            service.change(site.admin, schedule, {"job": {"mapper": "cat", **job}})
    with pytest.raises(ForbiddenError):
        site.add_schedule(user=ada, wait_for="/user/bob/out")
    assert site.jobs.get_job(ada, service.run_now(site.admin, schedule).job).user == "ada"

    site.backend.users.delete_user("ada")
    site.advance_clock_and_schedule(hours=1)
    assert (service.list_schedules(site.admin).items, len(site.list_job_times())) == ([], 1)


def test_name_lookup_pagination_and_schedule_limit(sqlite_site):
    ids = [sqlite_site.add_schedule(name=name) for name in ("one", "twin", "twin")]
    assert sqlite_site.schedules.get(sqlite_site.admin, "one").id == ids[0]
    with pytest.raises(ConflictError, match="Several"):
        sqlite_site.schedules.delete(sqlite_site.admin, "twin")
    first = sqlite_site.schedules.list_schedules(sqlite_site.admin, limit=2)
    rest = sqlite_site.schedules.list_schedules(sqlite_site.admin, cursor=first.next, limit=2)
    assert ([item.id for item in first.items + rest.items], rest.next) == (ids[::-1], None)

    with pytest.raises(ConflictError, match="MAPMILL_MAX_SCHEDULES"):
        sqlite_site.add_schedule(create_upload("files", "a.txt", "a"))
    assert sqlite_site.read_files("/.mapmill") == {}
    sqlite_site.add_schedule(user=sqlite_site.create_user("ada"))


def test_update_is_validated_but_invalid_schedule_can_be_paused(sqlite_site):
    schedule = sqlite_site.add_schedule()
    changed = sqlite_site.schedules.change(
        sqlite_site.admin, schedule, {"at": "2041-04-01", "timezone": "Europe/Berlin"}
    )
    assert (changed.cron, [time.isoformat() for time in changed.next_runs]) == (None, ["2041-04-01T00:00:00+02:00"])
    sqlite_site.store.delete([sqlite_site.resolve_key("in.txt")])
    with pytest.raises(InvalidRequestError, match="does not exist"):
        sqlite_site.schedules.change(sqlite_site.admin, schedule, {"cron": "@daily"})
    assert sqlite_site.schedules.change(sqlite_site.admin, schedule, {"paused": True}).at == "2041-04-01"


def test_job_and_schedule_stored_before_a_limit_still_open(sqlite_site, monkeypatch):
    schedule = sqlite_site.add_schedule(job={"input": ["in.txt"] * 3})
    sqlite_site.advance_clock_and_schedule(minutes=30)
    monkeypatch.setattr("mapmill_common.limits.MAX_INPUT_PATHS", 2)
    assert sqlite_site.schedules.get(sqlite_site.admin, schedule).job["input"] == ["in.txt"] * 3
    assert (
        sqlite_site.jobs.get_job(sqlite_site.admin, sqlite_site.list_runs(schedule)[0].job).spec["input"]
        == ["in.txt"] * 3
    )
    sqlite_site.complete_jobs()
    sqlite_site.advance_clock_and_schedule(hours=1)
    assert "over 2 paths" in sqlite_site.list_runs(schedule)[1].detail
