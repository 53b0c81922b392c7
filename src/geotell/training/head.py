"""`train head`: two additions to a contrastive model's zero-shot scores, learned from a dataset.

One is a ridge regression from a photo's embedding onto the GeoScore of guessing each place. The
other corrects the prior where the model expects more or fewer photos than the dataset has.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from geotell.datasets.neighbours import USUAL_APART_KM
from geotell.datasets.opening import DatasetSource, open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.datasets.subsets import Fold, folds_by_place
from geotell.geo.point import GEOSCORE_SCALE_KM, Point, geoscore
from geotell.media.prepare import NO_LIMITS
from geotell.models.local.atlas import Atlas, save_places
from geotell.models.local.contrastive import HEAD_FILE, ContrastiveLocator
from geotell.models.local.pretrained import weights_fingerprint
from geotell.models.local.trained import TrainingRecord, TrainingStage, read_record
from geotell.models.locator import ModelChoice
from geotell.models.registry import is_hosted, open_locator
from geotell.runs.sample_media import SampleFiles
from geotell.runs.store.photos import stamp_of
from geotell.support.checking import AsGiven, CheckedProgress, checked, checks_arguments
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread
from geotell.training.folder import only_writer, versions_of, write_card
from geotell.training.inputs import without_faulty

Matrix = NDArray[np.float32]

_EMBEDDINGS_FILE = "embeddings.sqlite"
_APPLICATION_ID = 0x67656D62
_FOLDS = 5
_PENALTIES = (0.02, 0.1, 0.5)
_WEIGHTS = (5, 10, 20, 40)
_CORRECTIONS = (0, 0.75, 1.5)
_NEIGHBOURHOOD_KM = 300
_UNSEEN_SHARE = 0.002
"""Keeps a place possible though no photo was taken near it."""


class _Strength(NamedTuple):
    penalty: float
    weight: float
    correction: float


class _HeadFit(NamedTuple):
    """A fitted head, and mean GeoScores with each sample in the fold that left its place out."""

    weights: Matrix
    log_prior: Matrix
    strength: _Strength | None
    """None if zero-shot was better, and the weights are those."""
    scores: dict[str, float]


def _fit_head(
    atlas: Atlas, vectors: Matrix, points: list[Point], folds: Sequence[Fold], progress: Progress
) -> _HeadFit:
    km = np.array([atlas.km_from(point) for point in points], dtype=np.float32)
    zero_shot = vectors @ atlas.weights.T + atlas.log_prior
    plain = _geoscores(atlas, zero_shot, km)
    nearness = atlas.payoff ** np.float32(GEOSCORE_SCALE_KM / _NEIGHBOURHOOD_KM)
    scores: dict[_Strength, NDArray[np.float64]] = {}
    for done, fold in enumerate(folds):
        progress("Cross-validating", done, len(folds))
        surprise = _surprise(nearness, zero_shot[fold.train], km[fold.train])
        for penalty in _PENALTIES:
            slopes, offsets = _ridge(vectors[fold.train], km[fold.train], penalty)
            learned = vectors[fold.test] @ slopes.T + offsets
            for weight, correction in product(_WEIGHTS, _CORRECTIONS):
                found = scores.setdefault(_Strength(penalty, weight, correction), plain.copy())
                logits = zero_shot[fold.test] + weight * learned + correction * surprise
                found[fold.test] = _geoscores(atlas, logits, km[fold.test])
    progress("Cross-validating", len(folds), len(folds))

    # The best of many strengths would flatter the head, so each fold's is chosen on the others.
    fair = plain.copy()
    for fold in folds:
        chosen = max(scores, key=lambda strength: scores[strength][fold.train].sum())
        fair[fold.test] = scores[chosen][fold.test]
    error = float((fair - plain).std(ddof=1) / np.sqrt(len(plain)))
    means = {"zero_shot": plain.mean(), "with_head": fair.mean(), "gain_error": error}
    measured = {name: round(float(value), 1) for name, value in means.items()}
    if fair.mean() <= plain.mean():
        return _HeadFit(atlas.weights, atlas.log_prior, None, measured)
    best = max(scores, key=lambda strength: scores[strength].sum())
    slopes, offsets = _ridge(vectors, km, best.penalty)
    offsets = best.weight * offsets + best.correction * _surprise(nearness, zero_shot, km)
    weights = atlas.weights + best.weight * slopes
    return _HeadFit(weights, atlas.log_prior + offsets, best, measured)


def _surprise(nearness: Matrix, zero_shot: Matrix, km: Matrix) -> Matrix:
    """For each place, the log of the photos taken near it over those that the model puts there."""
    count = max(1, len(km))
    found = np.exp(-km / _NEIGHBOURHOOD_KM).sum(axis=0) / count
    expected = _beliefs(zero_shot).sum(axis=0) @ nearness / count
    return np.asarray(np.log((found + _UNSEEN_SHARE) / (expected + _UNSEEN_SHARE)), np.float32)


def _beliefs(logits: Matrix) -> Matrix:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _ridge(vectors: Matrix, km: Matrix, penalty: float) -> tuple[Matrix, Matrix]:
    """Slopes and an offset for each place. The average photo gets 0 everywhere."""
    labels = np.exp(-km / np.float32(GEOSCORE_SCALE_KM))
    mean = vectors.mean(axis=0) if len(vectors) else np.zeros(vectors.shape[1], np.float32)
    centred = vectors - mean
    gram = centred.T @ centred + np.float32(penalty) * np.eye(len(mean), dtype=np.float32)
    slopes = np.linalg.solve(gram, centred.T @ labels).T.astype(np.float32)
    return slopes, -slopes @ mean


def _geoscores(atlas: Atlas, logits: Matrix, km: Matrix) -> NDArray[np.float64]:
    guesses = (_beliefs(logits) @ atlas.payoff).argmax(axis=1)
    return np.asarray(geoscore(km[np.arange(len(km)), guesses]), np.float64)


def _embed(locator: ContrastiveLocator, job: tuple[str, SampleFiles]) -> tuple[str, Matrix | str]:
    """Embed the sample of this digest, or say why it cannot be."""
    digest, files = job
    try:
        pictures = [picture.prepared(NO_LIMITS) for picture in files.read()[0]]
        return digest, locator.prepare_embedding([pictures])()[0].mean(axis=0)
    except PhotoError as error:
        return digest, str(error)


def _embed_dataset(
    dataset: Dataset, locator: ContrastiveLocator, cache: Path, ray: str | None, progress: Progress
) -> tuple[list[Sample], Matrix]:
    """Return the samples that can be read, and an embedding for each."""
    digests: dict[str, str] = {}
    faults: dict[str, str] = {}
    jobs: dict[str, SampleFiles] = {}
    for sample in dataset.samples:
        paths = tuple(dataset.paths_of(sample))
        try:
            digests[sample.id] = stamp_of(paths).digest
            jobs[digests[sample.id]] = SampleFiles(paths)
        except (PhotoError, OSError) as error:
            faults[sample.id] = str(error)
    # With nothing to embed, this fails before the model is loaded.
    if not jobs:
        without_faulty(dataset, faults)
    with _opened(cache) as db:
        encoder, _ = locator.load()
        model = json.dumps([encoder.fingerprint, locator.profile.identity["method"]])
        rows = db.execute("SELECT photo, vector FROM embeddings WHERE model = ?", (model,))
        vectors = {photo: np.frombuffer(data, "<f4") for photo, data in rows if photo in jobs}
        broken: dict[str, str] = {}
        new = [job for job in jobs.items() if job[0] not in vectors]
        embed, threads = partial(_embed, locator), (os.cpu_count() or 1) + 1
        for digest, made in spread(embed, new, threads=threads, ray_address=ray, wants_gpu=True):
            if isinstance(made, str):
                broken[digest] = made
            else:
                vectors[digest] = made
                row = model, digest, made.astype("<f4").tobytes()
                db.execute("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", row)
            progress("Embedding photos", len(vectors) + len(broken), len(jobs))
    faults |= {id_: broken[digest] for id_, digest in digests.items() if digest in broken}
    samples = without_faulty(dataset, faults)
    return samples, np.array([vectors[digests[sample.id]] for sample in samples])


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    is_new = not path.exists() or not path.stat().st_size
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as db:
            if is_new:
                db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            elif db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise sqlite3.DatabaseError("it holds something else")
            db.execute("PRAGMA synchronous = OFF")
            db.execute(
                "CREATE TABLE IF NOT EXISTS embeddings"
                " (model TEXT, photo TEXT, vector BLOB, PRIMARY KEY (model, photo))"
            )
            yield db
    except sqlite3.Error as error:
        raise InputError(f"Cannot keep embeddings in {path}: {error}. See --embeddings.") from None


@checked
class HeadPlan:
    """A head to learn. The fields are the options of `train head`."""

    data: AsGiven[DatasetSource]
    out: Path | str
    model: str = "local"
    apart_km: Annotated[float, Field(ge=0)] = USUAL_APART_KM
    embeddings: Path | str | None = None
    ray: str | None = None
    seed: int = 0
    columns: dict[str, str] | None = None
    split: str | None = None


@dataclass(frozen=True)
class TrainedHead:
    """A saved head, and mean GeoScores with each sample scored without its own place."""

    folder: Path
    samples: int
    zero_shot: float
    with_head: float
    gain_error: float
    """The standard error of their difference."""
    uses_head: bool


@checks_arguments
def train_head(plan: HeadPlan, progress: CheckedProgress = silent) -> TrainedHead:
    """Write a folder that runs as `clip:FOLDER`, in place of any head that it held."""
    out, locator = Path(plan.out).expanduser(), _open_base(plan.model, progress)
    kept_in = Path(plan.embeddings or out / _EMBEDDINGS_FILE).expanduser()
    _check_replaceable(out, kept_in)
    dataset = open_dataset(plan.data, split=plan.split, columns=plan.columns)
    # Too few places are better heard of before the photos are embedded.
    folds_by_place(dataset.samples, _FOLDS, plan.apart_km, plan.seed)
    with only_writer(out):
        samples, vectors = _embed_dataset(dataset, locator, kept_in, plan.ray, progress)
        encoder, atlas = locator.load()
        points = [sample.position for sample in samples]
        folds = folds_by_place(samples, _FOLDS, plan.apart_km, plan.seed)
        fit = _fit_head(atlas, vectors, points, folds, progress)
        priors = zip(atlas.places, fit.log_prior.tolist(), strict=True)
        places = [replace(place, log_prior=log_prior) for place, log_prior in priors]
        save_places(out / HEAD_FILE, places, fit.weights / encoder.scale)
        results: dict[str, Any] = fit.scores | {"uses_head": fit.strength is not None}
        settings = {"model": plan.model, "apart_km": plan.apart_km, "seed": plan.seed}
        stage = TrainingStage(
            method="head",
            data={"dataset": dataset.source.name, "samples": len(samples)},
            settings=settings | (fit.strength._asdict() if fit.strength else {}),
            results=results,
            versions=versions_of("numpy"),
        )
        folder = Path(locator.repo).expanduser()
        record = TrainingRecord(
            base=str(folder.resolve()) if folder.is_dir() else locator.repo,
            base_weights=weights_fingerprint(locator.repo),
            stages=[stage],
            positions=[(point.lat, point.lon) for point in points if fit.strength],
        )
        write_card(out, record)
    return TrainedHead(out, len(samples), **results)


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
    ours = {_EMBEDDINGS_FILE, kept_in.name, HEAD_FILE}
    names = [file.name for file in out.iterdir()] if out.exists() else []
    if any(name[0] != "." and name.removesuffix("-journal") not in ours for name in names):
        raise InputError(f"{out} holds other files than a head. Choose another --out.")
