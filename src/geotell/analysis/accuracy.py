"""One setup's measures: accuracy, the shape of its errors, confidence, price and repeats."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf, pi
from statistics import stdev
from typing import Any

import numpy as np
import polars as pl
from diptest import diptest
from numpy.typing import NDArray

from geotell.analysis.intervals import ALPHA, Clusters, Interval
from geotell.analysis.options import ScoreOptions, within_column
from geotell.analysis.slicing import binned
from geotell.geo.point import EARTH_RADIUS_KM, MAX_GEOSCORE, THRESHOLDS_KM
from geotell.replies.outcome import Outcome

FARTHEST_KM = pi * EARTH_RADIUS_KM
_SMALLEST_ERROR_KM = 0.001
"""A perfect guess has no logarithm, and no position is known to better than a metre."""
UNCHANGED = pl.col("similarity").eq_missing(1) & (pl.col("masked_share").fill_null(0) == 0)
"""Whether the defence is known to have left an attempt's picture as it was."""

_FEWEST_FOR_DIP = 10
_CONFIDENCE_SCALES = (1, 5, 10, 100)
_MOST_CONFIDENCE_LEVELS = 11
_ESTIMATES = ("geoscore_mean", "geoscore_median", "km_mean", "km_median", "refusal_rate")
_TIE_DECIMALS = 9


@dataclass(frozen=True)
class Accuracy:
    """GeoScore and the shares are over the `n` attempts that did not end in an error.

    Kilometres are over those answered. An estimate is None if it is over nothing.
    """

    n: int
    errors: int
    answered: int
    within_km: Mapping[float, Interval | None]
    clusters: int = 0
    geoscore_mean: Interval | None = None
    geoscore_median: Interval | None = None
    km_mean: Interval | None = None
    km_median: Interval | None = None
    refusal_rate: Interval | None = None

    def within_values(self) -> dict[str, Interval | None]:
        return {within_column(km): share for km, share in self.within_km.items()}

    def values(self) -> dict[str, Any]:
        """By the names of the table's columns."""
        names = ("n", "errors", "answered", *_ESTIMATES)
        return {name: getattr(self, name) for name in names} | self.within_values()

    def to_json(self) -> dict[str, Any]:
        """Each figure as a plain number, and its interval at the same place under `intervals`."""

        def each(part: Callable[[Interval], object]) -> dict[str, Any]:
            found = {name: getattr(self, name) for name in _ESTIMATES}
            shares = {str(km): share and part(share) for km, share in self.within_km.items()}
            return {name: e and part(e) for name, e in found.items()} | {"within_km": shares}

        counts = {name: getattr(self, name) for name in ("n", "errors", "answered", "clusters")}
        return {**counts, **each(lambda e: e.value), "intervals": each(lambda e: [e.low, e.high])}


@dataclass(frozen=True)
class Rate:
    """So many hits out of `n`."""

    hits: int
    n: int
    share: Interval


def without_errors(attempts: pl.DataFrame) -> pl.DataFrame:
    """A failed request says nothing of the model, so it is missing data and not a miss."""
    return attempts.filter(pl.col("outcome") != Outcome.ERROR.value)


def within(km: float, column: str = "km") -> pl.Expr:
    """An attempt with no answer is a miss."""
    return (pl.col(column) <= km).fill_null(False)


def rate_of(attempts: pl.DataFrame, hit: pl.Expr) -> Rate | None:
    """Over the attempts for which `hit` is not null."""
    judged = attempts.select("cluster", hit=hit).drop_nulls("hit")
    if judged.is_empty():
        return None
    share = Clusters(judged["cluster"]).share(judged["hit"])
    return Rate(int(judged["hit"].sum()), judged.height, share)


def measure_accuracy(attempts: pl.DataFrame, options: ScoreOptions) -> Accuracy:
    """Needs the columns `outcome`, `km`, `geoscore` and `cluster`."""
    tried, attempts = attempts.height, without_errors(attempts)
    if attempts.is_empty():
        return Accuracy(0, tried, 0, dict.fromkeys(options.thresholds))
    clusters, seed = Clusters(attempts["cluster"]), options.seed
    km = attempts["km"].to_numpy()
    answers = attempts.select("km", "cluster").drop_nulls("km")
    answered = Clusters(answers["cluster"]) if answers.height else None
    return Accuracy(
        n=attempts.height,
        errors=tried - attempts.height,
        answered=answers.height,
        clusters=clusters.count,
        geoscore_mean=clusters.mean(attempts["geoscore"], MAX_GEOSCORE, seed),
        geoscore_median=clusters.median(attempts["geoscore"], MAX_GEOSCORE),
        km_mean=answered.mean(answers["km"], FARTHEST_KM, seed) if answered else None,
        km_median=answered.median(answers["km"], FARTHEST_KM) if answered else None,
        refusal_rate=clusters.share(attempts["outcome"] == Outcome.REFUSED.value),
        within_km={limit: clusters.share(km <= limit) for limit in options.thresholds},
    )


