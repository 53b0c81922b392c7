"""Polygons and boxes in a picture."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_SAME_THING = 0.7


@dataclass(frozen=True, slots=True)
class Region:
    """A polygon in the pixels of the upright picture."""

    kind: str
    """Why it was chosen: `text`, `code`, `sign`, `person`, `vehicle`, `user`, `scene` or a cue."""
    polygon: tuple[tuple[float, float], ...]
    text: str | None = None
    """What it says, if it was read."""

    @classmethod
    def from_box(cls, kind: str, left: float, top: float, right: float, bottom: float) -> "Region":
        return cls(kind, ((left, top), (right, top), (right, bottom), (left, bottom)))

    @property
    def box(self) -> Box:
        xs, ys = zip(*self.polygon, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def moved(self, right: float, down: float) -> "Region":
        return replace(self, polygon=tuple((x + right, y + down) for x, y in self.polygon))

    def scaled(self, across: float, down: float) -> "Region":
        return replace(self, polygon=tuple((x * across, y * down) for x, y in self.polygon))


@dataclass(frozen=True)
class Regions:
    """All that `paint` needs to know about one picture."""

    masks: tuple[Region, ...] = ()
    """What is painted over."""
    outline: "Image | None" = None
    """A greyscale image over the whole picture, at any resolution.

    At the subject level it is the opacity of what is kept, and None if there is no subject. At the
    other levels it shows people beside the masks, whose colours a blend must not take.
    """
    notes: tuple[str, ...] = ()
    """Remarks for the user, such as an edit that changed nothing."""

    def __bool__(self) -> bool:
        return bool(self.masks or self.outline)


def whole_box(region: Region) -> list[int]:
    """Return left, top, right and bottom in whole pixels, as the user sees and types them."""
    return [max(0, round(edge)) for edge in region.box]


def box_area(box: Box) -> float:
    left, top, right, bottom = box
    return max(0, right - left) * max(0, bottom - top)


def overlap_area(a: Box, b: Box) -> float:
    return box_area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def is_same_box(first: Box, second: Box) -> bool:
    """Return whether two boxes overlap so much that they must enclose one thing."""
    return overlap_area(first, second) >= _SAME_THING * max(box_area(first), box_area(second))


def longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])


def with_margin(box: Box, share: float) -> Box:
    """Widen a box on every side by a share of its longer side."""
    left, top, right, bottom = box
    margin = share * longer_side(box)
    return left - margin, top - margin, right + margin, bottom + margin
