"""Parts of a picture."""

from dataclasses import dataclass, field, replace

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_SAME_THING = 0.7


@dataclass(frozen=True, slots=True)
class Region:
    """A polygon in the pixels of the upright picture."""

    kind: str
    """Why it was chosen: such as `text`, `code`, `sign`, `scene`, `user`, `subject` or a cue."""
    polygon: tuple[tuple[float, float], ...]
    text: str | None = None
    """What it says, if it was read."""
    in_front: tuple["Region", ...] = field(default=(), repr=False, compare=False)
    """What stands before it, such as the subject. A blended fill takes no colour from that."""

    @classmethod
    def from_box(cls, kind: str, left: float, top: float, right: float, bottom: float) -> "Region":
        return cls(kind, ((left, top), (right, top), (right, bottom), (left, bottom)))

    @property
    def box(self) -> Box:
        xs, ys = zip(*self.polygon, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def moved(self, right: float, down: float) -> "Region":
        polygon = tuple((x + right, y + down) for x, y in self.polygon)
        in_front = tuple(region.moved(right, down) for region in self.in_front)
        return replace(self, polygon=polygon, in_front=in_front)

    def scaled(self, across: float, down: float) -> "Region":
        polygon = tuple((x * across, y * down) for x, y in self.polygon)
        in_front = tuple(region.scaled(across, down) for region in self.in_front)
        return replace(self, polygon=polygon, in_front=in_front)


def whole_box(region: Region) -> list[int]:
    """Left, top, right and bottom, as they are shown to the user and typed back."""
    return [max(0, round(edge)) for edge in region.box]


def box_area(box: Box) -> float:
    left, top, right, bottom = box
    return max(0, right - left) * max(0, bottom - top)


def overlap_area(a: Box, b: Box) -> float:
    return box_area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def is_same_box(first: Box, second: Box) -> bool:
    """Whether the two are drawn round one thing."""
    return overlap_area(first, second) >= _SAME_THING * max(box_area(first), box_area(second))


def with_margin(box: Box, share: float) -> Box:
    """Wider on every side by a share of its longer side."""
    left, top, right, bottom = box
    margin = share * max(right - left, bottom - top)
    return left - margin, top - margin, right + margin, bottom + margin
