"""A run's results as data: each setup's measures, the breakdowns and the ranking."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import polars as pl

from geotell.analysis import accuracy as measures
from geotell.analysis.comparisons import Comparison, ComparisonKind, SetupParts, plainest
from geotell.analysis.cues import Cues
from geotell.analysis.names import Names, score_names
from geotell.analysis.options import ScoreOptions
from geotell.models.locator import same_model
from geotell.replies.outcome import Outcome

MARKS = {
    "†": "Tried only some of the samples, so only paired tests can compare it with the others.",
    "‡": "Model mismatch: the service says that another model answered.",
    "§": "Incomplete: attempts that ended in an error are left out.",
}


@dataclass(frozen=True)
class Cost:
    """In US dollars. None is unknown, which is not 0."""

    total: float | None
    per_photo: float | None
    """The mean over the attempts whose cost is known."""
    known: int
    unknown: int


@dataclass(frozen=True)
class SetupScore:
    """One row of the results table."""

    parts: SetupParts
    accuracy: measures.Accuracy
    outcomes: Mapping[str, int]
    has_all_samples: bool
    """False where other setups of the run tried samples that this one did not."""
    names: Names
    cost: Cost
    price: measures.Price
    served_models: Mapping[str, int]
    mismatched_models: tuple[str, ...]
    """Those of `served_models` that are not the model that was asked."""
    placed_by_name: int
    tool_calls: int
    narrated_checks: int
    dip: measures.Dip | None
    calibration: measures.Calibration | None
    confidence: Sequence[measures.ConfidenceLevel]
    samples: int
    """How many it tried, which is fewer than its attempts where it has repeats."""
    repeats: measures.Repeats | None

    @property
    def name(self) -> str:
        return self.parts.name

    def marks(self, errors: int) -> str:
        """The MARKS that follow its name in a row that leaves out so many errors."""
        applies = (not self.has_all_samples, self.mismatched_models, errors)
        return f" {''.join(m for m, does in zip(MARKS, applies, strict=True) if does)}".rstrip()

    @property
    def label(self) -> str:
        """Its name with all that a reader of a figure must know to compare it."""
        accuracy, refused = self.accuracy, self.outcomes[Outcome.REFUSED]
        misses = {"refused": refused, "unanswered": accuracy.n - accuracy.answered - refused}
        counts = errors_text(accuracy.errors)
        counts += "".join(f", {count:,} {what}" for what, count in misses.items() if count)
        return f"{self.name}{self.marks(accuracy.errors)} (n={accuracy.n:,}{counts})"

    def to_json(self) -> dict[str, Any]:
        plain = _as_json(vars(self))
        first = plain.pop("parts") | plain.pop("accuracy")
        return {**first, "model_mismatch": bool(self.mismatched_models), **plain}


@dataclass(frozen=True)
class Slice:
    """One setup on the samples that share a value, such as a country."""

    value: str
    setup: str
    accuracy: measures.Accuracy


@dataclass(frozen=True)
class Results:
    """All that the tables and figures are made from."""

    setups: Sequence[SetupScore]
    comparisons: Sequence[Comparison]
    breakdowns: Mapping[str, Sequence[Slice]]
    samples: int
    """How many samples any setup tried."""
    clusters: int
    options: ScoreOptions
    cues: Callable[[], Cues] = field(default=Cues, compare=False, repr=False)
    """Called only for the cue table, as it may have to read every reply."""

    def setup(self, name: str) -> SetupScore:
        return next(setup for setup in self.setups if setup.name == name)

    def of_kind(self, kind: ComparisonKind) -> list[Comparison]:
        return [each for each in self.comparisons if each.kind is kind]

    def leads(self) -> dict[tuple[str, str], Comparison]:
        """By the name of the setup that is ahead, then that of the one behind."""
        return {(each.setup, each.against): each for each in self.of_kind(ComparisonKind.LEAD)}

    def best_first(self) -> list[SetupScore]:
        """The setups that have any result, by mean GeoScore."""
        means = {s.name: mean.value for s in self.setups if (mean := s.accuracy.geoscore_mean)}
        return [self.setup(name) for name in sorted(means, key=lambda name: (-means[name], name))]

    def ranking(self) -> list[SetupScore]:
        """Each model in its plainest setup, the best GeoScore first.

        One that tried only easy samples must not gain by it, so none stays just above a model that
        beats it on the samples that they share.
        """
        leads = self.leads()
        # Among equally plain setups the comparisons chose by the order of the run, not of `--sort`.
        compared = {name for pair in leads for name in pair}
        models = {self.setup(name).parts.locator for name in compared}
        rest = [s.parts for s in self.setups if s.accuracy.n and s.parts.locator not in models]
        ranked = [s for s in self.best_first() if s.name in compared or s.parts in plainest(rest)]
        for end in range(1, len(ranked)):
            place = end
            while place and (ranked[place].name, ranked[place - 1].name) in leads:
                ranked[place - 1], ranked[place] = ranked[place], ranked[place - 1]
                place -= 1
        return ranked

    def to_json(self) -> dict[str, Any]:
        return {
            "setups": [setup.to_json() for setup in self.setups],
            "comparisons": _as_json(self.comparisons),
            "breakdowns": {
                column: [{"value": s.value, "setup": s.setup, **s.accuracy.to_json()} for s in rows]
                for column, rows in self.breakdowns.items()
            },
            "samples": self.samples,
            "clusters": self.clusters,
            "resampled_by": self.options.resample_by.value,
            "seed": self.options.seed,
            "thresholds_km": list(self.options.thresholds),
            "where": list(self.options.where),
            "common": self.options.common,
        }


def errors_text(errors: int, template: str = ", {}") -> str:
    return template.format(f"{errors:,} error{'s' * (errors > 1)}") if errors else ""


def score_setup(
    parts: SetupParts, attempts: pl.DataFrame, samples: int, options: ScoreOptions
) -> SetupScore:
    """`samples` is how many the whole run tried."""
    tried, scored = attempts["sample"].n_unique(), measures.without_errors(attempts)
    # The dip test takes its errors for independent, which a sample's repeats are not.
    answers = attempts.select("sample", "km").drop_nulls()
    first_answers = answers.filter(pl.col("sample").is_first_distinct())
    outcomes, served = _counts(attempts["outcome"]), _counts(attempts["served_model"])
    # A failed request has no cost unless one was recorded for it.
    known, unknown = attempts["cost"].count(), scored["cost"].null_count()
    spent = float(attempts["cost"].sum())
    total, each = spent if known and not unknown else None, spent / known if known else None
    return SetupScore(
        parts=parts,
        accuracy=measures.measure_accuracy(attempts, options),
        outcomes={outcome.value: outcomes.get(outcome, 0) for outcome in Outcome},
        has_all_samples=tried == samples,
        names=score_names(scored),
        cost=Cost(total, each, known, unknown),
        price=measures.measure_price(scored, options.seed),
        served_models=served,
        mismatched_models=tuple(name for name in served if not same_model(parts.model, name)),
        placed_by_name=int(attempts["placed_by_name"].sum()),
        tool_calls=int(attempts["tool_calls"].sum()),
        narrated_checks=int(attempts["narrated_check"].sum()),
        dip=measures.dip_test(first_answers["km"]),
        calibration=measures.calibrate(scored),
        confidence=measures.confidence_levels(scored, options),
        samples=tried,
        repeats=measures.measure_repeats(scored, options),
    )


def _counts(values: pl.Series) -> dict[str, int]:
    return dict(sorted(values.drop_nulls().value_counts().iter_rows()))


def _as_json(value: Any) -> Any:
    """JSON has only text for keys, and no tuples. `to_json` reads the same before and after it."""
    if isinstance(value, measures.Accuracy):
        return value.to_json()
    if is_dataclass(value):
        return {each.name: _as_json(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    return list(map(_as_json, value)) if isinstance(value, list | tuple) else value
