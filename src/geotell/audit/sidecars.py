"""What travels with a file without being in it: its name, sidecars and extended attributes."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from geotell.audit.findings import Finding, Kind, quoted
from geotell.audit.metadata import file_findings
from geotell.audit.words import coordinates, findings_in_words, position_findings
from geotell.media.finding import FileKind, kind_of, path_below
from geotell.media.photo.blocks import Block, Holds
from geotell.support.errors import PhotoError

_SIDECAR_ENDINGS = (".xmp", ".aae", ".json")
_LIVE_PHOTO_ENDINGS = (".mov", ".mp4")
_CONTENTS = {".srt": "subtitles", **dict.fromkeys(_LIVE_PHOTO_ENDINGS, "a Live Photo's video")}
_MOST_READ = 2**23
_TAKEOUT_ENDING = ".supplemental-metadata"
_TAKEOUT_CUT = range(46, 48)
"""Google Takeout cuts a sidecar's name to this many letters before `.json`."""
# It numbers a repeated name after the cut, and gives an edited photo no sidecar of its own.
_TAKEOUT_STEM = re.compile(
    r"(.*?)(?:-(?:edited|bearbeitet|modifié|editado|modificato|bewerkt|edytowane|編集済み))?(\(\d+\))?",
    re.DOTALL,
)


def findings_beside(path: Path, folders: Sequence[Path] = ()) -> list[Finding]:
    """Report on a file's sidecars, attributes and name, and on the `folders` given with it."""
    findings, owner = [], "video" if kind_of(path) is FileKind.VIDEO else "photo"
    for sidecar in sidecars_of(path):
        what = _CONTENTS.get(sidecar.suffix.lower(), "a file of notes or edits")
        detail = f"{what} that may be shared along with the {owner}"
        findings += [Finding(Kind.SIDECAR, sidecar.name, detail), *findings_in_sidecar(sidecar)]
    if sys.platform == "linux":
        with suppress(OSError):
            for name in (name for name in os.listxattr(path) if name.startswith("user.")):
                value = os.getxattr(path, name).decode(errors="replace")
                where = f"extended attribute {name}"
                findings.append(Finding(Kind.SIDECAR, where, quoted(value)))
                findings += findings_in_words(value, where)
    findings += findings_in_words(path.name, "file name")
    # Only the folders that would be shared along with the file count.
    names = [*path_below(path, folders).parent.parts]
    names += (folder.resolve().name for folder in folders if path.is_relative_to(folder))
    return [*findings, *(f for name in names for f in findings_in_words(name, "folder name"))]


def sidecars_of(path: Path) -> list[Path]:
    """List the files that belong to a photo or a video. `a.jpg` may have `a.xmp` or `a.jpg.xmp`."""
    found: list[Path] = []
    own_endings = (".srt",) if kind_of(path) is FileKind.VIDEO else _LIVE_PHOTO_ENDINGS
    for base in (path.stem, path.name):
        for ending in _SIDECAR_ENDINGS + own_endings:
            spellings = (path.with_name(base + end) for end in (ending, ending.upper()))
            found += islice(filter(os.path.isfile, spellings), 1)
    parts = _TAKEOUT_STEM.fullmatch(path.stem)
    assert parts
    for name, number in {path.name: "", parts[1] + path.suffix: parts[2] or ""}.items():
        whole = name + _TAKEOUT_ENDING
        lengths = sorted({*_TAKEOUT_CUT, *range(len(name), len(whole) + 1)})
        takeout = (path.with_name(f"{whole[:length]}{number}.json") for length in lengths)
        found += filter(os.path.isfile, takeout)
    return list(dict.fromkeys(found))


def findings_in_sidecar(path: Path) -> list[Finding]:
    """Report what can be read in a sidecar, or the position of a Live Photo's video."""
    suffix = path.suffix.lower()
    with suppress(OSError, PhotoError):
        if suffix == ".srt" or kind_of(path) is FileKind.VIDEO:
            from geotell.audit.video import contents_findings
            from geotell.media.video.contents import read_subtitles, read_video_position

            if suffix == ".srt":
                return list(contents_findings(read_subtitles(path)))
            return [coordinates(point, path.name)] if (point := read_video_position(path)) else []
        with path.open("rb") as file:
            data = file.read(_MOST_READ)
        if suffix == ".xmp":
            return list(file_findings([Block(Holds.XMP, path.name, data)]))
        return position_findings(data.decode(errors="replace"), path.name)
    return []
