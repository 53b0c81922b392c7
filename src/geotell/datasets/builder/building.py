"""Searches at each point, gives each picture to one point, downloads it and writes the manifest."""

import json
import logging
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from geotell.datasets.builder.fetching import provenance, save_picture, source_digest
from geotell.datasets.builder.plan import BuildPlan, Recipe, SearchPoint, plan_build
from geotell.datasets.imagery.base import Capture, Gone, ServiceFault, Source, Withheld
from geotell.datasets.imagery.services import USUAL_ACCESS, Access, open_source
from geotell.datasets.manifests import read_settings, write_manifest, write_settings
from geotell.datasets.sample import Sample
from geotell.geo.point import Point
from geotell.support.checking import CheckedProgress, checks_arguments
from geotell.support.errors import GeotellError, InputError, PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread

log = logging.getLogger(__name__)

Item = TypeVar("Item")

WITHHELD_FOR_GOOD_SECONDS = 3600
_JOURNAL = "build.journal"
_SPARE_CANDIDATES = 4


class Loss(StrEnum):
    """Why a point has no picture."""

    NO_PICTURE = "no picture nearby"
    ALREADY_USED = "its picture belongs to another point"
    GONE = "the image is gone or a placeholder"
    BROKEN = "the image is broken"
    UNFINISHED = "not finished; run the command again"


class _Journal:
    """What a build has done, in an append-only JSON Lines file. Any thread may write to it."""

    def __init__(self, path: Path) -> None:
        # By search point: the captures near it, the id of the one saved, and its digest.
        self.found: dict[str, list[Capture]] = {}
        self.saved: dict[str, str] = {}
        self.digests: dict[str, str] = {}
        # By capture.
        self.unusable: dict[str, Loss] = {}
        self.withheld_since: dict[str, float] = {}
        self._path = path
        self._lock = threading.Lock()
        for line in path.read_bytes().splitlines() if path.exists() else ():
            # A kill can leave half a line. That step is simply done again.
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                self._apply(json.loads(line))

    def add(self, **entry: Any) -> None:
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            # The line break comes first, to close any half line.
            file.write("\n" + json.dumps(entry))
            self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        if "found" in entry:
            self.found[entry["target"]] = [
                Capture(**fields | {"position": Point(**fields["position"])})
                for fields in entry["found"]
            ]
        elif "saved" in entry:
            self.digests[entry["target"]] = entry["saved"]["source_sha256"]
            self.saved[entry["target"]] = entry["saved"]["capture_id"]
        elif "withheld" in entry:
            self.withheld_since.setdefault(entry["capture"], entry["withheld"])
        else:
            self.unusable[entry["capture"]] = Loss[entry["unusable"]]


@dataclass(frozen=True, slots=True)
class Yield:
    points: int
    pictures: int


@dataclass(frozen=True)
class Built:
    manifest: Path
    """Not written until there is a picture."""
    total: Yield
    by_country: Mapping[str, Yield]
    """By the city's country, most points first."""
    losses: Mapping[Loss, int]
    stopped_by: str | None = None

    @property
    def is_complete(self) -> bool:
        return Loss.UNFINISHED not in self.losses


@checks_arguments
def build_dataset(
    out: Path | str,
    recipe: Recipe,
    access: Access = USUAL_ACCESS,
    progress: CheckedProgress = silent,
) -> Built:
    """Builds a dataset in the folder `out`, or does what an earlier call left undone."""
    out, plan = Path(out), plan_build(recipe)
    with open_source(plan.source, access) as source, _claimed(out, plan):
        build = _Build(out, plan, source, access.concurrency, progress)
        stopped_by = None
        try:
            build.search()
            build.download()
        except InputError:
            raise
        except GeotellError as error:
            stopped_by = str(error)
        finally:
            build.write_manifest()
        return build.summary(stopped_by)


@contextmanager
def _claimed(out: Path, plan: BuildPlan) -> Iterator[None]:
    """Makes sure that the folder is this build's, and that no other process is in it."""
    manifest, settings = out / "manifest.csv", plan.settings()
    if out.is_file():
        raise InputError(f"{out} is a file, and a dataset needs a folder.")
    earlier = read_settings(manifest).get("build")
    if earlier is None and out.exists() and any(p.name[0] != "." for p in out.iterdir()):
        raise InputError(f"{out} already holds other files. Build into a new folder.")
    if earlier not in (None, settings) and (manifest.exists() or (out / _JOURNAL).exists()):
        changed = [name for name in settings if earlier.get(name) != settings[name]]
        causes = [name for name in changed if not name.startswith("cities_")]
        were = ", ".join(f"{name} was {earlier.get(name)}" for name in causes)
        raise InputError(
            f"{out} was built with other settings: {were or 'the city list differs'}. "
            "Use the same ones to resume, or a new folder."
        )
    out.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(out / ".lock", blocking=False):
            write_settings(manifest, {"build": settings})
            yield
    except Timeout:
        raise InputError(f"another build is running in {out}") from None


