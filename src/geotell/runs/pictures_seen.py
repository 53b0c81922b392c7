"""What a run keeps of each defence, so that every model sees the same pictures.

From that and the transcripts, those pictures are made again with no model or detector.
"""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any

from PIL import Image

from geotell.defences.built_in import STUDIO_SUBJECT, BuiltInDefence, is_built_in, parse_defences
from geotell.defences.custom import AnyDefence, ObjectDefence
from geotell.masking import DETECTOR_VERSION
from geotell.masking.regions import Region, Regions
from geotell.media.photo.decode import image_of
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import NO_LIMITS
from geotell.runs.sample_media import (
    DEFAULT_FRAMES,
    DefendedMedia,
    MadePictures,
    SampleFiles,
    SamplePicture,
)
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.support.errors import PhotoError
from geotell.tools import zoomed

PicturePart = Mapping[str, Any]
"""A picture as a transcript names it."""

_FIRST_DETECTOR = 1


def artifact_kind(
    defence: AnyDefence, box_model: str | None, files: SampleFiles, version: int = DETECTOR_VERSION
) -> str | None:
    """Defences with one finder share its regions, which makes `random` a fair control."""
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
    """The version that found these text masks."""
    return _FIRST_DETECTOR if isinstance(artifact, list) else int(artifact["detector"])


def made_pictures(run: Run, artifact: Any) -> MadePictures | None:
    """None if the pictures went with a setup that was removed."""
    kept = [picture for digest in artifact["pictures"] if (picture := run.picture(digest))]
    is_whole = len(kept) == len(artifact["pictures"])
    return MadePictures(tuple(kept), artifact["similarity"]) if is_whole else None


def sample_seed(seed: int, sample_id: str, repeat: int = 0) -> int:
    """The same for a sample whatever the order of the work and whichever machine does it."""
    name = f"{seed} {sample_id}\0{repeat}" if repeat else f"{seed} {sample_id}"
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


def pictures_seen(run: Run, setup: Setup, sample_id: str) -> list[Image.Image]:
    """Those of the sample, with the defence on: not examples or tools'. Raises `PhotoError`."""
    return list(map(image_of, pictures_sent(run, setup, sample_id, NO_LIMITS)))


def pictures_sent(run: Run, setup: Setup, sample_id: str, limits: ImageLimits) -> list[Picture]:
    """The same, encoded. `limits` is for an attempt with no transcript to say what was sent."""
    asked = [m for m in run.transcript_of(setup.name, sample_id) or () if m["role"] == "user"]
    if not asked:
        defended = _defended(run, setup, sample_id, setup.frames or DEFAULT_FRAMES)
        return [picture.prepared(limits) for picture in defended]
    parts = [part for part in asked[-1]["parts"] if part["type"] == "picture"]
    return make_again(run, setup, sample_id, parts)


def make_again(
    run: Run, setup: Setup, sample_id: str, parts: Sequence[PicturePart]
) -> list[Picture]:
    """Any pictures of one attempt's transcript, as they were sent. Raises `PhotoError`."""
    sources = [part["source"] for part in parts if part["source"]]
    frames = max((source.get("of", 1) for source in sources), default=1)
    defended = _defended(run, setup, sample_id, frames) if sources else []
    pictures = []
    for part in parts:
        picture = _remade(part, defended, setup) if part["source"] else run.picture(part["sha256"])
        if picture is None:
            raise PhotoError(f"A picture of '{sample_id}' can no longer be made.")
        pictures.append(picture)
    return pictures


def _remade(part: PicturePart, defended: Sequence[SamplePicture], setup: Setup) -> Picture | None:
    source = dict(part["source"])
    box = source.pop("box", None)
    if (whole := next((one for one in defended if one.source == source), None)) is None:
        return None
    limits = ImageLimits(
        max(part["width"], part["height"]),
        setup.settings["limits"]["max_bytes"],
        jpeg_only=part["media_type"] == "image/jpeg",
    )
    return zoomed(*whole.decoded(), box, limits) if box else whole.prepared(limits)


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
