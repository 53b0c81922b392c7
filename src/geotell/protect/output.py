"""Names the copies, and writes each one whole or not at all, never over another file."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from geotell.media.finding import path_below
from geotell.media.photo.formats import SUFFIXES
from geotell.protect.copies import Copy
from geotell.support.errors import InputError
from geotell.support.files import creating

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
    numbers = (f"-{number}" if number > 1 else "" for number in count(1))
    names = (stem.with_name(stem.name + number + suffix) for number in numbers)
    path = next(path for path in names if not os.path.lexists(path))
    with creating(path) as scratch:
        scratch.write_bytes(copy.data)
        if scratch.read_bytes() != copy.data:
            raise OSError("it did not read back as it was written")
    return path
