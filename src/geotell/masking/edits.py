"""The user's corrections to what was found, and how boxes are read from text and tables."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from math import inf
from pathlib import Path
from unicodedata import normalize

from PIL import Image, ImageChops

from geotell.masking.regions import Box, Region, overlap_area
from geotell.support.errors import InputError, PhotoError

_EDGE = re.compile(r"([-−+]?(?:\d{1,9}(?:[.,]\d+)?|\.\d+)(?:e[-+]?0?\d)?)\s*(%|px)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_DIGIT_GAP = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")
_TIME = re.compile(r"((?:\d{1,3}:){0,2}\d{1,6}(?:[.,]\d+)?) ?s?")
_SHARE_INSIDE_TO_DROP = 0.5
_NEAR_END, _DRAWN = 24, 0.8
"""In a drawn mask, this share of the pixels is within so many levels of black or white."""


class Action(StrEnum):
    ADD = "add"
    """Paint a mask over it."""
    DROP = "drop"
    """Take away the masks that were found there."""
    KEEP = "keep"
    """Make it part of the subject."""
    REMOVE = "remove"
    """Take it out of the subject."""


_ACTIONS = dict.fromkeys(("", "add", "mask", "hide"), Action.ADD)
_ACTIONS |= dict.fromkeys(("drop", "unmask", "show"), Action.DROP)
_ACTIONS |= {"keep": Action.KEEP, "remove": Action.REMOVE}


@dataclass(frozen=True, slots=True)
class BoxEdit:
    action: Action
    edges: tuple[float, float, float, float]
    """Left, top, right and bottom, in the upright picture."""
    in_percent: bool = False
    photo: str | None = None
    """The end of one photo's path. None is every photo."""
    seconds: tuple[float, float] | None = None
    """When it applies, in a video. None is throughout."""

    def box_in(self, size: tuple[int, int]) -> Box:
        across, down = (size[0] / 100, size[1] / 100) if self.in_percent else (1, 1)
        left, top, right, bottom = self.edges
        return left * across, top * down, right * across, bottom * down

    def checked_box_in(self, size: tuple[int, int]) -> Box:
        """Raises `PhotoError` if the box misses the picture, since its owner expects an effect."""
        if not overlap_area(box := self.box_in(size), (0, 0, *size)):
            raise PhotoError(
                f"the box {self} lies outside the picture, which is {size[0]} × {size[1]}"
            )
        return box

    def __str__(self) -> str:
        return ",".join(f"{edge:g}{'%' * self.in_percent}" for edge in self.edges)


@dataclass(frozen=True, slots=True)
class Click:
    """Keep or remove the thing under a point."""

    action: Action
    point: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Stroke:
    """Keep or remove exactly what a round brush covers."""

    action: Action
    points: tuple[tuple[float, float], ...]
    radius: float


@dataclass(frozen=True, slots=True)
class RegionEdit:
    """Add this mask, or drop the mask that has this very polygon."""

    action: Action
    region: Region


@dataclass(frozen=True, slots=True)
class OutlineEdit:
    """Replace the subject's outline with a greyscale image, in which white is kept."""

    outline: Image.Image

    def fitted_to(self, size: tuple[int, int]) -> Image.Image:
        """Return the outline, or raise `PhotoError` if it has another shape than the picture."""
        width, height = self.outline.size
        if abs(width * size[1] - height * size[0]) > max(*size, width, height):
            raise PhotoError(
                f"the mask is {width} × {height}, and the picture is {size[0]} × {size[1]}. "
                "A mask covers the whole picture, before any crop"
            )
        return self.outline


Edit = BoxEdit | Click | Stroke | RegionEdit | OutlineEdit


