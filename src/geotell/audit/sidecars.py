"""What travels with a photo without being in it: its name, sidecars and extended attributes."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from geotell.audit.findings import Finding, Kind, quoted
from geotell.audit.metadata import file_findings
from geotell.audit.words import coordinates, findings_in_words, position_in
from geotell.media.finding import OtherKind, other_kind
from geotell.media.photo.blocks import Block, Holds
from geotell.support.errors import PhotoError

_SIDECAR_ENDINGS = (".xmp", ".aae", ".json")
_LIVE_PHOTO_ENDINGS = (".mov", ".mp4")
_MOST_READ = 2**23
_TAKEOUT_ENDING = ".supplemental-metadata"
_TAKEOUT_CUT = range(46, 48)
"""Google Takeout cuts a sidecar's name to this many letters before `.json`."""
# It numbers a repeated name after the cut, and gives an edited photo no sidecar of its own.
_TAKEOUT_STEM = re.compile(
    r"(.*?)(?:-(?:edited|bearbeitet|modifié|editado|modificato|bewerkt|edytowane|編集済み))?(\(\d+\))?",
    re.DOTALL,
)


def name_findings(name: str, folders: Iterable[str] = ()) -> Iterator[Finding]:
    yield from findings_in_words(name, "file name")
    for folder in folders:
        yield from findings_in_words(folder, "folder name")


def sidecars_of(photo: Path, *, is_video: bool = False) -> list[Path]:
    """Both `a.xmp` and `a.jpg.xmp` belong to `a.jpg`."""
    found: list[Path] = []
    for base in (photo.stem, photo.name):
        for ending in _SIDECAR_ENDINGS + ((".srt",) if is_video else _LIVE_PHOTO_ENDINGS):
            spellings = (photo.with_name(base + end) for end in (ending, ending.upper()))
            found += [path for path in spellings if os.path.isfile(path)][:1]  # noqa: PTH113
    found += filter(os.path.isfile, map(photo.with_name, _takeout_names(photo)))
    return list(dict.fromkeys(found))


def _takeout_names(photo: Path) -> Iterator[str]:
    parts = _TAKEOUT_STEM.fullmatch(photo.stem)
    assert parts
    for name, number in dict.fromkeys(
        [(photo.name, ""), (parts[1] + photo.suffix, parts[2] or "")]
    ):
        whole = name + _TAKEOUT_ENDING
        lengths = {*_TAKEOUT_CUT, *range(len(name), len(whole) + 1)}
        yield from (f"{whole[:length]}{number}.json" for length in sorted(lengths))


def sidecar_findings(photo: Path, *, is_video: bool = False) -> Iterator[Finding]:
    for sidecar in sidecars_of(photo, is_video=is_video):
        if sidecar.suffix.lower() == ".srt":
            continue  # The video's own audit reads them, for the route.
        is_live = other_kind(sidecar) is OtherKind.VIDEO
        what = "a Live Photo's video" if is_live else "a file of notes or edits"
        detail = f"{what} that may be shared along with the {'video' if is_video else 'photo'}"
        yield Finding(Kind.SIDECAR, sidecar.name, detail)
        yield from findings_in_sidecar(sidecar)
    for name, value in _attributes(photo):
        where = f"extended attribute {name}"
        yield Finding(Kind.SIDECAR, where, quoted(value))
        yield from findings_in_words(value, where)


def findings_in_sidecar(path: Path) -> list[Finding]:
    """What can be read in a sidecar, or the position of a Live Photo's video."""
    try:
        if other_kind(path) is OtherKind.VIDEO:
            return _video_position(path)
        if path.suffix.lower() == ".srt":
            return _in_subtitles(path)
        data = _start_of(path)
    except (OSError, PhotoError):
        return []
    if path.suffix.lower() == ".xmp":
        return list(file_findings([Block(Holds.XMP, path.name, data)]))
    point = position_in(data.decode(errors="replace"), is_prose=False)
    return [coordinates(point, path.name)] if point else []


def _start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MOST_READ)


def _video_position(path: Path) -> list[Finding]:
    from geotell.media.video.contents import read_video_position

    point = read_video_position(path)
    return [coordinates(point, path.name)] if point else []


def _in_subtitles(path: Path) -> list[Finding]:
    from geotell.audit.video import contents_findings
    from geotell.media.video.contents import read_subtitles

    return list(contents_findings(read_subtitles(path)))


def _attributes(photo: Path) -> Iterator[tuple[str, str]]:
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(photo):
                if name.startswith("user."):
                    yield name, os.getxattr(photo, name).decode(errors="replace")
