"""What `protect` is asked to do. It is checked once, here, and then travels whole."""

from enum import StrEnum
from typing import Annotated, Any, Self

from PIL.Image import Image
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    InstanceOf,
    SkipValidation,
    field_validator,
    model_validator,
)

from geotell.defences.backdrop import Colour
from geotell.defences.scene.goal import BEYOND_KM, BUDGET
from geotell.defences.styles import MaskStyle
from geotell.geo.point import Point
from geotell.media.photo.formats import SUFFIXES, Format
from geotell.models.locator import Locator
from geotell.protect.edits import Action, BoxEdit
from geotell.support.checking import OneOrMany, as_list, input_errors

_HALF_WAY_ROUND_KM = 20_000
_SMALLEST_SIDE = 16


class Level(StrEnum):
    """Every level removes the metadata. `scene` and `subject` each do what `text` does too."""

    METADATA = "metadata"
    TEXT = "text"
    SCENE = "scene"
    SUBJECT = "subject"


class Hidden(StrEnum):
    """What can be masked besides writing, at any level."""

    PEOPLE = "people"
    VEHICLES = "vehicles"


def _words(value: object) -> list[str]:
    return " ".join(map(str, as_list(value))).lower().replace(",", " ").split()


class ProtectOptions(BaseModel):
    """Raises `InputError` for a value that cannot be used."""

    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)

    level: Level = Level.TEXT
    style: MaskStyle = MaskStyle.BLEND
    hide: Annotated[frozenset[Hidden], BeforeValidator(_words)] = frozenset()
    boxes: OneOrMany[InstanceOf[BoxEdit]] = ()
    backdrop: Colour | Image | None = None
    """As `read_backdrop` gives it. None is a studio's plain wall."""
    mute: bool = False
    max_side: int | None = None
    """A larger photo is shrunk until its longer side has this many pixels."""
    keep_credit: bool = False
    """Keeps a photo's author and copyright notice."""
    format: Format | None = None
    """Of a photo's copy. None is the original's."""

    checker: SkipValidation[Locator | None] = None
    """Is shown the photo before and after."""
    guide: SkipValidation[Locator | None] = None
    """Chooses the scene's masks. None is `local`."""
    at: InstanceOf[Point] | None = None
    """The true position, in place of the photo's own."""
    beyond_km: float = BEYOND_KM
    budget: float = BUDGET
    """The share of the picture that masks may cover at the scene level, text included."""

    keep_names: bool = False
    ray: str | None = None

    def __init__(self, **options: Any) -> None:
        with input_errors():
            super().__init__(**options)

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
        if self.level is Level.SCENE and self.checker is None:
            raise ValueError("The scene level needs a model to check its result.")
        if not 0 < self.beyond_km < _HALF_WAY_ROUND_KM:
            raise ValueError(
                f"The target distance must be above 0 and under {_HALF_WAY_ROUND_KM:,} km."
            )
        if not 0 < self.budget <= 1:
            raise ValueError("The area budget must be above 0% and at most 100% of the picture.")
        if self.level is not Level.SUBJECT:
            if self.backdrop is not None:
                raise ValueError("--backdrop belongs to --level subject.")
            if not self.hide and any(box.action is Action.KEEP for box in self.boxes):
                raise ValueError("A box to keep belongs to --level subject, or to --hide.")
        return self