def read_outline(path: Path | str) -> OutlineEdit:
    """Read a mask file. Its white is kept, and its black or transparent parts go."""
    from geotell.media.photo.decode import open_photo
    from geotell.media.photo.formats import read_photo

    try:
        mask = open_photo(read_photo(Path(path)))
    except PhotoError as error:
        raise InputError(f"The mask {path} cannot be read: {error}.") from error
    levels = mask.pixels.convert("L")
    if mask.alpha and mask.alpha.getextrema()[0] == 0:
        # Unless it is drawn in white, it is a cut-out, and its colours are the subject's.
        counts = levels.histogram(mask.alpha)
        is_drawn = sum(counts[:_NEAR_END] + counts[-_NEAR_END:]) > _DRAWN * sum(counts)
        is_drawn &= any(counts[-_NEAR_END:])
        return OutlineEdit(ImageChops.darker(levels, mask.alpha) if is_drawn else mask.alpha)
    if not mask.is_lossless:
        # Compression leaves faint ripples in the black, through which the scene would show.
        levels = levels.point(lambda v: 0 if v < _NEAR_END else 255 if v > 255 - _NEAR_END else v)
    counts = levels.histogram()
    if sum(counts[:_NEAR_END] + counts[-_NEAR_END:]) < _DRAWN * sum(counts):
        raise InputError(f"The mask {path} must be white where things stay, and black elsewhere.")
    return OutlineEdit(levels)


def parse_box(text: str, action: Action | str = Action.ADD) -> BoxEdit:
    """Read `LEFT,TOP,RIGHT,BOTTOM` in pixels, or with `%` after each.

    `action` is `add`, `drop`, `keep` or `remove`. In a video, `@START-END` gives its seconds.
    """
    if (known := _ACTIONS.get(str(action).strip().lower())) is None:
        raise InputError(f"A box's action is add, drop, keep or remove, and not '{action}'.")
    edges, _, when = str(text).partition("@")
    inner = edges.strip("()[] ")
    cells = inner.split(";") if ";" in inner else re.split(r"\s*,\s*|\s+(?=[-\d])", inner)
    start, dash, end = when.replace("–", "-").partition("-")
    try:
        if when and not dash:
            raise ValueError("a time range is written @START-END")
        return replace(_edit(known, cells), seconds=_time_range(start, end))
    except ValueError as error:
        raise InputError(f"--{known}-box {text}: {error}") from error


def read_box_file(path: Path | str) -> list[BoxEdit]:
    """Read a table with `file`, `left`, `top`, `right`, `bottom` and an optional `action`."""
    from geotell.tables.columns import role
    from geotell.tables.reader import read_table

    path = Path(path)
    roles = [
        role("file", "file filename photo path image name"),
        role("action", "action"),
        role("left", "left x1 xmin x"),
        role("top", "top y1 ymin y"),
        role("right", "right x2 xmax"),
        role("bottom", "bottom y2 ymax"),
        role("width", "width w"),
        role("height", "height h"),
        role("start", "start from"),
        role("end", "end to until"),
    ]
    table = read_table(path, roles)
    file, action, left, top, right, bottom, width, height, start, end = map(table.find, roles)
    is_sized = not (right and bottom)
    edges = [left, top, width, height] if is_sized else [left, top, right, bottom]
    if not (file and all(edges)):
        raise InputError(f"{path} needs the columns file, left, top, right and bottom.")
    if not action and any(_names_an_action(row.cells) for row in table):
        raise InputError(f"{path}: head the column that says add, drop or keep with 'action'.")
    if not len(table):
        raise InputError(f"{path} has headings but no boxes.")
    edits = []
    for row in table:
        try:
            if row[action].lower() not in _ACTIONS:
                raise ValueError(f"the action is '{row[action]}', not add, drop, keep or remove")
            if not row[file]:
                raise ValueError("no photo is named; write * for all of them")
            photo = None if row[file] == "*" else row[file]
            cells = [row[column] for column in edges]
            edit = _edit(_ACTIONS[row[action].lower()], cells, photo, is_sized)
            edits.append(replace(edit, seconds=_time_range(row[start], row[end])))
        except ValueError as error:
            raise InputError(f"{table.where(row)}: {error}") from error
    return edits


def edits_by_photo(edits: Iterable[BoxEdit], photos: Sequence[Path]) -> dict[Path, list[BoxEdit]]:
    """A box for a photo that is not there stops the work, since its owner expects a mask."""
    chosen: dict[Path, list[BoxEdit]] = {}
    by_name: dict[str, list[Path]] = {}
    for photo in photos:
        by_name.setdefault(_parts(photo.name)[-1], []).append(photo)
    for edit in edits:
        for photo in photos if edit.photo is None else [_named(edit.photo, by_name)]:
            chosen.setdefault(photo, []).append(edit)
    return chosen


