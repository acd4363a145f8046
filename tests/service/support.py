import json
import socket
import subprocess

from tests.support.programs import require_program

MAPPER = b"import sys\nfor line in sys.stdin:\n    for word in line.split():\n        print(word, 1, sep='\\t')\n"
REDUCER = b"""import collections, sys
for word, count in collections.Counter(line.split('\\t')[0] for line in sys.stdin).items():
    print(word, count, sep='\\t')
"""
BOOK = "to be or not to bé\n".encode()
COUNTS = "be\t1\nbé\t1\nnot\t1\nor\t1\nto\t2\n".encode()


def assert_problem(response, status, kind=None):
    """Assert that `response` is a problem document with `status` and `kind`, and return the document."""
    assert response.status_code == status, response.text
    assert response.headers["Content-Type"] == "application/problem+json"
    document = response.json()
    assert document["status"] == status
    assert kind is None or document["type"] == f"urn:mapmill:problem:{kind}"
    return document


def put_object(http, path, content=b"x\n"):
    response = http.put(f"/objects/{path}", content=content)
    assert response.status_code == 201, response.text
    return response.json()


def list_paths(http, directory="", **parameters):
    page = http.get("/objects", params={"folder": directory, **parameters}).raise_for_status().json()
    return [item["path"] for item in page["items"]]


def submit_job(http, wait=60, **fields):
    """Submit a job and wait for it. By default, it copies one line."""
    if "input" not in fields:
        fields["input"] = put_object(http, "line.txt", b"a\t1\n")["path"]
    response = http.post("/jobs", params={"wait": wait}, json={"mapper": "cat", **fields})
    assert response.status_code == 202, response.text
    return response.json()


def run_curl(service, user, path, *arguments, **options):
    command = [require_program("curl"), "-q", "-sS", "--noproxy", "*", "-H", f"Authorization: Bearer {user.token}"]
    command += [*arguments, f"{service.url}/v1{path}"]
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def start_request(service, user, request_line, *headers):
    """Send raw bytes that an HTTP library would reject. `request_line` is the method and the URL."""
    connection = socket.create_connection(("127.0.0.1", service.port), timeout=30)
    lines = [b"Host: localhost", b"Connection: close", f"Authorization: Bearer {user.token}".encode()]
    connection.sendall(b"\r\n".join([request_line + b" HTTP/1.1", *lines, *headers, b"", b""]))
    return connection


def finish_request(connection):
    """Read the response, and return its status and its JSON or raw body."""
    with connection, connection.makefile("rb") as stream:
        head, _, body = stream.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(body) if body.startswith(b"{") else body
