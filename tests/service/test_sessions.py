"""Session cookies, and their protection against CSRF and DNS rebinding."""

import re

import pytest

from mapmill_jobs.application.backend import Backend
from mapmill_jobs.config.settings import Settings
from mapmill_jobs.database import sessions
from mapmill_service.app import create_app
from tests.service.support import assert_problem

CSRF_HEADERS = {"X-Requested-With": "mapmill"}


def sign_in(service, token, url="/login", **headers):
    browser = service.create_client()
    return browser, browser.post(service.url + url, data={"token": token}, headers=headers)


def test_sign_in_sets_http_only_cookie(each_service):
    user = each_service.create_user()
    browser, response = sign_in(each_service, f" {user.token} ")
    cookie = response.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    assert "Secure" not in cookie and user.token not in cookie
    assert browser.get("/me").json()["name"] == user.name
    assert_problem(each_service.create_client(next(iter(browser.cookies.values()))).get("/me"), 401)


def test_behind_tls_the_cookie_is_secure(service, user):
    _, response = sign_in(service, user.token, Origin=service.url.replace("http", "https"))
    assert "Secure" in response.headers["Set-Cookie"]


def test_signing_out_or_revoking_the_token_ends_the_session(service, user):
    first, _ = sign_in(service, user.token)
    second, _ = sign_in(service, user.token)
    saved_cookies = dict(first.cookies)
    first.post(service.url + "/logout")
    first.cookies.update(saved_cookies)
    assert_problem(first.get("/me"), 401)
    assert second.get("/me").is_success

    tokens = f"/users/{user.name}/tokens"
    user.http.delete(f"{tokens}/{user.http.get(tokens).json()['items'][0]['id']}").raise_for_status()
    assert_problem(second.get("/me"), 401)
    assert sign_in(service, user.token)[1].status_code == 403


def test_sign_in_link_is_single_use(service):
    link = re.search(r"http\S+/login\?code=\S+", service.log.read_text())[0]
    first, second = service.create_client(), service.create_client()
    assert "Set-Cookie" not in second.head(link).headers
    assert first.get(link).status_code == 303
    assert first.get("/me").json()["name"] == "admin"
    assert second.get(link).status_code == 403
    assert_problem(second.get("/me"), 401)


@pytest.mark.parametrize(
    "headers",
    [
        {},
        CSRF_HEADERS | {"Sec-Fetch-Site": "same-site"},
        CSRF_HEADERS | {"Origin": "http://127.0.0.1:1"},
        CSRF_HEADERS | {"Origin": "null"},
    ],
)
def test_cross_site_write_is_rejected(service, user, headers):
    browser, _ = sign_in(service, user.token)
    assert_problem(browser.put("/objects/a", headers=headers), 403)
    assert_problem(browser.get("/objects/a"), 404)
    assert browser.put("/objects/a", headers=CSRF_HEADERS | {"Origin": service.url}).status_code == 201
    if headers:
        assert sign_in(service, user.token, **headers)[1].status_code == 403
        assert_problem(browser.post(service.url + "/logout", headers=headers), 403)


@pytest.mark.parametrize(
    ("next_path", "expected_location"),
    [
        ("/files?path=a", "/files?path=a"),
        ("//other.invalid", "/"),
        ("/%5Cother.invalid", "/"),
        ("/%09/other.invalid", "/"),
        ("http://other.invalid", "/"),
    ],
)
def test_sign_in_redirects_only_to_same_origin(service, user, next_path, expected_location):
    assert sign_in(service, user.token, f"/login?next={next_path}")[1].headers["Location"] == expected_location


def test_content_security_policy_forbids_inline_and_external_scripts(service, user):
    browser, _ = sign_in(service, user.token)
    for url in ("/login", "/files", "/jobs/x.worker.js"):
        policy = browser.get(service.url + url).headers["Content-Security-Policy"]
        assert "script-src 'self';" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    with Backend(Settings(home=tmp_path_factory.mktemp("home"))) as backend_instance:
        backend_instance.token = (backend_instance.home / "token").read_text().strip()
        yield backend_instance


@pytest.mark.parametrize(
    ("listen_address", "allowed_hosts", "host", "is_accepted"),
    [
        ("127.0.0.1", "", "localhost:8470", True),
        ("::1", "", "[::1]:8470", True),
        ("127.0.0.1", "", "other.invalid:8470", False),
        ("127.0.0.1", "a.invalid, Mill.invalid", "mill.invalid", True),
        ("0.0.0.0", "", "mill.invalid", True),
        ("0.0.0.0", "mill.invalid", "other.invalid", False),
    ],
)
def test_host_header_is_validated_for_pages_but_not_for_tokens(
    backend, monkeypatch, listen_address, allowed_hosts, host, is_accepted
):
    monkeypatch.setattr(backend.settings, "allowed_hosts", allowed_hosts)
    client = create_app(backend).test_client()
    request_options = {"environ_overrides": {"SERVER_NAME": listen_address, "HTTP_HOST": host}}
    response = client.post("/login", data={"token": backend.token}, **request_options)
    assert response.status_code == (303 if is_accepted else 403)
    assert is_accepted or "MAPMILL_ALLOWED_HOSTS" in response.json["detail"]
    assert client.get("/v1/me", headers={"Authorization": f"Bearer {backend.token}"}, **request_options).json["admin"]


def test_session_is_bound_to_host_and_expires(backend, monkeypatch):
    secret = backend.sessions.create_session(backend.token, "mill.invalid")
    assert backend.sessions.authenticate(secret, "mill.invalid").name == "admin"
    assert backend.sessions.authenticate(secret, "other.invalid") is None
    assert backend.sessions.redeem_login_code(secret, "other.invalid") is None

    monkeypatch.setattr(sessions, "SESSION_SECONDS", 0)
    monkeypatch.setattr(sessions, "CODE_SECONDS", 0)
    assert backend.sessions.authenticate(backend.sessions.create_session(backend.token, "a"), "a") is None
    backend.sessions.create_login_code("old", backend.token)
    assert backend.sessions.redeem_login_code("old", "a") is None
