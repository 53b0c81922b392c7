"""The folder for the copies, which holds one current copy of each original.

The folder is made to be shared, so the ledger of what geotell wrote there is in the cache. It holds
hashes and boxes, and no pixel, name or place. Only a file that the ledger vouches for is deleted.
"""

import csv
import filecmp
import hashlib
import io
import logging
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from PIL import Image
from pydantic import ConfigDict, TypeAdapter

from geotell import __version__
from geotell.masking import DETECTOR_VERSION
from geotell.masking.edits import Action, BoxEdit
from geotell.masking.options import Level
from geotell.masking.regions import Region, box_area, overlap_area
from geotell.media.finding import find_files, is_media_name, path_below
from geotell.protect.options import ProtectOptions
from geotell.protect.results import Copy, Protected
from geotell.support.errors import InputError
from geotell.support.files import OWNER_ONLY, cache_folder

_NEUTRAL = re.compile(r"(photo|video)-\d{3,}", re.IGNORECASE)
_NOT_IN_THE_COPY = ("boxes", "save_mask", "checker", "at", "overwrite", "record", "ray")
_MOST_WAITING, _MOST_NAMED = 8, 5
_RANK = list(Level).index
_RECORD_HEADINGS = ["original", "copy"]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Entry:
    """The ledger's line for one copy."""

    __pydantic_config__ = ConfigDict(ser_json_inf_nan="strings", defer_build=True)

    stamp: str
    """A hash of the copy's name, size and time, which shows that the file is unchanged."""
    is_nested: bool
    path: str
    content: str
    """Hashes of the original's path and bytes, so that it is known after an edit or a move."""
    key: str
    """A hash of all that decides the copy."""
    level: Level
    safeguards: list[str]
    boxes: list[BoxEdit]
    copy: Copy


