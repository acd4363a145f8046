"""A home as text files, which a reviewer can read and git can store without losing the files' times."""

import base64
import json
import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg

RELEASES = Path(__file__).with_name("releases")
DATABASES = ("sqlite", "postgresql")


def list_releases():
    return sorted(path.name for path in RELEASES.iterdir())


def write_json(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def connect_database(home, postgres_url):
    if postgres_url:
        return closing(psycopg.connect(postgres_url, autocommit=True))
    return closing(sqlite3.connect(home / "mapmill.db", isolation_level=None))


def execute_script(home, postgres_url, script):
    with connect_database(home, postgres_url) as connection:
        (connection.execute if postgres_url else connection.executescript)(script)


def dump_database(home, postgres_url, postgres):
    if not postgres_url:
        with connect_database(home, None) as connection:
            return "".join(f"{statement}\n" for statement in connection.iterdump())
    command = [postgres.binaries / "pg_dump", "--no-owner", "--inserts", postgres_url]
    lines = subprocess.check_output(command, encoding="utf-8").splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(("--", "\\restrict", "\\unrestrict", "\n")))


def dump_store(home):
    """Maps each key to its time and bytes, and each directory to None. An ETag holds the time."""
    entries = {}
    for path in sorted((home / "store").rglob("*")):
        entry = None
        if path.is_file():
            content, entry = path.read_bytes(), {"mtime_ns": path.stat().st_mtime_ns}
            if content.isascii() and b"\0" not in content:
                entry["text"] = content.decode()
            else:
                entry["base64"] = base64.b64encode(content).decode()
        entries[path.relative_to(home / "store").as_posix()] = entry
    return entries


def decode_content(entry):
    return entry["text"].encode() if "text" in entry else base64.b64decode(entry["base64"])


def restore_home(directory, home, postgres_url):
    for key, entry in read_json(directory / "store.json").items():
        path = home / "store" / key
        (path.parent if entry else path).mkdir(parents=True, exist_ok=True)
        if entry:
            path.write_bytes(decode_content(entry))
            os.utime(path, ns=(entry["mtime_ns"],) * 2)
    (home / "token").write_text(read_json(directory / "expected.json")["tokens"]["admin"] + "\n")
    execute_script(home, postgres_url, (directory / "database.sql").read_text(encoding="utf-8"))
