"""95% intervals for samples that come in clusters, such as several photos of one city.

Whole clusters are resampled, so ten photos of one street do not count as ten of the world.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import atan, cos, erfc, inf, pi, sin, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
RESAMPLES = 2000

_Z = 1.959963984540054
_MOST_RESAMPLED_GROUPS = 200
_DEGREES_AS_GOOD_AS_NORMAL = 5000

Floats = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Clusters:
    """Which cluster each of some samples is in. Methods take one value for each sample."""

    def __init__(self, labels: ArrayLike) -> None:
        self._index = np.unique(np.asarray(labels), return_inverse=True)[1]
        self._sizes = np.bincount(self._index).astype(np.float64)
        self.samples = len(self._index)
        self.count = len(self._sizes)
        if not self.samples:
            raise ValueError("an interval needs at least one sample")
        # What the samples are worth if those in a cluster always agree (Kish's formula).
        self._fewest_samples = self.samples**2 / float(self._sizes @ self._sizes)
        # A few large clusters leave as little to judge the spread by as a few clusters do.
        self._degrees = max(1, round(self._fewest_samples) - 1)

    def share(self, hits: ArrayLike) -> Estimate:
        """Wilson's interval, on the number of independent samples that the clusters are worth."""
        values = np.asarray(hits, dtype=np.float64)
        share = float(values.mean())
        return Estimate(share, *_wilson(share, self._effective_samples(values)))

    def mean(self, values: ArrayLike, most: float, seed: int = 0) -> Estimate:
        """A bootstrap-t interval for values between 0 and `most`, which allows for their skew.

        It is never wider than it would be were every value at one end or the other, and takes
        that width where the samples show no spread.
        """
        scaled = np.asarray(values, dtype=np.float64) / most
        mean = float(scaled.mean())
        lowest, highest = _wilson(mean, self._fewest_samples)
        below, above = _bootstrap_t(self._totals(scaled - mean), self._sizes, seed)
        # No resample shows a far miss that the samples lack, so leave room for half a cluster.
        unseen = 0.5 / (self._fewest_samples + 0.5)
        below, above = max(below, mean * unseen), max(above, (1 - mean) * unseen)
        low, high = max(lowest, mean - below), min(highest, mean + above)
        return Estimate(mean * most, low * most, high * most)

    def median(self, values: ArrayLike, most: float) -> Estimate:
        """Woodruff's interval: the values whose rank could be the middle one."""
        numbers = np.asarray(values, dtype=np.float64)
        median = float(np.median(numbers))
        # A value that ties with the median is half below it.
        worth = self._effective_samples((1 + np.sign(median - numbers)) / 2)
        margin = _Z / (2 * sqrt(worth))
        rank = max(0, int(self.samples * (0.5 - margin) + 0.5))
        ordered = np.concatenate([[0.0], np.sort(numbers), [most]])
        return Estimate(median, float(ordered[rank]), float(ordered[-1 - rank]))

    def difference(self, differences: ArrayLike, most: float) -> tuple[Estimate, float]:
        """The mean of paired differences between -`most` and `most`, and the p-value that it is 0.

        A jackknife t-test on the data with one more typical gain and one more loss, as in Bonett
        and Price's interval, so that pairs which happen to agree do not rule out a difference.
        """
        values = np.asarray(differences, dtype=np.float64)
        mean = float(values.mean())
        if self.count == 1:
            return Estimate(mean, -most, most), 1.0
        differing = np.count_nonzero(values)
        typical = sqrt(float(values @ values) / differing) if differing else most
        size = self.samples / self.count
        totals = np.append(self._totals(values), [size * typical, -size * typical])
        sizes = np.append(self._sizes, [size, size])
        centre, error = float(totals.sum() / sizes.sum()), sqrt(_jackknife_variance(totals, sizes))
        margin = _student(self._degrees) * error
        low, high = max(-most, min(mean, centre - margin)), min(most, max(mean, centre + margin))
        return Estimate(mean, low, high), _student_tails(abs(centre) / error, self._degrees)

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self._index, weights=values).astype(np.float64)

    def _effective_samples(self, values: Floats) -> float:
        """The sample size over the design effect, less for few clusters (Korn and Graubard)."""
        variance = _jackknife_variance(self._totals(values), self._sizes) if self.count > 1 else 0
        if variance < 1e-18:
            return self._fewest_samples
        worth = min(float(values.var()) / variance, self.samples)
        return max(worth * (_Z / _student(self._degrees)) ** 2, self._fewest_samples)


