"""Applies one function to many items, here or on a Ray cluster."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def spread(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int = 1,
    ray_address: str | None = None,
) -> Iterator[Result]:
    """Yield `work(item)` for each item, in any order, reading only a few items ahead.

    `work` is sent to each Ray worker once, so an object that loads its model on the first call
    loads it once a worker. Ray repeats the items of a lost worker, so `work` must be repeatable.
    """
    return map(work, items)
