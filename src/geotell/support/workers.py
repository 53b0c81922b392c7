"""Spreads work over threads, or over a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import islice
from typing import TypeVar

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
        from geotell.support.ray_cluster import spread_over_ray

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
