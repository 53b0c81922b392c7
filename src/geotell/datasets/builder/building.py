"""Build a dataset: search at each point, give each picture to one point, and download it."""

import json
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from geotell.datasets.builder.fetching import provenance, save_picture, source_digest
from geotell.datasets.builder.plan import BuildPlan, Recipe, SearchPoint
from geotell.datasets.imagery.base import Capture, Gone, ServiceFault, Withheld
from geotell.datasets.imagery.sources import USUAL_ACCESS, Access, Source, open_source
from geotell.datasets.manifests import read_settings, write_manifest, write_settings
from geotell.datasets.sample import Sample
from geotell.geo.point import Point
from geotell.support.checking import CheckedProgress, checks_arguments
from geotell.support.errors import GeotellError, InputError, PhotoError
from geotell.support.progress import silent
from geotell.support.workers import spread

log = logging.getLogger(__name__)

WITHHELD_FOR_GOOD_SECONDS = 3600
_MANIFEST, _JOURNAL = "manifest.csv", "build.journal"
_SPARE_CANDIDATES = 4


class Loss(StrEnum):
    """Why a point has no picture."""

    NO_PICTURE = "no picture nearby"
    ALREADY_USED = "its picture belongs to another point"
    GONE = "the image is gone or a placeholder"
    BROKEN = "the image is broken"
    UNFINISHED = "not finished; run the command again"


@dataclass(frozen=True)
class Built:
    manifest: Path
    """The manifest's path. It does not exist until a picture is saved."""
    points: Counter[str]
    pictures: Counter[str]
    """These two count the points searched and the pictures saved, by country code."""
    losses: Counter[Loss]
    stopped_by: str | None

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
    """Build a dataset in the folder `out`, or do what an earlier call left undone."""

    def do(task: str, work: Callable[[Any], None], items: Sequence[object], done: int) -> None:
        progress(task, done, total := done + len(items))
        for count, _ in enumerate(spread(work, items, threads=access.concurrency), done + 1):
            progress(task, count, total)

    out, plan, stopped_by = Path(out), BuildPlan(recipe), None
    with open_source(recipe.source, access) as source, _claimed(out, plan.settings()):
        build = _Build(out, plan, source)
        try:
            targets = [target for target in plan.targets if target.id not in build.found]
            do("Searching", build.search, targets, len(plan.targets) - len(targets))
            # Where a picture proves unusable, its point takes the next nearest.
            while wanted := build.wanted():
                do("Downloading", build.download, wanted, len(build.samples()))
        except InputError:
            raise
        except GeotellError as error:
            stopped_by = str(error)
        finally:
            if samples := build.samples():
                write_manifest(out / _MANIFEST, samples)
    points = Counter(target.city.country for target in plan.targets)
    pictures = Counter(str(sample.country) for sample in samples)
    return Built(out / _MANIFEST, points, pictures, Counter(build.losses()), stopped_by)


