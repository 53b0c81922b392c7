"""Makes again the pictures that a run's models were shown, loading no model or detector."""

from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image

from geotell.defences.built_in import STUDIO_SUBJECT, is_built_in, parse_defences
from geotell.media.photo.decode import image_of
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import NO_LIMITS
from geotell.runs.defence_artifacts import artifact_kind, regions_in, sample_seed
from geotell.runs.sample_media import DEFAULT_FRAMES, DefendedMedia, SampleFiles, SamplePicture
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup
from geotell.support.errors import PhotoError
from geotell.tools import zoomed

PicturePart = Mapping[str, Any]
"""A picture as a transcript names it."""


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
