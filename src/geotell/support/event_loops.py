"""Runs coroutines from synchronous code, and side by side."""

import asyncio
from collections.abc import Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def run_async(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Like `asyncio.run`, but it also works where a loop is running, as in a notebook."""
    if asyncio._get_running_loop() is None:
        return asyncio.run(coroutine)

    started: Future[asyncio.Task[Result]] = Future()

    async def interruptible() -> Result:
        task = asyncio.create_task(coroutine)
        started.set_result(task)
        return await task

    with ThreadPoolExecutor(1) as pool:
        finished = pool.submit(asyncio.run, interruptible())
        try:
            return finished.result()
        except KeyboardInterrupt:
            # Otherwise the other thread would go on spending money after the user said stop.
            task = started.result()
            task.get_loop().call_soon_threadsafe(task.cancel)
            raise


async def together(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run them side by side. The first failure cancels the rest and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
