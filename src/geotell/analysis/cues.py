"""How often each type of cue is cited, and how close the attempts that cite it come.

All of it is association. Only masking a cue can show that it causes anything.
"""

from collections.abc import Iterator
from math import sqrt
from typing import NamedTuple

import polars as pl

from geotell.analysis.accuracy import Record, mean_and_median_km, rate_of, split_intervals, within
from geotell.analysis.intervals import ALPHA, Clusters, holm, p_from_interval, share_gap
from geotell.analysis.options import NEAR_KM, ScoreOptions
from geotell.analysis.samples import HAS_RESULT, with_clusters
from geotell.cues.types import CUE_TYPES

DECISIVE_KM = 100
"""The paper calls a cue decisive if its mean error is under this."""
FEWEST_ATTEMPTS = 20
FEWEST_PLACES = 10
_HIGHEST_CORRELATION = 0.8
_SHARES = ("frequency", "within_25_km_with", "within_25_km_without", "gap")


class SetupCues(NamedTuple):
    """One setup's `n` labelled attempts, with a record for each of the 16 types."""

    name: str
    n: int
    errors: int
    cues: list[Record]

    def to_json(self) -> Record:
        cues = [split_intervals(cue, *_SHARES, "km_mean", "km_median") for cue in self.cues]
        return {"name": self.name, "n": self.n, "cues": cues}


class Cues(NamedTuple):
    """A run's cue analysis. `warning` says which replies have no labels, if any."""

    setups: tuple[SetupCues, ...] = ()
    classifier: str = ""
    warning: str = ""


def summarise_cues(
    attempts: pl.DataFrame, samples: pl.DataFrame, options: ScoreOptions
) -> Iterator[SetupCues]:
    """Measure every type of cue, for each setup that has labelled attempts."""
    labelled = attempts.filter(HAS_RESULT).select("id", "setup", "km", "cues").drop_nulls("cues")
    clusters = with_clusters(samples.sort("id"), options.resample_by).select("id", "cluster")
    for (setup,), own in labelled.group_by("setup", maintain_order=True):
        own = own.join(clusters, on="id").sort("id", "km")
        cues = [_measure(cue, own, options.seed) for cue in CUE_TYPES]
        tested = [cue for cue in cues if cue["association"] != "undetermined"]
        for cue, p in zip(tested, holm([p_from_interval(c["gap"]) for c in tested]), strict=True):
            cue["p_corrected"] = p
            if p < ALPHA:
                cue["association"] = "closer" if cue["gap"].value > 0 else "farther"
        yield SetupCues(setup, own.height, attempts.filter(~HAS_RESULT, setup=setup).height, cues)


def _measure(cue: str, attempts: pl.DataFrame, seed: int) -> Record:
    """Compare the attempts that cite a cue with the others. The caller corrects the verdict."""
    cited = attempts["cues"].list.contains(cue)
    sides = citing, others = [attempts.drop("cues").filter(side) for side in (cited, ~cited)]
    near, without = ((rate := rate_of(side, within(NEAR_KM))) and rate.share for side in sides)
    mean, median = mean_and_median_km(citing, seed)
    enough = all(
        len(s) >= FEWEST_ATTEMPTS and s["cluster"].n_unique() >= FEWEST_PLACES for s in sides
    )
    return {
        "cue": cue,
        "n": citing.height,
        "frequency": Clusters(attempts["cluster"]).share(cited),
        "within_25_km_with": near,
        "within_25_km_without": without,
        "association": "not clear" if enough else "undetermined",
        "gap": near and without and share_gap(near, without, _correlation(citing, others)),
        "p_corrected": None,
        "km_mean": mean,
        "km_median": median,
        "decisive": mean and mean.value < DECISIVE_KM,
    }


def _correlation(citing: pl.DataFrame, others: pl.DataFrame) -> float:
    """Correlate the two shares: an easy city has photos on both sides, and lifts both."""
    hit = within(NEAR_KM).cast(pl.Float64)
    first, second = (
        side.select("cluster", residual=hit - hit.mean())
        .group_by("cluster", maintain_order=True)
        .sum()
        for side in (citing, others)
    )
    both = first.join(second, on="cluster", maintain_order="left")
    together = both["residual"].dot(both["residual_right"]) or 0.0
    apart = sqrt(float((first["residual"] ** 2).sum()) * float((second["residual"] ** 2).sum()))
    # A few shared places can show a perfect correlation by chance.
    return min(together / apart, _HIGHEST_CORRELATION) if apart > 1e-9 else 0.0
