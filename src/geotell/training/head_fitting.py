"""Learns two additions to a model's zero-shot scores.

One is a ridge regression from a photo's embedding onto the GeoScore of guessing each place. The
other corrects the prior where the model expects more or fewer photos than the dataset has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geotell.datasets.splits import Fold
from geotell.geo.point import GEOSCORE_SCALE_KM, Point, geoscore
from geotell.models.local.atlas import Atlas
from geotell.support.progress import Progress

Matrix = NDArray[np.float32]

_PENALTIES = (0.02, 0.1, 0.5)
_WEIGHTS = (5, 10, 20, 40)
_CORRECTIONS = (0, 0.75, 1.5)
_NEIGHBOURHOOD_KM = 300
_UNSEEN_SHARE = 0.002
"""Keeps a place possible though no photo was taken near it."""


class Strength(NamedTuple):
    penalty: float
    weight: float
    correction: float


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
    nearness = atlas.payoff ** np.float32(GEOSCORE_SCALE_KM / _NEIGHBOURHOOD_KM)
    scores: dict[Strength, NDArray[np.float64]] = {}
    for done, fold in enumerate(folds):
        progress("Cross-validating", done, len(folds))
        surprise = _surprise(nearness, zero_shot[fold.train], km[fold.train])
        for penalty in _PENALTIES:
            slopes, offsets = _ridge(vectors[fold.train], km[fold.train], penalty)
            learned = vectors[fold.test] @ slopes.T + offsets
            for weight, correction in product(_WEIGHTS, _CORRECTIONS):
                found = scores.setdefault(Strength(penalty, weight, correction), plain.copy())
                logits = zero_shot[fold.test] + weight * learned + correction * surprise
                found[fold.test] = _geoscores(atlas, logits, km[fold.test])
    progress("Cross-validating", len(folds), len(folds))

    # The best of many strengths would flatter the head, so each fold's is chosen on the others.
    fair = plain.copy()
    for fold in folds:
        chosen = max(scores, key=lambda strength: scores[strength][fold.train].sum())
        fair[fold.test] = scores[chosen][fold.test]
    error = float((fair - plain).std(ddof=1) / np.sqrt(len(plain)))
    measured = float(plain.mean()), float(fair.mean()), error
    if fair.mean() <= plain.mean():
        return HeadFit(atlas.weights, atlas.log_prior, None, *measured)
    best = max(scores, key=lambda strength: scores[strength].sum())
    slopes, offsets = _ridge(vectors, km, best.penalty)
    offsets = best.weight * offsets + best.correction * _surprise(nearness, zero_shot, km)
    weights = atlas.weights + best.weight * slopes
    return HeadFit(weights, atlas.log_prior + offsets, best, *measured)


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
    return np.array([geoscore(float(away)) for away in km[np.arange(len(km)), guesses]])
