"""Stops reading a reply that is far longer than any model could write."""

from collections.abc import AsyncGenerator, Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import httpx2

_LEAST_LIMIT = 4_000_000
# A stream wraps each token in an event of a few hundred bytes.
_BYTES_A_TOKEN = 1000


class ReplyTooLong(Exception):
    """An SDK may wrap or swallow this, so `Received.is_too_long` is what to go by."""


@dataclass
class Received:
    """What has come back for one request."""

    output_tokens_allowed: int
    responses: list[httpx2.Response] = field(default_factory=list)
    size: int = 0

    @property
    def limit(self) -> int:
        return _LEAST_LIMIT + _BYTES_A_TOKEN * self.output_tokens_allowed

    @property
    def is_too_long(self) -> bool:
        return self.size > self.limit

    def counted(self, chunk: bytes) -> bytes:
        self.size += len(chunk)
        if self.is_too_long:
            raise ReplyTooLong
        return chunk

    def watch(self, response: httpx2.Response) -> None:
        """Counts the body after it is decompressed."""
        decoded = response.aiter_bytes

        async def counting(chunk_size: int | None = None) -> AsyncGenerator[bytes, None]:
            async for chunk in decoded(chunk_size):
                yield self.counted(chunk)

        response.aiter_bytes = counting  # type: ignore[method-assign]
        self.responses.append(response)

    def stop_watching(self) -> None:
        """A watched response refers to itself, and so keeps its request's pictures alive."""
        for response in self.responses:
            del response.aiter_bytes


receiving: ContextVar[Received | None] = ContextVar("receiving", default=None)


def counting_for_botocore(send: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """botocore has its own HTTP client, which reads a whole body unless it is told to stream."""

    def counting(request: Any) -> Any:
        from botocore.exceptions import ConnectionClosedError
        from urllib3.exceptions import HTTPError

        if (received := receiving.get()) is None:
            return send(request)
        request.stream_output = True
        response = send(request)
        response.raw.enforce_content_length = True
        chunks: Iterator[bytes] = response.raw.stream()
        try:
            response._content = b"".join(map(received.counted, chunks))
        except HTTPError as error:
            raise ConnectionClosedError(endpoint_url=request.url) from error
        finally:
            if received.is_too_long:
                response.raw.close()
        return response

    return counting
