"""Each top-level entry of /shared has an owner: everyone reads it, only the owner and administrators change it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from mapmill import Client
from tests.service.support import assert_problem, finish_request, list_paths, put_object, start_request, submit_job
from tests.support.command_line import CommandLine
from tests.support.waiting import wait_until


@pytest.fixture
def other_user(service):
    return service.create_user()


@pytest.fixture
def entry(user):
    return f"/shared/{user.name}"


def read_tree(http, directory):
    return {path: http.get(f"/objects/{path}").content for path in list_paths(http, directory, recursive=True)}


def post_job(http, **fields):
    return http.post("/jobs", params={"wait": 60}, json=fields)


def build_write_requests(entry):
    """Every way to change `entry`, as keyword arguments of `Client.request`."""

    def build_post(url, **body):
        return {"method": "POST", "url": url, "json": body}

    def build_hive_request(script):
        return build_post("/jobs", kind="hive", script=script)

    def build_workflow_request(**step):
        return build_post("/jobs", kind="workflow", steps={"only": step})

    file, output = f"{entry}/a.txt", f"{entry}/out"
    job = {"input": "own.txt", "mapper": "cat", "output": output, "overwrite": True}
    table = f"CREATE TABLE t (line STRING) LOCATION '{output}';"
    form = {"method": "POST", "url": "/objects", "files": [("files", ("a.txt", b"new"))]}
    return [
        {"method": "PUT", "url": f"/objects/{file}", "content": b"new"},
        {"method": "PUT", "url": f"/bucket{entry}/new.txt", "content": b"new"},
        {"method": "PUT", "url": f"/objects/hdfs://{entry}/directory/"},
        {"method": "DELETE", "url": f"/objects/{file}"},
        {"method": "DELETE", "url": f"/bucket{entry}?recursive=true"},
        form | {"params": {"folder": entry}},
        form | {"files": [("files", ("first.txt", b"new")), ("files", (file, b"new"))]},
        build_post("/delete", paths=["own.txt", file]),
        build_post("/copy", source="own.txt", target=file, overwrite=True),
        build_post("/copy", files=["own.txt"], target=entry),
        build_post("/move", source="own.txt", target=file, overwrite=True),
        build_post("/move", source=entry, target="moved"),
        build_post("/move", source=entry, target=f"{entry}-renamed"),
        build_post("/move", files=["own.txt"], target=entry),
        build_post("/move", files=[file], target="moved"),
        build_post("/jobs", **job),
        build_post("/jobs", **job | {"output": f"{entry}/new"}),
        build_post("/jobs", design="own.json", output=output, overwrite=True),
        build_post("/jobs", kind="query", input="own.txt", steps=[], output=f"{entry}/new"),
        build_post("/jobs", kind="pig", script=f"a = LOAD 'own.txt'; STORE a INTO '{entry}/new';"),
        build_hive_request(f"INSERT OVERWRITE DIRECTORY '{output}' SELECT 1"),
        build_hive_request(f"{table} INSERT INTO t VALUES ('new')"),
        build_hive_request(f"{table} INSERT OVERWRITE TABLE t SELECT 'new'"),
        build_hive_request(f"{table} TRUNCATE TABLE t"),
        build_hive_request(f"{table} DROP TABLE t"),
        build_hive_request(f"CREATE TABLE t LOCATION '{entry}/new' AS SELECT 1 AS n"),
        build_workflow_request(**job),
        build_workflow_request(kind="delete", path=entry),
        build_workflow_request(kind="mkdir", path=f"{entry}/new"),
        build_workflow_request(kind="move", path=file, to="moved"),
        build_workflow_request(kind="move", path="own.txt", to=f"{entry}/new"),
        build_post("/schedules", cron="@yearly", job=job),
    ]


def test_other_user_reads_an_entry_and_cannot_change_it(each_service):
    owner, other = each_service.create_user(), each_service.create_user()
    entry = f"/shared/{owner.name}"
    put_object(owner.http, f"{entry}/a.txt")
    assert submit_job(owner.http, output=f"{entry}/out")["state"] == "succeeded"
    put_object(other.http, "own.txt", b"new\n")
    put_object(other.http, "own.json", json.dumps({"input": "own.txt", "mapper": "cat"}))
    expected_files, expected_home = read_tree(owner.http, entry), read_tree(other.http, "")

    for request in build_write_requests(entry):
        response = other.http.request(**request)
        assert response.status_code == 403, (request, response.text)
        assert f"'{entry}' belongs to the user '{owner.name}'" in assert_problem(response, 403)["detail"]

    assert read_tree(other.http, entry) == expected_files
    assert read_tree(other.http, "") == expected_home
    assert submit_job(other.http, input=f"{entry}/out")["state"] == "succeeded"
    assert other.http.post("/copy", json={"source": entry, "target": f"{entry}-copy"}).status_code == 200
    assert_problem(owner.http.delete(f"/objects/{entry}-copy/a.txt"), 403)


def test_administrator_changes_an_entry_without_becoming_its_owner(service, user, entry):
    put_object(user.http, f"{entry}/a.txt")
    put_object(service.http, f"{entry}/a.txt", b"changed")
    assert submit_job(service.http, output=f"{entry}/out")["state"] == "succeeded"
    assert user.http.delete(f"/objects/{entry}?recursive=true").status_code == 204


def test_entry_created_by_another_tool_belongs_to_admin(service, user, entry):
    path = service.home / f"store{entry}"
    path.parent.mkdir(exist_ok=True)
    path.write_text("external")
    assert "the user 'admin'" in assert_problem(user.http.put(f"/objects/{entry}", content=b"x"), 403)["detail"]
    assert user.http.get(f"/objects/{entry}").text == "external"


def test_shared_itself_cannot_be_deleted_or_moved(service, user, other_user, entry):
    put_object(user.http, entry)
    for http in (other_user.http, service.http):
        assert_problem(http.delete("/objects//shared?recursive=true"), 403)
        assert_problem(http.post("/move", json={"source": "/shared/.", "target": "moved"}), 403)
        assert_problem(post_job(http, kind="workflow", steps={"only": {"kind": "delete", "path": "/shared"}}), 400)
    put_object(other_user.http, f"source/{user.name}", b"new")
    assert_problem(
        other_user.http.post("/copy", json={"source": "source", "target": "/shared", "overwrite": True}), 409
    )
    batch = {"files": [f"source/{user.name}"], "target": "/shared", "overwrite": True}
    assert_problem(other_user.http.post("/copy", json=batch), 403)
    assert other_user.http.get(f"/objects/{entry}").content == b"x\n"


def test_concurrent_users_get_one_owner_for_a_new_name(each_service):
    users = [each_service.create_user() for _ in range(4)]
    with ThreadPoolExecutor(len(users)) as pool:
        for index in range(10):
            entry = f"/shared/{users[0].name}-{index}"
            urls = [f"/objects/{entry}/{user.name}" for user in users]
            responses = list(pool.map(lambda user, url: user.http.put(url, content=b"x"), users, urls))
            assert sorted(response.status_code for response in responses) == [201, 403, 403, 403]
            assert len(list_paths(each_service.http, entry)) == 1


def test_name_is_owned_while_its_first_upload_is_in_progress(service, user, other_user, entry):
    upload = start_request(service, user, f"PUT /v1/bucket{entry}".encode(), b"Content-Length: 2")
    upload.sendall(b"a")
    wait_until(lambda: any((service.home / "store/.mapmill-staging").glob("*")))
    assert_problem(other_user.http.put(f"/objects/{entry}", content=b"other"), 403)
    upload.sendall(b"b")
    assert finish_request(upload)[0] == 201
    assert_problem(other_user.http.put(f"/objects/{entry}", content=b"other"), 403)


def test_name_is_owned_while_a_job_reserves_it_and_free_after_a_cancel(user, other_user, entry):
    job = submit_job(user.http, wait=0, mapper="sleep 60", output=f"{entry}/out")
    assert_problem(other_user.http.put(f"/objects/{entry}/sibling", content=b"x"), 403)
    user.http.post(f"/jobs/{job['id']}/cancel").raise_for_status()
    put_object(other_user.http, f"{entry}/sibling")


def test_name_is_free_after_a_delete_a_move_or_a_rejected_write(user, other_user, entry):
    assert_problem(other_user.http.post("/copy", json={"source": "missing", "target": entry}), 404)
    put_object(user.http, entry)
    user.http.delete(f"/objects/{entry}").raise_for_status()
    put_object(other_user.http, entry)
    assert_problem(user.http.delete(f"/objects/{entry}"), 403)
    other_user.http.post("/move", json={"source": entry, "target": f"{entry}-moved"}).raise_for_status()
    put_object(user.http, entry)
    assert_problem(user.http.delete(f"/objects/{entry}-moved"), 403)


def test_removed_user_keeps_an_entry(service, user, other_user, entry):
    put_object(user.http, entry)
    service.http.delete(f"/users/{user.name}").raise_for_status()
    assert_problem(other_user.http.delete(f"/objects/{entry}"), 403)
    restored = service.http.post("/users", json={"name": user.name, "restore": True}).json()
    assert service.create_client(restored["token"]).delete(f"/objects/{entry}").status_code == 204


def test_workflow_step_is_authorized_when_it_starts(user, other_user, entry):
    put_object(user.http, "line.txt")
    steps = {
        "first": {"input": "line.txt", "mapper": "sleep 60"},
        "second": {"kind": "delete", "path": entry, "after": "first", "when": "always"},
    }
    workflow = user.http.post("/jobs", json={"kind": "workflow", "steps": steps}).raise_for_status().json()
    url = f"/jobs/{workflow['id']}"
    first_job = wait_until(lambda: user.http.get(url).json()["steps"][0]["job"])
    put_object(other_user.http, entry)
    user.http.post(f"/jobs/{first_job}/cancel").raise_for_status()
    assert "belongs to the user" in user.http.get(url, params={"wait": 60}).json()["steps"][1]["error"]
    assert user.http.get(f"/objects/{entry}").status_code == 200


@pytest.mark.parametrize("replaced_name", ["design.json", "mapper.sh"])
def test_schedule_rejects_an_entry_that_another_user_recreated(service, user, other_user, entry, replaced_name):
    contents = {
        "design.json": json.dumps({"input": "line.txt", "mapper": "sh m.sh", "files": f"{entry}-mapper.sh#m.sh"}),
        "mapper.sh": "cat\n",
    }
    for name, content in contents.items():
        put_object(user.http, f"{entry}-{name}", content)
    scheduler, path = service.create_user().http, f"{entry}-{replaced_name}"
    put_object(scheduler, "line.txt")
    definition = {"cron": "@yearly", "job": {"design": f"{entry}-design.json"}}

    def create_schedule():
        return f"/schedules/{scheduler.post('/schedules', json=definition).raise_for_status().json()['id']}"

    def recreate_as(account):
        user.http.delete(f"/objects/{path}").raise_for_status()
        put_object(account.http, path, contents[replaced_name])

    url = create_schedule()
    recreate_as(user)
    assert scheduler.post(f"{url}/run", json={}).is_success
    recreate_as(other_user)
    scheduler.patch(url, json={"cron": "@monthly"}).raise_for_status()
    detail = assert_problem(scheduler.post(f"{url}/run", json={}), 403)["detail"]
    assert f"'{path}' was deleted after this schedule was saved" in detail
    assert scheduler.post(f"{create_schedule()}/run", json={}).is_success


def test_administrator_gives_an_entry_to_another_user(service, user, other_user, entry):
    put_object(user.http, f"{entry}/a.txt")
    assert other_user.http.get("/owner", params={"path": entry}).json() == {"path": entry, "owner": user.name}
    assert_problem(other_user.http.put("/owner", json={"path": entry, "owner": other_user.name}), 403)
    assert_problem(service.http.put("/owner", json={"path": f"{entry}/a.txt", "owner": other_user.name}), 400)
    assert_problem(service.http.put("/owner", json={"path": f"{entry}-missing", "owner": other_user.name}), 404)
    assert_problem(service.http.put("/owner", json={"path": entry, "owner": "nobody"}), 404)

    CommandLine(service.env)("fs", "-chown", other_user.name, f"{entry}*")
    with Client(service.url, user.token) as client:
        assert client.objects.get_owner(entry) == other_user.name
    assert_problem(user.http.delete(f"/objects/{entry}/a.txt"), 403)
    assert other_user.http.delete(f"/objects/{entry}/a.txt").status_code == 204
