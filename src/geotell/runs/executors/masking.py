"""Finds what each defence will mask, once a photo, and keeps it in the run."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from geotell.cues.box_prompt import box_prompt
from geotell.datasets.sample import Sample
from geotell.defences.built_in import Defence
from geotell.detection.regions import Region
from geotell.geo.point import Point
from geotell.media.photo.decode import open_upright
from geotell.media.picture import Picture
from geotell.media.prepare import prepare
from geotell.messages import Question
from geotell.models.channel import Channel
from geotell.models.faults import Fault, FinalFault
from geotell.models.locator import Locator
from geotell.replies.boxes import read_boxes
from geotell.runs.executors.sample_photo import read_and_stamp
from geotell.runs.executors.session import Session, regions_kind
from geotell.runs.experiment import PendingAttempt
from geotell.runs.named_models import NamedModel
from geotell.runs.store.reader import Run
from geotell.runs.store.records import PhotoStamp
from geotell.support.errors import PhotoError
from geotell.support.event_loops import run_async
from geotell.support.workers import spread

_DEFAULT_BOX_FORMAT = "xyxy_1000"


@dataclass(frozen=True)
class RegionSearch:
    """Regions of one kind that are wanted for some samples."""

    kind: str
    defence: Defence
    samples: Sequence[Sample]


def searches_left(
    run: Run | None, pending: Iterable[PendingAttempt], box_model: NamedModel | None
) -> list[RegionSearch]:
    wanted: dict[str, tuple[Defence, dict[str, Sample]]] = {}
    for setup, sample in pending:
        if setup.defence.finder is not None:
            kind = regions_kind(setup.defence, box_model)
            wanted.setdefault(kind, (setup.defence, {}))[1][sample.id] = sample
    searches = []
    for kind, (defence, samples) in wanted.items():
        known = run.note_names(kind) if run else set()
        searches.append(
            RegionSearch(kind, defence, [s for s in samples.values() if s.id not in known])
        )
    return [search for search in searches if search.samples]


def find_masks(session: Session, pending: Iterable[PendingAttempt]) -> None:
    box_model = session.experiment.box_model
    searches = searches_left(session.writer, pending, box_model)
    for search in searches:
        if not search.defence.needs_boxes:
            _search_here(session, search)
    if box_model and (drawn := [s for s in searches if s.defence.needs_boxes]):
        run_async(_ask_for_boxes(session, box_model, drawn))


@dataclass(frozen=True)
class _Finder:
    name: str

    def __call__(
        self, item: tuple[str, Path, Point]
    ) -> tuple[str, tuple[PhotoStamp, Sequence[Region]] | PhotoError]:
        sample_id, path, truth = item
        try:
            data, stamp = read_and_stamp(path)
            image = open_upright(data)
        except PhotoError as error:
            return sample_id, error
        if self.name == "text":
            from geotell.detection.writing import detect

            return sample_id, (stamp, detect(image))
        from geotell.defences.scene.finding import find_scene_regions

        return sample_id, (stamp, find_scene_regions(image, truth).regions)


def _search_here(session: Session, search: RegionSearch) -> None:
    finder = _Finder(str(search.defence.finder))
    items = ((s.id, session.experiment.dataset.path_of(s), s.position) for s in search.samples)
    task = f"finding {finder.name} masks"
    session.progress(task, 0, len(search.samples))
    results = spread(
        finder, items, ray_address=session.experiment.plan.ray, wants_gpu=finder.name == "scene"
    )
    for done, (sample_id, found) in enumerate(results, 1):
        if isinstance(found, PhotoError):
            session.mask_failures[search.kind, sample_id] = str(found)
        else:
            _keep(session, search.kind, sample_id, *found)
        session.progress(task, done, len(search.samples))


def _keep(
    session: Session, kind: str, sample_id: str, stamp: PhotoStamp, regions: Sequence[Region]
) -> None:
    if session.writer.stamp(sample_id, stamp):
        shapes = [(r.kind, [(float(x), float(y)) for x, y in r.polygon]) for r in regions]
        session.writer.set_note(kind, sample_id, shapes)
    else:
        session.mask_failures[kind, sample_id] = "The photo changed while the run was going."


def box_question(locator: Locator, defence: Defence, picture: Picture) -> Question:
    box_format = locator.profile.box_format or _DEFAULT_BOX_FORMAT
    return Question(box_prompt(_cue(defence), box_format, picture.width, picture.height), picture)


def _cue(defence: Defence) -> str:
    return str(defence.finder).removeprefix("cue:")


async def _ask_for_boxes(
    session: Session, box_model: NamedModel, searches: Sequence[RegionSearch]
) -> None:
    channel = Channel(box_model.locator, box_model.pace, session.budget)
    wanted = [(search, sample) for search in searches for sample in search.samples]
    done = 0

    async def handle(item: tuple[RegionSearch, Sample]) -> None:
        nonlocal done
        search, sample = item
        try:
            found = await _boxes(
                channel, search.defence, session.experiment.dataset.path_of(sample)
            )
        except FinalFault:
            raise
        except (Fault, PhotoError) as error:
            session.mask_failures[search.kind, sample.id] = str(error)
        else:
            _keep(session, search.kind, sample.id, *found)
        done += 1
        channel.on_change()

    task = f"boxes from {box_model.name}"
    channel.on_change = lambda: session.progress(task, done, len(wanted), channel.note)
    try:
        await channel.each(wanted, handle)
    finally:
        await channel.close()
    if channel.stopped:
        session.stop(task, channel.stopped)


async def _boxes(channel: Channel, defence: Defence, path: Path) -> tuple[PhotoStamp, list[Region]]:
    profile = channel.locator.profile

    def load() -> tuple[PhotoStamp, tuple[int, int], Picture]:
        data, stamp = read_and_stamp(path)
        return stamp, open_upright(data).size, prepare(data, profile.limits)

    stamp, (width, height), picture = await asyncio.to_thread(load)
    reply, _ = await channel.ask(box_question(channel.locator, defence, picture))
    box_format = profile.box_format or _DEFAULT_BOX_FORMAT
    boxes = read_boxes(reply.text, box_format, picture.width, picture.height)
    if boxes is None:
        raise Fault(f"{profile.name} drew no boxes that can be read: {reply.text[:80]!r}")
    return stamp, [
        Region.from_box(_cue(defence), left * width, top * height, right * width, bottom * height)
        for left, top, right, bottom in boxes
    ]
