"""HTTP for the imagery services: keep a pace, retry faults, and hide keys."""

import logging
import random
import re
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from typing import Any, TypeVar

import httpx2

from geotell import __version__
from geotell.datasets.imagery.base import Gone, ServiceFault, Withheld
from geotell.support.errors import GeotellError
from geotell.support.workers import interruptibly

# Panoramax lets a search run for 30 seconds.
FIRST_BYTE_SECONDS = 45.0
BODY_SECONDS = 10.0
"""The time allowed for a body, plus a second for each `SLOWEST_BYTES_A_SECOND` received."""
SLOWEST_BYTES_A_SECOND = 10_000
MOST_BYTES = 100_000_000
RETRY_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0)
_LONGEST_WAIT_SECONDS = 120
_FAILURES_IN_A_ROW = 8
_RETRIES_IF_OVERLONG = 1
_LONGEST_QUOTE = 200
_MOST_BYTES_QUOTED = 20_000
_SECRET_PARAMETER = re.compile(r"\b(key|signature)=[^&\s\"']+")

Result = TypeVar("Result")


class _Overlong(ServiceFault):
    """A reply took too long or was too large, so each further try is costly."""


class Throttled(ServiceFault):
    """The service asks for fewer requests, so every thread waits."""


def _hide_keys(record: logging.LogRecord) -> bool:
    """Take Google's key out of the addresses that the HTTP library logs."""
    record.msg, record.args = _SECRET_PARAMETER.sub(r"\1=...", record.getMessage()), ()
    return True


logging.getLogger("httpx2").addFilter(_hide_keys)


class Client:
    """An HTTP client that the threads of one job share."""

    def __init__(self, rpm: float, secrets: tuple[str, ...] = ()) -> None:
        self._http = httpx2.Client(
            headers={"User-Agent": f"geotell/{__version__}"},
            timeout=FIRST_BYTE_SECONDS,
            follow_redirects=True,
        )
        self._secrets = [secret for secret in secrets if secret]
        self._interval = 60 / rpm
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._next_turn = self._paused_until = 0.0
        self._failures = 0

    def close(self) -> None:
        """Close the connections, and end the waits of other threads."""
        self._closed.set()
        self._http.close()

    def get(self, url: str, read: Callable[[httpx2.Response], Result], **request: Any) -> Result:
        """Send a GET and return `read(response)`. Retry if either raises a `ServiceFault`."""
        tries = count(1)
        while True:
            self._await_turn()
            response = None
            try:
                response = self._send(url, request)
                if response.status_code == 429:
                    raise Throttled(self.describe(response))
                result = read(response)
            except ServiceFault as fault:
                self._back_off(fault, next(tries), _retry_after(response) if response else 0)
            else:
                self._failures = 0
                return result

    def image(self, url: str) -> bytes:
        """Download an image. No key is sent, since images are often on another host."""
        if not url.startswith(("https://", "http://")):
            raise Gone("the service gives no address for the image")
        return self.get(url, self.image_in)

    def image_in(self, response: httpx2.Response) -> bytes:
        if response.status_code in (404, 410):
            raise Gone(self.describe(response))
        is_a_page = response.content[:_LONGEST_QUOTE].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in b"<{"
        is_text = response.headers.get("content-type", "").startswith("text/")
        if response.status_code == 403 or (response.is_success and (is_a_page or is_text)):
            raise Withheld(self.describe(response))
        if not response.is_success:
            raise ServiceFault(self.describe(response))
        return response.content

    def json_object(self, response: httpx2.Response) -> dict[str, Any]:
        """Read a JSON object. Anything else is a gateway's error page, or was cut off."""
        with suppress(ValueError, RecursionError):
            if isinstance(body := response.json(), dict):
                return body
        raise ServiceFault(self.describe(response))

    def describe(self, response: httpx2.Response) -> str:
        words = self._quote(response.content[:_MOST_BYTES_QUOTED].decode(errors="replace"))
        return f"HTTP {response.status_code} from {response.url.host}: {words}"

    def _quote(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "...")
        return " ".join(_SECRET_PARAMETER.sub(r"\1=...", text).split())[:_LONGEST_QUOTE]

    def _send(self, url: str, request: Mapping[str, Any]) -> httpx2.Response:
        """Get a reply within a deadline. The library times each read, but not the whole."""
        deadline, is_abandoned = time.monotonic() + FIRST_BYTE_SECONDS, False

        def read() -> httpx2.Response:
            nonlocal deadline
            body = bytearray()
            with self._http.stream("GET", url, **request) as got:
                deadline = time.monotonic() + BODY_SECONDS
                for chunk in got.iter_bytes():
                    body += chunk
                    deadline += len(chunk) / SLOWEST_BYTES_A_SECOND
                    if len(body) > MOST_BYTES or is_abandoned:
                        raise _Overlong(f"{got.url.host} sends over {MOST_BYTES // 10**6} MB")
            got.headers.pop("content-encoding", None)
            return httpx2.Response(
                got.status_code, headers=got.headers, content=bytes(body), request=got.request
            )

        def check() -> None:
            if self._closed.is_set():
                raise GeotellError("the job was stopped")
            if time.monotonic() > deadline:
                raise _Overlong(f"{httpx2.URL(url).host} answers too slowly")

        try:
            return interruptibly(read, check)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = self._quote(f"{type(error).__name__}: {error}")
            raise ServiceFault(f"no reply from {url.partition('?')[0]} ({cause})") from None
        finally:
            is_abandoned = True

    def _back_off(self, fault: ServiceFault, tries: int, asked: float) -> None:
        """Wait before the next try, or raise. A `Retry-After` pauses every thread."""
        if asked > _LONGEST_WAIT_SECONDS:
            raise GeotellError(f"the service asks for a pause of {asked:.0f} s. {fault}")
        self._paused_until = max(self._paused_until, time.monotonic() + asked)
        if tries > (_RETRIES_IF_OVERLONG if isinstance(fault, _Overlong) else len(RETRY_SECONDS)):
            self._failures += 1
            if self._failures >= _FAILURES_IN_A_ROW:
                raise GeotellError(f"the service keeps failing. {fault}")
            raise fault
        seconds = RETRY_SECONDS[tries - 1] * random.uniform(1, 1.25)
        if isinstance(fault, Throttled):
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)
        self._closed.wait(seconds)

    def _await_turn(self) -> None:
        while not self._closed.is_set():
            with self._lock:
                now = time.monotonic()
                wait = max(self._next_turn, self._paused_until) - now
                if wait <= 0:
                    self._next_turn = now + self._interval
                    return
            self._closed.wait(wait)
        raise GeotellError("the job was stopped")


def _retry_after(response: httpx2.Response) -> float:
    text = response.headers.get("Retry-After", "0")
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return parsedate_to_datetime(text).timestamp() - time.time()
    return 0.0
