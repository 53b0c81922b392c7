"""`train head`: two additions to a contrastive model's zero-shot scores, learned from a dataset.

One is a ridge regression from a photo's embedding onto the GeoScore of guessing each place. The
other corrects the prior where the model expects more or fewer photos than the dataset has.
"""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from geotell.datasets.neighbours import USUAL_APART_KM
from geotell.datasets.opening import DatasetSource, open_dataset
from geotell.datasets.subsets import Fold, folds_by_place
from geotell.geo.point import GEOSCORE_SCALE_KM, Point, geoscore
from geotell.media.prepare import NO_LIMITS
from geotell.models.local.atlas import Atlas, save_places, softmax
from geotell.models.local.contrastive import HEAD_FILE, ContrastiveLocator
from geotell.models.local.pretrained import default_batch_size, weights_fingerprint
from geotell.models.local.trained import Facts, TrainingRecord, read_record
from geotell.models.locator import ModelChoice
from geotell.models.registry import is_hosted, open_locator
from geotell.runs.sample_media import SampleFiles
from geotell.runs.store.photos import stamp_of
from geotell.support.checking import AsGiven, CheckedProgress, checked, checks_arguments
from geotell.support.errors import InputError
from geotell.support.files import expand_home
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread
from geotell.training.examples import readable_samples
from geotell.training.folder import only_writer, refuse_other_files, stage_of, write_card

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

    @property
    def cache(self) -> Path:
        return expand_home(self.embeddings or Path(self.out, _EMBEDDINGS_FILE))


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


class _Strength(NamedTuple):
    penalty: float
    weight: float
    correction: float


def _fit_head(
    atlas: Atlas, vectors: Matrix, points: list[Point], folds: Sequence[Fold], progress: Progress
) -> tuple[Matrix, Matrix, Facts, Facts]:
    """Return the weights and log prior, the strength that was chosen, and cross-validated scores.

    If zero-shot is better, they are the atlas's own, with no strength.
    """
    km = np.array([atlas.km_from(point) for point in points], dtype=np.float32)
    zero_shot = vectors @ atlas.weights.T + atlas.log_prior
    plain = _geoscores(atlas, zero_shot, km)
    nearness = atlas.payoff ** np.float32(GEOSCORE_SCALE_KM / _NEIGHBOURHOOD_KM)
    scores: dict[_Strength, NDArray[np.float64]] = {}
    for done, fold in enumerate(folds):
        progress("Cross-validating", done, len(folds))
        shift = _prior_correction(nearness, zero_shot[fold.train], km[fold.train])
        for penalty in _PENALTIES:
            slopes, offsets = _ridge(vectors[fold.train], km[fold.train], penalty)
            learned = vectors[fold.test] @ slopes.T + offsets
            for weight, correction in product(_WEIGHTS, _CORRECTIONS):
                found = scores.setdefault(_Strength(penalty, weight, correction), plain.copy())
                logits = zero_shot[fold.test] + weight * learned + correction * shift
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
        return atlas.weights, atlas.log_prior, {}, measured
    best = max(scores, key=lambda strength: scores[strength].sum())
    slopes, offsets = _ridge(vectors, km, best.penalty)
    offsets = best.weight * offsets + best.correction * _prior_correction(nearness, zero_shot, km)
    return atlas.weights + best.weight * slopes, atlas.log_prior + offsets, best._asdict(), measured


def _prior_correction(nearness: Matrix, zero_shot: Matrix, km: Matrix) -> Matrix:
    """Return, for each place, the log of photos taken near it over those the model puts there."""
    count = max(1, len(km))
    found = np.exp(-km / _NEIGHBOURHOOD_KM).sum(axis=0) / count
    expected = softmax(zero_shot).sum(axis=0) @ nearness / count
    return np.asarray(np.log((found + _UNSEEN_SHARE) / (expected + _UNSEEN_SHARE)), np.float32)


