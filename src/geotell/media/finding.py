"""Walk files and folders, and tell photos and videos from everything else."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import chain
from pathlib import Path

from geotell.media.photo.formats import SUFFIXES, format_of
from geotell.media.video.formats import HEAD_BYTES, VIDEO_SUFFIXES, container_of
from geotell.support.errors import InputError

_HOUSEKEEPING = {".DS_Store", "Thumbs.db", "desktop.ini", ".git", "__MACOSX", "@eaDir"}
_RAW_SUFFIXES = (
    ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .raf .orf .rw2 .rwl .pef .srw "
    ".x3f .3fr .iiq .erf .kdc .dcr .mos .mef .mrw .gpr .raw"
)


class FileKind(StrEnum):
    PHOTO = "a photo"
    VIDEO = "a video"
    RAW = "a RAW file"
    SIDECAR = "a sidecar file"
    IMAGE = "an image in a format that geotell does not read"
    UNREADABLE = "a file, folder or link that cannot be opened"
    UNKNOWN = "not a photo"


MEDIA = (FileKind.PHOTO, FileKind.VIDEO)
_KIND_OF_SUFFIX = {
    **dict.fromkeys(chain(*SUFFIXES.values()), FileKind.PHOTO),
    **dict.fromkeys(chain(*VIDEO_SUFFIXES.values()), FileKind.VIDEO),
    **dict.fromkeys(_RAW_SUFFIXES.split(), FileKind.RAW),
    **dict.fromkeys((".xmp", ".aae", ".json", ".srt"), FileKind.SIDECAR),
    **dict.fromkeys((".jxl", ".jp2", ".psd", ".svg", ".pdf", ".exr"), FileKind.IMAGE),
}


def as_paths(paths: Path | str | Iterable[Path | str]) -> list[Path]:
    """Turn one path, or several, into a list."""
    try:
        return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    except TypeError:
        raise InputError("Name the files and folders by a path, or a list of paths.") from None


def find_files(paths: Iterable[Path], *, outside: Path | None = None) -> dict[Path, FileKind]:
    """Find each file once, in the order of the paths and then by name.

    The walk follows links, and does not enter the folder `outside`.
    """
    found = {}
    seen: set[Path] = set()
    for given in paths:
        if not os.path.lexists(given):
            raise InputError(f"{given} does not exist")
        real = Path(os.path.realpath(given))
        for path in _walk(given, real, seen, outside and outside.resolve()):
            found[path] = kind_of(path)
    return found


def photos_and_videos(found: Mapping[Path, FileKind]) -> list[list[Path]]:
    """Return the list of the photos, and that of the videos."""
    return [[path for path in found if found[path] is kind] for kind in MEDIA]


def kind_by_name(name: Path | str) -> FileKind | None:
    _, dot, suffix = str(name).lower().rpartition(".")
    return _KIND_OF_SUFFIX.get(dot + suffix)


def is_media_name(name: Path | str) -> bool:
    return kind_by_name(name) in MEDIA


def kind_of(path: Path) -> FileKind:
    """Tell what a file is, by its suffix or else by its first bytes."""
    try:
        if not path.is_file():
            return FileKind.UNREADABLE
        if kind := kind_by_name(path.suffix):
            return kind
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError:
        return FileKind.UNREADABLE
    if container_of(head):
        return FileKind.VIDEO
    return FileKind.PHOTO if format_of(head) else FileKind.UNKNOWN


def path_below(photo: Path, folders: Sequence[Path]) -> Path:
    """Return a file's path within the first of the folders that holds it, or else its name."""
    for folder in folders:
        if photo.is_relative_to(folder) and ".." not in (below := photo.relative_to(folder)).parts:
            return below
    return Path(photo.name)


def _walk(path: Path, real: Path, seen: set[Path], barred: Path | None) -> Iterator[Path]:
    if real in seen:
        return
    seen.add(real)
    try:
        entries = sorted(os.scandir(path), key=lambda entry: entry.name)
    except OSError:
        yield path
        return
    for entry in entries:
        target = Path(os.path.realpath(entry)) if entry.is_symlink() else real / entry.name
        if entry.name not in _HOUSEKEEPING and not entry.name.startswith("._") and target != barred:
            yield from _walk(path / entry.name, target, seen, barred)
