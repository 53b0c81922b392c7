"""A setup's accuracy, the shape of its errors, and its calibration."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import inf, pi
from typing import Any

import numpy as np
import polars as pl
from diptest import diptest

from geotell.analysis.intervals import ALPHA, Clusters, Interval
from geotell.analysis.options import ScoreOptions
from geotell.geo.point import EARTH_RADIUS_KM, MAX_GEOSCORE, THRESHOLDS_KM

FARTHEST_KM = pi * EARTH_RADIUS_KM


@dataclass(frozen=True)
class Accuracy:
    """GeoScore and the shares are over all `n` attempts; kilometres are over those answered."""

    n: int
    answered: int
    clusters: int
    geoscore_mean: Interval
    geoscore_median: Interval
    km_mean: Interval | None
    km_median: Interval | None
    within_km: Mapping[float, Interval]

    def to_json(self) -> dict[str, Any]:
        """Each figure as a plain number, and its interval at the same place under `intervals`."""
        figures = {
            "geoscore_mean": self.geoscore_mean,
            "geoscore_median": self.geoscore_median,
            "km_mean": self.km_mean,
            "km_median": self.km_median,
        }
        return {
            "n": self.n,
            "answered": self.answered,
            "clusters": self.clusters,
            **{name: found and found.value for name, found in figures.items()},
            "within_km": {str(km): share.value for km, share in self.within_km.items()},
            "intervals": {
                **{name: found and [found.low, found.high] for name, found in figures.items()},
                "within_km": {str(km): [s.low, s.high] for km, s in self.within_km.items()},
            },
        }


@dataclass(frozen=True)
class Rate:
    """So many hits out of `n`."""

    hits: int
    n: int
    share: Interval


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
    """Needs the columns `km`, `geoscore` and `cluster`, and at least one row."""
    clusters, seed = Clusters(attempts["cluster"]), options.seed
    km = attempts["km"].to_numpy()
    answers = attempts.select("km", "cluster").drop_nulls("km")
    answered = Clusters(answers["cluster"]) if answers.height else None
    return Accuracy(
        n=attempts.height,
        answered=answers.height,
        clusters=clusters.count,
        geoscore_mean=clusters.mean(attempts["geoscore"], MAX_GEOSCORE, seed),
        geoscore_median=clusters.median(attempts["geoscore"], MAX_GEOSCORE),
        km_mean=answered.mean(answers["km"], FARTHEST_KM, seed) if answered else None,
        km_median=answered.median(answers["km"], FARTHEST_KM) if answered else None,
        within_km={limit: clusters.share(km <= limit) for limit in options.thresholds},
    )


SMALLEST_ERROR_KM = 0.001
"""A perfect guess has no logarithm, and no position is known to better than a metre."""

_FEWEST_FOR_DIP = 10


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


def dip_test(km: pl.Series) -> Dip | None:
    errors = km.drop_nulls().to_numpy()
    if len(errors) < _FEWEST_FOR_DIP:
        return None
    with warnings.catch_warnings():
        # Past its table of 72,000 samples it warns that it uses the large-sample limit.
        warnings.simplefilter("ignore", UserWarning)
        dip, p = diptest(np.log10(np.maximum(errors, SMALLEST_ERROR_KM)))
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
