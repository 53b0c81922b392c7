"""One setup's measures: accuracy, the shape of its errors, confidence, price and repeats."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import inf, pi
from statistics import stdev
from typing import Any

import numpy as np
import polars as pl
from diptest import diptest

from geotell.analysis.intervals import ALPHA, Clusters, Interval
from geotell.analysis.options import ScoreOptions
from geotell.analysis.samples import HAS_RESULT, binned
from geotell.geo.point import EARTH_RADIUS_KM, MAX_GEOSCORE, THRESHOLDS_KM, distance_km
from geotell.replies.outcome import Outcome

Record = dict[str, Any]
"""Figures by their names in `score --json`, which docs/report.md defines. Tables use them too."""

FARTHEST_KM = pi * EARTH_RADIUS_KM
UNCHANGED = pl.col("similarity").eq_missing(1) & (pl.col("masked_share").fill_null(0) == 0)
"""Whether the defence is known to have left an attempt's picture as it was."""

_SMALLEST_ERROR_KM = 0.001
"""A perfect guess has no logarithm, and no position is known to better than a metre."""
_FEWEST_FOR_DIP = 10
_CONFIDENCE_SCALES = (1, 5, 10, 100)
_MOST_CONFIDENCE_LEVELS = 11
_ESTIMATES = ("geoscore_mean", "geoscore_median", "km_mean", "km_median", "refusal_rate")
_TIE_DECIMALS = 5


@dataclass(frozen=True)
class Rate:
    """A number of hits out of `n`."""

    hits: int
    n: int
    share: Interval


class Accuracy:
    """GeoScore and the shares over the `n` attempts with a result, and km over those answered.

    It needs the columns `outcome`, `km`, `geoscore` and `cluster`. With no data, a figure is None.
    """

    def __init__(self, tried: pl.DataFrame, options: ScoreOptions) -> None:
        attempts, seed = tried.filter(HAS_RESULT), options.seed
        clusters = Clusters(attempts["cluster"]) if attempts.height else None
        km, refused = attempts["km"].to_numpy(), attempts["outcome"] == Outcome.REFUSED.value
        self.n, self.errors = attempts.height, tried.height - attempts.height
        self.answered, self.clusters = attempts["km"].count(), clusters.count if clusters else 0
        self.geoscore_mean = clusters and clusters.mean(attempts["geoscore"], MAX_GEOSCORE, seed)
        self.geoscore_median = clusters and clusters.median(attempts["geoscore"], MAX_GEOSCORE)
        self.km_mean, self.km_median = mean_and_median_km(attempts, seed)
        self.refusal_rate = clusters and clusters.share(refused)
        self.within_km = {top: clusters and clusters.share(km <= top) for top in options.thresholds}

    def to_json(self) -> Record:
        return split_intervals(vars(self), *_ESTIMATES, "within_km")


def split_intervals(record: Record, *estimates: str) -> Record:
    """Replace the named estimates with plain numbers, and put their ends under `intervals`."""

    def each(part: Callable[[Interval], object], found: Record) -> Record:
        return {
            k: each(part, e) if isinstance(e, dict) else e and part(e) for k, e in found.items()
        }

    named = {name: record[name] for name in estimates}
    intervals = each(lambda e: [e.low, e.high], named)
    return record | each(lambda e: e.value, named) | {"intervals": intervals}


def within(km: float, column: str = "km") -> pl.Expr:
    """Tell which attempts are within a distance. One with no answer is a miss."""
    return (pl.col(column) <= km).fill_null(False)


def rate_of(attempts: pl.DataFrame, hit: pl.Expr) -> Rate | None:
    """Count the hits among the attempts for which `hit` is not null."""
    clusters, hits = attempts.select("cluster", hit=hit).drop_nulls("hit")
    return Rate(int(hits.sum()), len(hits), Clusters(clusters).share(hits)) if len(hits) else None


def mean_and_median_km(attempts: pl.DataFrame, seed: int) -> list[Interval | None]:
    labels, km = attempts.select("cluster", "km").drop_nulls("km")
    if km.is_empty():
        return [None, None]
    clusters = Clusters(labels)
    return [clusters.mean(km, FARTHEST_KM, seed), clusters.median(km, FARTHEST_KM)]


def dip_test(km: pl.Series) -> Record | None:
    """Run Hartigan's test on log10 km. A small `p` means that the errors have several peaks."""
    if len(km) < _FEWEST_FOR_DIP:
        return None
    # Past its table of 72,000 samples it warns that it uses the large-sample limit.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        dip, p = map(float, diptest(np.log10(np.maximum(km.to_numpy(), _SMALLEST_ERROR_KM))))
    return {"n": len(km), "dip": dip, "p": p, "bimodal": p < ALPHA}


