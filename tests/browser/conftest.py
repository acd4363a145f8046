"""Real Chromium on a real service. Any error in the browser's console fails the test."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.support import launch_chromium

expect.set_options(timeout=20_000)


# A running Playwright event loop would interfere with the tests of other packages.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        chromium = launch_chromium(playwright)
        yield chromium
        chromium.close()


@pytest.fixture
def user(service):
    return service.create_user()


@pytest.fixture
def expected_errors():
    """Chromium logs every 4xx as an error. A test that provokes one adds its status, or its network error, here."""
    return set()


@pytest.fixture
def anonymous_page(browser, service, expected_errors):
    """A page that has not signed in. URLs may be relative to the service."""
    errors = []

    def record_console_error(message):
        # The console's worker learns of Stop by failing to read a revoked blob URL.
        if message.type == "error" and not message.location["url"].startswith("blob:"):
            errors.append(f"{message.text} ({message.location['url']})")

    with browser.new_context(base_url=service.url, viewport={"width": 1280, "height": 800}) as context:
        context.on("console", record_console_error)
        context.on("weberror", lambda error: errors.append(str(error.error.stack or error.error)))
        yield context.new_page()
    expected_texts = [f"status of {code}" if isinstance(code, int) else code for code in expected_errors]
    assert [error for error in errors if not any(text in error for text in expected_texts)] == []


@pytest.fixture
def page(anonymous_page, user):
    """Signed in as `user`, whose `http` reaches the same home through the API."""
    anonymous_page.request.post("/login", form={"token": user.token}, max_redirects=0)
    return anonymous_page
