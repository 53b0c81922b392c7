"""Knows which copies a folder already holds, so that the same command does only what is missing.

Nothing is kept in the folder itself, which is made to be shared. The cache holds, under a hash of
each original's path and of the options, the facts of its copy: no pixels, and no name or place.
Without the cache the work is done again, and a copy that the folder holds is not written twice.
"""

import filecmp
import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from geotell import __version__
from geotell.masking import DETECTOR_VERSION
from geotell.masking.edits import BoxEdit
from geotell.masking.regions import Region
from geotell.media.photo.formats import Format
from geotell.media.video.formats import Container
from geotell.protect.copies import Copy
from geotell.protect.options import ProtectOptions
from geotell.protect.photo import Protected
from geotell.protect.video_results import ProtectedVideo, VideoCopy, VideoMask
from geotell.support.files import cache_folder

Result = Protected | ProtectedVideo


class EarlierCopies:
    def __init__(self, out: Path, options: ProtectOptions) -> None:
        self._out = out
        self._options = options
        self._taken: set[Path] = set()
        self._by_size: dict[int, list[Path]] = defaultdict(list)
        self._by_stamp: dict[str, Path] = {}
        for path in sorted(out.rglob("[!.]*") if options.keep_names else out.glob("[!.]*")):
            if path.is_file() and not path.is_symlink():
                self._by_size[path.stat().st_size].append(path)
                self._by_stamp[_stamp(path)] = path

    def find(self, original: Path, edits: Sequence[BoxEdit]) -> tuple[Path, Result] | None:
        """The copy that these options made of this original, if neither has changed since."""
        # A model's guess is a place, so it is not kept.
        if not self._by_stamp or self._options.checker:
            return None
        with suppress(OSError, KeyError, TypeError, ValueError):
            entry = self._entries[self._key(original, edits)]
            output = self._by_stamp[entry["stamp"]]
            result = _result_from(entry, output)
            self._taken.add(output)
            return output, result
        return None

    def twin_of(self, made: bytes | Path, stem: Path) -> Path | None:
        """A file that was in the folder already, is the same as a new copy, and is no other's."""
        size = len(made) if isinstance(made, bytes) else made.stat().st_size
        if self._options.keep_names:
            name = re.compile(re.escape(str(stem.absolute())) + r"(-\d+)?\.\w+")
        else:
            name = re.compile(r".*[/\\](photo|video)-\d+\.\w+")
        for path in self._by_size.get(size, ()):
            if path in self._taken or not name.fullmatch(str(path.absolute())):
                continue
            if isinstance(made, bytes):
                is_same = path.read_bytes() == made
            else:
                is_same = filecmp.cmp(path, made, shallow=False)
            if is_same:
                self._taken.add(path)
                return path
        return None

    def add(self, original: Path, edits: Sequence[BoxEdit], output: Path, result: Result) -> None:
        with suppress(OSError), self._file.open("a", encoding="utf-8") as file:
            entry = {"key": self._key(original, edits), "stamp": _stamp(output), **_facts(result)}
            file.write("\n" + json.dumps(entry))

    @cached_property
    def _file(self) -> Path:
        folder = cache_folder() / "copies"
        folder.mkdir(mode=0o700, exist_ok=True)
        return folder / f"{_digest(os.path.realpath(self._out))}.jsonl"

    @cached_property
    def _entries(self) -> dict[str, Any]:
        entries = {}
        with suppress(OSError):
            for line in self._file.read_bytes().splitlines():
                # A kill may have cut one short.
                with suppress(ValueError, KeyError, TypeError):
                    entry = json.loads(line)
                    entries[entry["key"]] = entry
        return entries

    @cached_property
    def _recipe(self) -> str:
        fields: dict[str, Any] = vars(self._options) | {"ray": None, "checker": None, "boxes": None}
        fields["hide"] = sorted(fields["hide"])
        if hasattr(backdrop := fields["backdrop"], "tobytes"):
            fields["backdrop"] = hashlib.sha256(backdrop.tobytes()).hexdigest()
        return _digest(__version__, DETECTOR_VERSION, fields)

    def _key(self, original: Path, edits: Sequence[BoxEdit]) -> str:
        return _digest(self._recipe, _stamp(original), original.stat().st_ctime_ns, list(edits))


def _stamp(path: Path) -> str:
    stat = path.stat()
    return _digest(str(path.absolute()), stat.st_size, stat.st_mtime_ns)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _facts(result: Result) -> dict[str, Any]:
    copy = result.copy
    # A code's text and a note's quotation are the original's words.
    facts = vars(copy) | {"notes": [note.partition(", “")[0] for note in copy.notes]}
    if isinstance(copy, VideoCopy):
        facts["masks"] = [(m.region.kind, m.region.box, m.seconds) for m in copy.masks]
        return {"video": facts}
    facts |= {"content": None, "outline": None, "regions": [(r.kind, r.box) for r in copy.regions]}
    return {"photo": facts}


def _result_from(entry: dict[str, Any], output: Path) -> Result:
    if "video" in entry:
        video = VideoCopy(**entry["video"])
        masks = [
            VideoMask(Region.from_box(kind, *box), (start, end))
            for kind, box, (start, end) in entry["video"]["masks"]
        ]
        width, height = video.size
        container = Container(video.format)
        return ProtectedVideo(replace(video, format=container, size=(width, height), masks=masks))
    copy = Copy(**entry["photo"] | {"content": output})
    regions = [Region.from_box(kind, *box) for kind, box in entry["photo"]["regions"]]
    width, height = copy.size
    copy = replace(copy, format=Format(copy.format), size=(width, height), regions=regions)
    return Protected(copy)
