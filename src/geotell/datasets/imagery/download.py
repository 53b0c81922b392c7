"""Reads one HTTP reply, and gives up on one that drips or never ends."""

import threading
import time
from concurrent.futures import Future, wait

import httpx2

from geotell.datasets.imagery.base import ServiceFault
from geotell.support.errors import GeotellError

# Panoramax lets a search run for 30 seconds.
FIRST_BYTE_SECONDS = 45.0
BODY_SECONDS = 10.0
"""A body has this long, and as much more as it earns at the slowest rate."""
SLOWEST_BYTES_A_SECOND = 10_000
MOST_BYTES = 100_000_000
_CHECK_SECONDS = 0.1


class Overlong(ServiceFault):
    """A reply took too long or was too large, so each further try is costly."""


class Download:
    """The library times each read and not the whole, so a thread reads and the caller waits."""

    def __init__(self, http: httpx2.Client, request: httpx2.Request) -> None:
        self._http, self._request = http, request
        self._deadline = time.monotonic() + FIRST_BYTE_SECONDS
        self._outcome: Future[httpx2.Response] = Future()
        self._is_wanted = True

    def response(self, stopped: threading.Event) -> httpx2.Response:
        threading.Thread(target=self._work, daemon=True).start()
        try:
            while not wait([self._outcome], _CHECK_SECONDS).done:
                if stopped.is_set():
                    raise GeotellError("the job was stopped")
                if time.monotonic() > self._deadline:
                    raise Overlong(f"{self._request.url.host} answers too slowly")
        finally:
            self._is_wanted = False
        return self._outcome.result()

    def _work(self) -> None:
        try:
            self._outcome.set_result(self._read())
        except Exception as error:
            self._outcome.set_exception(error)

    def _read(self) -> httpx2.Response:
        response = self._http.send(self._request, stream=True)
        self._deadline = time.monotonic() + BODY_SECONDS
        body = bytearray()
        try:
            for chunk in response.iter_bytes():
                body += chunk
                self._deadline += len(chunk) / SLOWEST_BYTES_A_SECOND
                if len(body) > MOST_BYTES or not self._is_wanted:
                    raise Overlong(f"{response.url.host} sends over {MOST_BYTES // 10**6} MB")
        finally:
            response.close()
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code,
            headers=response.headers,
            content=bytes(body),
            request=response.request,
        )