def _ridge(vectors: Matrix, km: Matrix, penalty: float) -> tuple[Matrix, Matrix]:
    """Fit slopes and an offset for each place. The average photo gets 0 everywhere."""
    labels = np.exp(-km / np.float32(GEOSCORE_SCALE_KM))
    mean = vectors.mean(axis=0) if len(vectors) else np.zeros(vectors.shape[1], np.float32)
    centred = vectors - mean
    gram = centred.T @ centred + np.float32(penalty) * np.eye(len(mean), dtype=np.float32)
    slopes = np.linalg.solve(gram, centred.T @ labels).T.astype(np.float32)
    return slopes, -slopes @ mean


def _geoscores(atlas: Atlas, logits: Matrix, km: Matrix) -> NDArray[np.float64]:
    guesses = (softmax(logits) @ atlas.payoff).argmax(axis=1)
    return np.asarray(geoscore(km[np.arange(len(km)), guesses]), np.float64)


def _embed(locator: ContrastiveLocator, batch: list[tuple[str, SampleFiles]]) -> dict[str, Matrix]:
    pictures = [[one.prepared(NO_LIMITS) for one in files.read()[0]] for _, files in batch]
    embedded = zip(batch, locator.prepare_embedding(pictures)(), strict=True)
    return {digest: views.mean(axis=0) for (digest, _), views in embedded}


def _embed_samples(
    files: list[SampleFiles], locator: ContrastiveLocator, plan: HeadPlan, progress: Progress
) -> Matrix:
    """Return an embedding for each, from the cache if that has the same files and model."""
    digests = [stamp_of(own.paths).digest for own in files]
    jobs = dict(zip(digests, files, strict=True))
    with _opened(plan.cache) as db:
        model = json.dumps([locator.load()[0].fingerprint, locator.profile.identity["method"]])
        rows = db.execute("SELECT photo, vector FROM embeddings WHERE model = ?", (model,))
        vectors = {photo: np.frombuffer(data, "<f4") for photo, data in rows if photo in jobs}
        new, size = [job for job in jobs.items() if job[0] not in vectors], default_batch_size()
        batches = [new[start : start + size] for start in range(0, len(new), size)]
        embed = partial(_embed, locator)
        for made in spread(embed, batches, threads=2, ray_address=plan.ray, wants_gpu=True):
            stored = [(model, key, row.astype("<f4").tobytes()) for key, row in made.items()]
            db.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", stored)
            vectors |= made
            progress("Embedding photos", len(vectors), len(jobs))
    return np.array([vectors[digest] for digest in digests])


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


@checks_arguments
def train_head(plan: HeadPlan, progress: CheckedProgress = silent) -> TrainedHead:
    """Write a folder that runs as `clip:FOLDER`, in place of any head that it held."""
    out, locator = expand_home(plan.out), _open_base(plan.model, progress)
    if not ((earlier := read_record(out)) and earlier.stages[-1].method == "head"):
        refuse_other_files(out, _EMBEDDINGS_FILE, plan.cache.name, HEAD_FILE)
    dataset = open_dataset(plan.data, split=plan.split, columns=plan.columns)
    samples = readable_samples(dataset)
    folds = folds_by_place(samples, _FOLDS, plan.apart_km, plan.seed)
    files = [SampleFiles(tuple(dataset.paths_of(sample))) for sample in samples]
    points = [sample.position for sample in samples]
    with only_writer(out):
        vectors = _embed_samples(files, locator, plan, progress)
        encoder, atlas = locator.load()
        weights, priors, strength, results = _fit_head(atlas, vectors, points, folds, progress)
        places = [replace(p, log_prior=float(priors[n])) for n, p in enumerate(atlas.places)]
        save_places(out / HEAD_FILE, places, weights / encoder.scale)
        results["uses_head"] = bool(strength)
        data = {"dataset": dataset.source.name, "samples": len(samples)}
        settings = {"model": plan.model, "apart_km": plan.apart_km, "seed": plan.seed} | strength
        folder = expand_home(locator.repo)
        record = TrainingRecord(
            base=str(folder.resolve()) if folder.is_dir() else locator.repo,
            base_weights=weights_fingerprint(locator.repo),
            stages=[stage_of("head", data, settings, results)],
            positions=[(point.lat, point.lon) for point in points if strength],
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
