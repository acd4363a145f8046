"""A loopback proxy that records the requests to an S3 server, and injects faults into those that a test selects.

It can also apply the rules in which a hosted service differs from that server: see `emulators.py`.
"""

import http.client
import re
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Rule:
    pattern: str
    action: object
    times: float


class Proxy(ThreadingHTTPServer):
    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.upstream = endpoint.removeprefix("http://")
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.rules = []
        # Handles each request that no rule matches.
        self.default_action = relay_request
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_rule(self, pattern, action, times=1):
        """`pattern` is searched for in `METHOD /path?query`. `action` takes the Exchange."""
        self.rules.append(Rule(pattern, action, times))
        return self.rules[-1]

    def list_request_headers(self, pattern):
        """Return the headers of each recorded request that matches `pattern`."""
        return [headers for line, headers in self.requests if re.search(pattern, line)]

    def choose_action(self, line, headers):
        with self.lock:
            self.requests.append((line, headers))
            for rule in self.rules:
                if rule.times and re.search(rule.pattern, line):
                    rule.times -= 1
                    return rule.action
        return self.default_action


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_request(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):
            self.server.choose_action(f"{self.command} {self.path}", self.headers)(self)

    do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = handle_request

    @property
    def key(self):
        return unquote(urlsplit(self.path).path)[1:].partition("/")[2]

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.path).query, keep_blank_values=True))

    @property
    def is_completion(self):
        return self.command == "POST" and "uploadId" in self.query

    def forward_upstream(self):
        with closing(http.client.HTTPConnection(self.server.upstream)) as connection:
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            connection.request(self.command, self.path, self.body, headers)
            response = connection.getresponse()
            return response.status, dict(response.getheaders()), response.read()

    def write_response(self, status, headers, body):
        headers.pop("Transfer-Encoding", None)
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def relay_request(exchange):
    exchange.write_response(*exchange.forward_upstream())


def truncate_body(exchange):
    status, headers, body = exchange.forward_upstream()
    exchange.write_response(status, {"Content-Length": len(body), **headers}, body[: len(body) // 2])
    exchange.close_connection = True


def drop_response(exchange):
    exchange.forward_upstream()
    exchange.close_connection = True


def respond_with(status, body):
    return lambda exchange: exchange.write_response(status, {}, body.encode())


def respond_with_error(status, code, message="Rejected."):
    return respond_with(status, f"<Error><Code>{code}</Code><Message>{message}</Message></Error>")


def run_before_relay(callback):
    """Return an action that calls `callback` just before the request reaches the server."""

    def relay_after_callback(exchange):
        callback()
        relay_request(exchange)

    return relay_after_callback
