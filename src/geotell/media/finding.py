"""Walks files and folders, and sorts still images from everything else."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from geotell.media.photo.formats import SUFFIXES, format_of
from geotell.media.video.formats import HEAD_BYTES, VIDEO_SUFFIXES, container_of
from geotell.support.errors import InputError


class OtherKind(StrEnum):
    VIDEO = "a video"
    RAW = "a RAW file"
    SIDECAR = "a sidecar file"
    IMAGE = "an image in a format that geotell does not read"
    UNREADABLE = "a file, folder or link that cannot be opened"
    UNKNOWN = "not a photo"


@dataclass(frozen=True, slots=True)
class OtherFile:
    path: Path
    kind: OtherKind


@dataclass(frozen=True)
class Found:
    """The files that a walk found, in the order of the paths given, and then by name."""

    stills: list[Path]
    others: list[OtherFile]

    @property
    def videos(self) -> list[Path]:
        """They are among `others`."""
        return [other.path for other in self.others if other.kind is OtherKind.VIDEO]


_OTHER_SUFFIXES = {
    OtherKind.VIDEO: " ".join(map(" ".join, VIDEO_SUFFIXES.values())),
    OtherKind.RAW: ".dng .cr2 .cr3 .crw .nef .nrw .arw .sr2 .srf .raf .orf .rw2 .rwl .pef .srw "
    ".x3f .3fr .iiq .erf .kdc .dcr .mos .mef .mrw .gpr .raw",
    OtherKind.SIDECAR: ".xmp .aae .json .srt",
    OtherKind.IMAGE: ".jxl .jp2 .psd .svg .pdf .exr",
}
_KIND_OF_SUFFIX = {
    suffix: kind for kind, suffixes in _OTHER_SUFFIXES.items() for suffix in suffixes.split()
}
_STILL_SUFFIXES = {suffix for suffixes in SUFFIXES.values() for suffix in suffixes}
_HOUSEKEEPING = {".DS_Store", "Thumbs.db", "desktop.ini", ".git", "__MACOSX", "@eaDir"}


def as_paths(paths: Path | str | Iterable[Path | str]) -> list[Path]:
    """Turn one path, or several, into a list."""
    try:
        return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    except TypeError:
        raise InputError("Name the files and folders by a path, or a list of paths.") from None


def find_photos(paths: Iterable[Path], *, outside: Path | None = None) -> Found:
    """List each file once, following links. The walk does not enter the folder `outside`."""
    found = Found([], [])
    seen: set[Path] = set()
    barred = outside.resolve() if outside else None
    for given in paths:
        if not os.path.lexists(given):
            raise InputError(f"{given} does not exist")
        for path in _walk(given, Path(os.path.realpath(given)), seen, barred):
            if kind := other_kind(path):
                found.others.append(OtherFile(path, kind))
            else:
                found.stills.append(path)
    return found


def is_media_name(path: Path) -> bool:
    suffix = path.suffix.lower()
    return suffix in _STILL_SUFFIXES or _KIND_OF_SUFFIX.get(suffix) is OtherKind.VIDEO


def other_kind(path: Path) -> OtherKind | None:
    """Say what a file is, or return None for a still image, by its suffix or else its bytes."""
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            return OtherKind.UNREADABLE
        if suffix in _STILL_SUFFIXES:
            return None
        if suffix in _KIND_OF_SUFFIX:
            return _KIND_OF_SUFFIX[suffix]
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError:
        return OtherKind.UNREADABLE
    if container_of(head):
        return OtherKind.VIDEO
    return None if format_of(head) else OtherKind.UNKNOWN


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


def path_below(photo: Path, folders: Sequence[Path]) -> Path:
    for folder in folders:
        if photo.is_relative_to(folder) and ".." not in (below := photo.relative_to(folder)).parts:
            return below
    return Path(photo.name)
