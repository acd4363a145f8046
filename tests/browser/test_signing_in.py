from playwright.sync_api import expect

from tests.browser.support import check_page, click_button


def test_sign_in_redirects_to_requested_page(anonymous_page, user, expected_errors):
    page = anonymous_page
    page.goto("/files?path=/shared")
    expected_errors.add(403)
    page.get_by_label("Token").fill("wrong")
    click_button(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("does not know that token")
    check_page(page)

    page.get_by_label("Token").fill(user.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("shared")
    assert page.evaluate("document.cookie") == ""

    click_button(page, "Switch between light and dark")
    click_button(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    assert page.request.get("/v1/me").status == 401


def test_open_page_redirects_to_sign_in_after_token_is_revoked(page, service, user, expected_errors):
    page.goto("/jobs")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    expected_errors.add(401)
    service.http.delete(f"/users/{user.name}").raise_for_status()
    expect(page.get_by_label("Token")).to_be_visible()


def test_unknown_url_returns_html_404(anonymous_page, expected_errors):
    expected_errors.add(404)
    assert anonymous_page.goto("/fiels").status == 404
    expect(anonymous_page.get_by_role("heading")).to_have_text("There is no such page")
