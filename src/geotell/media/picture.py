"""A photo in the only form that a model may see."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ImageLimits:
    """The largest picture that a model takes. None is no limit."""

    max_side: int | None = None
    max_bytes: int | None = None


@dataclass(frozen=True, slots=True)
class Picture:
    """Upright, encoded pixels with no metadata and no name. Only `media.prepare` makes one."""

    data: bytes
    media_type: str
    width: int
    height: int