class CopyFolder:
    """Names, writes and replaces the copies, and holds the result for each original."""

    def __init__(
        self,
        out: Path,
        scratch: Path,
        given: Sequence[Path],
        options: ProtectOptions,
        edits: Mapping[Path, Sequence[BoxEdit]],
    ) -> None:
        self.results: dict[Path, Protected] = {}
        self._out, self._scratch, self._options = out, scratch, options
        self._edits = {path: [replace(box, photo=None) for box in edits[path]] for path in edits}
        self._record = options.record and _Record(options.record)
        self._settings = _settings_of(options)
        self._codec = TypeAdapter(_Entry)
        folders = [path for path in given if path.is_dir()]
        self._is_inside_input = any(is_within(out, folder) for folder in folders)
        self._kept = {path: out / path_below(path, folders).with_suffix("") for path in edits}
        self._stems = dict(self._kept)
        self._keys = {path: self._key(path) for path in edits}
        self._earlier: dict[Path, list[Path]] = defaultdict(list)
        self._removed: dict[Path, list[Path]] = defaultdict(list)
        self._waiting: list[Protected] = []
        self._known: dict[Path, _Entry] = {}
        """The files that geotell wrote."""
        self._unknown: dict[Path, None] = {}
        """The other files that have a copy's name."""
        self._listing = self._survey()

    def plan(self, photos: Sequence[Path], videos: Sequence[Path]) -> tuple[list[Path], list[Path]]:
        """Return the photos and the videos that need a new copy. The rest have their results."""
        here = {_digest(os.path.realpath(path)): path for path in self._edits}
        elsewhere: dict[str, list[Path]] = defaultdict(list)
        for output, entry in self._known.items():
            path = here.get(entry.path)
            (self._earlier[path] if path else elsewhere[entry.content]).append(output)
        for path in self._edits:
            if done := self._done(path):
                self._list(done)
                continue
            self._earlier[path] += elsewhere.pop(_content_of(path), ()) if elsewhere else ()
            if refusal := self._refusal(path, self._options.level):
                self._list(refusal)
        missing = [[path for path in kind if path not in self.results] for kind in (photos, videos)]
        if len(self._unknown) > sum(map(len, missing)):
            raise self._unknown_error()
        if not self._options.keep_names:
            self._number(missing[0], "photo")
            self._number(missing[1], "video")
        # Weaker copies go first, so that none is left if the work is stopped.
        least = _RANK(Level(self._options.otherwise or self._options.level))
        for path in () if self._unknown else chain(*missing):
            self._remove(path, lambda old: _RANK(self._known[old].level) < least)
        return missing[0], missing[1]

    def add(self, result: Protected) -> None:
        """Put a new copy in the place of the earlier ones, or remove those if there is none."""
        twin = self._twin(result.path, result.copy) if result.copy else None
        # Nothing is written until each unknown file has proved to be a current copy.
        if result.copy and self._unknown and not twin:
            self._waiting.append(result)
            if len(self._waiting) > _MOST_WAITING:
                raise self._unknown_error()
            return
        try:
            result = self._written(result, twin) if result.copy else self._without_copy(result)
        except OSError as error:
            result = self._without_copy(Protected.failed(result.path, error))
        self._list(result)
        while self._waiting and not self._unknown:
            self.add(self._waiting.pop(0))

    def finish(self) -> list[Protected]:
        """Return the originals that lie in the folder, and warn of whatever else it holds."""
        if self._unknown:
            raise self._unknown_error()
        mine = {result.output for result in self.results.values()}.union(*self._earlier.values())
        if self._is_inside_input:
            held = list(find_files([self._out], outside=self._scratch.parent))
        else:
            held = [path for path in self._listing if not path.name.startswith(".")]
        rest = [path for path in held if path not in mine and os.path.lexists(path)]
        originals = {path for path in rest if self._is_inside_input and path not in self._known}
        if rest := [path for path in rest if path not in originals]:
            _log.warning("%s also holds %s, which this did not check.", self._out, _some(rest))
        reason = "it lies in the folder for the copies, and is not one of them: move it out"
        return [Protected(path, reason=reason) for path in sorted(originals)]

    def _survey(self) -> list[Path]:
        """Return the files where a copy may lie, having noted the known and unknown ones."""
        entries = {}
        with suppress(OSError):
            for line in self._ledger().read_bytes().splitlines():
                with suppress(ValueError):  # A kill may have cut one short.
                    entry = self._codec.validate_json(line)
                    entries[entry.stamp] = entry
        folders = {self._out, *(stem.parent for stem in self._kept.values())}
        if any(entry.is_nested for entry in entries.values()):
            folders |= {Path(folder) for folder, _, _ in os.walk(self._out)}
        # Inside the input, a file under an original's name is listed as one more original.
        may_be_kept = self._options.keep_names or not self._is_inside_input
        kept = {str(stem).casefold() for stem in self._kept.values() if may_be_kept}
        listing = sorted({path for folder in folders for path in folder.glob("*")} - folders)
        for path in listing:
            stem = str(path.with_suffix("")).casefold()
            if stamped := entries.get(self._stamp(path, path)):
                self._known[path] = stamped
            elif is_media_name(path.suffix) and (
                (path.parent == self._out and _NEUTRAL.fullmatch(path.stem))
                or {stem, re.sub(r"-\d$", "", stem)} & kept
            ):
                self._unknown[path] = None
        return listing

    def _done(self, path: Path) -> Protected | None:
        """Return the result for an original whose one copy is still current."""
        # A model's guess and a subject's outline are not kept.
        if len(self._earlier[path]) != 1 or self._options.checker or self._options.save_mask:
            return None
        entry = self._known[output := self._earlier[path][0]]
        if entry.key != self._keys[path]:
            return None
        return Protected(path, entry.copy, entry.level, made_earlier=True).moved_to(output)

    def _refusal(self, path: Path, level: Level) -> Protected | None:
        """Return a failure if a copy at this level would show what an earlier one hides."""
        for output in () if self._options.overwrite else self._earlier[path]:
            if lost := next(self._losses(self._known[output], path, level), None):
                reason = f"its earlier copy {output} hides more, since it was made {lost}"
                return Protected(path, reason=f"{reason}. To replace it, add --overwrite")
        return None

    def _losses(self, entry: _Entry, path: Path, level: Level) -> Iterator[str]:
        """Name each way in which an earlier copy hides more than a new one at `level` would."""
        if entry.key == self._keys[path]:
            return
        if _RANK(level) < _RANK(entry.level):
            yield f"at --level {entry.level}"
        is_same_level, boxes = level is entry.level, self._edits[path]
        for safeguard in set(entry.safeguards) - set(_safeguards(self._options, entry.copy, level)):
            if is_same_level or not safeguard.startswith("--hide"):
                yield f"with {safeguard}"
        for box in entry.boxes:
            hides = box.action is Action.ADD or (box.action is Action.REMOVE and is_same_level)
            is_in_mask = box.action is Action.REMOVE and self._options.mask
            if hides and not is_in_mask and not _is_among(box, boxes):
                yield f"with --{box.action}-box {box}"
        for box in boxes:
            if box.action is Action.DROP and is_same_level and not _is_among(box, entry.boxes):
                yield f"without --drop-box {box}"

    def _number(self, originals: Sequence[Path], word: str) -> None:
        """Name the copies in the order of the originals. One that is replaced keeps its name."""
        in_use = {path.stem.lower() for path in (*self._known, *self._unknown)}
        digits = max(3, len(str(len(originals) + len(in_use))))
        stems = (f"{word}-{number:0{digits}}" for number in count(1))
        free = (stem for stem in stems if stem not in in_use)
        for path in originals:
            held = (old.stem for old in self._earlier[path] if _NEUTRAL.fullmatch(old.stem))
            self._stems[path] = self._out / (next(held, None) or next(free))

    def _twin(self, original: Path, copy: Copy) -> Path | None:
        """Find a file with this copy's bytes. The ledger may lack it, if the cache was lost."""
        name = re.escape(self._kept[original].name) + r"(-\d+)?"
        for old in (*self._earlier[original], *self._unknown):
            suits = re.fullmatch(name if self._options.keep_names else _NEUTRAL, old.stem)
            if suits and old.suffix.lower() in copy.suffixes and holds(old, copy.content):
                self._unknown.pop(old, None)
                return old
        return None

    def _written(self, result: Protected, twin: Path | None) -> Protected:
        path, copy, level = result.path, result.copy, result.level
        assert copy and level
        if refusal := self._refusal(path, level):
            return refusal
        new = twin or copy.written_in(self._scratch)
        self._remove(path, lambda old: old != twin)
        output = twin or self._free_name(path, copy)
        # What a mask says, and a note's quotation, are the original's words.
        regions = [Region.from_box(region.kind, *region.box) for region in copy.regions]
        notes = [note.partition(", “")[0] for note in copy.notes]
        facts = replace(copy, content=b"", outline=None, regions=regions, notes=notes)
        entry = _Entry(
            self._stamp(output, new),
            output.parent != self._out,
            _digest(os.path.realpath(path)),
            _content_of(path),
            self._keys[path],
            level,
            _safeguards(self._options, copy, level),
            self._edits[path],
            facts,
        )
        # The ledger is first, so that a kill leaves no copy that it does not know.
        with suppress(OSError), self._ledger().open("ab") as file:
            file.write(b"\n" + self._codec.dump_json(entry))
        output.parent.mkdir(parents=True, exist_ok=True)
        new.replace(output)
        return replace(result, made_earlier=bool(twin)).moved_to(output)

    def _without_copy(self, result: Protected) -> Protected:
        self._remove(result.path, lambda old: self._known[old].key != self._keys[result.path])
        return result

    def _remove(self, original: Path, is_outdated: Callable[[Path], bool]) -> None:
        """Delete earlier copies that are still as geotell wrote them, and their empty folders."""
        for output in list(filter(is_outdated, self._earlier[original])):
            self._earlier[original].remove(output)
            if self._stamp(output, output) == self._known[output].stamp:
                output.unlink()
                self._removed[original].append(output)
            with suppress(OSError):
                for folder in output.relative_to(self._out).parents[:-1]:
                    (self._out / folder).rmdir()

    def _free_name(self, original: Path, copy: Copy) -> Path:
        """Return a copy's path. A name that is taken gets a number after it."""
        stem = self._stems[original]
        is_kept = self._options.keep_names and original.suffix.lower() in copy.suffixes
        suffix = original.suffix if is_kept else copy.suffix
        names = (f"{stem.name}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
        return next(path for path in map(stem.with_name, names) if not os.path.lexists(path))

    def _list(self, result: Protected) -> None:
        self.results[result.path] = replace(result, removed=self._removed[result.path])
        if self._record and result.output:
            self._record.add(result.path, result.output)

    def _key(self, original: Path) -> str:
        stat = original.stat()
        changes = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        kept = self._options.keep_names and self._kept[original].relative_to(self._out)
        return _digest(self._settings, changes, kept, self._edits[original])

    def _stamp(self, output: Path, file: Path) -> str:
        """Return the stamp that `file` has once it is at `output`, or nothing if it is gone."""
        with suppress(OSError):
            stat = file.lstat()
            return _digest(output.relative_to(self._out).parts, stat.st_size, stat.st_mtime_ns)
        return ""

    def _ledger(self) -> Path:
        (folder := cache_folder() / "copies").mkdir(mode=0o700, exist_ok=True)
        return folder / f"{_digest(os.path.realpath(self._out))}.jsonl"

    def _unknown_error(self) -> InputError:
        return InputError(
            f"The folder holds {_some([*self._unknown])}, which geotell cannot show that it wrote. "
            "A file with such a name may be an older copy that hides less, so nothing was written. "
            "Move or delete it, or choose another --out."
        )


class _Record:
    """The table of originals and their copies. It only grows, and a copy's last row counts."""

    def __init__(self, path: Path) -> None:
        self._path = path
        text = path.read_bytes().decode("utf-8-sig", "surrogateescape") if path.exists() else ""
        rows: list[list[str]] = [[]]
        with suppress(csv.Error):
            rows = [row[:2] for row in csv.reader(io.StringIO(text, newline="")) if any(row)]
        if rows and [heading.strip().lower() for heading in rows[0]] != _RECORD_HEADINGS:
            raise InputError(
                f"{path} is not a record as geotell wrote it: a comma-separated UTF-8 table that "
                "begins with original,copy. It is left as it is. Choose another --record."
            )
        self._originals = {row[-1]: row[0] for row in rows}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(OWNER_ONLY)
        with suppress(OSError):  # A camera's card has no permissions.
            path.chmod(OWNER_ONLY)
        if not rows:
            self._append(_RECORD_HEADINGS, "\ufeff" * (not text))
        elif not text.endswith("\n"):
            self._append([])

    def add(self, original: Path, copy: Path) -> None:
        # A whole path cannot begin a spreadsheet's formula.
        row = [os.path.abspath(original), os.path.abspath(copy)]  # noqa: PTH100
        if self._originals.get(row[1]) != row[0]:
            self._originals[row[1]] = row[0]
            self._append(row)

    def _append(self, row: list[str], before: str = "") -> None:
        with self._path.open("a", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(before)
            csv.writer(file).writerow(row)


def is_within(path: Path, folder: Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def holds(file: Path, content: bytes | Path) -> bool:
    """Return whether a file, and not a link, has these bytes or those of another file."""
    if file.is_symlink() or not file.is_file():
        return False
    if isinstance(content, Path):
        return filecmp.cmp(file, content, shallow=False)
    return file.stat().st_size == len(content) and file.read_bytes() == content


def _safeguards(options: ProtectOptions, copy: Copy, level: Level) -> list[str]:
    """Return the options, besides the level and the boxes, that make such a copy hide more."""
    is_silent = options.mute or (level is Level.SUBJECT and not options.keep_sound)
    applies = {f"--hide {kind}": True for kind in options.hide} | {
        "--mask": bool(options.mask),
        "masks that cannot be reversed": bool(copy.regions) and options.style.is_opaque,
        "no sound": copy.seconds is not None and is_silent,
    }
    return [name for name in applies if applies[name]]


def _is_among(box: BoxEdit, others: Sequence[BoxEdit]) -> bool:
    """Return whether another box has the same action, and covers this one's area and time."""
    return any(
        (other.action, other.in_percent) == (box.action, box.in_percent)
        and other.seconds in (None, box.seconds)
        and overlap_area(other.edges, box.edges) == box_area(box.edges)
        for other in others
    )


def _settings_of(options: ProtectOptions) -> str:
    fields = vars(options) | dict.fromkeys(_NOT_IN_THE_COPY) | {"hide": sorted(options.hide)}
    fields["mask"] = options.mask and options.mask.outline
    for name, value in fields.items():
        if isinstance(value, Image.Image):
            fields[name] = value.size, hashlib.sha256(value.tobytes()).hexdigest()
    return _digest(__version__, DETECTOR_VERSION, fields)


def _content_of(original: Path) -> str:
    with suppress(OSError), original.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


def _some(paths: Sequence[Path]) -> str:
    more = len(paths) - _MOST_NAMED
    return ", ".join(map(str, paths[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)
