import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.browser.support import MARKUP, check_page, click_button
from tests.service.support import put_object, submit_job
from tests.support.waiting import wait_until


def test_sample_job_runs_and_its_chart_loads_on_demand(page):
    page.goto("/")
    click_button(page, "Run a sample job")
    expect(page.get_by_role("group", name="Records").locator("td")).to_contain_text(["the", "14"])
    expect(page.get_by_role("row", name="Text Words 59")).to_be_visible()
    expect(page.get_by_role("img", name=re.compile("^2 tasks over"))).to_be_visible()
    assert not page.evaluate("'Plotly' in window")

    click_button(page, "Chart")
    expect(page.locator(".bars .point")).to_have_count(28)
    expect(page.locator(".xtick").first).to_have_text("the")
    check_page(page)
    page.get_by_label("Type of chart").select_option("Pie")
    expect(page.locator(".slice")).to_have_count(10)


def test_chart_defaults_to_last_numeric_column_and_accepts_others(page, user):
    put_object(user.http, "a.tsv", b"1\tOslo\t30\n2\tLima\t\n3\tPune\t10\n")
    page.goto(f"/jobs/{submit_job(user.http, mapper='cat', input='a.tsv')['id']}")
    click_button(page, "Chart")
    expect(page.locator(".xtick")).to_have_text(["Oslo", "Pune"])
    page.get_by_label("Labels").select_option("Column 1")
    expect(page.locator(".xtick")).to_have_text(["1", "3"])
    page.get_by_label("Labels").select_option("Column 2")
    page.get_by_label("Values").select_option("Column 1")
    expect(page.locator(".xtick")).to_have_text(["Oslo", "Lima", "Pune"])


def test_the_timeline_of_a_finished_job_has_every_page_of_tasks(page, user):
    job = submit_job(user.http, mapper="cat", reducer="cat", reducers=2)
    page.route("**/tasks?*", lambda route: route.continue_(url=route.request.url.replace("=1000", "=1")))
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_role("link", name="3 tasks")).to_be_visible()
    expect(page.locator(".task.reduce")).to_have_count(2)


def test_a_running_jobs_timeline_has_the_running_task_beyond_its_last_page(page, user):
    user.http.post("/objects?folder=in", files=[("files", (f"{n:02}", b"%d\n" % n)) for n in range(27)])
    job = submit_job(user.http, wait=0, input="in", mapper="cat", reducer="sleep 600")
    wait_until(lambda: user.http.get(f"/jobs/{job['id']}").json()["progress"]["maps_done"] == 27)
    page.route("**/tasks?*", lambda route: route.continue_(url=route.request.url.replace("=1000", "=1")))
    page.goto(f"/jobs/{job['id']}")
    expect(page.locator(".task.running")).to_have_text(["reduce-00000"])
    expect(page.get_by_role("link", name="Only the first")).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")
    user.http.post(f"/jobs/{job['id']}/cancel")


@pytest.mark.parametrize(
    ("chart", "keys", "drawn"),
    [("Bar", [1, 10, 2], [1, 2, 10]), ("Line", [10, 1, 2], [1, 2, 10]), ("Bar", range(61), range(60, 40, -1))],
)
def test_chart_sorts_numeric_labels_or_shows_largest_values(page, user, chart, keys, drawn):
    put_object(user.http, "a.tsv", "".join(f"{key}\t{key}\n" for key in keys).encode())
    page.goto(f"/jobs/{submit_job(user.http, input='a.tsv', reducers=0)['id']}")
    click_button(page, "Chart")
    page.get_by_label("Type of chart").select_option(chart)
    expect(page.locator(".plot .trace")).to_be_visible()
    assert page.locator(".plot").evaluate("(plot) => plot.data[0].y") == list(drawn)


def test_query_reports_unreadable_row_count(page, user):
    put_object(user.http, "a.tsv", b"a\t1\nb\ttwo\n")
    spec = {"kind": "query", "input": "a.tsv", "schema": "name, n:long", "steps": [{"sum": "n"}]}
    page.goto(f"/jobs/{user.http.post('/jobs', json=spec).json()['id']}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Query job on a.tsv")
    page.get_by_text("1 row could not be read in full").click()
    expect(page.locator(".notice.warn")).to_contain_text("two")
    check_page(page)