def edit_masks(
    masks: Sequence[Region], edits: Sequence[Edit], size: tuple[int, int]
) -> tuple[list[Region], list[str]]:
    """Add and drop masks. Returns them, and a note for each box to drop that held none."""
    kept, added, notes = list(masks), [], []
    for edit in edits:
        match edit:
            case BoxEdit(Action.ADD):
                added.append(Region.from_box("user", *edit.checked_box_in(size)))
            case BoxEdit(Action.DROP):
                inside = {mask for mask in masks if _is_mostly_in(mask, edit.box_in(size), size)}
                kept = [mask for mask in kept if mask not in inside]
                if not inside:
                    notes.append(f"there was no mask to drop in the box {edit}")
            case RegionEdit(Action.ADD, region):
                added.append(region)
            case RegionEdit(Action.DROP, region):
                kept = [mask for mask in kept if mask.polygon != region.polygon]
    return kept + added, notes


def _time_range(start: str, end: str) -> tuple[float, float] | None:
    if not (start.strip() or end.strip()):
        return None
    first, last = _seconds(start or "0"), _seconds(end) if end.strip() else inf
    if last <= first:
        raise ValueError("the time range must end after it starts")
    return first, last


def _seconds(text: str) -> float:
    if not (match := _TIME.fullmatch(text.strip())):
        raise ValueError(f"'{text[:40]}' is not a time; write seconds, or minutes:seconds")
    parts = reversed(match[1].replace(",", ".").split(":"))
    return float(sum(float(part) * 60**place for place, part in enumerate(parts)))


def _names_an_action(cells: Iterable[str]) -> bool:
    return any(_ACTIONS.get(cell.strip().lower(), Action.ADD) is not Action.ADD for cell in cells)


def _edit(
    action: Action, cells: Sequence[str], photo: str | None = None, is_sized: bool = False
) -> BoxEdit:
    if len(cells) != 4:
        raise ValueError("a box is four numbers: left, top, right and bottom")
    numbers, percents = zip(*map(_edge, cells), strict=True)
    in_percent = any(percents)
    if in_percent and any(n and not p for n, p in zip(numbers, percents, strict=True)):
        raise ValueError("put % after all four numbers, or after none")
    if not in_percent and 0 < max(numbers) <= 1:
        raise ValueError("these look like fractions; write pixels, or percentages such as 25%")
    left, top, right, bottom = numbers
    if is_sized:
        right, bottom = left + right, top + bottom
    if right <= left or bottom <= top:
        raise ValueError("right must be more than left, and bottom more than top")
    return BoxEdit(action, (left, top, right, bottom), in_percent, photo)


def _edge(cell: str) -> tuple[float, bool]:
    match = _EDGE.fullmatch(_DIGIT_GAP.sub("", cell.strip()))
    if not match:
        raise ValueError(f"'{cell[:40]}' is not a number")
    if match[2] != "%" and _THOUSANDS.fullmatch(match[1]):
        raise ValueError(
            f"'{cell}' could be thousands or a decimal; write whole pixels, digits only"
        )
    return float(match[1].replace(",", ".").replace("−", "-")), match[2] == "%"


def _parts(path: str) -> list[str]:
    """As one is typed on any system: with either slash, in any case, however accents are coded."""
    plain = normalize("NFKC", path).casefold()
    return [part for part in re.split(r"[/\\]", plain) if part not in ("", ".", "..")] or [""]


def _named(name: str, by_name: dict[str, list[Path]]) -> Path:
    parts = _parts(name)
    found = [
        photo
        for photo in by_name.get(parts[-1], [])
        if _parts(os.path.abspath(photo))[-len(parts) :] == parts  # noqa: PTH100
    ]
    if len(found) > 1:
        raise InputError(
            f"The box for '{name}' could be for {found[0]} or {found[1]}. Add its folder."
        )
    if not found:
        raise InputError(f"There is a box for '{name}', which is not among the photos.")
    return found[0]


def _is_mostly_in(region: Region, box: Box, size: tuple[int, int]) -> bool:
    return overlap_area(region.box, box) > _SHARE_INSIDE_TO_DROP * overlap_area(
        region.box, (0, 0, *size)
    )
