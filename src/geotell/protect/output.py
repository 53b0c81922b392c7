"""Names the copies, and writes each one whole or not at all, never over another file."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from geotell.media.finding import path_below
from geotell.media.photo.formats import SUFFIXES
from geotell.protect.copies import Copy
from geotell.support.errors import InputError
from geotell.support.files import replacing

_NEUTRAL_STEM = "photo"


def check_folder(out: Path) -> None:
    """Refuses, before any work is done, a folder that could not take the copies."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and the copies need a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"The folder {nearest} cannot be written to. Choose another with --out.")


def neutral_stems(photos: Sequence[Path], out: Path) -> list[Path]:
    """Numbered in the order of the photos, passing over the numbers that are in use."""
    in_use = {path.stem.lower() for path in out.glob(f"{_NEUTRAL_STEM}-*")}
    digits = max(3, len(str(len(photos) + len(in_use))))
    stems = (f"{_NEUTRAL_STEM}-{number:0{digits}}" for number in count(1))
    free = (stem for stem in stems if stem not in in_use)
    return [out / next(free) for _ in photos]


def kept_stems(photos: Sequence[Path], given: Sequence[Path], out: Path) -> list[Path]:
    """Each under its own name, and its own folders below the one that was given."""
    folders = [path for path in given if path.is_dir()]
    inner = (path_below(photo, folders) for photo in photos)
    return [out / path.parent / path.stem for path in inner]


def write_copy(copy: Copy, stem: Path, suffix: str = "") -> Path:
    """Keeps `suffix` if it suits the copy. A name that is taken gets a number after it."""
    suffix = suffix if suffix.lower() in SUFFIXES[copy.format] else copy.suffix
    stem.parent.mkdir(parents=True, exist_ok=True)
    path = next(path for path in _names(stem, suffix) if _write_new(path, copy.data))
    if path.read_bytes() != copy.data:
        path.unlink()
        raise OSError("it did not read back as it was written, and was removed")
    return path


def _names(stem: Path, suffix: str) -> Iterator[Path]:
    for number in count(1):
        path = stem.with_name(stem.name + (f"-{number}" if number > 1 else "") + suffix)
        if not os.path.lexists(path):
            yield path


def _write_new(path: Path, data: bytes) -> bool:
    """False if someone else took the name meanwhile."""
    try:
        _write_then_link(path, data)
    except FileExistsError:
        return False
    except OSError:
        with replacing(path) as scratch:
            scratch.write_bytes(data)
            if os.path.lexists(path):
                raise FileExistsError(f"{path} appeared while its copy was written") from None
    return True


def _write_then_link(path: Path, data: bytes) -> None:
    """Where a file can be written before it has a name, a kill leaves no scratch file either."""
    if sys.platform != "linux":
        raise OSError("only Linux has files with no name")
    with ExitStack() as stack:
        folder = os.open(path.parent, os.O_DIRECTORY)
        stack.callback(os.close, folder)
        descriptor = os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666, dir_fd=folder)
        file = stack.enter_context(os.fdopen(descriptor, "wb"))
        file.write(data)
        file.flush()
        os.link(f"/proc/self/fd/{descriptor}", path.name, dst_dir_fd=folder)
