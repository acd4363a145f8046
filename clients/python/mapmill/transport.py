"""The HTTP layer: timeouts, retries, pagination, and conversion of problem documents to exceptions."""

import ipaddress
import json
import logging
import os
import random
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote, urlencode

import urllib3
from urllib3 import BaseHTTPResponse, exceptions

from mapmill import errors, watchdog
from mapmill.localfiles import CHUNK_BYTES
from mapmill.text import escape_line

MAX_PARALLEL_REQUESTS = 8
# For requests whose duration grows with the data: a copy, a checksum, a large submit.
LONG_TIMEOUT_SECONDS = 6 * 3600
# A URL that has never responded is more likely wrong than restarting, so it is retried only briefly.
_FIRST_CONTACT_SECONDS = 1.5
_CONNECT_TIMEOUT_SECONDS = 10

_log = logging.getLogger("mapmill")

_ERROR_TYPES_BY_STATUS: dict[int, type[errors.ServiceError]] = {
    400: errors.Invalid,
    401: errors.Unauthorized,
    403: errors.Forbidden,
    404: errors.NotFound,
    409: errors.Conflict,
    412: errors.Conflict,
    413: errors.TooLarge,
    429: errors.RateLimited,
}


@dataclass(frozen=True)
class Body:
    """A request body. `chunks` is called again for each attempt, unless `is_single_use` is set."""

    chunks: Callable[[], Iterable[bytes]]
    size: int | None
    type: str = "application/octet-stream"
    is_single_use: bool = False

    @classmethod
    def from_json(cls, value: object) -> "Body":
        data = json.dumps(value).encode()
        return cls(lambda: [data], len(data), "application/json")


def quote_segment(name: str) -> str:
    """Encode `name` as one URL path segment that no client or proxy will normalize."""
    try:
        return quote(name + "/." if name in (".", "..") else name, safe="")
    except UnicodeEncodeError:
        raise errors.LocalError(f"The name {name!r} is not UTF-8. Use another.") from None


