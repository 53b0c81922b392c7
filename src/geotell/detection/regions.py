"""Parts of a picture."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Region:
    """A polygon in the pixels of the upright picture."""

    kind: str
    """Why it was chosen: `text`, `code`, `sign`, `scene`, `user`, `random` or a cue type."""
    polygon: tuple[tuple[float, float], ...]
    text: str | None = None
    """What it says, if it was read."""

    @classmethod
    def from_box(cls, kind: str, left: float, top: float, right: float, bottom: float) -> "Region":
        return cls(kind, ((left, top), (right, top), (right, bottom), (left, bottom)))

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        xs, ys = zip(*self.polygon, strict=True)
        return min(xs), min(ys), max(xs), max(ys)


def whole_box(region: Region) -> list[int]:
    """Left, top, right and bottom, as they are shown to the user and typed back."""
    return [max(0, round(edge)) for edge in region.box]