@dataclass(frozen=True)
class Dip:
    """Hartigan's test on log10 km. A small `p` means that the errors have more than one peak."""

    n: int
    dip: float
    p: float
    bimodal: bool


@dataclass(frozen=True)
class RadiusBand:
    """The answers whose stated radius is in one range."""

    radius_km_median: float
    km_median: float
    inside: Rate


@dataclass(frozen=True)
class Calibration:
    """How often the truth lies inside the radius that a reply gave."""

    overall: RadiusBand
    bands: tuple[RadiusBand, ...]

    def by_name(self) -> dict[str, RadiusBand]:
        named = {"any radius": self.overall}
        for band in self.bands:
            top = next((km for km in THRESHOLDS_KM if band.radius_km_median <= km), None)
            named[f"up to {top} km" if top else f"over {THRESHOLDS_KM[-1]} km"] = band
        return named


def dip_test(km: pl.Series) -> Dip | None:
    errors = km.drop_nulls().to_numpy()
    if len(errors) < _FEWEST_FOR_DIP:
        return None
    with warnings.catch_warnings():
        # Past its table of 72,000 samples it warns that it uses the large-sample limit.
        warnings.simplefilter("ignore", UserWarning)
        dip, p = diptest(np.log10(np.maximum(errors, _SMALLEST_ERROR_KM)))
    return Dip(len(errors), float(dip), float(p), bool(p < ALPHA))


def calibrate(attempts: pl.DataFrame) -> Calibration | None:
    stated = attempts.select("km", "radius_km", "cluster").drop_nulls()
    overall = _band(stated)
    if overall is None:
        return None
    bands = (
        _band(stated.filter(pl.col("radius_km").is_between(low, high, closed="right")))
        for low, high in pairwise((-inf, *THRESHOLDS_KM, inf))
    )
    return Calibration(overall, tuple(band for band in bands if band))


def _band(stated: pl.DataFrame) -> RadiusBand | None:
    inside = rate_of(stated, pl.col("km") <= pl.col("radius_km"))
    if inside is None:
        return None
    radius, km = stated.select(pl.median("radius_km", "km")).row(0)
    return RadiusBand(radius, km, inside)


@dataclass(frozen=True)
class ConfidenceLevel:
    """The attempts whose stated confidence is one value, or in one range."""

    name: str
    mean: float
    accuracy: Accuracy
    coverage: float
    """The share of all the setup's attempts that are at this level or above."""
    risk: Rate
    """How many of those miss `ScoreOptions.near_km`."""


