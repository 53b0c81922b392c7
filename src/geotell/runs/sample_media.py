"""Turns a sample's files into the pictures that a model is shown.

A run keeps what each defence found or made, so every model sees the same pictures, and they can be
made again later with no model or detector.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from PIL import Image

from geotell.datasets.image_files import file_of, read_picture
from geotell.defences.built_in import (
    NO_DEFENCE,
    STUDIO_SUBJECT,
    BuiltInDefence,
    is_built_in,
    parse_defences,
)
from geotell.defences.custom import AnyDefence, ObjectDefence
from geotell.masking import DETECTOR_VERSION
from geotell.masking.regions import Region, Regions
from geotell.media.photo.decode import cropped, image_of
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import NO_LIMITS, open_for_model, prepare
from geotell.media.video.formats import is_video
from geotell.runs.store.photos import stamp_of
from geotell.runs.store.reader import Run
from geotell.runs.store.records import PhotoStamp, SentMedia, Setup
from geotell.support.errors import PhotoError

DEFAULT_FRAMES = 4
_FIRST_DETECTOR = 1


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
        """Return the upright pixels, and whether they must be kept exactly."""
        if isinstance(self.content, bytes):
            return open_for_model(self.content)
        return self.content, self.lossless

    def prepared(self, limits: ImageLimits, box: Sequence[int] = ()) -> Picture:
        """Encode the picture for a model, or only the part of it in `box`."""
        if not box:
            picture = prepare(self.content, limits, lossless=self.lossless)
            return replace(picture, source=self.source)
        (image, lossless), (left, top, right, bottom) = self.decoded(), box
        part = prepare(cropped(image, (left, top, right, bottom)), limits, lossless=lossless)
        return replace(part, source=self.source and {**self.source, "box": box})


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
        """Return the photos and frames, and the files' stamp, or raise `PhotoError`."""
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


class MadePictures(NamedTuple):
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
        """Encode the defended pictures for a request that holds `others` besides."""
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
        """Return the defended pictures at full size, or raise `PhotoError`."""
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
        """Return the defended picture, its masked share and its similarity."""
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


def artifact_kind(
    defence: AnyDefence, box_model: str | None, files: SampleFiles, version: int = DETECTOR_VERSION
) -> str | None:
    """Name a defence's artifact. Defences with one finder share it, so `random` masks as much."""
    if isinstance(defence, ObjectDefence):
        settings = json.dumps(defence.settings, sort_keys=True).encode()
        maker = f"made by {defence.name} {hashlib.sha256(settings).hexdigest()[:8]}"
    elif not isinstance(defence, BuiltInDefence):
        maker = f"made by {defence.name}"
    elif defence.is_protect and files.has_video:
        maker = f"made by {defence.name} {version}"
    elif defence.finder:
        maker = f"{defence.finder} by {box_model}" if defence.needs_boxes else defence.finder
        # A copy made as `protect` makes it must never come from an earlier detector's regions.
        maker += f" {version}" if defence.is_protect else ""
    else:
        return None
    # The store drops a sample's artifacts with it, if their kind begins with this word.
    return f"regions {maker} in {files.frames} frames" if files.has_video else f"regions {maker}"


def regions_artifact(found: Sequence[Regions]) -> dict[str, Any]:
    """Return what a run stores of each of a sample's pictures, as JSON."""
    shapes = [
        [(mask.kind, [(float(x), float(y)) for x, y in mask.polygon]) for mask in regions.masks]
        for regions in found
    ]
    outlines = [regions.outline and _as_text(regions.outline) for regions in found]
    return {"regions": shapes, "outlines": outlines, "detector": DETECTOR_VERSION}


def regions_in(artifact: Any) -> list[Regions]:
    """Return the regions of each picture. Format 1 kept those of one photo, as a bare list."""
    stored: Any = {"regions": [artifact]} if isinstance(artifact, list) else artifact
    return [
        Regions(
            tuple(Region(kind, tuple(map(tuple, polygon))) for kind, polygon in shapes),
            Image.open(BytesIO(b64decode(outline)), formats=["PNG"]) if outline else None,
        )
        for shapes, outline in zip_longest(stored["regions"], stored.get("outlines", ()))
    ]


