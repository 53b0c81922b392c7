"""One file's settings and edits as the page sends them, and what they mean to the pipeline."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from geotell.masking.edits import Action, BoxEdit, Click, RegionEdit, Stroke
from geotell.masking.options import Level, MaskStyle
from geotell.masking.regions import Box, Region
from geotell.masking.subject.mending import Mend
from geotell.support.checking import checked

_Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]
_Point = tuple[_Pixel, _Pixel]
_Polygon = Annotated[tuple[_Point, ...], Field(min_length=3)]


@checked
class Gesture:
    """One use of the Keep or the Remove tool, in the pixels of the upright picture."""

    action: Literal["keep", "remove"]
    shape: Literal["click", "stroke", "box"]
    points: Annotated[tuple[_Point, ...], Field(min_length=1)]
    radius: Annotated[float, Field(gt=0, le=5000)] = 1

    def as_edit(self) -> Mend:
        action = Action(self.action)
        if self.shape == "box":
            box: Box = (*self.points[0], *self.points[-1])
            return BoxEdit(action, box)
        if self.shape == "stroke":
            return Stroke(action, self.points, self.radius)
        return Click(action, self.points[0])


@checked
class Settings:
    """All that a copy depends on. Equal settings give the same copy of a file."""

    level: Level = Level.SUBJECT
    style: MaskStyle = MaskStyle.BLEND
    backdrop: Annotated[str, Field(pattern="^(soft|studio|transparent|#[0-9a-f]{6})$")] = "soft"
    picture: str | None = None
    """The key of an uploaded backdrop, which takes the place of `backdrop`."""
    crop: bool = True
    sound: bool = False
    gestures: tuple[Gesture, ...] = ()
    dropped: tuple[_Polygon, ...] = ()
    """The masks that were found, and that the user deleted or changed."""
    added: tuple[_Polygon, ...] = ()
    """The masks that the user drew or changed. Each is painted whole, at every level."""

    def mask_edits(self) -> list[RegionEdit]:
        return [
            *(RegionEdit(Action.DROP, Region("user", polygon)) for polygon in self.dropped),
            *(RegionEdit(Action.ADD, Region("user", polygon)) for polygon in self.added),
        ]


@checked
class Saved:
    """What the page wants back after a reload. Only the page reads `state`."""

    revision: int = 0
    state: dict[str, object] = field(default_factory=dict)


@checked
class GuessRequest:
    """A request to show a model an original and its copy."""

    model: str
    at: str = ""
    """The true position as typed, in place of the file's own."""
    agreed_to: str | None = None
    """The host that the user agreed to send them to."""
