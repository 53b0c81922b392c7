"""Where geotell keeps its caches, and how it writes a file whole or not at all."""

import errno
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """Holds data that can be rebuilt. No pixel, name or place of a user's photo goes here."""
    folder = Path(os.environ.get("GEOTELL_CACHE") or user_cache_path("geotell"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """Like `replacing`, but raises FileExistsError rather than take the place of a file."""
    with replacing(path) as scratch:
        yield scratch
        # Holding the name with an empty file would leave that file behind after a kill.
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
