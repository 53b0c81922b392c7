"""What the page's requests may say."""

from typing import Annotated

from pydantic import BaseModel, Field

from geotell.masking.options import MaskStyle
from geotell.masking.regions import Region

_Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]


class Outline(BaseModel):
    """In the pixels of the upright photo."""

    kind: str
    polygon: Annotated[tuple[tuple[_Pixel, _Pixel], ...], Field(min_length=3)]

    def region(self) -> Region:
        return Region(self.kind, self.polygon)


class PositionRequest(BaseModel):
    at: str = ""
    """The true position as typed, in place of the photo's own."""


class GuessRequest(PositionRequest):
    model: str
    agreed_to: str | None = None


class SceneRequest(PositionRequest):
    masks: list[Outline]
    style: MaskStyle = MaskStyle.FILL
    check: bool = True
    """Whether to judge the masks too. The page has each copy judged instead."""


class ThingsRequest(BaseModel):
    points: Annotated[list[tuple[_Pixel, _Pixel]], Field(max_length=100)] = []


class CopyRequest(BaseModel):
    masks: list[Outline]
    """What is to be covered. For a blend, one that is as detected is drawn in to its board."""
    style: MaskStyle = MaskStyle.FILL
    subject: list[Outline] | None = None
    """If given, all that is kept."""
    colour: Annotated[str, Field(pattern="^#[0-9a-fA-F]{6}$")] | None = None
    picture: str | None = None
    """The key of a backdrop. With neither this nor `colour`, it is a studio's wall."""
    writing: bool = False
    """Whether to find and follow a video's writing too. Its `masks` hold in every frame."""
    mute: bool = False
