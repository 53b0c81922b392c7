"""What several attempts at each sample show: their spread, the best one, and their consensus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from geotell.analysis.accuracy import Accuracy, measure_accuracy, within
from geotell.analysis.options import ScoreOptions, within_column

_TIE_DECIMALS = 9


@dataclass(frozen=True)
class Spread:
    """The standard deviation of a figure, between whole repeats of the experiment."""

    geoscore_mean: float
    km_median: float | None
    within_km: Mapping[float, float]


@dataclass(frozen=True)
class Repeats:
    """Over the first `count` attempts of each of the `samples` that have so many."""

    count: int
    samples: int
    geoscores: Sequence[float]
    """The mean of each repeat."""
    mean: Accuracy
    sd: Spread
    best: Accuracy
    """Of each sample's nearest guess, which only someone who knows the truth can pick."""
    consensus: Accuracy | None
    """Of the guess nearest to the sample's others. None if some are known only by distance."""

    def by_measure(self) -> dict[str, dict[str, Any]]:
        """The rows of the table, each by the names of its columns."""
        spread = vars(self.sd) | {within_column(km): sd for km, sd in self.sd.within_km.items()}
        rows = {f"mean of {self.count}": self.mean.values(), "SD between repeats": spread}
        rows[f"best of {self.count}"] = self.best.values()
        if self.consensus:
            rows[f"consensus of {self.count}"] = self.consensus.values()
        return rows

    def to_json(self) -> dict[str, Any]:
        shares = {str(km): sd for km, sd in self.sd.within_km.items()}
        return {
            "count": self.count,
            "samples": self.samples,
            "geoscores": list(self.geoscores),
            "mean": self.mean.to_json(),
            "sd": vars(self.sd) | {"within_km": shares},
            "best": self.best.to_json(),
            "consensus": self.consensus and self.consensus.to_json(),
        }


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
    spread = Spread(
        stdev(geoscores),
        None if None in medians else stdev(medians),
        {
            km: stdev(turn.select(within(km).mean()).item() for turn in turns)
            for km in options.thresholds
        },
    )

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
