"""95% intervals for samples that come in clusters, such as several photos of one city.

Whole clusters are resampled, so ten photos of one street do not count as ten of the world.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc, inf, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
RESAMPLES = 2000

_Z = 1.959963984540054
_MOST_RESAMPLED_GROUPS = 500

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

    def difference(self, differences: ArrayLike, most: float) -> Estimate:
        """A jackknife interval for the mean of paired differences between -`most` and `most`.

        The variance is that of the data with one more gain and one more loss, as in Bonett and
        Price's interval, so pairs that happen to agree do not prove that there is no difference.
        """
        values = np.asarray(differences, dtype=np.float64)
        mean = float(values.mean())
        if self.count == 1:
            return Estimate(mean, -most, most)
        largest = float(np.abs(values).max()) or most
        variance = self._jackknife_variance(values) + 2 * (largest / (self.count + 2)) ** 2
        margin = _student(self.count - 1) * sqrt(variance)
        return Estimate(mean, max(-most, mean - margin), min(most, mean + margin))

    def p_value(self, differences: ArrayLike) -> float:
        """Two-sided, that paired differences average 0: McNemar's test, by cluster (Durkalski)."""
        totals = self._totals(np.asarray(differences, dtype=np.float64))
        differing = int(np.count_nonzero(totals))
        if not differing:
            return 1.0
        z = abs(float(totals.sum())) / sqrt(float(totals @ totals))
        # No result is rarer than every cluster falling the same way by chance.
        return max(erfc(z / sqrt(2)), 2.0 ** (1 - differing))

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self._index, weights=values).astype(np.float64)

    def _jackknife_variance(self, values: Floats) -> float:
        shifts = self._totals(values - values.mean()) / (self.samples - self._sizes)
        return (self.count - 1) / self.count * float(shifts @ shifts)

    def _effective_samples(self, values: Floats) -> float:
        """The sample size over the design effect, less for few clusters (Korn and Graubard)."""
        variance = self._jackknife_variance(values) if self.count > 1 else 0.0
        if variance < 1e-18:
            return self._fewest_samples
        worth = min(float(values.var()) / variance, self.samples)
        return max(worth * (_Z / _student(self.count - 1)) ** 2, self._fewest_samples)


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


def _student(degrees: int) -> float:
    """The 97.5th percentile of Student's t, without the half second that SciPy takes to load."""
    if degrees <= 3:
        return (12.706, 4.303, 3.182)[degrees - 1]
    fisher_series = (_Z, 2.372271, 2.822499, 2.555850, 1.589534)
    return sum(term / degrees**power for power, term in enumerate(fisher_series))


def _bootstrap_t(residuals: Floats, sizes: Floats, seed: int) -> tuple[float, float]:
    """How far the interval reaches below and above the mean, from each cluster's residual."""
    random = np.random.default_rng(seed)
    if len(sizes) > _MOST_RESAMPLED_GROUPS:
        # Random groups of clusters give the same interval at a cost that does not grow.
        group = random.permutation(len(sizes)) % _MOST_RESAMPLED_GROUPS
        residuals, sizes = (np.bincount(group, x).astype(np.float64) for x in (residuals, sizes))
    count = len(sizes)
    error = sqrt(float(residuals @ residuals)) / float(sizes.sum())
    if error < 1e-12:
        return inf, inf
    drawn = random.integers(count, size=(RESAMPLES, count))
    residuals, sizes = residuals[drawn], sizes[drawn]
    totals = residuals.sum(axis=1)
    residuals -= sizes * (totals / sizes.sum(axis=1))[:, None]
    spread = np.sqrt(np.einsum("ij,ij->i", residuals, residuals))
    low, high = np.quantile(totals / np.maximum(spread, 1e-30), [ALPHA / 2, 1 - ALPHA / 2])
    # Few clusters make the bootstrap too sure of itself, so Student's interval is the least.
    least = _student(count - 1) * sqrt(count / (count - 1))
    return max(float(high), least) * error, max(-float(low), least) * error
