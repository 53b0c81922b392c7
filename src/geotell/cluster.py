"""Hands work to a Ray cluster. Ray places the workers, and restarts those that are lost."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, Generic, TypeVar

from geotell.errors import GeotellError, InputError, require_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

# An item that kills every worker that takes it must not be handed round for ever.
_TRIES_FOR_AN_ITEM = 5
_ITEMS_FOR_A_WORKER = 2


class _Worker(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result]) -> None:
        self._work = work

    def do(self, item: Item) -> Result:
        return self._work(item)


def spread_over_ray(
    work: Callable[[Item], Result], items: Iterable[Item], address: str, *, wants_gpu: bool
) -> Iterator[Result]:
    """One worker for each GPU if the work wants one and there are any, else one for each core."""
    require_extra("ray", "--ray", "ray")
    import ray
    from ray.util import ActorPool

    with _connected(address):
        resources = ray.cluster_resources()
        gpus = int(resources.get("GPU", 0)) if wants_gpu else 0
        count = gpus or int(resources.get("CPU", 0))
        if count == 0:
            raise InputError(f"The Ray cluster at {address} has no cores to work on.")
        # A worker reserves no core, so that those of a lost node can restart on a busy one.
        actor = ray.remote(_Worker).options(
            num_cpus=0,
            num_gpus=1 if gpus else 0,
            scheduling_strategy="SPREAD",
            max_restarts=-1,
            max_task_retries=_TRIES_FOR_AN_ITEM,
        )
        workers = [actor.remote(work) for _ in range(count)]
        try:
            yield from _results(ActorPool(workers), iter(items), count * _ITEMS_FOR_A_WORKER)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise GeotellError(f"The Ray cluster could not finish the work: {error}") from error
        finally:
            for worker in workers:
                ray.kill(worker)


def _results(pool: Any, items: Iterator[Any], ahead: int) -> Iterator[Any]:
    def submit(count: int) -> None:
        for item in islice(items, count):
            pool.submit(lambda worker, value: worker.do.remote(value), item)

    submit(ahead)
    while pool.has_next():
        yield pool.get_next_unordered()
        submit(1)


@contextmanager
def _connected(address: str) -> Iterator[None]:
    import ray

    if ray.is_initialized():
        yield
        return
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()
