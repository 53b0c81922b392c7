"""How many photos to work on at once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from geotell.media.photo.decode import pixel_count

_BYTES_FOR_A_WORKER = 1.5e9
# Past this, the few copies of a picture that the work needs outgrow a worker's share.
_MANY_PIXELS = 50e6
_large_picture_lock = Lock()


def worker_count() -> int:
    """Count the cores that this process may use, as far as memory allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(
            int(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / _BYTES_FOR_A_WORKER)
        )
    with suppress(ValueError, OSError):
        container_memory = int(Path("/sys/fs/cgroup/memory.max").read_text())
        limits.append(int(container_memory / _BYTES_FOR_A_WORKER))
    return max(1, min(limits))


@contextmanager
def room_for(data: bytes) -> Iterator[None]:
    """Make very large pictures take turns, to save memory."""
    if pixel_count(data) < _MANY_PIXELS:
        yield
    else:
        with _large_picture_lock:
            yield
