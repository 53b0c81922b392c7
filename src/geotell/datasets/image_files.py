"""Finds the image that a table names, in whichever layout the dataset came."""

import json
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif")
)
VIDEO_SUFFIXES = frozenset(
    (".mp4", ".mov", ".m4v", ".3gp", ".mkv", ".webm", ".avi", ".mts", ".m2ts")
)
# A comma or a line break parts two names only where the first has ended in its extension.
_BETWEEN_NAMES = re.compile(r"\s*[|;]\s*|(?:(?<=\.\w{3})|(?<=\.\w{4}))\s*[,\n]\s*")
# Other folders are searched one level down, since a table may lie in a home folder.
_SEARCHED_IN_DEPTH = ("image", "img", "photo", "picture", "video", "clip", "im2gps", "yfcc")
_DEEPEST_FOLDER = 5


def names_in(cell: str) -> list[str]:
    """The files that one cell names: `a.jpg|b.jpg`, or a list from JSON or Parquet."""
    if cell.startswith('["'):
        with suppress(ValueError, RecursionError):
            return [str(name) for name in json.loads(cell)]
    return list(filter(None, _BETWEEN_NAMES.split(cell))) or [cell]


def count_media(cell: str) -> tuple[int, int]:
    """How many photos and how many videos a cell names, going by their extensions."""
    names = names_in(cell)
    videos = sum(f".{name.rpartition('.')[2].lower()}" in VIDEO_SUFFIXES for name in names)
    return len(names) - videos, videos


def is_media_name(name: str) -> bool:
    return _stem(name.lower()) != name.lower()


def as_spelt(folder: Path, name: str) -> Path:
    """The path that a table in `folder` means by `name`, which may be written for Windows."""
    return folder / name.replace("\\", "/")


class ImageIndex:
    """The images beside a table and below it, for names that do not lead straight to a file."""

    def __init__(self, table: Path, names: Iterable[str]) -> None:
        self._folder = table.parent
        self._named = {_parts(name) for name in names}
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        # OSV-5M keeps five million training images beside the test set's.
        other_split = {"test": "train", "train": "test"}.get(table.stem)
        for relative in _images_under(self._folder, other_split):
            self._by_stem[_stem(_parts(relative)[-1])].append(relative)

    def find(self, name: str) -> Path | None:
        """The one image whose path ends as `name` does, in any letter case.

        The name may lack its extension, or begin with folders of another machine. An image that
        another row names exactly is never given to this one.
        """
        wanted = _parts(name)
        if not wanted:
            return None
        matches: dict[int, list[str]] = defaultdict(list)
        for relative in self._by_stem.get(_stem(wanted[-1]), ()):
            found = _parts(relative)
            if found != wanted and found in self._named:
                continue
            if wanted[-1] == _stem(wanted[-1]):
                found = (*found[:-1], _stem(found[-1]))
            shared = min(len(found), len(wanted))
            if found[-shared:] == wanted[-shared:]:
                matches[abs(len(found) - len(wanted))].append(relative)
        closest = matches[min(matches)] if matches else []
        # A name without its extension means a Live Photo's still, and not its video.
        closest = [name for name in closest if Path(name).suffix.lower() in _SUFFIXES] or closest
        return self._folder / closest[0] if len(closest) == 1 else None


def _images_under(top: Path, skipped: str | None) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top, followlinks=True):
        parts = Path(folder).relative_to(top).parts
        goes_deeper = not parts or (
            parts[0].lower().startswith(_SEARCHED_IN_DEPTH) and len(parts) < _DEEPEST_FOLDER
        )
        subfolders[:] = [
            name for name in subfolders if goes_deeper and name[0] != "." and name != skipped
        ]
        for name in names:
            if is_media_name(name):
                yield "/".join((*parts, name))


def _parts(name: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", name).lower().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", "."))


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in _SUFFIXES or dot + suffix in VIDEO_SUFFIXES else name
