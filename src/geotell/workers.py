"""Where work happens: on threads, on a Ray cluster, or in an event loop."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def spread(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int = 1,
    ray_address: str | None = None,
    wants_gpu: bool = False,
) -> Iterator[Result]:
    """Yield `work(item)` for each item, in any order, reading only a few items ahead.

    `work` is sent to each Ray worker once, so an object that loads its model on the first call
    loads it once a worker. Ray repeats the items of a lost worker, so `work` must be repeatable.
    """
    if ray_address is not None:
        from geotell.cluster import spread_over_ray

        return spread_over_ray(work, items, ray_address, wants_gpu=wants_gpu)
    return map(work, items) if threads == 1 else _spread_over_threads(work, items, threads)


def _spread_over_threads(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    with ThreadPoolExecutor(threads) as pool:
        futures = (pool.submit(work, item) for item in items)
        running = set(islice(futures, threads))
        while running:
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            running.update(islice(futures, len(finished)))
            yield from (future.result() for future in finished)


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
