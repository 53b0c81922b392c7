"""What `protect` is asked to do. It is checked once, here, and then travels whole."""

from typing import Any, Self

from pydantic import InstanceOf, field_validator, model_validator

from geotell.geo.point import Point
from geotell.masking.edits import Action, BoxEdit
from geotell.masking.options import Level, MaskOptions, NamedBackdrop
from geotell.media.photo.formats import SUFFIXES, Format
from geotell.models.locator import Locator
from geotell.support.checking import AsGiven, OneOrMany, checked

_SMALLEST_SIDE = 16


@checked
class ProtectOptions(MaskOptions):
    boxes: OneOrMany[InstanceOf[BoxEdit]] = ()
    mute: bool = False
    keep_sound: bool = False
    max_side: int | None = None
    """A larger photo is shrunk until its longer side has this many pixels."""
    keep_credit: bool = False
    """Keeps a photo's author and copyright notice."""
    format: Format | None = None
    """Of a photo's copy. None is the original's."""

    checker: AsGiven[Locator | None] = None
    """Is shown the photo before and after."""
    at: InstanceOf[Point] | None = None
    """The true position, in place of the photo's own."""

    keep_names: bool = False
    ray: str | None = None

    @classmethod
    def given(cls, **options: Any) -> Self:
        """Build it from values as a user gives them, such as a level's name."""
        return cls(**options)

    @property
    def drops_sound(self) -> bool:
        return self.mute or (self.level is Level.SUBJECT and not self.keep_sound)

    @field_validator("at", mode="before")
    @classmethod
    def _point(cls, value: object) -> object:
        if not isinstance(value, str | tuple | list):
            return value
        from geotell.geo.coordinates import parse_point

        return parse_point(value if isinstance(value, str) else "; ".join(map(str, value)))

    @field_validator("format", mode="before")
    @classmethod
    def _format(cls, value: object) -> Format | None:
        if value is None:
            return None
        suffix = "." + str(value).strip().lower().lstrip(".")
        for known, suffixes in SUFFIXES.items():
            if suffix in suffixes and known is not Format.HEIC:
                return known
        raise ValueError(f"A copy can be jpg, png, webp, avif, tif, gif or bmp, and not '{value}'.")

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.max_side is not None and self.max_side < _SMALLEST_SIDE:
            raise ValueError(f"--max-side is a number of pixels, {_SMALLEST_SIDE} or more.")
        if self.backdrop is NamedBackdrop.TRANSPARENT and self.format in (Format.JPEG, Format.BMP):
            raise ValueError(f"{self.format} has no transparency. Use png, webp, avif or tif.")
        if self.level is not Level.SUBJECT:
            if self.backdrop is not NamedBackdrop.SOFT:
                raise ValueError("--backdrop belongs to --level subject.")
            if not self.hide and any(box.action is Action.KEEP for box in self.boxes):
                raise ValueError("A box to keep belongs to --level subject, or to --hide.")
        return self
