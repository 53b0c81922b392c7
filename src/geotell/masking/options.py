"""The options that decide what is found in a picture, and how it is painted."""

from enum import StrEnum
from typing import Annotated

from PIL import Image
from pydantic import BeforeValidator

from geotell.support.checking import AsGiven, as_list, checked


class Level(StrEnum):
    """How much is hidden, the weakest first. Each level does what those before it do."""

    METADATA = "metadata"
    TEXT = "text"
    SUBJECT = "subject"


class MaskStyle(StrEnum):
    BLEND = "blend"
    FILL = "fill"
    BLUR = "blur"
    PIXELATE = "pixelate"

    @property
    def is_opaque(self) -> bool:
        """Whether it ignores what it covers. Blurred or pixelated words can be guessed back."""
        return self in (MaskStyle.BLEND, MaskStyle.FILL)


class Hidden(StrEnum):
    """What can be masked besides text."""

    PEOPLE = "people"
    VEHICLES = "vehicles"


class NamedBackdrop(StrEnum):
    SOFT = "soft"
    STUDIO = "studio"
    TRANSPARENT = "transparent"


Colour = tuple[int, int, int]
Backdrop = NamedBackdrop | Colour | Image.Image


def _words(value: object) -> list[str]:
    return " ".join(map(str, as_list(value))).lower().replace(",", " ").split()


@checked
class MaskOptions:
    level: Level = Level.SUBJECT
    style: MaskStyle = MaskStyle.BLEND
    hide: Annotated[frozenset[Hidden], BeforeValidator(_words)] = frozenset()
    backdrop: AsGiven[Backdrop] = NamedBackdrop.SOFT
    crop: bool = True
    """Whether the subject level crops the picture to what it keeps."""
