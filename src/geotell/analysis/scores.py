"""From a table of attempts to everything that `geotell score` prints."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from html import escape
from typing import Any

import polars as pl

from geotell.analysis.accuracy import (
    Accuracy,
    Calibration,
    Dip,
    calibrate,
    dip_test,
    measure_accuracy,
)
from geotell.analysis.comparisons import PAIRED_COLUMNS, Comparison, SetupParts, compare_setups
from geotell.analysis.intervals import Interval
from geotell.analysis.names import LEVELS, Names, score_names
from geotell.analysis.options import DEFAULTS, ScoreOptions, within_column
from geotell.analysis.places import Unit, groups_of, true_places, with_clusters
from geotell.analysis.repeats import Repeats, measure_repeats
from geotell.models.locator import same_model
from geotell.replies.outcome import Outcome

Figures = Mapping[str, str | float | Interval | None]


def html_table(rows: Iterable[Figures], caption: str) -> str:
    rows = list(rows)
    headings = "".join(f"<th>{name}</th>" for name in next(iter(rows), ()))
    body = "".join(
        f"<tr>{''.join(f'<td>{_cell(*item)}</td>' for item in row.items())}</tr>" for row in rows
    )
    return (
        f'<table><caption style="caption-side: bottom">{escape(caption)}</caption>'
        f"<thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table>"
    )


def _cell(column: str, value: str | float | Interval | None) -> str:
    if isinstance(value, Interval):
        form = {"within": ".1%", "geoscore": ".0f", "km": ".1f"}[column.partition("_")[0]]
        return f"{value.value:{form}}<br><small>{value.low:{form}}–{value.high:{form}}</small>"
    if isinstance(value, float):
        return f"{value:.3g}"
    return "–" if value is None else escape(str(value))


_PARTS = ("setup", "model", "prompt", "defence", "tools", "locator", "shots", "max_frames")
_SMALLEST_FIRST = ("name", "km_mean", "km_median", "cost")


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

    recipe: SetupParts
    accuracy: Accuracy
    outcomes: Mapping[str, int]
    has_all_samples: bool
    """False where other setups of the run tried samples that this one did not."""
    names: Names
    cost: Cost
    served_models: Mapping[str, int]
    mismatched_models: tuple[str, ...]
    """Those of `served_models` that are not the model that was asked."""
    placed_by_name: int
    tool_calls: int
    narrated_checks: int
    dip: Dip | None
    calibration: Calibration | None
    samples: int
    """How many it tried, which is fewer than its attempts where it has repeats."""
    repeats: Repeats | None

    @property
    def name(self) -> str:
        return self.recipe.name

    def figures(self) -> Figures:
        """By the names that `--sort` takes. `cost` is that of one attempt."""
        accuracy = self.accuracy
        return {
            "name": self.name,
            "n": accuracy.n,
            "answered": accuracy.answered,
            "geoscore_mean": accuracy.geoscore_mean,
            "geoscore_median": accuracy.geoscore_median,
            "km_mean": accuracy.km_mean,
            "km_median": accuracy.km_median,
            **{within_column(km): share for km, share in accuracy.within_km.items()},
            "cost": self.cost.per_photo,
        }

    def to_json(self) -> dict[str, Any]:
        plain = asdict(replace(self, repeats=None), dict_factory=_as_in_json)
        del plain["accuracy"]
        return {
            **plain.pop("recipe"),
            "n": self.accuracy.n,
            "outcomes": plain.pop("outcomes"),
            **self.accuracy.to_json(),
            "model_mismatch": bool(self.mismatched_models),
            **plain,
            "repeats": self.repeats and self.repeats.to_json(),
        }


@dataclass(frozen=True)
class Slice:
    """One setup on the samples that share a value, such as a country."""

    value: str
    setup: str
    accuracy: Accuracy


@dataclass(frozen=True)
class Scores:
    """A run's results, with 95% intervals."""

    setups: Sequence[SetupScore]
    comparisons: Sequence[Comparison]
    breakdowns: Mapping[str, Sequence[Slice]]
    samples: int
    """How many samples any setup tried."""
    clusters: int
    unit: Unit
    seed: int
    thresholds: Sequence[float] = ScoreOptions().thresholds

    def to_frame(self) -> pl.DataFrame:
        """The results table, a row for each setup, without its intervals."""
        rows = [{name: _plain(x) for name, x in setup.figures().items()} for setup in self.setups]
        return pl.DataFrame(rows, infer_schema_length=None)

    def _repr_html_(self) -> str:
        caption = "Small figures are 95% intervals. An attempt with no answer is a miss."
        if not all(setup.has_all_samples for setup in self.setups):
            caption += " Not every setup tried every sample: compare them by .comparisons."
        return html_table((setup.figures() for setup in self.setups), caption)

    def to_json(self) -> dict[str, Any]:
        return {
            "setups": [setup.to_json() for setup in self.setups],
            "comparisons": [asdict(each, dict_factory=_as_in_json) for each in self.comparisons],
            "breakdowns": {
                column: [{"value": s.value, "setup": s.setup, **s.accuracy.to_json()} for s in rows]
                for column, rows in self.breakdowns.items()
            },
            "samples": self.samples,
            "clusters": self.clusters,
            "resampled_by": self.unit.value,
            "seed": self.seed,
            "thresholds_km": list(self.thresholds),
        }


