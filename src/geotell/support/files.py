"""The cache folder, writing a file whole or not at all, and folders for unfinished work."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from geotell.support.errors import InputError

OWNER_ONLY = 0o600
_STOP_SIGNALS = [kind for kind in signal.Signals if kind.name in ("SIGTERM", "SIGHUP")]


def cache_folder() -> Path:
    """Return the folder for data that can be rebuilt, never a photo's pixels, name or place."""
    folder = Path(os.environ.get("GEOTELL_CACHE") or user_cache_path("geotell"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def expand_home(path: Path | str) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, leave a name such as `~old` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds.

    A `private` file can be read by its owner alone, from its first byte on.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        if private:
            scratch.touch(OWNER_ONLY, exist_ok=False)
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: Path, *, alone: bool = False) -> Iterator[Path]:
    """Yield a hidden, private folder in `parent`, which goes however the process ends.

    One that SIGKILL leaves is removed by the next call. With `alone`, a second such call for the
    same `parent` is refused while this one lasts.
    """
    from filelock import FileLock, Timeout

    folder = parent / f".geotell-{'copies' if alone else secrets.token_hex(4)}.part"
    parent.mkdir(parents=True, exist_ok=True)
    # `work` is made under the lock, so a folder that has it and is not locked has lost its process.
    for work in parent.glob(".geotell-*.part/work"):
        with suppress(OSError), FileLock(work.with_name("lock"), blocking=False):
            shutil.rmtree(work.parent)
    folder.mkdir(mode=0o700, exist_ok=True)
    try:
        lock = FileLock(folder / "lock", blocking=False).acquire()
    except Timeout:
        raise InputError(f"Another geotell is writing to {parent}. Let it finish first.") from None
    with _exit_on_signals():
        try:
            with lock:
                (work := folder / "work").mkdir(exist_ok=True)
                try:
                    yield work
                finally:
                    shutil.rmtree(work, ignore_errors=True)
        finally:
            with suppress(OSError):
                (folder / "lock").unlink(missing_ok=True)
                folder.rmdir()


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Turn the signals that would end the process at once into an exit that runs `finally`."""

    def stop(number: int, _: object) -> None:
        # A closing terminal sends more than one, and the next must not cut the cleaning short.
        for kind in caught:
            signal.signal(kind, signal.SIG_IGN)
        raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    caught = [s for s in _STOP_SIGNALS if is_main and signal.getsignal(s) is signal.SIG_DFL]
    for kind in caught:
        signal.signal(kind, stop)
    try:
        yield
    finally:
        for kind in caught:
            signal.signal(kind, signal.SIG_DFL)