@contextmanager
def _claimed(out: Path, settings: dict[str, Any]) -> Iterator[None]:
    """Lock the folder for this build. Refuse one that holds other files or other settings."""
    if out.is_file():
        raise InputError(f"{out} is a file, and a dataset needs a folder.")
    earlier = read_settings(manifest := out / _MANIFEST).get("build")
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
    """A build's state, which any thread changes by appending a line of JSON to its journal."""

    def __init__(self, out: Path, plan: BuildPlan, source: Source) -> None:
        self._out, self._plan, self._source = out, plan, source
        self._lock = threading.Lock()
        # By search point: the captures near it, and the id and digest of the one saved.
        self.found: dict[str, list[Capture]] = {}
        self._saved: dict[str, tuple[str, str]] = {}
        self._postponed: set[str] = set()
        # By capture.
        self._unusable: dict[str, Loss] = {}
        self._withheld_since: dict[str, float] = {}
        for line in (out / _JOURNAL).read_bytes().splitlines() if (out / _JOURNAL).exists() else ():
            # A kill can leave half a line. That step is simply done again.
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                self._apply(json.loads(line))

    def search(self, target: SearchPoint) -> None:
        recipe = self._plan.recipe
        try:
            found = self._source.near(target.point, self._plan.search_metres, flat=recipe.flat)
        except ServiceFault as fault:
            log.warning("point %s: %s", target.id, fault)
        else:
            kept = found[: recipe.points + _SPARE_CANDIDATES]
            self._record(target=target.id, found=list(map(asdict, kept)))

    def download(self, job: tuple[SearchPoint, Capture]) -> None:
        target, capture = job
        try:
            files = self._source.download(capture)
            save_picture(self._out / _file(target), capture, files, self._plan.recipe.crop_bottom)
        except (Gone, PhotoError) as error:
            loss = Loss.GONE if isinstance(error, Gone) else Loss.BROKEN
            self._record(capture=capture.id, unusable=loss.name)
        except ServiceFault as fault:
            log.warning("point %s: %s", target.id, fault)
            if isinstance(fault, Withheld) and self._is_withheld_for_good(capture):
                self._record(capture=capture.id, unusable=Loss.GONE.name)
            else:
                self._postponed.add(target.id)
        else:
            saved = {"capture_id": capture.id, "source_sha256": source_digest(files)}
            self._record(target=target.id, saved=saved)

    def wanted(self) -> list[tuple[SearchPoint, Capture]]:
        """Return what is still to be downloaded in this run."""
        return [
            (target, capture)
            for target, capture, digest in self._assignment()
            if capture and not digest and target.id not in self._postponed
        ]

    def samples(self) -> list[Sample]:
        samples = []
        for target, capture, digest in self._assignment():
            if capture and digest:
                extra = provenance(self._plan.recipe, capture, digest)
                place = target.city.name, target.city.country
                samples.append(Sample(target.id, capture.position, _file(target), *place, extra))
        return samples

    def losses(self) -> Iterator[Loss]:
        for target, capture, digest in self._assignment():
            found = self.found.get(target.id)
            if found is None or (capture and not digest):
                yield Loss.UNFINISHED
            elif not found:
                yield Loss.NO_PICTURE
            elif not capture:
                yield self._unusable.get(found[0].id, Loss.ALREADY_USED)

    def _assignment(self) -> Iterator[tuple[SearchPoint, Capture | None, str]]:
        """Yield each point with its capture, and that one's digest if its picture is on disk.

        Points choose in the plan's order, so the result does not depend on which thread is faster.
        """
        with self._lock:
            taken = {*(id_ for id_, _ in self._saved.values()), *self._unusable}
        for target in self._plan.targets:
            found = self.found.get(target.id, ())
            saved, digest = self._saved.get(target.id, ("", ""))
            if saved and saved not in self._unusable:
                capture = next((c for c in found if c.id == saved), None)
                yield target, capture, digest if (self._out / _file(target)).is_file() else ""
                continue
            if capture := next((c for c in found if c.id not in taken), None):
                taken.add(capture.id)
            yield target, capture, ""

    def _is_withheld_for_good(self, capture: Capture) -> bool:
        self._record(capture=capture.id, withheld=(now := time.time()))
        return now - self._withheld_since[capture.id] >= WITHHELD_FOR_GOOD_SECONDS

    def _record(self, **entry: Any) -> None:
        with self._lock, (self._out / _JOURNAL).open("a", encoding="utf-8") as file:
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
            saved = entry["saved"]
            self._saved[entry["target"]] = saved["capture_id"], saved["source_sha256"]
        elif "withheld" in entry:
            self._withheld_since.setdefault(entry["capture"], entry["withheld"])
        else:
            self._unusable[entry["capture"]] = Loss[entry["unusable"]]


def _file(target: SearchPoint) -> str:
    return f"images/{target.id}.jpg"
