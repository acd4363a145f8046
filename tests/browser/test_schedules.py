import json
from datetime import date, timedelta

from playwright.sync_api import expect

from tests.browser.support import MARKUP, check_page, click_button
from tests.service.support import put_object

DESIGN = {
    "kind": "workflow",
    "name": MARKUP,
    "parameters": {"day": None},
    "steps": {"say": {"kind": "shell", "command": "echo ${day}", "output": "days/${day}"}},
}


def get_only_schedule(user):
    (schedule,) = user.http.get("/schedules").json()["items"]
    return schedule


def test_a_workflow_is_scheduled_from_the_editor_and_its_runs_are_listed(page, user):
    put_object(user.http, "designs/daily.json", json.dumps(DESIGN).encode())
    page.goto("/workflows/edit?design=designs/daily.json")
    click_button(page, "Schedule")
    page.get_by_label("Parameter day").fill("${time:%F}")
    page.get_by_label("Cron expression").fill("30 6 * * *")
    page.get_by_label("Time zone").fill("Asia/Tokyo")
    expect(page.get_by_role("dialog")).to_contain_text("At 06:30")
    check_page(page)
    click_button(page, "Save the schedule")

    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.get_by_role("list", name="Times").get_by_role("listitem")).to_contain_text(["06:30"] * 5)
    days = [date.today() - timedelta(days=days_ago) for days_ago in (4, 3)]
    click_button(page, "Backfill")
    page.get_by_label("From").fill(f"{days[0]}T00:00")
    page.get_by_label("Until").fill(f"{days[1]}T23:59")
    click_button(page, "Start the runs")
    runs = page.get_by_role("group", name="Runs")
    expect(runs.get_by_text("Succeeded")).to_have_count(2)
    for day in days:
        assert user.http.get(f"/objects/days/{day}/part-00000").text.strip() == str(day)
    click_button(page, "Pause")
    expect(page.get_by_text("None while it is paused")).to_be_visible()
    click_button(page, "Run now")
    expect(runs.get_by_role("row").nth(1)).to_contain_text("SucceededManual")
    check_page(page)

    page.get_by_role("link", name="Schedules").click()
    expect(page.get_by_role("row").last).to_contain_text("PausedSucceeded")
    check_page(page)


def test_a_schedule_is_changed_and_deleted(page, user, expected_errors):
    page.goto("/schedules")
    expect(page.get_by_text("No schedules yet")).to_be_visible()
    click_button(page, "New schedule")
    expect(page.get_by_role("dialog")).to_contain_text("Save a design first")

    job = {"kind": "shell", "command": "true"}
    user.http.post("/schedules", json={"name": "tidy", "cron": "@yearly", "job": job}).raise_for_status()
    before = get_only_schedule(user)
    page.reload()
    page.get_by_role("link", name="tidy").click()
    click_button(page, "Edit")
    expected_errors.add(400)
    page.get_by_label("Cron expression").fill("61 * * * *")
    click_button(page, "Save the schedule")
    expect(page.get_by_role("alert")).to_contain_text("minute")
    page.get_by_label("Repeat").select_option("Once")
    page.get_by_label("Date and time").fill("2099-03-01T09:00")
    click_button(page, "Save the schedule")
    expect(page.get_by_role("list", name="Times")).to_contain_text("2099")
    after = get_only_schedule(user)
    assert (after["cron"], after["next_runs"][0][:16], after["job"]) == (None, "2099-03-01T09:00", before["job"])

    click_button(page, "Delete the schedule")
    click_button(page, "Delete")
    expect(page.get_by_text("No schedules yet")).to_be_visible()
