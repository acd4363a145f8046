from tests.service.support import assert_problem


def test_an_administrator_adds_and_removes_a_user(each_service):
    admin = each_service.http
    created = admin.post("/users", data={"name": "grace"})
    assert created.status_code == 201
    http = each_service.create_client(created.json()["token"])
    me = http.get("/me").json()
    assert (me["name"], me["admin"], me["home"]) == ("grace", False, "/user/grace")
    assert me == admin.get("/users/grace").json()
    assert me in admin.get("/users").json()["items"]
    assert_problem(admin.post("/users", json={"name": "grace"}), 409)

    assert admin.delete("/users/grace").status_code == 204
    assert_problem(http.get("/me"), 401)
    assert_problem(admin.get("/users/grace"), 404)


def test_deleted_users_name_is_reused_only_with_restore(each_service):
    admin, user = each_service.http, each_service.create_user()
    user.http.put("/objects/diary", content="private").raise_for_status()
    admin.delete(f"/users/{user.name}").raise_for_status()

    assert "add `restore`" in assert_problem(admin.post("/users", json={"name": user.name}), 409)["detail"]

    token = admin.post("/users", json={"name": user.name, "restore": True}).json()["token"]
    assert each_service.create_client(token).get("/objects/diary").text == "private"


def test_invalid_user_name_is_rejected(service):
    for name in ("", "..", "a/b", "a b", "x" * 300):
        assert assert_problem(service.http.post("/users", json={"name": name}), 400)["field"] == "name"


def test_user_creates_and_revokes_tokens(service, user):
    url = f"/users/{user.name}/tokens"
    new_token = user.http.post(url, json={"label": "laptop"}).json()
    laptop_client = service.create_client(new_token["token"])
    listed = laptop_client.get(url)
    assert "laptop" in [token["label"] for token in listed.json()["items"]]
    assert new_token["token"] not in listed.text

    assert user.http.delete(f"{url}/{new_token['id']}").status_code == 204
    assert "revoked" in assert_problem(laptop_client.get("/me"), 401)["detail"]
    assert user.http.get("/me").is_success
