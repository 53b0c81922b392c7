"""Spreads work over threads or a Ray cluster, and runs coroutines from synchronous code."""

import asyncio
import logging
import signal
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from contextvars import copy_context
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

from geotell.support.errors import GeotellError, InputError, require_extra

Item = TypeVar("Item")
Result = TypeVar("Result")

# An item that kills every worker that takes it must not be handed round for ever.
_RETRIES_FOR_AN_ITEM = 5
_ITEMS_FOR_A_WORKER = 2
# On Windows, a wait with no end cannot be interrupted.
_WAIT_SECONDS = 0.2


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
        return _spread_over_ray(work, items, ray_address, wants_gpu=wants_gpu)
    return map(work, items) if threads == 1 else _spread_over_threads(work, items, threads)


def interruptibly(work: Callable[[], Result], check: Callable[[], None]) -> Result:
    """Do blocking work on a thread that is left behind as soon as `check` raises."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    # Python would wait for a pool's threads before it exits.
    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    while not wait([outcome], timeout=0.1).done:
        check()
    return outcome.result()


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


def _spread_over_ray(
    work: Callable[[Item], Result], items: Iterable[Item], address: str, *, wants_gpu: bool
) -> Iterator[Result]:
    """Use one worker for each GPU if the work wants one and there are any, else for each core."""
    require_extra("ray", "--ray", "ray")
    import ray

    with ExitStack() as stack:
        if not ray.is_initialized():
            try:
                ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise InputError(f"No Ray cluster answers at {address}: {error}") from error
            stack.callback(ray.shutdown)
        resource = "GPU" if wants_gpu and ray.cluster_resources().get("GPU") else "CPU"
        # Ray would otherwise end a GPU worker after each item, and the model would load anew.
        task = ray.remote(
            max_calls=0, max_retries=_RETRIES_FOR_AN_ITEM, num_gpus=int(resource == "GPU")
        )(_do)
        # Inside a list, Ray passes the reference itself and not a fresh copy of the work.
        shared = [ray.put(work)]
        started = (task.remote(shared, item) for item in items)
        running: list[Any] = []
        try:
            while True:
                workers = max(1, int(ray.cluster_resources().get(resource, 0)))
                running += islice(started, max(0, workers * _ITEMS_FOR_A_WORKER - len(running)))
                if not running:
                    return
                (finished,), running = ray.wait(running)
                yield ray.get(finished)
        except ray.exceptions.RayTaskError as error:
            raise error.cause from error
        except ray.exceptions.RayError as error:
            raise GeotellError(f"The Ray cluster could not finish the work: {error}") from error


def _do(shared: list[Any], item: Any) -> Any:
    return _fetched(shared[0])(item)


@lru_cache(maxsize=1)
def _fetched(reference: Any) -> Any:
    import ray

    return ray.get(reference)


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

    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        # A program that handles SIGTERM itself keeps its handler.
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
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


async def together(coroutines: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run coroutines side by side. The first failure cancels the rest and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            for coroutine in coroutines:
                group.create_task(coroutine)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from failures.exceptions[0].__cause__