def calibrate(attempts: pl.DataFrame) -> Record | None:
    """Measure how often the truth is inside the stated radius: overall, and by the radius' size."""

    def band(answers: pl.DataFrame) -> Record:
        radius, km = answers.select(pl.median("radius_km", "km")).row(0)
        inside = rate_of(answers, pl.col("km") <= pl.col("radius_km"))
        return {"radius_km_median": radius, "km_median": km, "inside": inside}

    stated = attempts.select("km", "radius_km", "cluster").drop_nulls()
    if stated.is_empty():
        return None
    ranges = pairwise((-inf, *THRESHOLDS_KM, inf))
    parts = (stated.filter(pl.col("radius_km").is_between(*ends, "right")) for ends in ranges)
    return {"overall": band(stated), "bands": [band(part) for part in parts if part.height]}


def confidence_levels(attempts: pl.DataFrame, options: ScoreOptions) -> list[Record]:
    """Measure each level of stated confidence, the least sure first.

    `coverage` is the share of all attempts at that level or above, and `risk` is their miss rate.
    """
    stated = attempts.drop_nulls("confidence")
    if stated.is_empty():
        return []
    bare = max(stated.filter(pl.col("confidence_scale").is_null())["confidence"], default=0)
    usual = next((top for top in _CONFIDENCE_SCALES if top >= bare), bare)
    scales = stated["confidence_scale"].fill_null(usual)
    if scales.n_unique() > 1:  # Replies on several scales are all put on one from 0 to 1.
        stated = stated.with_columns(pl.col("confidence") / scales)
    few = stated["confidence"].n_unique() <= _MOST_CONFIDENCE_LEVELS
    bins = _MOST_CONFIDENCE_LEVELS if few else min(10, max(2, stated.height // 20))
    stated = stated.with_columns(level=binned(stated["confidence"], bins)).sort("level")
    return [
        {"name": name, "mean": own["confidence"].mean(), "accuracy": Accuracy(own, options)}
        | {"coverage": risk.n / attempts.height, "risk": risk}
        for (name,), own in stated.group_by("level", maintain_order=True)
        if (risk := rate_of(stated.filter(pl.col("level") >= name), ~within(options.near_km)))
    ]


def measure_price(attempts: pl.DataFrame, seed: int) -> Record:
    """Measure what a defence costs the picture, over the attempts for which that is known."""
    price = {"unchanged": attempts.select(UNCHANGED.sum()).item()}
    for name in ("masked_share", "similarity"):
        clusters, known = attempts.select("cluster", name).drop_nulls()
        price[name] = Clusters(clusters).mean_in_range(known, seed) if len(known) else None
    return price


def measure_repeats(attempts: pl.DataFrame, options: ScoreOptions) -> Record | None:
    """Measure the mean, spread, best and consensus of the repeats. None if there are no repeats.

    Only samples with the median number of repeats or more count, each with that many. The attempts
    hold no errors, and are sorted by `sample` and `repeat`.
    """
    counts = attempts["sample"].unique_counts()
    repeated = counts.filter(counts > 1).sort()
    if repeated.is_empty():
        return None
    # While --repeats is being raised, the few samples that are ahead must not set the count.
    count = repeated[len(repeated) // 2]
    even = attempts.filter(((pl.len() >= count) & (pl.int_range(pl.len()) < count)).over("sample"))
    km, points = (even[name].to_numpy().reshape(-1, count) for name in ("km", "geoscore"))
    geoscores, has_medians = points.mean(axis=0).tolist(), (km >= 0).any(axis=0).all()
    spread = {
        "geoscore_mean": stdev(geoscores),
        "km_median": stdev(np.nanmedian(km, axis=0).tolist()) if has_medians else None,
        "within_km": {top: stdev((km <= top).mean(axis=0).tolist()) for top in options.thresholds},
    }

    def best_repeats(losses: Any) -> Accuracy:
        """Keep each sample's answer with the least loss, and measure those. The first wins ties."""
        chosen = np.where(np.isnan(km), inf, losses).argmin(axis=1)
        return Accuracy(even[np.arange(len(km)) * count + chosen], options)

    # The consensus is the medoid: the guess with the least distance to the sample's others.
    guesses = even.select("lat", "lon").to_numpy().reshape(-1, count, 2)
    apart = sum(np.nan_to_num(distance_km(guesses, guesses[:, [n]])) for n in range(count))
    has_positions = even["lat"].count() == even["km"].count()
    return {
        "count": count,
        "samples": len(km),
        "geoscores": geoscores,
        "mean": Accuracy(even, options),
        "sd": spread,
        "best": best_repeats(km),
        "consensus": best_repeats(np.round(apart, _TIE_DECIMALS)) if has_positions else None,
    }