class _Build:
    def __init__(
        self, out: Path, plan: BuildPlan, source: Source, threads: int, progress: Progress
    ) -> None:
        self._out, self._plan, self._source = out, plan, source
        self._threads, self._progress = threads, progress
        self._journal = _Journal(out / _JOURNAL)
        self._postponed: set[str] = set()

    def search(self) -> None:
        targets = [target for target in self._plan.targets if target.id not in self._journal.found]
        self._each("Searching", self._search_at, targets, len(self._plan.targets) - len(targets))

    def download(self) -> None:
        """Download each point's picture, and the next nearest where one proves unusable."""
        while todo := [
            (target, capture)
            for target, capture in self._assignment()
            if not self._has_picture(target, capture) and target.id not in self._postponed
        ]:
            self._each("Downloading", self._download, todo, len(self._pictures()))

    def write_manifest(self) -> None:
        samples = []
        for target, capture in self._pictures():
            digest = self._journal.digests[target.id]
            extra = provenance(self._plan.source, capture, self._plan.recipe.crop_bottom, digest)
            place = target.city.name, target.city.country
            samples.append(Sample(target.id, capture.position, _file(target), *place, extra))
        if samples:
            write_manifest(self._out / "manifest.csv", samples)

    def summary(self, stopped_by: str | None) -> Built:
        assigned = {target.id for target, _ in self._assignment()}
        pictured = {target.id for target, _ in self._pictures()}
        losses: Counter[Loss] = Counter()
        outcomes: dict[str, list[bool]] = defaultdict(list)
        for target in self._plan.targets:
            outcomes[target.city.country].append(target.id in pictured)
            if target.id not in pictured:
                losses[Loss.UNFINISHED if target.id in assigned else self._loss(target)] += 1
        ranked = sorted(outcomes.items(), key=lambda item: (-len(item[1]), item[0]))
        return Built(
            self._out / "manifest.csv",
            Yield(len(self._plan.targets), len(pictured)),
            {country: Yield(len(kept), sum(kept)) for country, kept in ranked},
            dict(losses.most_common()),
            stopped_by,
        )

    def _each(
        self, task: str, work: Callable[[Item], None], items: Sequence[Item], done: int
    ) -> None:
        total = done + len(items)
        self._progress(task, done, total)
        for count, _ in enumerate(spread(work, items, threads=self._threads), start=done + 1):
            self._progress(task, count, total)

    def _search_at(self, target: SearchPoint) -> None:
        recipe = self._plan.recipe
        try:
            found = self._source.near(target.point, self._plan.search_metres, flat=recipe.flat)
        except ServiceFault as fault:
            log.warning("point %s: %s", target.id, fault)
        else:
            kept = found[: recipe.points + _SPARE_CANDIDATES]
            self._journal.add(target=target.id, found=list(map(asdict, kept)))

    def _download(self, job: tuple[SearchPoint, Capture]) -> None:
        target, capture = job
        try:
            files = self._source.download(capture)
            save_picture(self._out / _file(target), capture, files, self._plan.recipe.crop_bottom)
        except (Gone, PhotoError) as error:
            loss = Loss.GONE if isinstance(error, Gone) else Loss.BROKEN
            self._journal.add(capture=capture.id, unusable=loss.name)
        except ServiceFault as fault:
            log.warning("point %s: %s", target.id, fault)
            if isinstance(fault, Withheld) and self._is_withheld_for_good(capture):
                self._journal.add(capture=capture.id, unusable=Loss.GONE.name)
            else:
                self._postponed.add(target.id)
        else:
            saved = {"capture_id": capture.id, "source_sha256": source_digest(files)}
            self._journal.add(target=target.id, saved=saved)

    def _is_withheld_for_good(self, capture: Capture) -> bool:
        self._journal.add(capture=capture.id, withheld=(now := time.time()))
        return now - self._journal.withheld_since[capture.id] >= WITHHELD_FOR_GOOD_SECONDS

    def _assignment(self) -> list[tuple[SearchPoint, Capture]]:
        """Give each point a capture, in the points' order, so that no race decides the result."""
        journal = self._journal
        taken = {*journal.saved.values(), *journal.unusable}
        pairs = []
        for target in self._plan.targets:
            saved, found = journal.saved.get(target.id), journal.found.get(target.id, ())
            if saved and saved not in journal.unusable:
                capture = next((c for c in found if c.id == saved), None)
            else:
                capture = next((c for c in found if c.id not in taken), None)
            if capture:
                taken.add(capture.id)
                pairs.append((target, capture))
        return pairs

    def _pictures(self) -> list[tuple[SearchPoint, Capture]]:
        return [pair for pair in self._assignment() if self._has_picture(*pair)]

    def _has_picture(self, target: SearchPoint, capture: Capture) -> bool:
        is_saved = self._journal.saved.get(target.id) == capture.id
        return is_saved and (self._out / _file(target)).is_file()

    def _loss(self, target: SearchPoint) -> Loss:
        found = self._journal.found.get(target.id)
        if not found:
            return Loss.UNFINISHED if found is None else Loss.NO_PICTURE
        return self._journal.unusable.get(found[0].id, Loss.ALREADY_USED)


def _file(target: SearchPoint) -> str:
    return f"images/{target.id}.jpg"
