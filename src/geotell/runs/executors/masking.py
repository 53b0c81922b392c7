"""Makes a defence's masks or whole pictures once a sample, and keeps them in the run."""

import asyncio
import hashlib
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from PIL import Image

from geotell.datasets.sample import Sample
from geotell.defences.built_in import NO_SUBJECT, BuiltInDefence
from geotell.defences.custom import AnyDefence, FolderDefence, ObjectDefence
from geotell.geo.point import Point
from geotell.masking.options import MaskOptions
from geotell.masking.regions import Region, Regions
from geotell.media.photo.decode import image_of, open_upright
from geotell.media.picture import Picture
from geotell.media.prepare import NO_LIMITS, prepare
from geotell.messages import Question
from geotell.models.locator import Fault, FinalFault, Locator
from geotell.models.rate_limiter import RateLimiter
from geotell.models.registry import NamedModel
from geotell.protect.results import NoSubjectError
from geotell.replies.boxes import box_prompt, read_boxes
from geotell.runs.executors.session import ATTEMPTS, CHANGED, Session
from geotell.runs.experiment import Experiment, PendingAttempt, folder_has_changed
from geotell.runs.sample_media import (
    SampleFiles,
    SamplePicture,
    detector_of,
    made_pictures,
    regions_artifact,
    regions_in,
)
from geotell.runs.store.reader import Run
from geotell.runs.store.records import PhotoStamp
from geotell.support.errors import PhotoError
from geotell.support.workers import spread

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MissingArtifacts:
    """The samples that lack one kind of artifact."""

    kind: str
    defence: AnyDefence
    samples: list[tuple[Sample, SampleFiles]] = field(default_factory=list)


class _Made(NamedTuple):
    stamp: PhotoStamp
    artifact: dict[str, Any]
    pictures: Sequence[Picture] = ()


def missing_artifacts(
    experiment: Experiment, run: Run | None, pending: Iterable[PendingAttempt]
) -> list[MissingArtifacts]:
    missing: dict[str, MissingArtifacts] = {}
    seen = set()
    for setup, sample, _ in pending:
        kind = experiment.artifact_kind(setup, sample)
        if kind is None or (kind, sample.id) in seen:
            continue
        seen.add((kind, sample.id))
        if not (run and _holds(run, kind, setup.defence, sample)):
            of_kind = missing.setdefault(kind, MissingArtifacts(kind, setup.defence))
            of_kind.samples.append((sample, experiment.files_of(setup, sample)))
    return list(missing.values())


def _holds(run: Run, kind: str, defence: AnyDefence, sample: Sample) -> bool:
    artifact = run.artifact(kind, sample.id)
    if artifact is None or "pictures" not in artifact:
        return artifact is not None
    is_stale = isinstance(defence, FolderDefence) and folder_has_changed(defence, sample, artifact)
    return not is_stale and made_pictures(run, artifact) is not None


def make_artifacts(session: Session, missing: MissingArtifacts) -> None:
    """On this machine or over Ray. Boxes are a model's work, and come from `ask_for_boxes`."""
    defence, total = missing.defence, len(missing.samples)
    finder = defence.finder if isinstance(defence, BuiltInDefence) else None
    items = []
    for number, (sample, files) in enumerate(missing.samples):
        try:
            copies = defence.paths_of(sample) if isinstance(defence, FolderDefence) else ()
            items.append((number, files, SampleFiles(tuple(copies), files.frames), sample.position))
        except PhotoError as error:
            _keep(session, missing.kind, sample, error)
    task = f"finding {finder} masks" if finder else f"applying {defence.name}"
    session.progress(task, 0, total)
    results = spread(
        partial(_try_to_make, defence),
        items,
        ray_address=session.experiment.plan.ray,
        wants_gpu=finder == "scene" or isinstance(defence, ObjectDefence),
    )
    for done, (number, made) in enumerate(results, total - len(items) + 1):
        _keep(session, missing.kind, missing.samples[number][0], made)
        session.progress(task, done, total)


def warn_about_masks(session: Session) -> None:
    """Of what would mislead a reader of the table."""
    if len(versions := Counter(map(detector_of, _artifacts_of(session, "text")))) > 1:
        _log.warning(
            "This run's text masks come from %d versions of the detector (%s). "
            "For masks of one version, start a new run.",
            len(versions),
            ", ".join(f"version {number}: {count}" for number, count in sorted(versions.items())),
        )
    subjects = [
        "pictures" in one or all(regions_in(one)) for one in _artifacts_of(session, "subject")
    ]
    subjects += (False for reason in session.defence_failures.values() if reason == NO_SUBJECT)
    if not all(subjects):
        _log.warning(
            "No subject was found in %d of the %d samples. `protect` would make no copy of those, "
            "so nothing is sent for them, and they count as missing data.",
            *(subjects.count(False), len(subjects)),
        )


def _artifacts_of(session: Session, finder: str) -> Iterator[Any]:
    experiment = session.experiment
    keys = {
        (str(experiment.artifact_kind(setup, sample)), sample.id)
        for setup in experiment.setups
        if isinstance(setup.defence, BuiltInDefence) and setup.defence.finder == finder
        for sample in experiment.samples
    }
    return (artifact for key in keys if (artifact := session.writer.artifact(*key)) is not None)


