"""What the users of a release do to the home that becomes its fixture."""

import json

from tests.compatibility.snapshots import connect_database, execute_script
from tests.service.support import put_object
from tests.support.service import Service
from tests.support.waiting import wait_until

WORDS = "b a\nb é\n"
WORD_COUNTS = "a\t1\nb\t2\né\t1\n"
MAPPER = """awk '{ for (i = 1; i <= NF; i++) print $i "\\t1" }'\necho reporter:counter:words,tasks,1 >&2\n"""
REDUCER = """awk '$1 != key { if (NR > 1) print key "\\t" n; key = $1; n = 0 } """ + (
    """{ n += $2 } END { print key "\\t" n }'\n"""
)
COUNT_JOB = {"input": "words.txt", "mapper": "sh map.sh", "reducer": "sh reduce.sh", "files": ["map.sh", "reduce.sh"]}
IDEMPOTENCY_HEADERS = {"Idempotency-Key": "first-count"}
HIVE_SCRIPT = """
CREATE DATABASE shop;
CREATE TABLE shop.sales (item STRING COMMENT 'Its name', amount DECIMAL(6,2)) PARTITIONED BY (day STRING);
INSERT INTO shop.sales PARTITION (day='mon') VALUES ('tea', 1.50), ('jam', 2.25);
INSERT INTO shop.sales PARTITION (day='tue') VALUES ('tea', 3.00);
CREATE EXTERNAL TABLE colors (item STRING, color STRING) ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
LOCATION 'colors' TBLPROPERTIES ('skip.header.line.count'='1');
CREATE VIEW totals AS SELECT item, sum(amount) AS total FROM shop.sales GROUP BY item;
"""
WORKFLOW_STEPS = {
    "clear": {"kind": "delete", "path": "stale"},
    "count": COUNT_JOB | {"after": "clear"},
    "append": {"kind": "hive", "script": "INSERT INTO shop.sales PARTITION (day='tue') VALUES ('jam', 0.75)"},
    "merge": {
        "input": ["${count.output}", "gate.txt"],
        "mapper": "awk '/closed/ { exit 1 } { print }'",
        "reducer": "cat",
        "attempts": 1,
        "after": ["count", "append"],
    },
}
# Each makes the last transaction of a commit fail as in an outage, so that the job keeps its `decision`.
BLOCK_COMMITS = {
    "sqlite": "CREATE TRIGGER outage BEFORE INSERT ON published BEGIN SELECT * FROM no_such_table; END",
    "postgresql": """
        CREATE FUNCTION outage() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE insufficient_resources; END';
        CREATE TRIGGER outage BEFORE INSERT ON published EXECUTE FUNCTION outage()""",
}
UNBLOCK_COMMITS = {"sqlite": "DROP TRIGGER outage", "postgresql": "DROP FUNCTION outage CASCADE"}


def call_api(http, method, url, **options):
    response = http.request(method, url, **options)
    assert response.is_success, response.text
    return response.json() if response.content else None


def run_job(http, state="succeeded", headers=None, **fields):
    job = call_api(http, "POST", "/jobs?wait=60", json=fields, headers=headers)
    assert job["state"] == state, job
    return job["id"]


def fill_home(home, postgres_url):
    """Returns the tokens, ids and responses that the tests expect."""
    database = "postgresql" if postgres_url else "sqlite"
    env = {"MAPMILL_DATABASE_URL": postgres_url or "", "MAPMILL_DRAIN_SECONDS": 0}
    with Service(home, env) as service:
        tokens = create_users(service)
        http = service.create_client(tokens["ann"])
        jobs = run_jobs(http)
        create_schedules(http)
        execute_script(home, postgres_url, BLOCK_COMMITS[database])
        jobs["committing"] = call_api(http, "POST", "/jobs", json=COUNT_JOB | {"output": "committing"})["id"]
        with connect_database(home, postgres_url) as connection:
            wait_until(lambda: connection.execute("SELECT 1 FROM jobs WHERE decision IS NOT NULL").fetchall())
    execute_script(home, postgres_url, UNBLOCK_COMMITS[database])
    with Service(home, env, arguments=["--no-worker"]) as service:
        http = service.create_client(tokens["ann"])
        queued = {"input": "words.txt", "mapper": "sh -c 'echo ${#KEY}'", "secrets": {"KEY": "seven77"}}
        jobs["queued"] = call_api(http, "POST", "/jobs", json=queued | {"output": "/shared/queued"})["id"]
        urls = ["/me", "/users/ann/tokens", "/schedules/yearly", "/schedules/yearly/runs", "/schedules/paused"]
        for name in ("count", "hive", "workflow"):
            urls += [f"/jobs/{jobs[name]}{suffix}" for suffix in ("", "/tasks", "/logs")]
        responses = {url: call_api(http, "GET", url, headers={"Accept": "application/json"}) for url in urls}
    return {"tokens": tokens, "jobs": jobs, "responses": responses}


def create_users(service):
    tokens = {"admin": service.token} | {name: service.create_user(name).token for name in ("ann", "bob", "removed")}
    revoked = call_api(service.http, "POST", "/users/ann/tokens", json={"label": "laptop"})
    call_api(service.http, "DELETE", f"/users/ann/tokens/{revoked['id']}")
    call_api(service.http, "DELETE", "/users/removed")
    return tokens | {"revoked": revoked["token"]}


def run_jobs(http):
    files = {
        "words.txt": WORDS,
        "map.sh": MAPPER,
        "reduce.sh": REDUCER,
        "gate.txt": "closed\t0\n",
        "stale/file": "",
        "colors/all.csv": "item,color\ntea,green\njam,red\n",
    }
    for path, text in files.items():
        put_object(http, path, text.encode())
    return {
        "count": run_job(http, headers=IDEMPOTENCY_HEADERS, **COUNT_JOB, output="counts"),
        "hive": run_job(http, kind="hive", script=HIVE_SCRIPT),
        "workflow": run_job(http, "failed", kind="workflow", steps=WORKFLOW_STEPS),
    }


def create_schedules(http):
    put_object(http, "/shared/designs/count.json", json.dumps(COUNT_JOB))
    yearly = {"name": "yearly", "cron": "@yearly", "missed": "skip", "timezone": "Europe/Paris"}
    call_api(http, "POST", "/schedules", json=yearly | {"job": {"design": "/shared/designs/count.json"}})
    run = call_api(http, "POST", "/schedules/yearly/run", json={})
    assert call_api(http, "GET", f"/jobs/{run['job']}?wait=60")["state"] == "succeeded"
    paused = {"name": "paused", "cron": "* * * * * *", "paused": True, "overlap": "skip", "wait_for": ["counts"]}
    form = {"spec": json.dumps(paused | {"job": {"input": "counts", "reducers": 0}})}
    call_api(http, "POST", "/schedules", data=form, files={"mapper": ("first.sh", "cut -f 1\n")})