class Transport:
    """Thread-safe."""

    def __init__(self, url: str, token: str | None, timeout: float) -> None:
        token = (token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise errors.LocalError("The token contains invalid characters. Copy it again.")
        self.url = url
        self.timeout = timeout
        self._headers = {"Accept": "application/json", "User-Agent": "mapmill-python"}
        self._headers |= {"Authorization": f"Bearer {token}"} if token else {}
        self._pool = _create_pool(url)
        self._has_responded = False
        self._has_warned = False
        self._watchdog = watchdog.Watchdog(
            self._is_alive, lambda: self._warn_once(f"{url} is not responding. Still waiting; Ctrl-C cancels.")
        )

    def close(self) -> None:
        self._pool.clear()

    def request_json(self, method: str, route: str, **options: Any) -> Any:
        """Like `open_response`, but return the parsed JSON body, or None for 204."""
        response = self.open_response(method, route, stream=False, **options)
        try:
            return json.loads(response.data) if response.status != 204 else None
        except ValueError:
            raise errors.ServiceError(f"{self.url} is not a mapmill service. Check the address.") from None

    def post_idempotent(self, route: str, body: Body, idempotency_key: str | None = None) -> Any:
        """POST with an Idempotency-Key, so that a retry cannot create the resource twice."""
        headers = {"Idempotency-Key": idempotency_key or os.urandom(16).hex()}
        return self.request_json("POST", route, body=body, headers=headers, wait=LONG_TIMEOUT_SECONDS, repeatable=True)

    def iterate_items(self, route: str, query: Mapping[str, Any], wait: float = 0) -> Iterator[Any]:
        """Yield the items of a paginated listing, fetching each page on demand."""
        cursor = None
        while True:
            page = self.request_json("GET", route, query={**query, "cursor": cursor}, wait=wait)
            yield from page["items"]
            if (cursor := page.get("next")) is None:
                return

    def open_response(
        self,
        method: str,
        route: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        wait: float = 0,
        repeatable: bool = False,
        stream: bool = True,
    ) -> BaseHTTPResponse:
        """Send a request. `wait` is the expected processing time in seconds, added to the read timeout.

        A request that may have taken effect is retried only if it is a GET or is `repeatable`.
        """
        url = f"{self.url}/v1{route}{_encode_query(query or {})}"
        headers = self._headers | dict(headers or {})
        if body:
            headers["Content-Type"] = body.type
            headers |= {} if body.size is None else {"Content-Length": str(body.size)}
        repeatable = repeatable or method == "GET"
        # urllib3 also sends the body under this timeout, and a large one may have to wait.
        is_small = not body or (body.size is not None and body.size < 1 << 16)
        connect_timeout = min(self.timeout, _CONNECT_TIMEOUT_SECONDS) if is_small else self.timeout
        backoff = Backoff()
        while True:
            failure: errors.MapmillError
            try:
                with self._watchdog.monitor_call(wait if is_small else LONG_TIMEOUT_SECONDS):
                    response = self._pool.urlopen(
                        method,
                        url,
                        body=_wrap_read_errors(body.chunks()) if body else None,
                        headers=headers,
                        timeout=urllib3.Timeout(connect=connect_timeout, read=self.timeout + wait),
                        retries=False,
                        redirect=False,
                        preload_content=not stream,
                        decode_content=False,
                    )
                self._has_responded = True
                if response.status < 300:
                    self._has_warned = False
                    return response
                failure, retry_after = (self._build_service_error(response), response.headers.get("Retry-After", ""))
                should_retry = response.status == 429 or (repeatable and response.status in (502, 503, 504))
                should_retry = should_retry and not (body and body.is_single_use)
            except _BodyReadError as error:
                raise error.args[0] from None
            except exceptions.HTTPError as error:
                is_unsent = isinstance(error, exceptions.ConnectTimeoutError)
                failure, retry_after = self._build_unreachable_error(error, is_unsent or repeatable), ""
                should_retry = (is_unsent or repeatable) and not isinstance(error, exceptions.SSLError)
                if is_unsent and not self._has_responded:
                    should_retry = backoff.elapsed_seconds < _FIRST_CONTACT_SECONDS
            delay_seconds = backoff.compute_next_delay(float(retry_after) if retry_after.isdecimal() else 0)
            if not should_retry or backoff.elapsed_seconds + delay_seconds > self.timeout:
                raise failure
            if backoff.elapsed_seconds + delay_seconds > watchdog.SILENT_SECONDS and self._has_responded:
                self._warn_once(f"{escape_line(str(failure))} Trying again for up to {self.timeout:g} s.")
            time.sleep(delay_seconds)

    def read_chunks(self, response: BaseHTTPResponse) -> Generator[bytes, None, None]:
        """Stream the response body. Raise Unreachable if it is truncated."""
        stream = response.stream(CHUNK_BYTES, decode_content=False)
        try:
            while True:
                # Excludes the yield: a slow consumer is not an unresponsive service.
                with self._watchdog.monitor_call(LONG_TIMEOUT_SECONDS):
                    chunk = next(stream, None)
                if chunk is None:
                    return
                yield chunk
        except exceptions.HTTPError as error:
            raise errors.Unreachable(
                f"The download from {self.url} was interrupted: {_describe_root_cause(error)}. Try again."
            ) from None
        finally:
            response.close()
            response.release_conn()

    def _is_alive(self) -> bool:
        try:
            self._pool.urlopen(
                "GET", f"{self.url}/v1/health", timeout=watchdog.SILENT_SECONDS, retries=False, redirect=False
            )
        except exceptions.HTTPError:
            return False
        return True

    def _warn_once(self, message: str) -> None:
        """Log at most one warning until the next successful response."""
        if not self._has_warned:
            self._has_warned = True
            _log.warning(message)

    def _build_service_error(self, response: BaseHTTPResponse) -> errors.ServiceError:
        try:
            problem = json.loads(response.data)
            message = problem["detail"]
        except (ValueError, LookupError, TypeError):
            problem = {}
            message = f"{self.url} responded with {response.status} {response.reason}, unlike a mapmill service."
            if location := response.headers.get("Location"):
                message += f" It points to {location!r}; give that address if you trust it."
        if response.status == 401 and "Authorization" not in self._headers:
            message = (
                f"You have no token for {self.url}. Set MAPMILL_URL and MAPMILL_TOKEN, or run: mapmill login {self.url}"
            )
        return _ERROR_TYPES_BY_STATUS.get(response.status, errors.ServiceError)(message, response.status, problem)

    def _build_unreachable_error(self, error: Exception, is_safe_to_retry: bool) -> errors.Unreachable:
        if not is_safe_to_retry:
            hint = "The request may have taken effect; check before you retry it."
        elif isinstance(error, exceptions.ReadTimeoutError):
            hint = "It accepts connections but does not respond: check whether it is paused or overloaded."
        else:
            hint = "Start the service with `mapmill serve`, or name another with MAPMILL_URL or `mapmill login URL`."
        return errors.Unreachable(f"No response from {self.url}: {_describe_root_cause(error)}. {hint}")


class Backoff:
    """Exponential backoff with jitter, timed from the first failure."""

    def __init__(self) -> None:
        self._first_failure_time: float | None = None
        self._delay_seconds = 0.05

    @property
    def elapsed_seconds(self) -> float:
        return 0 if self._first_failure_time is None else time.monotonic() - self._first_failure_time

    def compute_next_delay(self, min_seconds: float) -> float:
        seconds = max(min_seconds, self._delay_seconds * random.uniform(0.5, 1))
        self._first_failure_time = self._first_failure_time or time.monotonic()
        self._delay_seconds = min(self._delay_seconds * 2, 2)
        return seconds


class _BodyReadError(Exception):
    """Wraps a local file's OSError, which urllib3 would otherwise treat as a network error."""


def _wrap_read_errors(chunks: Iterable[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks
    except OSError as error:
        raise _BodyReadError(error) from None


def _encode_query(query: Mapping[str, Any]) -> str:
    parameters = {
        name: str(value).lower() if isinstance(value, bool) else value
        for name, value in query.items()
        if value is not None
    }
    return f"?{urlencode(parameters, doseq=True, errors='surrogateescape')}" if parameters else ""


def _describe_root_cause(error: BaseException) -> str:
    while inner := error.__cause__ or next(
        (argument for argument in error.args if isinstance(argument, BaseException)), None
    ):
        error = inner
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def _create_pool(url: str) -> urllib3.PoolManager:
    """Use the environment's proxy, except for loopback: a local service's token must not reach a proxy."""
    target = urllib3.util.parse_url(url)
    if not _is_loopback(target.host or "") and any(name.lower().endswith("_proxy") for name in os.environ):
        from urllib.request import getproxies, proxy_bypass

        if (proxy := getproxies().get(target.scheme or "")) and not proxy_bypass(target.netloc or ""):
            proxy = proxy if "://" in proxy else f"http://{proxy}"
            proxy_credentials = urllib3.util.parse_url(proxy).auth
            headers = urllib3.make_headers(proxy_basic_auth=proxy_credentials and unquote(proxy_credentials))
            return urllib3.ProxyManager(proxy, proxy_headers=headers, maxsize=MAX_PARALLEL_REQUESTS)
    return urllib3.PoolManager(maxsize=MAX_PARALLEL_REQUESTS)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
