"""A proxy in front of a service, which records the requests and injects faults into the responses."""

import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Relay(ThreadingHTTPServer):
    """Each request consumes the next of `faults`, if any.

    "drop" forwards the request and loses the response; "cut" sends half the body; "hang" never responds; a
    number is sent as the status, and a dict as the JSON body, without forwarding; None is no fault.
    """

    def __init__(self, service_port=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.service_port = service_port
        self.faults = []
        self.calls = []
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.calls.append((self.command, self.path, self.headers))
        fault = self.server.faults.pop(0) if self.server.faults else None
        if fault == "hang":
            self.server.closing.wait()
        elif isinstance(fault, int):
            self.respond(fault, {"Location": f"{self.server.url}/elsewhere"}, b'{"detail": "Not now."}')
        elif isinstance(fault, dict):
            self.respond(200, {}, json.dumps(fault).encode())
        else:
            upstream = http.client.HTTPConnection("127.0.0.1", self.server.service_port)
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            content = response.read()
            upstream.close()
            if fault != "drop":
                self.respond(response.status, response.headers, content, truncate=fault == "cut")

    do_GET = do_PUT = do_POST = do_DELETE = relay

    def respond(self, status, headers, content, truncate=False):
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("connection", "content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if truncate else content)