def share_gap(first: Estimate, second: Estimate) -> Estimate:
    """Newcombe's interval for one share less another, of different samples."""
    gap = first.value - second.value
    below = sqrt((first.value - first.low) ** 2 + (second.high - second.value) ** 2)
    above = sqrt((first.high - first.value) ** 2 + (second.value - second.low) ** 2)
    return Estimate(gap, gap - below, gap + above)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for their number, so that any false lead at all has a chance of ALPHA."""
    corrected = [1.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        corrected[index] = highest
    return corrected


def _wilson(share: float, samples: float) -> tuple[float, float]:
    weight = _Z**2 / samples
    centre = (share + weight / 2) / (1 + weight)
    margin = sqrt(max(0.0, weight * share * (1 - share)) + weight**2 / 4) / (1 + weight)
    low = 0.0 if share <= 0 else centre - margin
    high = 1.0 if share >= 1 else centre + margin
    return low, high


def _jackknife_variance(totals: Floats, sizes: Floats) -> float:
    """Of the mean, from how far it moves as each cluster is left out."""
    shifts = (totals - sizes * totals.sum() / sizes.sum()) / (sizes.sum() - sizes)
    return (len(sizes) - 1) / len(sizes) * float(shifts @ shifts)


def _student_tails(t: float, degrees: int) -> float:
    """The chance of a larger |t|, by the finite series that whole degrees of freedom allow."""
    if degrees > _DEGREES_AS_GOOD_AS_NORMAL:
        return erfc(t / sqrt(2))
    angle, odd = atan(t / sqrt(degrees)), degrees % 2
    term, total = cos(angle) ** odd, 0.0
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cos(angle) ** 2 * (power + 1) / (power + 2)
    inside = 2 / pi * (angle + sin(angle) * total) if odd else sin(angle) * total
    return max(0.0, 1 - inside)


def _student(degrees: int) -> float:
    """The 97.5th percentile of Student's t, without the half second that SciPy takes to load."""
    if degrees <= 3:
        return (12.706, 4.303, 3.182)[degrees - 1]
    fisher_series = (_Z, 2.372271, 2.822499, 2.555850, 1.589534)
    return sum(term / degrees**power for power, term in enumerate(fisher_series))


def _bootstrap_t(residuals: Floats, sizes: Floats, seed: int) -> tuple[float, float]:
    """How far the interval reaches below and above the mean, from each cluster's residual."""
    error = sqrt(float(residuals @ residuals)) / float(sizes.sum())
    if error < 1e-12:
        return inf, inf
    random = np.random.default_rng(seed)
    if len(sizes) > _MOST_RESAMPLED_GROUPS:
        # Random groups of clusters give the same skew at a cost that does not grow.
        group = random.permutation(len(sizes)) % _MOST_RESAMPLED_GROUPS
        residuals, sizes = (np.bincount(group, x).astype(np.float64) for x in (residuals, sizes))
    count = len(sizes)
    drawn = random.integers(count, size=(RESAMPLES, count))
    residuals, sizes = residuals[drawn], sizes[drawn]
    totals = residuals.sum(axis=1)
    residuals -= sizes * (totals / sizes.sum(axis=1))[:, None]
    spread = np.sqrt(np.einsum("ij,ij->i", residuals, residuals))
    low, high = np.quantile(totals / np.maximum(spread, 1e-30), [ALPHA / 2, 1 - ALPHA / 2])
    # Few clusters make the bootstrap too sure of itself, so Student's interval is the least.
    least = _student(count - 1) * sqrt(count / (count - 1))
    return max(float(high), least) * error, max(-float(low), least) * error
