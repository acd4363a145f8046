import pytest

from mapmill_jobs.core.errors import RequestError

GREP_DESIGN = """\
name: find
description: Lines with a word.
parameters: {word: null, n: 0}
input: in.txt
mapper: |
  grep -e ${word}
reducers: ${n}
"""


def test_design_is_submitted_by_path_with_parameters(harness):
    harness.write_file("designs/grep.yaml", GREP_DESIGN)
    harness.write_file("in.txt", "a b\na\nb\n")
    job = harness.run_job({"design": "designs/grep.yaml", "parameters": ["word=a b"], "output": "found/${word}"})
    assert (job.name, job.output, job.spec["reducers"]) == ("find", "found/a b", 0)
    assert harness.read_output(job).rstrip() == "a b"


def test_retried_request_returns_same_job_after_design_changes(harness):
    def submit_design(text):
        harness.write_file("d.json", f'{{"kind": "shell", "command": "echo {text} ${{time}}"}}')
        return harness.backend.job_service.submit_job(harness.user, {"design": "d.json"}, idempotency_key="once").id

    assert submit_design("one") == submit_design("two")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"design": "grep.yaml"}, "'word' has no default"),
        ({"design": "grep.yaml", "parameters": {"wrod": "a"}}, "Did you mean 'word'"),
        ({"design": "grep"}, "There is no design"),
        ({"design": "in.txt"}, "must hold a job's fields"),
        ({"design": "loop.yaml"}, "names another design"),
        ({"design": "aliases.yaml"}, "fewer aliases"),
        ({"design": "/user/admin/in.txt"}, "out of your reach"),
    ],
)
def test_invalid_design_request_is_rejected(harness, fields, message):
    harness.write_file("grep.yaml", GREP_DESIGN)
    harness.write_file("loop.yaml", "design: loop.yaml")
    levels = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9))
    harness.write_file("aliases.yaml", "a0: &a0 x\n" + "".join(levels))
    with pytest.raises(RequestError, match=message):
        harness.run_job(fields)


def test_design_list_is_paginated_and_includes_invalid_files(service):
    http = service.create_user().http
    assert http.get("/designs").json() == {"items": [], "next": None}
    for name, text in {"a/grep.yaml": GREP_DESIGN, "broken.json": "{", "notes.txt": "no design"}.items():
        http.put(f"/objects/designs/{name}", content=text)

    first = http.get("/designs", params={"limit": 1}).json()
    second = http.get("/designs", params={"cursor": first["next"]}).json()

    (valid,), (invalid,) = first["items"], second["items"]
    assert (valid["path"], valid["name"], valid["description"]) == ("designs/a/grep.yaml", "find", "Lines with a word.")
    assert (valid["kind"], valid["parameters"]) == ("streaming", {"word": None, "n": "0"})
    assert (invalid["name"], "is not valid" in invalid["error"], second["next"]) == ("broken", True, None)
    assert http.get("/design", params={"path": valid["path"]}).json()["spec"]["mapper"] == "grep -e ${word}"


@pytest.mark.parametrize(
    ("changes", "status", "field"),
    [
        ({"parameters": {"input-dir": "a"}}, 400, "parameters"),
        ({"secrets": {"KEY": "value"}}, 400, "secrets"),
        ({"design": "other.json"}, 400, "spec"),
        ({"description": "x" * (1 << 20)}, 413, "spec"),
    ],
)
def test_invalid_design_is_rejected_and_file_is_unchanged(service, changes, status, field):
    http = service.create_user().http
    http.put("/objects/d.yaml", content=GREP_DESIGN)
    response = http.put("/design", params={"path": "d.yaml"}, json={"spec": {"mapper": "cat", **changes}})
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert http.get("/objects/d.yaml").text == GREP_DESIGN


@pytest.mark.parametrize("path", ["d.yaml", "d.json"])
def test_saved_design_reads_back_unchanged(service, path):
    http = service.create_user().http
    texts = ["null", "", "010", "a: b # c", "${x}", " a\n\tb \n\n", "a\nb\n", "a\r\nb\x85\u2028", "é😀"]
    spec = {"kind": "java", "parameters": {"x": None}, "arguments": texts}

    def save_design(**options):
        return http.put("/design", params={"path": path, **options}, json={"spec": spec}).status_code

    assert (save_design(dry_run=True), http.get(f"/objects/{path}").status_code) == (204, 404)
    assert (save_design(overwrite=False), save_design(overwrite=False)) == (204, 409)
    assert http.get("/design", params={"path": path}).json()["spec"] == spec