def _as_text(outline: Image.Image) -> str:
    outline.save(png := BytesIO(), "PNG")
    return b64encode(png.getvalue()).decode()


def detector_of(artifact: Any) -> int:
    """Return the version of the detector that found these text masks."""
    return _FIRST_DETECTOR if isinstance(artifact, list) else int(artifact["detector"])


def made_pictures(run: Run, artifact: Any) -> MadePictures | None:
    """Return the pictures that a defence made, or None if they went with a removed setup."""
    kept = [picture for digest in artifact["pictures"] if (picture := run.picture(digest))]
    is_whole = len(kept) == len(artifact["pictures"])
    return MadePictures(tuple(kept), artifact["similarity"]) if is_whole else None


def sample_seed(seed: int, sample_id: str, repeat: int = 0) -> int:
    """Derive a sample's seed, which depends on neither the order of the work nor the machine."""
    name = f"{seed} {sample_id}\0{repeat}" if repeat else f"{seed} {sample_id}"
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def pictures_seen(run: Run, setup: Setup, sample_id: str) -> list[Image.Image]:
    """Return the sample's defended pictures as the setup saw them, or raise `PhotoError`."""
    return list(map(image_of, pictures_sent(run, setup, sample_id, NO_LIMITS)))


def pictures_sent(run: Run, setup: Setup, sample_id: str, limits: ImageLimits) -> list[Picture]:
    """Return the sample's pictures as they were sent. `limits` stand in for a lost transcript."""
    asked = [m for m in run.transcript_of(setup.name, sample_id) if m["role"] == "user"]
    if not asked:
        defended = _defended(run, setup, sample_id, setup.frames or DEFAULT_FRAMES)
        return [picture.prepared(limits) for picture in defended]
    parts = [part for part in asked[-1]["parts"] if part["type"] == "picture"]
    return make_again(run, setup, sample_id, parts)


def make_again(
    run: Run, setup: Setup, sample_id: str, parts: Sequence[Mapping[str, Any]]
) -> list[Picture]:
    """Return the pictures that these parts of one transcript name, or raise `PhotoError`."""
    sources = [part["source"] for part in parts if part["source"]]
    frames = max((source.get("of", 1) for source in sources), default=1)
    defended = _defended(run, setup, sample_id, frames) if sources else []

    def remade(part: Mapping[str, Any]) -> Picture:
        source = dict(part["source"] or {})
        box = source.pop("box", ())
        if not source and (kept := run.picture(part["sha256"])):
            return kept
        if not (whole := next((one for one in defended if one.source == source), None)):
            raise PhotoError(f"A picture of '{sample_id}' can no longer be made.")
        side, is_jpeg = max(part["width"], part["height"]), part["media_type"] == "image/jpeg"
        limits = ImageLimits(side, setup.settings["limits"]["max_bytes"], jpeg_only=is_jpeg)
        return whole.prepared(limits, box)

    return list(map(remade, parts))


def _defended(run: Run, setup: Setup, sample_id: str, frames: int) -> list[SamplePicture]:
    if not is_built_in(setup.defence) or (setup.is_imported and setup.defence != "none"):
        raise PhotoError(f"The run does not hold what {setup.defence} made of '{sample_id}'.")
    (defence,) = parse_defences([setup.defence])
    if defence.finder == "subject" and "detector" not in setup.settings:
        defence = STUDIO_SUBJECT
    files = SampleFiles(tuple(run.photos.paths_of(run.sample(sample_id))), frames)
    box_model = setup.settings.get("box_model", {}).get("name")
    kind = artifact_kind(defence, box_model, files, setup.settings.get("detector", 0))
    artifact = run.artifact(kind, sample_id) if kind else []
    if artifact is None or "pictures" in artifact:
        raise PhotoError(f"The run holds no masks for '{sample_id}'.")
    seed = sample_seed(setup.settings.get("seed", 0), sample_id)
    pictures, sent = DefendedMedia(files, defence, regions_in(artifact), seed).defended()
    if run.photo_digest(sample_id) not in (None, sent.stamp.digest):
        raise PhotoError(f"'{sample_id}' has changed since the run used it.")
    return pictures
