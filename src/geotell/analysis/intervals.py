"""95% intervals for samples that come in clusters, such as several photos of one city.

Whole clusters are resampled, so ten photos of one street do not count as ten of the world.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import atan, cos, erfc, pi, sin, sqrt

import numpy as np
from numpy.typing import ArrayLike, NDArray

ALPHA = 0.05
RESAMPLES = 4000

_Z = 1.959963984540054
_MOST_WEIGHTED = 100
_DEGREES_AS_GOOD_AS_NORMAL = 5000

Floats = NDArray[np.float64]


@dataclass
class Interval:
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass
class Change(Interval):
    """A paired difference. Its interval stands alone; `p_corrected` allows for the other pairs."""

    p: float
    p_corrected: float
    significant: bool


class Clusters:
    """The cluster of each of some samples. Methods take one value for each sample."""

    def __init__(self, labels: ArrayLike) -> None:
        self._index = np.unique(np.asarray(labels), return_inverse=True)[1]
        self._sizes = np.bincount(self._index).astype(np.float64)
        self.samples = len(self._index)
        self.count = len(self._sizes)
        if not self.samples:
            raise ValueError("an interval needs at least one sample")
        # The effective sample size if the samples in a cluster always agree (Kish's formula).
        self._fewest_samples = self.samples**2 / float(self._sizes @ self._sizes)
        # Degrees of freedom follow that size, so a few large clusters count as few.
        self._degrees = max(1, round(self._fewest_samples) - 1)

    def share(self, hits: ArrayLike) -> Interval:
        """Estimate a share with Wilson's interval, on the effective sample size."""
        values = np.asarray(hits, dtype=np.float64)
        share = float(values.mean())
        return Interval(share, *_wilson(share, self._effective_samples(values)))

    def mean(self, values: ArrayLike, most: float, seed: int = 0) -> Interval:
        """Estimate a mean of values between 0 and `most`, by a Bayesian bootstrap of the clusters.

        No resample can show a far miss that the samples lack, so half a cluster is added at each
        end of the range, as in Jeffreys' interval for a share. The result is never wider than it
        would be were every value at one end or the other.
        """
        scaled = np.asarray(values, dtype=np.float64) / most
        mean = float(scaled.mean())
        low, high = _wilson(mean, self._fewest_samples)
        if self.count > 1:
            shifts = np.quantile(self._resampled_shifts(scaled, seed), [ALPHA / 2, 1 - ALPHA / 2])
            below, above = (shifts * _student(self._degrees) / _Z).tolist()
            low, high = max(low, mean + min(below, 0)), min(high, mean + max(above, 0))
        return Interval(mean * most, low * most, high * most)

    def mean_in_range(self, values: ArrayLike, seed: int = 0) -> Interval:
        """Estimate a mean of values with no far misses, whose range is that of the data."""
        numbers = np.asarray(values, dtype=np.float64)
        least, span = float(numbers.min()), float(np.ptp(numbers))
        above = self.mean(numbers - least, span, seed) if span else Interval(0, 0, 0)
        return Interval(least + above.value, least + above.low, least + above.high)

    def median(self, values: ArrayLike, most: float) -> Interval:
        """Woodruff's interval: the values whose rank could be the middle one."""
        numbers = np.asarray(values, dtype=np.float64)
        median = float(np.median(numbers))
        # A value that ties with the median is half below it.
        worth = self._effective_samples((1 + np.sign(median - numbers)) / 2)
        margin = _Z / (2 * sqrt(worth))
        rank = max(0, int(self.samples * (0.5 - margin) + 0.5))
        ordered = np.concatenate([[0.0], np.sort(numbers), [most]])
        return Interval(median, float(ordered[rank]), float(ordered[-1 - rank]))

    def difference(self, differences: ArrayLike, most: float) -> Change:
        """Test whether the mean of paired differences between -`most` and `most` is 0.

        A jackknife t-test on the data with one more typical gain and one more loss, as in Bonett
        and Price's interval, so that pairs which happen to agree do not rule out a difference.
        """
        values = np.asarray(differences, dtype=np.float64)
        mean = float(values.mean())
        if self.count == 1:
            return Change(mean, -most, most, 1.0, 1.0, significant=False)
        differing = np.count_nonzero(values)
        typical = sqrt(float(values @ values) / differing) if differing else most
        size = self.samples / self.count
        totals = np.append(self._totals(values), [size * typical, -size * typical])
        sizes = np.append(self._sizes, [size, size])
        centre, error = float(totals.sum() / sizes.sum()), sqrt(_jackknife_variance(totals, sizes))
        margin = _student(self._degrees) * error
        low, high = max(-most, min(mean, centre - margin)), min(most, max(mean, centre + margin))
        p = _student_tails(abs(centre) / error, self._degrees)
        return Change(mean, low, high, p, p, p < ALPHA)

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self._index, weights=values).astype(np.float64)

    def _resampled_shifts(self, scaled: Floats, seed: int) -> Floats:
        """Return how far the mean of values between 0 and 1 moves in each resample."""
        mean = float(scaled.mean())
        # A large cluster pulls the mean towards itself, which hides part of its residual.
        residuals = self._totals(scaled - mean) / np.sqrt(1 - self._sizes / self.samples)
        # The clusters that stand out make the skew. The rest add up to a normal variable.
        order = np.argsort(-np.abs(residuals), kind="stable")
        outer, rest = order[:_MOST_WEIGHTED], residuals[order[_MOST_WEIGHTED:]]
        weights, ends, normal = _draws(seed)
        weights = weights[: len(outer)]
        at_zero, at_one = ends * self.samples / sqrt(self.count * self._fewest_samples)
        total = residuals[outer] @ weights + sqrt(float(rest @ rest)) * normal
        size = self.samples + self._sizes[outer] @ weights + at_zero + at_one
        shifts: Floats = (total + at_one * (1 - mean) - at_zero * mean) / size
        return shifts

    def _effective_samples(self, values: Floats) -> float:
        """Divide the sample size by the design effect, as Korn and Graubard do."""
        variance = _jackknife_variance(self._totals(values), self._sizes) if self.count > 1 else 0
        if variance < 1e-18:
            return self._fewest_samples
        worth = min(float(values.var()) / variance, self.samples)
        return max(worth * (_Z / _student(self._degrees)) ** 2, self._fewest_samples)


