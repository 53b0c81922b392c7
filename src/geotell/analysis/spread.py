"""The shape of a setup's errors, and whether the model knows how large they are."""

import warnings
from dataclasses import dataclass
from itertools import pairwise
from math import inf

import numpy as np
import polars as pl
from diptest import diptest

from geotell.analysis.accuracy import Rate, rate_of
from geotell.analysis.intervals import ALPHA
from geotell.geo.point import THRESHOLDS_KM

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