def _try_to_make(
    defence: AnyDefence, item: tuple[int, SampleFiles, SampleFiles, Point]
) -> tuple[int, _Made | PhotoError]:
    try:
        return item[0], _make(defence, *item[1:])
    except PhotoError as error:
        return item[0], error


def _make(defence: AnyDefence, files: SampleFiles, copies: SampleFiles, truth: Point) -> _Made:
    from geotell.defences.effects import similarity

    originals, stamp = files.read()
    if isinstance(defence, BuiltInDefence) and not (defence.is_protect and files.has_video):
        return _Made(stamp, regions_artifact([_find(defence, one, truth) for one in originals]))
    images = [picture.decoded()[0] for picture in originals]
    artifact: dict[str, Any] = {"similarity": None}
    if isinstance(defence, BuiltInDefence):
        stills = enumerate(_from_copies(files, originals, defence.options))
        made = [prepare(defence.with_effects(one, seed), lossless=True) for seed, one in stills]
    elif isinstance(defence, ObjectDefence):
        made = [prepare(defence.defend(image), lossless=True) for image in images]
    else:
        given, of_copies = copies.read()
        made = [picture.prepared(NO_LIMITS) for picture in given]
        artifact["files"] = astuple(of_copies)
    if len(images) == len(made):
        artifact["similarity"] = fmean(map(similarity, images, map(image_of, made)))
    artifact["pictures"] = [hashlib.sha256(one.data).hexdigest() for one in made]
    return _Made(stamp, artifact, made)


def _find(defence: BuiltInDefence, picture: SamplePicture, truth: Point) -> Regions:
    if not (defence.is_protect and isinstance(picture.content, bytes)):
        return defence.find(picture.decoded()[0], truth)
    from geotell.protect.copies import find_regions, open_for

    return find_regions(open_for(picture.content, defence.options), defence.options)[0]


def _from_copies(
    files: SampleFiles, originals: Sequence[SamplePicture], options: MaskOptions
) -> Iterator[Image.Image]:
    """A video's regions depend on all its frames, so the run keeps frames of its real copy."""
    from geotell.protect.copies import copy_photo
    from geotell.protect.options import ProtectOptions
    from geotell.protect.video import protected_stills

    for number, path in enumerate(files.paths):
        own = [one for one in originals if one.source and one.source["file"] == number]
        if isinstance(data := own[0].content, bytes):
            yield open_upright(copy_photo(data, ProtectOptions(**vars(options))).data)
        else:
            seconds = [one.source["seconds"] for one in own if one.source]
            yield from (still.image for still in protected_stills(path, options, seconds))


def _keep(session: Session, kind: str, sample: Sample, made: _Made | Exception) -> None:
    if isinstance(made, NoSubjectError):
        session.defence_failures[kind, sample.id] = NO_SUBJECT
    elif isinstance(made, Exception):
        session.defence_failures[kind, sample.id] = str(made)
    elif not session.writer.stamp(sample.id, made.stamp):
        session.defence_failures[kind, sample.id] = CHANGED
    else:
        digests = made.artifact.get("pictures", ())
        session.writer.keep_pictures(dict(zip(digests, made.pictures, strict=True)))
        session.writer.set_artifact(kind, sample.id, made.artifact)


def box_question(locator: Locator, defence: AnyDefence, picture: Picture) -> Question:
    box_format = locator.profile.box_format
    return Question(box_prompt(_cue(defence), box_format, picture.width, picture.height), picture)


def _cue(defence: AnyDefence) -> str:
    assert isinstance(defence, BuiltInDefence) and defence.finder
    return defence.finder.removeprefix("cue:")


async def ask_for_boxes(
    session: Session, model: NamedModel, missing: Sequence[MissingArtifacts]
) -> None:
    wanted = [(artifacts, *pair) for artifacts in missing for pair in artifacts.samples]
    profile = model.locator.profile

    async def boxes_in(
        limiter: RateLimiter, original: SamplePicture, defence: AnyDefence
    ) -> Regions:
        width, height = (await asyncio.to_thread(original.decoded))[0].size
        picture = await asyncio.to_thread(original.prepared, profile.limits)
        reply, _ = await limiter.ask(box_question(model.locator, defence, picture))
        if reply.cost is None:
            session.writer.pay_later(ATTEMPTS, model.name, reply)
        boxes = read_boxes(reply.text, profile.box_format, picture.width, picture.height)
        if boxes is None:
            raise Fault(f"{profile.name} drew no boxes that can be read: {reply.text[:80]!r}")
        pixels = [(x1 * width, y1 * height, x2 * width, y2 * height) for x1, y1, x2, y2 in boxes]
        return Regions(tuple(Region.from_box(_cue(defence), *box) for box in pixels))

    async def handle(
        limiter: RateLimiter, item: tuple[MissingArtifacts, Sample, SampleFiles]
    ) -> None:
        artifacts, sample, files = item
        try:
            originals, stamp = await asyncio.to_thread(files.read)
            found = [await boxes_in(limiter, one, artifacts.defence) for one in originals]
        except FinalFault:
            raise
        except (Fault, PhotoError) as error:
            _keep(session, artifacts.kind, sample, error)
        else:
            _keep(session, artifacts.kind, sample, _Made(stamp, regions_artifact(found)))

    await session.ask_each(f"boxes from {model.name}", model, wanted, handle)
