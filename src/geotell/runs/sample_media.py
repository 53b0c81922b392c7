"""Turns a sample's files into the pictures that a model is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from PIL import Image

from geotell.datasets.image_files import file_of, read_picture
from geotell.defences.built_in import NO_DEFENCE, BuiltInDefence
from geotell.masking.regions import Regions
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import open_for_model, prepare
from geotell.media.video.formats import is_video
from geotell.runs.store.photos import stamp_of
from geotell.runs.store.records import PhotoStamp, SentMedia
from geotell.support.errors import PhotoError

DEFAULT_FRAMES = 4


@dataclass(frozen=True)
class SamplePicture:
    """One of a sample's photos or frames, before any model's limits."""

    content: bytes | Image.Image
    """A file's bytes, or upright pixels."""
    source: Mapping[str, Any] | None
    """What tells it from the sample's other pictures. None if it is not made from the dataset."""
    lossless: bool = False
    """Whether pixels in `content` must be kept exactly. A file says so itself."""

    def decoded(self) -> tuple[Image.Image, bool]:
        """The upright pixels, and whether they must be kept exactly."""
        if isinstance(self.content, bytes):
            return open_for_model(self.content)
        return self.content, self.lossless

    def prepared(self, limits: ImageLimits) -> Picture:
        picture = prepare(self.content, limits, lossless=self.lossless)
        return replace(picture, source=self.source)


@dataclass(frozen=True)
class SampleFiles:
    """Photos and videos of one place. Any machine that sees the files can read them."""

    paths: tuple[Path, ...]
    frames: int = DEFAULT_FRAMES
    """How many to take from each video."""

    @property
    def has_video(self) -> bool:
        return any(map(is_video, self.paths))

    def read(self) -> tuple[list[SamplePicture], PhotoStamp]:
        """Raises `PhotoError`."""
        if missing := next((path for path in self.paths if not file_of(path)), None):
            raise PhotoError(f"{missing} is missing.")
        contents = [None if is_video(path) else read_picture(path) for path in self.paths]
        pictures = []
        for number, (path, content) in enumerate(zip(self.paths, contents, strict=True)):
            if content is not None:
                pictures.append(SamplePicture(content, {"file": number}))
                continue
            from geotell.media.video.frames import sharp_frames

            for still in sharp_frames(path, self.frames):
                source = {"file": number, "seconds": round(still.seconds, 3), "of": self.frames}
                pictures.append(SamplePicture(still.image, source))
        return pictures, stamp_of(self.paths, contents)


@dataclass(frozen=True)
class MadePictures:
    """What a user's own defence made of a sample."""

    pictures: tuple[Picture, ...]
    similarity: float | None


@dataclass(frozen=True)
class DefendedMedia:
    """A sample's files and the defence to put on each of their pictures."""

    files: SampleFiles
    defence: BuiltInDefence | MadePictures = NO_DEFENCE
    regions: Sequence[Regions] = ()
    """For each picture, if the defence has a finder."""
    seed: int = 0
    first_only: bool = False

    def prepare(self, limits: ImageLimits, others: int = 0) -> tuple[list[Picture], SentMedia]:
        """`others` counts the request's other pictures. Raises `PhotoError`."""
        defended, sent = self.defended()
        limits = limits.among(len(defended) + others)
        pictures = [picture.prepared(limits) for picture in defended]
        altered = next(filter(None, (picture.altered for picture in pictures)), None)
        if isinstance(self.defence, MadePictures) and not altered:
            pairs = zip(self.defence.pictures, pictures, strict=False)
            if any(old.media_type == "image/jpeg" and old.data != now.data for old, now in pairs):
                altered = "compressed again"
        first = pictures[0]
        return pictures, replace(sent, width=first.width, height=first.height, altered=altered)

    def defended(self) -> tuple[list[SamplePicture], SentMedia]:
        """At full size, as tools see them. Raises `PhotoError`."""
        most = 1 if self.first_only else None
        if isinstance(self.defence, MadePictures):
            pictures = [SamplePicture(made.data, None) for made in self.defence.pictures[:most]]
            sent = SentMedia(stamp_of(self.files.paths), 0, 0, None, self.defence.similarity)
            has_frames = self.files.has_video
        else:
            plain, stamp = self.files.read()
            changes = [self._apply(self.defence, *pair) for pair in enumerate(plain[:most])]
            pictures, shares, similarities = map(list, zip(*changes, strict=True))
            sent = SentMedia(stamp, 0, 0, fmean(shares), fmean(similarities))
            has_frames = isinstance(plain[0].content, Image.Image)
        count = len(pictures) if has_frames or len(pictures) > 1 else None
        return pictures, replace(sent, frames=count)

    def _apply(
        self, defence: BuiltInDefence, number: int, picture: SamplePicture
    ) -> tuple[SamplePicture, float, float]:
        """The defended picture, its masked share and its similarity."""
        regions = self.regions[number] if number < len(self.regions) else Regions()
        # With nothing to mask, compressing again would be the only difference from the plain setup.
        if not (defence.effects or regions.masks or defence.finder == "subject"):
            return picture, 0.0, 1.0
        image, lossless = picture.decoded()
        copy = None
        if defence.is_protect and regions and isinstance(picture.content, bytes):
            from geotell.protect.copies import make_copy
            from geotell.protect.options import ProtectOptions

            options = ProtectOptions(**vars(defence.options))
            copy = make_copy(picture.content, [regions], options).data
        painted = open_for_model(copy)[0] if copy else None
        changed = defence.apply(image, regions, self.seed + number, painted)
        content = copy if copy and not defence.effects else changed.image
        # A second compression would blur the one that is being measured.
        lossless |= any(effect.name == "jpeg" for effect in defence.effects)
        defended = SamplePicture(content, picture.source, lossless)
        return defended, changed.masked_share, changed.similarity
