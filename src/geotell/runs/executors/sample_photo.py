"""Turns a sample's file into the picture that a model is shown."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from geotell.defences.built_in import Defence, defend
from geotell.detection.regions import Region
from geotell.media.photo.decode import open_upright
from geotell.media.photo.formats import read_photo
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import prepare
from geotell.runs.store.records import PhotoStamp, SentMedia
from geotell.support.errors import PhotoError

if TYPE_CHECKING:
    from PIL.Image import Image


@dataclass(frozen=True)
class DefendedPhoto:
    """A photo and the defence to put on it. Any machine that sees the file can prepare it."""

    path: Path
    defence: Defence
    regions: tuple[Region, ...] = ()
    seed: int = 0

    def prepare(self, limits: ImageLimits) -> tuple[Picture, SentMedia]:
        """Raises `PhotoError`."""
        data, stamp = read_and_stamp(self.path)
        if self.defence.name == "none":
            picture = prepare(data, limits)
            return picture, SentMedia(stamp, picture.width, picture.height, 0.0, 1.0)
        defended = defend(open_upright(data), self.defence, self.regions, self.seed)
        # With nothing to mask, compressing again would be the only difference from the plain setup.
        untouched = self.defence.finder is not None and not self.regions
        picture = prepare(data if untouched else defended.image, limits)
        return picture, SentMedia(
            stamp, picture.width, picture.height, defended.masked_share, defended.similarity
        )

    def full_size(self) -> "Image":
        """For tools, which must not see behind the defence."""
        image = open_upright(self.path)
        if self.defence.name == "none":
            return image
        return defend(image, self.defence, self.regions, self.seed).image


def read_and_stamp(path: Path) -> tuple[bytes, PhotoStamp]:
    try:
        stat, data = path.stat(), read_photo(path)
    except OSError as error:
        raise PhotoError(f"Cannot read {path}: {error.strerror}.") from error
    return data, PhotoStamp(hashlib.sha256(data).hexdigest(), stat.st_size, stat.st_ctime_ns)
