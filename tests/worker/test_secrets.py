"""Redaction of a secret that arrives in fragments, or that spans the point where a text is truncated."""

import hashlib

import pytest

from mapmill_jobs.specs.redaction import MASK, Redactor
from tests.support.backend import Deployment, create_upload

# Longer than the displayed part of a line, key, status or counter name.
SECRET = "".join(hashlib.sha256(bytes([number])).hexdigest() for number in range(20))
FRAGMENTS = {SECRET[offset : offset + 10] for offset in range(len(SECRET) - 9)}
SCRIPTS = {
    "written slowly": 'printf %.600s "$KEY" >&2; sleep 0.5; echo "$KEY" | cut -c601- >&2',
    "in an endless line": 'for i in $(seq 2000); do printf "%s " "$KEY"; done >&2',
    "as status and counter": 'printf "reporter:%s\\n" "status:$KEY" "counter:$KEY,$KEY,1" "$KEY" >&2',
    "as keys and in a sample": 'for i in $(seq 99); do echo "$KEY"; done',
    "as last words": 'for i in $(seq 30); do echo "error: $KEY"; done >&2; exit 1',
    "as a bad record": "grep -q . && exit 1; exit 0",
}


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("site")) as site:
        site.put("in.txt", f"{'x' * 1500}{SECRET}\n")
        yield site.start_worker()


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_no_fragment_of_a_secret_is_visible(worker, script):
    site = worker.deployment
    job = site.get(site.submit(create_upload("mapper", "m.sh", script), secrets={"KEY": SECRET}, sample=1), wait=60)

    assert job.state == ("failed" if "exit 1" in script else "succeeded")
    visible_text = job.model_dump_json(exclude={"spec"}) + site.jobs.list_tasks(site.admin, job.id).model_dump_json()
    cursor = 0
    while (page := site.jobs.read_job_log(site.admin, job.id, cursor)).text:
        visible_text, cursor = visible_text + page.text, page.next
    assert MASK in visible_text
    visible_text += worker.log
    assert not [fragment for fragment in FRAGMENTS if fragment in visible_text]


def test_word_that_only_starts_or_ends_like_a_secret_is_not_redacted():
    text = "postgres is up in production now\n"
    assert Redactor({"URL": "postgres://me:pw@db/production"}, redact_fragments=True).redact_text(text) == text


def test_redacting_secret_with_trailing_newline_keeps_line_breaks():
    redactor = Redactor({"TOKEN": "from a file\n"}, redact_fragments=True)
    assert redactor.redact_text("[a] from a file\n[b] from a file\n") == f"[a] {MASK}\n[b] {MASK}\n"
