"""What is known of a video's copy. Importing this loads no video library."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from geotell.masking.regions import Region, whole_box
from geotell.media.video.formats import MEDIA_TYPES, VIDEO_SUFFIXES, Container

if TYPE_CHECKING:
    from geotell.audit.guesses import Guess


class VideoMask(NamedTuple):
    region: Region
    """Where it was when it was found."""
    seconds: tuple[float, float]


@dataclass(frozen=True)
class VideoCopy:
    """A new file that has been read again and found clean."""

    format: Container
    size: tuple[int, int]
    frames: int
    seconds: float
    has_sound: bool
    masks: Sequence[VideoMask] = field(default=(), repr=False)
    masked_share: float = 0.0
    """The mean over the frames."""
    masks_opaque: bool | None = None
    """None without masks, and False for blur and pixelation."""
    notes: Sequence[str] = ()
    kept_share: None = None
    """The subject level, which gives a photo this figure, takes no videos."""

    @property
    def regions(self) -> list[Region]:
        """Each mask once, where it was when it was found."""
        return [mask.region for mask in self.masks]

    @property
    def suffix(self) -> str:
        return VIDEO_SUFFIXES[self.format][0]

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.format]

    def to_json(self) -> dict[str, Any]:
        """The fields that a video has beyond a photo's, and its masks with their times."""
        masks = [
            {"kind": region.kind, "box": whole_box(region), "seconds": seconds}
            for region, seconds in self.masks
        ]
        seconds = round(self.seconds, 3)
        return {"masks": masks, "seconds": seconds, "frames": self.frames, "sound": self.has_sound}


@dataclass(frozen=True)
class ProtectedVideo:
    copy: VideoCopy
    before: "Guess | None" = None
    after: "Guess | None" = None
