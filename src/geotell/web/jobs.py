"""Run long work off the event loop, and stream its progress to the page."""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

from starlette.responses import StreamingResponse

from geotell.support.errors import GeotellError
from geotell.support.progress import Progress

Json = dict[str, Any]
Work = Callable[[Progress], Json]

_SECONDS_BETWEEN_REPORTS = 0.5
_THREAD_NAME = "page job"
_log = logging.getLogger(__name__)


class _Cancelled(BaseException):
    """Ends abandoned work. It is no Exception, so that no handler inside the work swallows it."""


def stream_job(work: Work, queue: threading.Semaphore | None = None) -> StreamingResponse:
    """Send a line of JSON for each report of progress, and last a `result` or an `error`.

    The work waits for room in `queue`. If the page hangs up, the work ends at its next report.
    """
    lines = _lines(work, queue or threading.Semaphore())
    return StreamingResponse(lines, media_type="application/x-ndjson")


def any_running() -> bool:
    return any(thread.name == _THREAD_NAME for thread in threading.enumerate())


async def _lines(work: Work, queue: threading.Semaphore) -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    messages: asyncio.Queue[Json] = asyncio.Queue()
    abandoned = threading.Event()
    last: Json = {}

    def post(message: Json) -> None:
        nonlocal last
        if abandoned.is_set():
            raise _Cancelled
        if message != last:
            loop.call_soon_threadsafe(messages.put_nowait, last := message)

    def progress(task: str, done: int, total: int | None, note: str = "") -> None:
        post({"progress": {"task": task, "done": done, "total": total}})

    def run() -> None:
        with suppress(_Cancelled):
            while not queue.acquire(timeout=_SECONDS_BETWEEN_REPORTS):
                progress("Waiting for earlier work to end", 0, None)
            try:
                outcome: Json = {"result": work(progress)}
            except GeotellError as error:
                outcome = {"error": str(error)}
            except Exception as error:
                _log.warning("A file could not be handled: %r", error)
                outcome = {"error": "geotell met a fault of its own. The terminal says more."}
            finally:
                queue.release()
            post(outcome)

    # A daemon, so that Ctrl+C need not wait for a model's download.
    threading.Thread(target=run, name=_THREAD_NAME, daemon=True).start()
    try:
        while "progress" in (message := await messages.get()):
            yield json.dumps(message) + "\n"
        yield json.dumps(message) + "\n"
    finally:
        abandoned.set()