def share_gap(first: Interval, second: Interval, correlation: float = 0.0) -> Interval:
    """Estimate one share minus another, with Newcombe's interval."""

    def arm(a: float, b: float) -> float:
        return sqrt(max(0.0, a * a + b * b - 2 * correlation * a * b))

    gap = first.value - second.value
    below = arm(first.value - first.low, second.high - second.value)
    above = arm(first.high - first.value, second.value - second.low)
    return Interval(gap, max(-1.0, gap - below), min(1.0, gap + above))


def p_from_interval(gap: Interval) -> float:
    """Derive p from the interval's arm that faces zero, to agree with it (Altman and Bland)."""
    arm = gap.value - gap.low if gap.value > 0 else gap.high - gap.value
    return erfc(_Z * abs(gap.value) / arm / sqrt(2)) if arm else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Apply Holm's correction, which holds the family-wise error rate to ALPHA."""
    order = np.argsort(p_values, kind="stable")
    rising = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return list(np.minimum(rising, 1)[np.argsort(order)].tolist())


def _wilson(share: float, samples: float) -> tuple[float, float]:
    weight = _Z**2 / samples
    centre = (share + weight / 2) / (1 + weight)
    margin = sqrt(max(0.0, weight * share * (1 - share)) + weight**2 / 4) / (1 + weight)
    return 0.0 if share <= 0 else centre - margin, 1.0 if share >= 1 else centre + margin


def _jackknife_variance(totals: Floats, sizes: Floats) -> float:
    """Estimate the mean's variance from how far it moves as each cluster is left out."""
    shifts = (totals - sizes * totals.sum() / sizes.sum()) / (sizes.sum() - sizes)
    return (len(sizes) - 1) / len(sizes) * float(shifts @ shifts)


def _student_tails(t: float, degrees: int) -> float:
    """Return the two-sided p of Student's t, by the finite series for whole degrees of freedom."""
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
    """Return the 97.5th percentile of Student's t. SciPy would take half a second to load."""
    if degrees <= 3:
        return (12.706, 4.303, 3.182)[degrees - 1]
    fisher_series = (_Z, 2.372271, 2.822499, 2.555850, 1.589534)
    return sum(term / degrees**power for power, term in enumerate(fisher_series))


@lru_cache(maxsize=1)
def _draws(seed: int) -> tuple[Floats, Floats, Floats]:
    """Draw each resample's cluster weights less 1, two half clusters' weights, and a normal."""
    random = np.random.default_rng(seed)
    return (
        random.standard_exponential((_MOST_WEIGHTED, RESAMPLES)) - 1,
        random.standard_gamma(0.5, (2, RESAMPLES)),
        random.standard_normal(RESAMPLES),
    )
