"""Ridge regression from embeddings onto places, added to a model's zero-shot scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geotell.datasets.splits import Fold
from geotell.geo.point import Point, geoscore
from geotell.models.local.atlas import Atlas
from geotell.support.progress import Progress

Matrix = NDArray[np.float32]

_SMOOTHINGS_KM = (200, 800)
_PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0)
_WEIGHTS = (2, 5, 10, 20, 40)


class Strength(NamedTuple):
    smoothing_km: float
    """How far from a photo a place still counts as its label."""
    penalty: float
    weight: float


@dataclass(frozen=True)
class HeadFit:
    """The scores are mean GeoScores, each sample's in the fold that left its place out."""

    weights: Matrix
    log_prior: Matrix
    strength: Strength | None
    """None if zero-shot was better, and the weights are those."""
    zero_shot: float
    with_head: float
    gain_error: float


def fit_head(
    atlas: Atlas,
    vectors: Matrix,
    points: Sequence[Point],
    folds: Sequence[Fold],
    progress: Progress,
) -> HeadFit:
    km = np.array([atlas.km_from(point) for point in points], dtype=np.float32)
    zero_shot = vectors @ atlas.weights.T + atlas.log_prior
    plain = _geoscores(atlas, zero_shot, km)
    scores: dict[Strength, NDArray[np.float64]] = {}
    for done, fold in enumerate(folds):
        progress("Cross-validating", done, len(folds))
        for smoothing_km, penalty in product(_SMOOTHINGS_KM, _PENALTIES):
            slopes, offsets = _ridge(vectors[fold.train], km[fold.train], smoothing_km, penalty)
            learned = vectors[fold.test] @ slopes.T + offsets
            for weight in _WEIGHTS:
                found = scores.setdefault(Strength(smoothing_km, penalty, weight), plain.copy())
                logits = zero_shot[fold.test] + weight * learned
                found[fold.test] = _geoscores(atlas, logits, km[fold.test])
    progress("Cross-validating", len(folds), len(folds))

    # The best of fifty strengths would flatter the head, so each fold's is chosen on the others.
    fair = plain.copy()
    for fold in folds:
        chosen = max(scores, key=lambda strength: scores[strength][fold.train].sum())
        fair[fold.test] = scores[chosen][fold.test]
    error = float((fair - plain).std(ddof=1) / np.sqrt(len(plain)))
    measured = float(plain.mean()), float(fair.mean()), error
    if fair.mean() <= plain.mean():
        return HeadFit(atlas.weights, atlas.log_prior, None, *measured)
    best = max(scores, key=lambda strength: scores[strength].sum())
    slopes, offsets = _ridge(vectors, km, best.smoothing_km, best.penalty)
    weights = atlas.weights + best.weight * slopes
    return HeadFit(weights, atlas.log_prior + best.weight * offsets, best, *measured)


def _ridge(
    vectors: Matrix, km: Matrix, smoothing_km: float, penalty: float
) -> tuple[Matrix, Matrix]:
    """Slopes and an offset for each place. The average photo gets 0 everywhere, so that the head
    learns what places look like, and not where this dataset happens to lie."""
    labels = np.exp(-km / np.float32(smoothing_km))
    mean = vectors.mean(axis=0) if len(vectors) else np.zeros(vectors.shape[1], np.float32)
    centred = vectors - mean
    gram = centred.T @ centred + np.float32(penalty) * np.eye(len(mean), dtype=np.float32)
    slopes = np.linalg.solve(gram, centred.T @ labels).T.astype(np.float32)
    return slopes, -slopes @ mean


def _geoscores(atlas: Atlas, logits: Matrix, km: Matrix) -> NDArray[np.float64]:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    guesses = (odds @ atlas.payoff).argmax(axis=1)
    return np.array([geoscore(float(away)) for away in km[np.arange(len(km)), guesses]])
