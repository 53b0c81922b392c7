"""How often each type of cue is cited, and how close the attempts that cite it come.

All of it is association. Only masking a cue can show that it causes anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from math import erfc, sqrt
from statistics import NormalDist
from typing import Any

import polars as pl

from geotell.analysis.accuracy import FARTHEST_KM, Rate, rate_of, within, without_errors
from geotell.analysis.intervals import ALPHA, Clusters, Interval, holm, share_gap
from geotell.analysis.options import NEAR_KM
from geotell.analysis.places import Unit, with_clusters
from geotell.cues.types import CUE_TYPES
from geotell.replies.outcome import Outcome

DECISIVE_KM = 100
FEWEST_ATTEMPTS = 20
FEWEST_PLACES = 10
_HIGHEST_CORRELATION = 0.8
_ESTIMATES = ("frequency", "within_", "gap", "km_")


class Association(StrEnum):
    """How attempts that cite a cue fare beside those that do not."""

    CLOSER = "closer"
    FARTHER = "farther"
    NOT_CLEAR = "not clear"
    UNDETERMINED = "undetermined"
    """Too few attempts or places on one side."""


@dataclass(frozen=True)
class CueRow:
    """One type of cue in one setup's labelled attempts."""

    setup: str
    cue: str
    frequency: Rate
    km_mean: Interval | None
    km_median: Interval | None
    decisive: bool | None
    """The paper's rule: a mean error under 100 km."""
    near_with: Rate | None
    """Within 25 km, among the attempts that cite the cue. No answer is a miss."""
    near_without: Rate | None
    gap: Interval | None
    p_corrected: float | None = None
    """That there is no gap, corrected for the types tested in this setup."""
    association: Association = Association.UNDETERMINED
    errors: int = 0
    """The setup's attempts that ended in an error."""

    def values(self) -> dict[str, Any]:
        """By the names of the table's columns."""
        return {
            "cue": self.cue,
            "n": self.frequency.hits,
            "frequency": self.frequency.share,
            "within_25_km_with": self.near_with and self.near_with.share,
            "within_25_km_without": self.near_without and self.near_without.share,
            "association": self.association.value,
        } | {
            n: getattr(self, n) for n in ("gap", "p_corrected", "km_mean", "km_median", "decisive")
        }


@dataclass(frozen=True)
class Cues:
    """A run's cue analysis."""

    rows: Sequence[CueRow] = ()
    classifier: str = ""
    warning: str = ""
    """Says which replies have no labels, if any."""


def summarise_cues(
    attempts: pl.DataFrame, samples: pl.DataFrame, seed: int = 0, unit: Unit = Unit.CITY
) -> list[CueRow]:
    """All 16 types for each setup that has labelled attempts."""
    labelled = without_errors(attempts).select("id", "setup", "km", "cues").drop_nulls("cues")
    clusters = with_clusters(samples.sort("id"), unit).select("id", "cluster")
    rows: list[CueRow] = []
    for (setup,), own in labelled.group_by("setup", maintain_order=True):
        errors = attempts.filter(setup=setup, outcome=Outcome.ERROR.value).height
        found = _rows_of(setup, own.join(clusters, on="id").sort("id", "km"), seed)
        rows += [replace(row, errors=errors) for row in found]
    return rows


def cues_to_json(rows: Sequence[CueRow]) -> list[dict[str, Any]]:
    """The rows, grouped by setup."""
    setups: dict[str, dict[str, Any]] = {}
    for row in rows:
        setup = setups.setdefault(row.setup, {"name": row.setup, "n": row.frequency.n, "cues": []})
        values = row.values()
        estimates = {n: e for n, e in values.items() if n.startswith(_ESTIMATES)}
        intervals = {name: e and [e.low, e.high] for name, e in estimates.items()}
        plain = {name: e and e.value for name, e in estimates.items()}
        setup["cues"].append(values | plain | {"intervals": intervals})
    return list(setups.values())


def _rows_of(setup: str, attempts: pl.DataFrame, seed: int) -> list[CueRow]:
    rows: dict[str, CueRow] = {}
    tested: dict[str, Interval] = {}
    clusters = Clusters(attempts["cluster"])
    for cue in CUE_TYPES:
        cited = attempts["cues"].list.contains(cue)
        citing, others = (attempts.drop("cues").filter(side) for side in (cited, ~cited))
        frequency = Rate(citing.height, attempts.height, clusters.share(cited))
        row = rows[cue] = _row(setup, cue, frequency, citing, others, seed)
        if row.gap and _is_enough(citing) and _is_enough(others):
            tested[cue] = row.gap
    corrected = holm([_p_value(gap) for gap in tested.values()])
    for (cue, gap), p in zip(tested.items(), corrected, strict=True):
        direction = Association.CLOSER if gap.value > 0 else Association.FARTHER
        association = direction if p < ALPHA else Association.NOT_CLEAR
        rows[cue] = replace(rows[cue], p_corrected=p, association=association)
    return list(rows.values())


def _row(
    setup: str, cue: str, frequency: Rate, citing: pl.DataFrame, others: pl.DataFrame, seed: int
) -> CueRow:
    answers = citing.drop_nulls("km")
    mean = median = None
    if answers.height:
        clusters = Clusters(answers["cluster"])
        mean = clusters.mean(answers["km"], FARTHEST_KM, seed)
        median = clusters.median(answers["km"], FARTHEST_KM)
    near_with, near_without = (rate_of(side, within(NEAR_KM)) for side in (citing, others))
    gap = None
    if near_with and near_without:
        gap = share_gap(near_with.share, near_without.share, _correlation(citing, others))
    decisive = mean.value < DECISIVE_KM if mean else None
    return CueRow(setup, cue, frequency, mean, median, decisive, near_with, near_without, gap)


def _correlation(citing: pl.DataFrame, others: pl.DataFrame) -> float:
    """Of the two shares: an easy city has photos on both sides, and lifts both."""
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


def _is_enough(side: pl.DataFrame) -> bool:
    return side.height >= FEWEST_ATTEMPTS and side["cluster"].n_unique() >= FEWEST_PLACES


def _p_value(gap: Interval) -> float:
    """From the arm of the interval that faces zero, so that the two agree (Altman and Bland)."""
    arm = gap.value - gap.low if gap.value > 0 else gap.high - gap.value
    z = NormalDist().inv_cdf(1 - ALPHA / 2) * abs(gap.value) / arm if arm else 0.0
    return erfc(z / sqrt(2))
