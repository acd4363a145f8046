"""Listing the matches of a glob."""

from tests.service.support import assert_problem, list_paths, put_object


def test_glob_lists_its_matches_in_key_order(each_http):
    for name in ("a.txt", "b.txt", "c.txt", "a*", "[a].txt", "_log.txt", "x/e.txt", "y/e.txt"):
        put_object(each_http, name)
    expected_matches = {
        "{c,{b,a},a}.txt": ["a.txt", "b.txt", "c.txt"],
        r"a\*": ["a*"],
        "[a].txt": ["[a].txt"],
        "_*": ["_log.txt"],
        "?": ["x/", "y/"],
        "?/*.txt": ["x/e.txt", "y/e.txt"],
        "missing/*": [],
    }
    assert {glob: list_paths(each_http, glob=glob) for glob in expected_matches} == expected_matches


def test_matches_are_paged(http):
    for name in "abcdefgh":
        put_object(http, name)
    pages = [{"items": [], "next": ""}]
    while pages[-1]["next"] is not None:
        parameters = {"glob": "{[e-h],*}", "limit": 2, "cursor": pages[-1]["next"]}
        pages.append(http.get("/objects", params=parameters).raise_for_status().json())
    assert ["".join(item["path"] for item in page["items"]) for page in pages[1:]] == ["ab", "cd", "ef", "gh"]


def test_glob_does_not_list_other_users_files(http, service):
    other = service.create_user()
    put_object(other.http, "private.txt")
    for glob in (f"/user/{other.name}/*", "/user/*/private.txt", "/*/*/private.txt", "../*/private.txt"):
        response = http.get("/objects", params={"glob": glob})
        assert response.status_code in (400, 403) or response.json()["items"] == []


def test_invalid_glob_is_rejected(http):
    put_object(http, "a.txt")
    assert assert_problem(http.get("/objects", params={"glob": "[z-a]"}), 400)["field"] == "glob"
    assert_problem(http.get("/objects", params={"glob": "*", "folder": "x"}), 400)
