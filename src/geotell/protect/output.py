"""Names the copies, and writes each one whole or not at all, never over another file."""

import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from geotell.media.finding import path_below
from geotell.media.photo.formats import SUFFIXES
from geotell.media.video.formats import VIDEO_SUFFIXES, Container
from geotell.protect.copies import Copy
from geotell.support.errors import InputError
from geotell.support.files import creating


def check_folder(out: Path) -> None:
    """Refuses, before any work is done, a folder that could not take the copies."""
    nearest = next(path for path in (out, *out.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and the copies need a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"The folder {nearest} cannot be written to. Choose another with --out.")


def neutral_stems(photos: Sequence[Path], out: Path, word: str = "photo") -> list[Path]:
    """Numbered in the order of the photos, passing over the numbers that are in use."""
    in_use = {path.stem.lower() for path in out.glob(f"{word}-*")}
    digits = max(3, len(str(len(photos) + len(in_use))))
    stems = (f"{word}-{number:0{digits}}" for number in count(1))
    free = (stem for stem in stems if stem not in in_use)
    return [out / next(free) for _ in photos]


def kept_stems(photos: Sequence[Path], given: Sequence[Path], out: Path) -> list[Path]:
    """Each under its own name, and its own folders below the one that was given."""
    folders = [path for path in given if path.is_dir()]
    inner = (path_below(photo, folders) for photo in photos)
    return [out / path.parent / path.stem for path in inner]


def write_copy(copy: Copy, stem: Path, suffix: str = "") -> Path:
    """Keeps `suffix` if it suits the copy."""
    path = _free_path(stem, suffix, SUFFIXES[copy.format])
    with creating(path) as scratch:
        scratch.write_bytes(copy.data)
        if scratch.read_bytes() != copy.data:
            raise OSError("it did not read back as it was written")
    return path


def move_video(finished: Path, container: Container, stem: Path, suffix: str = "") -> Path:
    """Gives a checked copy its name, as `write_copy` would."""
    path = _free_path(stem, suffix, VIDEO_SUFFIXES[container])
    with creating(path) as scratch:
        shutil.move(finished, scratch)
    return path


def _free_path(stem: Path, suffix: str, suitable: Sequence[str]) -> Path:
    """A name that is taken gets a number after it."""
    suffix = suffix if suffix.lower() in suitable else suitable[0]
    numbers = (f"-{number}" if number > 1 else "" for number in count(1))
    names = (stem.with_name(stem.name + number + suffix) for number in numbers)
    return next(path for path in names if not os.path.lexists(path))