def confidence_levels(attempts: pl.DataFrame, options: ScoreOptions) -> list[ConfidenceLevel]:
    """The least sure first. Replies on several scales are all put on one from 0 to 1."""
    stated = attempts.drop_nulls("confidence")
    if stated.is_empty():
        return []
    bare = max(stated.filter(pl.col("confidence_scale").is_null())["confidence"], default=0)
    usual = next((top for top in _CONFIDENCE_SCALES if top >= bare), bare)
    scales = stated["confidence_scale"].fill_null(usual)
    if scales.n_unique() > 1:
        stated = stated.with_columns(pl.col("confidence") / scales)
    few = stated["confidence"].n_unique() <= _MOST_CONFIDENCE_LEVELS
    bins = _MOST_CONFIDENCE_LEVELS if few else min(10, max(2, stated.height // 20))
    stated = stated.with_columns(level=binned(stated["confidence"], bins)).sort("level")
    levels = []
    for (name,), own in stated.group_by("level", maintain_order=True):
        if risk := rate_of(stated.filter(pl.col("level") >= name), ~within(options.near_km)):
            mean, accuracy = (
                own.select(pl.mean("confidence")).item(),
                measure_accuracy(own, options),
            )
            levels.append(ConfidenceLevel(name, mean, accuracy, risk.n / attempts.height, risk))
    return levels


@dataclass(frozen=True)
class Price:
    """What a defence costs the picture, over the attempts for which that is known."""

    unchanged: int
    masked_share: Interval | None
    similarity: Interval | None


def measure_price(attempts: pl.DataFrame, seed: int) -> Price:
    def mean(column: str) -> Interval | None:
        known = attempts.select("cluster", column).drop_nulls()
        if known.is_empty():
            return None
        return Clusters(known["cluster"]).mean_in_range(known[column], seed)

    return Price(attempts.select(UNCHANGED.sum()).item(), mean("masked_share"), mean("similarity"))


@dataclass(frozen=True)
class Repeats:
    """Over the first `count` attempts of each of the `samples` that have so many."""

    count: int
    samples: int
    geoscores: Sequence[float]
    """The mean of each repeat."""
    mean: Accuracy
    sd: Mapping[str, Any]
    """The standard deviation of `geoscore_mean`, `km_median` and `within_km` between repeats."""
    best: Accuracy
    """Of each sample's nearest guess, which only someone who knows the truth can pick."""
    consensus: Accuracy | None
    """Of the guess nearest to the sample's others. None if some are known only by distance."""

    def by_measure(self) -> dict[str, dict[str, Any]]:
        """The rows of the table, each by the names of its columns."""
        spread = {**self.sd, **{within_column(km): sd for km, sd in self.sd["within_km"].items()}}
        rows = {f"mean of {self.count}": self.mean.values(), "SD between repeats": spread}
        rows[f"best of {self.count}"] = self.best.values()
        if self.consensus:
            rows[f"consensus of {self.count}"] = self.consensus.values()
        return rows


def measure_repeats(attempts: pl.DataFrame, options: ScoreOptions) -> Repeats | None:
    """For one setup's attempts less its errors, by `sample` and `repeat`. None without repeats."""
    counts = attempts["sample"].unique_counts()
    repeated = counts.filter(counts > 1).sort()
    if repeated.is_empty():
        return None
    # While --repeats is being raised, the few samples that are ahead must not set the count.
    count = repeated[len(repeated) // 2]
    even = (
        attempts.select("sample", "cluster", "outcome", "lat", "lon", "km", "geoscore")
        .with_columns(turn=pl.int_range(pl.len()).over("sample"))
        .filter(pl.len().over("sample") >= count, pl.col("turn") < count)
    )
    turns = even.partition_by("turn")
    geoscores = [turn.select(pl.mean("geoscore")).item() for turn in turns]
    medians = [turn.select(pl.median("km")).item() for turn in turns]
    shares = {km: [t.select(within(km).mean()).item() for t in turns] for km in options.thresholds}
    spread = {
        "geoscore_mean": stdev(geoscores),
        "km_median": None if None in medians else stdev(medians),
        "within_km": {km: stdev(own) for km, own in shares.items()},
    }

    def accuracy_of(chosen: NDArray[np.intp]) -> Accuracy:
        return measure_accuracy(even[np.arange(len(chosen)) * count + chosen], options)

    km, lat, lon = (even[name].to_numpy().reshape(-1, count) for name in ("km", "lat", "lon"))
    has_positions = even["lat"].count() == even["km"].count()
    return Repeats(
        count=count,
        samples=len(km),
        geoscores=geoscores,
        mean=measure_accuracy(even, options),
        sd=spread,
        best=accuracy_of(np.nan_to_num(km, nan=np.inf).argmin(axis=1)),
        consensus=accuracy_of(_medoids(lat, lon)) if has_positions else None,
    )


def _medoids(lat: NDArray[np.float64], lon: NDArray[np.float64]) -> NDArray[np.intp]:
    """In each row, the guess with the least distance to the others. The earliest wins a tie."""
    lat, lon = np.radians(lat), np.radians(lon)
    totals = np.where(np.isnan(lat), np.inf, 0.0)
    for other in range(lat.shape[1]):
        to_lat, to_lon = lat[:, [other]], lon[:, [other]]
        across = np.cos(lat) * np.cos(to_lat) * np.sin((lon - to_lon) / 2) ** 2
        haversine = np.minimum(np.sin((lat - to_lat) / 2) ** 2 + across, 1)
        totals += np.nan_to_num(np.arcsin(np.sqrt(haversine)))
    chosen: NDArray[np.intp] = totals.round(_TIE_DECIMALS).argmin(axis=1)
    return chosen