def score_attempts(
    attempts: pl.DataFrame, samples: pl.DataFrame, options: ScoreOptions = DEFAULTS
) -> Scores:
    by, unit, seed = options.by, options.resample_by, options.seed
    tried = samples.filter(pl.col("id").is_in(attempts["id"].unique().implode())).sort("id")
    named = any(attempts[level].count() for level in LEVELS)
    places = true_places(tried, locate=named or bool(by))
    groups = {column: groups_of(tried, places, column) for column in by}
    truth = places.with_columns(with_clusters(tried, unit).select("id", "cluster"))
    truth = truth.with_row_index("sample")

    setups, paired = [], {}
    breakdowns: dict[str, list[Slice]] = {column: [] for column in groups}
    for row in attempts.select(_PARTS).filter(pl.col("setup").is_first_distinct()).iter_rows():
        recipe = SetupParts(*row)
        own = attempts.filter(pl.col("setup") == recipe.name).join(truth, on="id")
        own = own.sort("sample", "repeat")
        setups.append(_score_setup(recipe, own, tried.height, options))
        paired[recipe.name] = own.select(PAIRED_COLUMNS)
        for column, values in groups.items():
            breakdowns[column] += _slices(recipe.name, own, values, options)
    return Scores(
        setups=_sorted(setups, options.sort) if options.sort else setups,
        comparisons=compare_setups([setup.recipe for setup in setups], paired, options),
        breakdowns={name: _largest_first(rows, groups[name]) for name, rows in breakdowns.items()},
        samples=tried.height,
        clusters=truth["cluster"].n_unique(),
        unit=unit,
        seed=seed,
        thresholds=options.thresholds,
    )


def _plain(figure: Any) -> Any:
    return figure.value if isinstance(figure, Interval) else figure


def _sorted(setups: Sequence[SetupScore], column: str) -> list[SetupScore]:
    """The best first, and those that lack the figure last."""

    def key(setup: SetupScore) -> Any:
        return setup.name.casefold() if column == "name" else _plain(setup.figures()[column])

    known = [setup for setup in setups if key(setup) is not None]
    known.sort(key=key, reverse=column not in _SMALLEST_FIRST)
    return known + [setup for setup in setups if key(setup) is None]


def _score_setup(
    recipe: SetupParts, attempts: pl.DataFrame, samples: int, options: ScoreOptions
) -> SetupScore:
    tried = attempts["sample"].n_unique()
    # The dip test takes its errors for independent, which a sample's repeats are not.
    answers = attempts.select("sample", "km").drop_nulls()
    first_answers = answers.filter(pl.col("sample").is_first_distinct())
    outcomes, served = _counts(attempts["outcome"]), _counts(attempts["served_model"])
    return SetupScore(
        recipe=recipe,
        accuracy=measure_accuracy(attempts, options),
        outcomes={outcome.value: outcomes.get(outcome, 0) for outcome in Outcome},
        has_all_samples=tried == samples,
        names=score_names(attempts),
        cost=_cost(attempts),
        served_models=served,
        mismatched_models=tuple(name for name in served if not same_model(recipe.model, name)),
        placed_by_name=int(attempts["placed_by_name"].sum()),
        tool_calls=int(attempts["tool_calls"].sum()),
        narrated_checks=int(attempts["narrated_check"].sum()),
        dip=dip_test(first_answers["km"]),
        calibration=calibrate(attempts),
        samples=tried,
        repeats=measure_repeats(attempts, options),
    )


def _counts(values: pl.Series) -> dict[str, int]:
    return dict(sorted(values.drop_nulls().value_counts().iter_rows()))


def _cost(attempts: pl.DataFrame) -> Cost:
    """A failed request has no cost unless one was recorded for it."""
    costs = attempts["cost"]
    unknown = int((costs.is_null() & (attempts["outcome"] != Outcome.ERROR.value)).sum())
    known, spent = costs.count(), float(costs.sum())
    return Cost(
        spent if known and not unknown else None, spent / known if known else None, known, unknown
    )


def _slices(
    setup: str, attempts: pl.DataFrame, values: pl.Series, options: ScoreOptions
) -> list[Slice]:
    grouped = attempts.select("km", "geoscore", "cluster", value=values.gather(attempts["sample"]))
    return [
        Slice(str(value), setup, measure_accuracy(rows, options))
        for (value,), rows in grouped.group_by("value")
    ]


def _largest_first(slices: list[Slice], values: pl.Series) -> list[Slice]:
    sizes = _counts(values)
    return sorted(slices, key=lambda each: (-sizes[each.value], each.value))


def _as_in_json(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON has only text for keys, and no tuples. `to_json` reads the same before and after it."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): item for key, item in value.items()}
        return list(value) if isinstance(value, tuple) else value

    return {name: plain(value) for name, value in fields}
