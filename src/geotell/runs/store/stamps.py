"""Tells whether a sample's files are still those that a run used."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from geotell.runs.store.records import PhotoStamp
from geotell.support.errors import PhotoError


def quick_stamp(paths: Sequence[Path]) -> tuple[int, int]:
    """The `size` and `changed_ns` of `stamp_of`, without reading the files."""
    stats = [path.stat() for path in paths]
    return sum(stat.st_size for stat in stats), max(stat.st_ctime_ns for stat in stats)


def stamp_of(paths: Sequence[Path], contents: Sequence[bytes | None] = ()) -> PhotoStamp:
    """`contents` spares reading the files that the caller holds. Raises `PhotoError`."""
    try:
        size, changed_ns = quick_stamp(paths)
        digests = list(map(_digest, paths, contents or [None] * len(paths)))
    except OSError as error:
        raise PhotoError(f"Cannot read {error.filename}: {error.strerror}.") from error
    digest = digests[0] if len(digests) == 1 else _digest(Path(), " ".join(digests).encode())
    return PhotoStamp(digest, size, changed_ns)


def _digest(path: Path, content: bytes | None) -> str:
    if content is not None:
        return hashlib.sha256(content).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
