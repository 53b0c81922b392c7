"""Stands between an SDK and the network: limits each response, keeps it, and tidies it."""

import json
from collections.abc import Callable, Mapping
from contextlib import aclosing
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2

from geotell.models.hosted.envelopes import parsed, tidied
from geotell.models.hosted.faults import Failure, failure_in
from geotell.models.hosted.target import Target
from geotell.models.locator import Fault, RetryableFault

CONNECT_SECONDS = 30
_LEAST_LIMIT = 4_000_000
# A stream wraps each token in an event of a few hundred bytes.
_BYTES_A_TOKEN = 1000


@dataclass
class Exchange:
    """What has come back for one request."""

    target: Target
    received: bytearray = field(default_factory=bytearray)
    body: bytes | None = None
    """The body of an HTTP 200 as it arrived, with any key taken out."""
    verdict: Failure | Fault | None = None
    """What went wrong, where the SDK would not notice or would not say."""

    def add(self, chunk: bytes) -> None:
        self.received += chunk
        limit = _LEAST_LIMIT + _BYTES_A_TOKEN * self.target.most_output_tokens
        if len(self.received) > limit:
            self.received.clear()
            self.verdict = Fault(f"The reply is over {limit / 1e6:.0f} MB, so it was not read.")
            raise ConnectionAbortedError

    def for_sdk(self, status: int, headers: Mapping[str, str]) -> bytes:
        """Look at what has arrived, and return the body that the SDK should read."""
        if 300 <= status < 400:
            self.verdict = Failure(f"to {headers.get('location')}", status)
        if not 200 <= status < 300:
            return bytes(self.received)
        # A proxy that is set up wrongly may echo the key.
        as_sent = self.target.without_keys(self.received.decode(errors="surrogateescape"))
        self.body = as_sent.encode(errors="surrogateescape")
        content, is_cut = parsed(self.received.decode("utf-8-sig", "replace"))
        if (clean := self._without_keys(content)) != content:
            # The key may have been escaped, or spread over the events of a stream.
            self.body = json.dumps(clean).encode()
        cut = RetryableFault("the stream was cut off") if is_cut else None
        self.verdict = self.verdict or cut or failure_in(clean, headers)
        return json.dumps(tidied(clean, self.target.wire)).encode()

    def _without_keys(self, value: Any) -> Any:
        match value:
            case str():
                return self.target.without_keys(value)
            case dict():
                return dict(map(self._without_keys, map(list, value.items())))
            case list():
                return list(map(self._without_keys, value))
        return value


current_exchange: ContextVar[Exchange | None] = ContextVar("current_exchange", default=None)


class HttpClient(httpx2.AsyncClient):
    """Hands each response to the current exchange. Calls about batch jobs have none."""

    def __init__(self, timeout: float) -> None:
        super().__init__(
            timeout=httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        )
        self.was_answered = False

    def check_open(self) -> None:
        if self.is_closed:
            raise ConnectionAbortedError

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        # A redirect would send the photo to a host that the user did not name.
        options |= {"stream": True, "follow_redirects": False}
        async with aclosing(await super().send(request, **options)) as response:
            self.was_answered = True
            status, headers = response.status_code, response.headers.copy()
            if exchange := current_exchange.get():
                try:
                    async for chunk in response.aiter_bytes():
                        exchange.add(chunk)
                finally:
                    content = exchange.for_sdk(status, headers)
                if response.is_success:
                    headers["content-type"] = "application/json"
            else:
                content = (await response.aread()).decode(errors="replace").encode()
        for name in ("content-encoding", "content-length", "transfer-encoding"):
            headers.pop(name, None)
        return httpx2.Response(status, headers=headers, content=content, request=request)

    def send_for_botocore(self, send: Callable[[Any], Any], request: Any) -> Any:
        """Hand botocore's response to the exchange too, streamed so that its size is limited."""
        from botocore.exceptions import ConnectionClosedError
        from urllib3.exceptions import HTTPError

        exchange = current_exchange.get()
        assert exchange, "Bedrock has no batch jobs"
        request.stream_output = True
        response = send(request)
        self.was_answered = response.raw.enforce_content_length = True
        try:
            for chunk in response.raw.stream():
                exchange.add(chunk)
        except (HTTPError, ConnectionAbortedError) as error:
            response.raw.close()
            raise ConnectionClosedError(endpoint_url=request.url) from error
        finally:
            response._content = exchange.for_sdk(response.status_code, response.headers)
        return response