def test_markup_is_escaped_in_job_page_and_exported_chart(page, user):
    script = f"echo '{MARKUP}' >&2; echo 'reporter:counter:{MARKUP},{MARKUP},3' >&2; cat"
    put_object(user.http, "m.sh", script.encode())
    put_object(user.http, "a.tsv", f"{MARKUP}\t5\n<b>x</b>\t2\n".encode())
    job = submit_job(user.http, name=MARKUP, description=MARKUP, mapper="m.sh", reducer="cat", input="a.tsv")
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.get_by_role("group", name="Values").locator("td")).to_have_text([MARKUP, MARKUP, "3"])
    expect(page.get_by_role("group", name="Heaviest keys")).to_contain_text(MARKUP)

    click_button(page, "Chart")
    expect(page.locator(".xtick").first).to_have_text("<b>x</b>")
    page.locator(".plot").click()
    expect(page.get_by_role("dialog").locator(".bars .point")).to_have_count(2)
    saved = {}
    for kind in ("SVG", "PNG"):
        with page.expect_download() as download:
            click_button(page, f"Save as {kind}")
        saved[kind] = download.value.path().read_bytes()
    assert "<b>x</b>" in ElementTree.fromstring(saved["SVG"]).itertext()
    assert saved["PNG"].startswith(b"\x89PNG")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    click_button(page, "Copy")
    expect(page.get_by_text("Copied the picture.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.read().then((items) => items[0].types)") == ["image/png"]
    page.keyboard.press("Escape")

    page.get_by_role("tab", name="Log").click()
    expect(page.get_by_role("group", name="Lines")).to_contain_text(MARKUP)
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("group", name="JSON")).to_contain_text("<img src=x")
    check_page(page)


def test_failed_job_shows_failing_line_and_record(page, user):
    put_object(user.http, "m.py", b"import sys\n\nfor line in sys.stdin:\n    print(int(line))\n")
    put_object(user.http, "a.txt", f"1\n2\n{MARKUP}\n4\n".encode())
    job = submit_job(user.http, mapper="m.py", input="a.txt", attempts=1)
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_role("alert")).to_contain_text("ValueError")
    expect(page.get_by_role("group", name="Source")).to_contain_text("import sys")
    expect(page.locator("mark")).to_have_text(["print(int(line))", MARKUP])
    assert [mark.get_attribute("data-number") for mark in page.locator("mark").all()] == ["4", "3"]
    check_page(page)

    job = submit_job(user.http, reducer="m.py", input="a.txt", attempts=1)
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_role("group", name="Record")).to_have_text(MARKUP)
    check_page(page)


def test_a_running_job_is_followed_cancelled_and_rerun(page, user):
    put_object(user.http, "m.sh", b"seq 20000 >&2; while sleep 0.2; do echo tick $((n += 1)) >&2; done")
    job = submit_job(user.http, wait=0, mapper="m.sh")
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_role("status")).to_have_text("Running")
    expect(page.get_by_role("progressbar", name="Progress")).to_be_visible()
    page.get_by_role("tab", name="Tasks").click()
    expect(page.get_by_role("row").filter(has_text="map-00000")).to_contain_text("Running")

    page.get_by_role("tab", name="Log").click()
    log = page.get_by_role("group", name="Lines")
    expect(log).to_contain_text("tick")
    expect(log).to_contain_text(f"tick {int(log.text_content().split()[-1]) + 2}")
    expect(page.get_by_text(re.compile("The last 128 KiB of"))).to_be_visible()

    for _ in ("the job", "its rerun"):
        click_button(page, "Cancel")
        click_button(page, "Cancel the job")
        expect(page.get_by_role("status")).to_have_text("Cancelled")
        if job["id"] in page.url:
            click_button(page, "Rerun")
    assert [listed_job["state"] for listed_job in user.http.get("/jobs").json()["items"]] == ["cancelled"] * 2


def test_job_list_filters_and_refreshes(page, user):
    submit_job(user.http, name=MARKUP, mapper="false", attempts=1)
    page.goto("/jobs")
    names = page.locator("td .entry")
    expect(names).to_have_text([MARKUP])
    submit_job(user.http, name="Daily totals", output="totals")
    expect(names).to_have_text(["Daily totals", MARKUP])
    check_page(page)

    page.get_by_label("State").select_option("Failed")
    expect(names).to_have_text([MARKUP])
    page.get_by_label("Search by name").fill("daily")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.get_by_label("State").select_option("")
    page.reload()
    names.click()
    click_button(page, "Rerun")
    expect(page.get_by_role("dialog").get_by_label("Output")).to_have_value("totals")
    with page.expect_navigation():
        click_button(page.get_by_role("dialog"), "Rerun")
    expect(page.get_by_role("status")).to_have_text("Succeeded")


def test_progress_shows_what_the_mapper_has_read(page, user):
    put_object(user.http, "lines.txt", b"123456789\n" * 20_000)
    mapper = "sh -c 'head -c 50000 >/dev/null; sleep 600'"
    job = submit_job(user.http, wait=0, mapper=mapper, input="lines.txt", reducers=0)
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_text("25%", exact=True)).to_be_visible()
    user.http.post(f"/jobs/{job['id']}/cancel")
