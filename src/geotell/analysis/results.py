"""A run's results as data: each setup's measures, the breakdowns and the ranking."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from geotell.analysis import accuracy as measures
from geotell.analysis.accuracy import Accuracy, Record
from geotell.analysis.comparisons import (
    PAIRED_COLUMNS,
    Comparison,
    Kind,
    SetupParts,
    compare_setups,
    plainest,
)
from geotell.analysis.cues import Cues
from geotell.analysis.names import LEVELS, score_names
from geotell.analysis.options import ScoreOptions, within_column
from geotell.analysis.samples import HAS_RESULT, groups_of, true_places, with_clusters
from geotell.analysis.table import Row, number_of
from geotell.models.locator import same_model
from geotell.replies.outcome import Outcome

MARKS = {
    "†": "Tried only some of the samples, so only paired tests can compare it with the others.",
    "‡": "Model mismatch: the service says that another model answered.",
    "§": "Incomplete: attempts that ended in an error are left out.",
}

_PARTS = ("setup", "model", "prompt", "defence", "tools", "locator", "shots", "max_frames")
_SMALLEST_FIRST = ("name", "km_mean", "km_median", "cost")


class SetupScore:
    """One row of the results table. Its attributes are the fields of `score --json`."""

    def __init__(self, attempts: pl.DataFrame, run_samples: int, options: ScoreOptions) -> None:
        tried, scored = attempts["sample"].n_unique(), attempts.filter(HAS_RESULT)
        outcomes, served = (
            dict(sorted(attempts[name].drop_nulls().value_counts().iter_rows()))
            for name in ("outcome", "served_model")
        )
        # The dip test takes its errors for independent, which a sample's repeats are not.
        answers = attempts.select("sample", "km").drop_nulls()
        first_answers = answers.filter(pl.col("sample").is_first_distinct())
        # A failed request has no cost unless one was recorded for it. An unknown cost is not 0.
        known, unknown = attempts["cost"].count(), scored["cost"].null_count()
        spent = float(attempts["cost"].sum())
        total = spent if known and not unknown else None
        per_photo = spent / known if known else None

        self.parts = SetupParts(*attempts.select(_PARTS).row(0))
        self.name = self.parts.name
        self.accuracy = Accuracy(attempts, options)
        mismatched = [name for name in served if not same_model(self.parts.model, name)]
        self.model_mismatch = bool(mismatched)
        self.outcomes = {outcome.value: outcomes.get(outcome, 0) for outcome in Outcome}
        self.has_all_samples = tried == run_samples
        self.names = score_names(scored)
        self.cost = {"total": total, "per_photo": per_photo, "known": known, "unknown": unknown}
        self.price = measures.measure_price(scored, options.seed)
        self.served_models, self.mismatched_models = served, mismatched
        self.placed_by_name = int(scored["placed_by_name"].sum())
        self.tool_calls = int(attempts["tool_calls"].sum())
        self.narrated_checks = int(attempts["narrated_check"].sum())
        self.dip = measures.dip_test(first_answers["km"])
        self.calibration = measures.calibrate(scored)
        self.confidence = measures.confidence_levels(scored, options)
        self.samples = tried
        self.repeats = measures.measure_repeats(scored, options)

    def marks(self, errors: int) -> str:
        """Return the MARKS to print after the name, in a row that leaves out `errors` attempts."""
        applies = (not self.has_all_samples, self.model_mismatch, errors)
        return f" {''.join(m for m, does in zip(MARKS, applies, strict=True) if does)}".rstrip()

    @property
    def label(self) -> str:
        """The name for a legend, with marks, n and the counts of errors and non-answers."""
        accuracy, refused = self.accuracy, self.outcomes[Outcome.REFUSED]
        misses = {"refused": refused, "unanswered": accuracy.n - accuracy.answered - refused}
        counts = errors_text(accuracy.errors)
        counts += "".join(f", {count:,} {what}" for what, count in misses.items() if count)
        return f"{self.name}{self.marks(accuracy.errors)} (n={accuracy.n:,}{counts})"

    def to_json(self) -> Record:
        rest = {name: v for name, v in vars(self).items() if name not in ("parts", "accuracy")}
        return vars(self.parts) | self.accuracy.to_json() | rest


class Results:
    """A run's measures, comparisons and breakdowns, from which the tables and figures are made.

    `by` names the breakdowns, in place of those in `options`.
    """

    def __init__(
        self, attempts: pl.DataFrame, samples: pl.DataFrame, options: ScoreOptions, *by: str
    ) -> None:
        tried, by = samples.join(attempts, on="id", how="semi").sort("id"), by or options.by
        places = true_places(tried, locate=bool(by) or any(attempts[n].count() for n in LEVELS))
        groups = {column: groups_of(tried, places, column, options.bins) for column in by}
        truth = places.hstack(with_clusters(tried, options.resample_by).select("id", "cluster"))
        truth = truth.with_row_index("sample")
        self.options = options
        self.cues: Callable[[], Cues] = Cues
        """Analyses the cues on demand, as that is slow. The caller sets it, having the replies."""
        self.samples, self.clusters = tried.height, truth["cluster"].n_unique()
        self.setups: list[SetupScore] = []
        paired = {}
        for name in attempts["setup"].unique(maintain_order=True):
            own = attempts.filter(setup=name).join(truth, on="id").sort("sample", "repeat")
            self.setups.append(SetupScore(own, self.samples, options))
            paired[name] = own.select(PAIRED_COLUMNS)
        self.comparisons = compare_setups([s.parts for s in self.setups], paired, options)
        self._plainest = plainest([setup.parts for setup in self.setups if setup.accuracy.n])
        self.breakdowns = {c: _break_down(paired, values, options) for c, values in groups.items()}
        if options.sort:
            self.setups = _sorted(self.setups, options.sort)

    def setup(self, name: str) -> SetupScore:
        return next(setup for setup in self.setups if setup.name == name)

    def of_kind(self, kind: Kind) -> list[Comparison]:
        return [each for each in self.comparisons if each.kind == kind]

    def leads(self) -> dict[tuple[str, str], Comparison]:
        """Return the leads by the name of the setup that is ahead, then that of the one behind."""
        return {(each.setup, each.against): each for each in self.of_kind("lead")}

    def best_first(self) -> list[SetupScore]:
        """Sort the setups that have any result by mean GeoScore."""
        scored = [setup for setup in self.setups if setup.accuracy.n]
        return sorted(scored, key=lambda s: (-number_of(s.accuracy.geoscore_mean), s.name))

    def ranking(self) -> list[SetupScore]:
        """Rank each model in its plainest setup, the best GeoScore first.

        A model that tried only easy samples must not gain by it, so a model moves above a neighbour
        that it beats on the samples that they share.
        """
        leads = self.leads()
        ranked = [setup for setup in self.best_first() if setup.parts in self._plainest]
        for end in range(1, len(ranked)):
            place = end
            while place and (ranked[place].name, ranked[place - 1].name) in leads:
                ranked[place - 1], ranked[place] = ranked[place], ranked[place - 1]
                place -= 1
        return ranked

    def to_json(self) -> Record:
        """Return what `score --json` prints."""
        whole = {
            "setups": self.setups,
            "comparisons": self.comparisons,
            "breakdowns": {
                column: [
                    {"value": v, "setup": s, **each.to_json()} for (v, s), each in rows.items()
                ]
                for column, rows in self.breakdowns.items()
            },
            "samples": self.samples,
            "clusters": self.clusters,
            "resampled_by": self.options.resample_by,
            "seed": self.options.seed,
            "thresholds_km": self.options.thresholds,
            "where": self.options.where,
            "common": self.options.common,
        }
        text = json.dumps(
            whole, default=lambda v: v.to_json() if hasattr(v, "to_json") else vars(v)
        )
        return dict(json.loads(text))


def errors_text(errors: int, template: str = ", {}") -> str:
    return template.format(f"{errors:,} error{'s' * (errors > 1)}") if errors else ""


def as_row(figures: Row) -> Record:
    """Add a figure for each distance of `within_km`, under the name of its column."""
    return {**figures, **{within_column(k): v for k, v in figures.get("within_km", {}).items()}}


def _break_down(
    attempts: dict[str, pl.DataFrame], groups: pl.Series, options: ScoreOptions
) -> dict[tuple[str, str], Accuracy]:
    """Measure each setup on each group of samples. The keys are the group, then the setup."""
    found = {
        (group, setup): Accuracy(rows, options)
        for setup, own in attempts.items()
        for (group,), rows in own.group_by(groups.gather(own["sample"]).alias("group"))
    }
    return {
        (g, s): found[g, s] for g in groups.unique().sort() for s in attempts if (g, s) in found
    }


def _sorted(setups: Sequence[SetupScore], column: str) -> list[SetupScore]:
    """Sort setups by a column: the best first, and those with no value last."""

    def key(setup: SetupScore) -> Any:
        others = {"name": setup.name.casefold(), "cost": setup.cost["per_photo"]}
        return number_of((as_row(vars(setup.accuracy)) | others)[column])

    known = [setup for setup in setups if key(setup) is not None]
    known.sort(key=key, reverse=column not in _SMALLEST_FIRST)
    return known + [setup for setup in setups if key(setup) is None]
