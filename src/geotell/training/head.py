"""`train head`: learns from a dataset what to add to a contrastive model's zero-shot scores."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from geotell.datasets.neighbours import USUAL_APART_KM
from geotell.datasets.opening import open_dataset
from geotell.datasets.splits import folds_by_place
from geotell.models.local.atlas import save_places
from geotell.models.local.contrastive import HEAD_FILE, ContrastiveLocator
from geotell.models.local.fingerprint import weights_fingerprint
from geotell.models.local.trained import (
    TrainingRecord,
    TrainingStage,
    read_record,
    rounded_positions,
)
from geotell.models.locator import ModelChoice
from geotell.models.registry import is_hosted, open_locator
from geotell.support.arguments import CheckedProgress, checks_arguments
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent
from geotell.training.embeddings import embed_dataset
from geotell.training.head_fitting import fit_head
from geotell.training.job_folder import only_writer
from geotell.training.model_card import versions_of, write_card

EMBEDDINGS_FILE = "embeddings.sqlite"
_FOLDS = 5


@dataclass(frozen=True)
class HeadPlan:
    """A head to learn. The fields are the options of `train head`."""

    data: Path | str
    out: Path | str
    model: str = "local"
    apart_km: Annotated[float, Field(ge=0)] = USUAL_APART_KM
    embeddings: Path | str | None = None
    ray: str | None = None
    seed: int = 0
    columns: dict[str, str] | None = None


@dataclass(frozen=True)
class TrainedHead:
    """The scores are mean GeoScores, each sample's by a head that never saw its place."""

    folder: Path
    samples: int
    zero_shot: float
    with_head: float
    gain_error: float
    """The standard error of their difference."""
    uses_head: bool


@checks_arguments
def train_head(plan: HeadPlan, progress: CheckedProgress = silent) -> TrainedHead:
    """Writes a folder that runs as `clip:FOLDER`, in place of any head that it held."""
    out, locator = Path(plan.out).expanduser(), _open_base(plan.model, progress)
    kept_in = Path(plan.embeddings or out / EMBEDDINGS_FILE).expanduser()
    _check_replaceable(out, kept_in)
    dataset = open_dataset(plan.data, columns=plan.columns)
    # Too few places are better heard of before the photos are embedded.
    folds_by_place(dataset.samples, _FOLDS, plan.apart_km, plan.seed)
    with only_writer(out):
        samples, vectors = embed_dataset(dataset, locator, kept_in, plan.ray, progress)
        encoder, atlas = locator.load()
        points = [sample.position for sample in samples]
        folds = folds_by_place(samples, _FOLDS, plan.apart_km, plan.seed)
        fit = fit_head(atlas, vectors, points, folds, progress)
        places = [
            replace(place, log_prior=float(log_prior))
            for place, log_prior in zip(atlas.places, fit.log_prior, strict=True)
        ]
        save_places(out / HEAD_FILE, places, fit.weights / encoder.scale)
        trained = TrainedHead(
            out,
            len(samples),
            round(fit.zero_shot, 1),
            round(fit.with_head, 1),
            round(fit.gain_error, 1),
            uses_head=fit.strength is not None,
        )
        settings = {"model": plan.model, "apart_km": plan.apart_km, "seed": plan.seed}
        stage = TrainingStage(
            method="head",
            data={"dataset": dataset.source.name, "samples": len(samples)},
            settings=settings | (fit.strength._asdict() if fit.strength else {}),
            results={k: v for k, v in asdict(trained).items() if k not in ("folder", "samples")},
            versions=versions_of("numpy"),
        )
        folder = Path(locator.repo).expanduser()
        record = TrainingRecord(
            base=str(folder.resolve()) if folder.is_dir() else locator.repo,
            base_weights=weights_fingerprint(locator.repo),
            stages=[stage],
            positions=rounded_positions(points if trained.uses_head else ()),
        )
        write_card(out, record)
    return trained


def _open_base(model: str, progress: Progress) -> ContrastiveLocator:
    locator = None if is_hosted(ModelChoice(model)) else open_locator(model, progress=progress)
    if not isinstance(locator, ContrastiveLocator):
        raise InputError(f"A head goes on local, local:large or clip:REPO, and not on '{model}'.")
    if locator.training:
        raise InputError(f"{model} is a head already. Train on clip:{locator.repo} instead.")
    return locator


def _check_replaceable(out: Path, kept_in: Path) -> None:
    if (record := read_record(out)) and record.stages[-1].method == "head":
        return
    ours = {EMBEDDINGS_FILE, kept_in.name, HEAD_FILE}
    names = [file.name for file in out.iterdir()] if out.exists() else []
    if any(name[0] != "." and name.removesuffix("-journal") not in ours for name in names):
        raise InputError(f"{out} holds other files than a head. Choose another --out.")
