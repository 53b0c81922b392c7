"""What the parts of one `geotell run` share."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from geotell.datasets.sample import Dataset, Sample
from geotell.defences.built_in import Defence
from geotell.detection.regions import Region
from geotell.models.budget import Budget
from geotell.replies.outcome import Outcome
from geotell.runs.executors.sample_photo import Exhibit
from geotell.runs.named_models import Entrant
from geotell.runs.plan import Lane, Plan, Trial, needs_boxes, sample_seed
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Attempt, Shown
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

_log = logging.getLogger(__name__)

Job = tuple[Trial, Sample]


def jobs_left(run: Run | None, lane: Lane, samples: Sequence[Sample]) -> list[Job]:
    """Earlier errors come last, so that they cannot keep a model from the untried samples."""
    outcomes = [run.outcomes(trial.setup.name) if run else {} for trial in lane.trials]
    return [
        (trial, sample)
        for wanted in (None, Outcome.ERROR)
        for sample in samples
        for trial, tried in zip(lane.trials, outcomes, strict=True)
        if tried.get(sample.id) == wanted
    ]


@dataclass
class Session:
    plan: Plan
    dataset: Dataset
    writer: RunWriter
    budget: Budget
    boxer: Entrant | None
    progress: Progress
    stopped: dict[str, str] = field(default_factory=dict)
    """Why each model that stopped early did so."""
    mask_failures: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why regions could not be found, by their kind and the sample's id."""

    def stop(self, model: str, cause: str) -> None:
        self.stopped[model] = cause
        _log.warning("%s stopped. %s", model, cause)

    def ready(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Leave out jobs whose masks were never looked for, because the box model stopped."""
        for trial, sample in jobs:
            kind = regions_kind(trial.defence, self.boxer)
            if (
                trial.defence.finder is None
                or (kind, sample.id) in self.mask_failures
                or self.writer.note(kind, sample.id) is not None
            ):
                yield trial, sample

    def exhibit(self, trial: Trial, sample: Sample) -> Exhibit:
        """Raises `PhotoError` if the regions that the defence needs could not be found."""
        exhibit = Exhibit(
            self.dataset.path_of(sample), trial.defence, seed=sample_seed(self.plan.seed, sample.id)
        )
        if trial.defence.finder is None:
            return exhibit
        kind = regions_kind(trial.defence, self.boxer)
        if failure := self.mask_failures.get((kind, sample.id)):
            raise PhotoError(failure)
        regions = self.writer.note(kind, sample.id)
        return replace(
            exhibit, regions=tuple(Region(k, tuple(map(tuple, shape))) for k, shape in regions)
        )

    def vouch_for(self, sample: Sample, shown: Shown) -> None:
        if not self.writer.stamp(sample.id, shown.stamp):
            raise PhotoError("The photo changed while the run was going.")

    def fail(self, trial: Trial, sample: Sample, error: Exception) -> None:
        self.writer.add([Attempt(trial.setup.name, sample, error=str(error))])


def regions_kind(defence: Defence, boxer: Entrant | None) -> str:
    """Defences with one finder share its regions, which makes `random` a fair control."""
    drawn_by = f" by {boxer.name}" if boxer and needs_boxes(defence) else ""
    return f"regions {defence.finder}{drawn_by}"
