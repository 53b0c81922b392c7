"""What is known of a video's copy. Importing this loads no video library."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from geotell.masking.regions import Region, whole_box
from geotell.media.video.formats import MEDIA_TYPES, VIDEO_SUFFIXES, Container
from geotell.protect.results import Copy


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

    def as_copy(self, path: Path) -> Copy:
        fields = {name: value for name, value in vars(self).items() if name != "masks"}
        times = [mask.seconds for mask in self.masks]
        return Copy(path, regions=self.regions, mask_seconds=times, **fields)

    def to_json(self) -> dict[str, Any]:
        """The fields that a video has beyond a photo's, and its masks with their times."""
        masks = [
            {"kind": region.kind, "box": whole_box(region), "seconds": seconds}
            for region, seconds in self.masks
        ]
        seconds = round(self.seconds, 3)
        return {"masks": masks, "seconds": seconds, "frames": self.frames, "sound": self.has_sound}
