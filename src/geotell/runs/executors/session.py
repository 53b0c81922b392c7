"""What the executors of one `geotell run` share."""

import hashlib
import logging
from dataclasses import dataclass, field

from geotell.defences.built_in import Defence
from geotell.detection.regions import Region
from geotell.models.budget import Budget
from geotell.runs.executors.sample_photo import DefendedPhoto
from geotell.runs.experiment import Experiment, PendingAttempt
from geotell.runs.named_models import NamedModel
from geotell.runs.store.records import Attempt, PhotoStamp
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress

_log = logging.getLogger(__name__)


@dataclass
class Session:
    experiment: Experiment
    writer: RunWriter
    budget: Budget
    progress: Progress
    stopped: dict[str, str] = field(default_factory=dict)
    """Why each model that stopped early did so."""
    mask_failures: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why regions could not be found, by their kind and the sample's id."""

    def stop(self, model: str, cause: str) -> None:
        self.stopped[model] = cause
        _log.warning("%s stopped. %s", model, cause)

    def is_ready(self, pending: PendingAttempt) -> bool:
        """False if its masks were never looked for, because the box model stopped."""
        defence = pending.setup.defence
        key = regions_kind(defence, self.experiment.box_model), pending.sample.id
        return not defence.finder or key in self.mask_failures or self.writer.note(*key) is not None

    def photo(self, pending: PendingAttempt) -> DefendedPhoto:
        """Raises `PhotoError` if the regions that the defence needs could not be found."""
        defence, sample = pending.setup.defence, pending.sample
        key = regions_kind(defence, self.experiment.box_model), sample.id
        if failure := self.mask_failures.get(key):
            raise PhotoError(failure)
        shapes = self.writer.note(*key) if defence.finder else ()
        regions = tuple(Region(kind, tuple(map(tuple, shape))) for kind, shape in shapes)
        seed = _sample_seed(self.experiment.plan.seed, sample.id)
        return DefendedPhoto(self.experiment.dataset.path_of(sample), defence, regions, seed)

    def check_unchanged(self, sample_id: str, stamp: PhotoStamp) -> None:
        if not self.writer.stamp(sample_id, stamp):
            raise PhotoError("The photo changed while the run was going.")

    def fail(self, pending: PendingAttempt, error: Exception) -> None:
        self.writer.add([Attempt(pending.setup.name, pending.sample, error=str(error))])


def regions_kind(defence: Defence, box_model: NamedModel | None) -> str:
    """Defences with one finder share its regions, which makes `random` a fair control."""
    drawn_by = f" by {box_model.name}" if box_model and defence.needs_boxes else ""
    return f"regions {defence.finder}{drawn_by}"


def _sample_seed(seed: int, sample_id: str) -> int:
    """The same for a sample whatever the order of the work and whichever machine does it."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {sample_id}".encode(), digest_size=8).digest())
