"""Runs coroutines from synchronous code, and side by side."""

import asyncio
import signal
import threading
from collections.abc import Coroutine, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

Result = TypeVar("Result")

# On Windows, a wait with no end cannot be interrupted.
_WAIT_SECONDS = 0.2


def run_async(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Run a coroutine to its end on another thread, which also works in a notebook.

    The first Ctrl-C or SIGTERM cancels it, and waits for whatever it shields, such as requests in
    flight. A second cancels every task. Then `KeyboardInterrupt` is raised.
    """
    loop = asyncio.new_event_loop()
    main = loop.create_task(coroutine)
    interrupts = 0

    def run() -> Result:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.get_loop().run_until_complete(main)

    def cancel(everything: bool) -> None:
        for task in asyncio.all_tasks(loop) if everything else [main]:
            task.cancel()

    with _sigterm_as_ctrl_c(), ThreadPoolExecutor(1) as pool:
        finished = pool.submit(run)
        while not finished.done():
            try:
                wait([finished], _WAIT_SECONDS)
            except KeyboardInterrupt:
                interrupts += 1
                with suppress(RuntimeError):  # The loop may have closed meanwhile.
                    loop.call_soon_threadsafe(cancel, interrupts > 1)
    if interrupts:
        raise KeyboardInterrupt
    return finished.result()


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """A program that handles SIGTERM itself keeps its handler."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


async def together(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run them side by side. The first failure cancels the rest and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
