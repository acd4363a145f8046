"""Reruns and editable specs of jobs whose files, paths or parameters have changed."""

import pytest

from tests.service.support import assert_problem, put_object

PROPERTIES = {"mapred.input.dir": "a.txt", "mapred.output.dir": "out"}
NEW_PROPERTIES = {"mapred.input.dir": "b.txt", "mapred.output.dir": "out2"}
WORKFLOW = {
    "kind": "workflow",
    "parameters": {"day": "${time:%F}", "word": None},
    "steps": {"print": {"kind": "shell", "command": "echo ${day} ${word}"}},
}


@pytest.fixture
def http(service):
    client = service.create_user().http
    put_object(client, "a.txt", b"a\n")
    put_object(client, "b.txt", b"b\n")
    return client


def run_job(http, fields, url="/jobs", **request):
    job = http.post(url, json=fields, params={"wait": 60}, **request).json()
    assert job.get("state") == "succeeded", job
    return job


def rerun_job(http, job, **changes):
    return run_job(http, changes, f"/jobs/{job['id']}/rerun")


def read_output(http, job):
    return http.get(f"/jobs/{job['id']}/output").text.strip()


def get_file_states(http, job):
    return {file["path"]: file["state"] for file in http.get(f"/jobs/{job['id']}/files").json()["items"]}


def get_editable_spec(http, job):
    return http.get(f"/jobs/{job['id']}/design").json()["spec"]


@pytest.mark.parametrize("is_workflow", [False, True])
@pytest.mark.parametrize(
    ("fields", "original", "edited_path"),
    [
        ({"command": "sh lib/s.sh", "files": ["p/lib"]}, "p/lib", "p/lib/s.sh"),
        ({"command": "sh a/b/s.sh", "files": ["p/lib#a/b"]}, "p/lib", "p/lib/s.sh"),
        ({"command": "sh other.sh", "files": ["p/s.sh#other.sh"]}, "p/s.sh", "p/s.sh"),
        ({"command": "sh s.sh", "archives": ["p/s.sh"]}, "p/s.sh", "p/s.sh"),
        ({"command": "sh 'map #1.sh'", "files": ["p/map #1.sh"]}, "p/map #1.sh", "p/map %231.sh"),
    ],
)
def test_rerun_reports_changed_file_and_refreshes_it_on_request(http, fields, original, edited_path, is_workflow):
    http.put(f"/objects/{edited_path}", content=b"echo old")
    spec = {"kind": "shell", **fields}
    first = run_job(http, {"kind": "workflow", "steps": {"only": spec}} if is_workflow else spec)
    assert get_file_states(http, first) == {original: "unchanged"}
    http.put(f"/objects/{edited_path}", content=b"echo new")

    second = rerun_job(http, first)
    assert (read_output(http, second), get_file_states(http, second)) == ("old", {original: "changed"})
    assert [f"{original!r}, which has changed" in note for note in second["notes"]] == [True]

    third = rerun_job(http, second, refresh_files=True)
    assert (read_output(http, third), third["notes"]) == ("new", [])
    assert get_file_states(http, third) == {original: "unchanged"}


def test_added_file_changes_directory_and_moved_directory_keeps_its_copy(http):
    put_object(http, "lib/a", b"1")
    job = run_job(http, {"kind": "shell", "command": "ls lib", "files": ["lib"]})
    put_object(http, "lib/b", b"2")
    assert get_file_states(http, job) == {"lib": "changed"}

    http.post("/move", json={"source": "lib", "target": "moved"})
    assert get_file_states(http, job) == {"lib": "missing"}
    rerun = rerun_job(http, job, refresh_files=True)
    assert read_output(http, rerun) == "a"
    assert "'lib', which no longer exists" in rerun["notes"][0]


def test_refresh_keeps_uploaded_file_beside_stored_one(http):
    form = {"kind": "shell", "command": "cat lib/stored lib/uploaded", "files": "a.txt#lib/stored"}
    job = http.post("/jobs?wait=60", data=form, files={"files": ("lib/uploaded", b"u\n")}).json()
    put_object(http, "a.txt", b"new\n")
    assert read_output(http, rerun_job(http, job, refresh_files=True)) == "new\nu"


def test_files_and_design_of_job_are_hidden_from_other_users_and_mask_secrets(http, service):
    job = run_job(http, {"kind": "shell", "command": "true", "secrets": {"KEY": "hunter22"}})
    assert get_editable_spec(http, job)["secrets"] == {"KEY": "********"}
    other_http = service.create_user().http
    for route in ("files", "design"):
        assert_problem(other_http.get(f"/jobs/{job['id']}/{route}"), 404, "not-found")


@pytest.mark.parametrize("is_workflow", [False, True])
@pytest.mark.parametrize(("field", "path"), [("input", "b.txt"), ("output", "out2")])
def test_property_that_conflicts_with_its_field_is_rejected(http, field, path, is_workflow):
    spec = {"mapper": "cat", "properties": PROPERTIES, field: path}
    response = http.post("/jobs", json={"kind": "workflow", "steps": {"s": spec}} if is_workflow else spec)
    assert (response.status_code, response.json()["field"]) == (400, f"steps.s.{field}" if is_workflow else field)
    assert f"the property mapred.{field}.dir" in response.json()["detail"]


def test_property_with_equivalent_paths_is_accepted(http):
    properties = {"mapred.input.dir": "./b.txt,a.txt", "mapred.output.dir": "out/"}
    job = run_job(http, {"mapper": "cat", "input": ["a.txt", "b.txt"], "output": "out", "properties": properties})
    assert read_output(http, job).split() == ["a", "b"]


def test_changed_path_replaces_both_field_and_property(http):
    spec = {"mapper": "cat", "properties": PROPERTIES}
    first = run_job(http, spec)
    assert get_editable_spec(http, first) == {"kind": "streaming", **spec}
    http.put("/design", params={"path": "d.json"}, json={"spec": spec})
    jobs = [
        rerun_job(http, first, properties=NEW_PROPERTIES),
        rerun_job(http, first, input="b.txt", output="out3"),
        run_job(http, {"design": "d.json", "input": "b.txt", "output": "out4"}),
    ]
    assert [(job["output"], read_output(http, job)) for job in jobs] == [("out2", "b"), ("out3", "b"), ("out4", "b")]
    assert read_output(http, first) == "a"


def test_editable_spec_of_workflow_has_declared_defaults(http):
    http.put("/design", params={"path": "w.yaml"}, json={"spec": WORKFLOW})
    first = run_job(http, {"design": "w.yaml", "parameters": {"day": "2030-12-25", "word": "a"}})
    second = rerun_job(http, first, parameters={"word": "b"})
    assert read_output(http, second) == "2030-12-25 b"
    for job in (first, second):
        assert get_editable_spec(http, job) == WORKFLOW | {"name": "w", "copies": {}}
