"""Scores a table of attempts, and hands out the results as named tables."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from geotell.analysis.accuracy import measure_accuracy
from geotell.analysis.comparisons import PAIRED_COLUMNS, SetupParts, compare_setups
from geotell.analysis.cues import Cues
from geotell.analysis.names import LEVELS
from geotell.analysis.options import DEFAULTS, ScoreOptions, column_name
from geotell.analysis.places import true_places, with_clusters
from geotell.analysis.results import Results, SetupScore, Slice, score_setup
from geotell.analysis.slicing import groups_of, select_attempts
from geotell.analysis.table import Table, number_of
from geotell.analysis.tables import table_makers
from geotell.support.errors import InputError

_PARTS = ("setup", "model", "prompt", "defence", "tools", "locator", "shots", "max_frames")
_SMALLEST_FIRST = ("name", "km_mean", "km_median", "cost")


class Scores(Results):
    """A run's results, with 95% intervals."""

    def table(self, name: str = "results") -> Table:
        """One table, by the name that `score --table` takes. A notebook displays it."""
        makers = table_makers(self)
        wanted = "_".join(str(name).lower().replace("-", " ").split())
        if wanted not in makers:
            raise InputError(
                f"There is no table '{name}'. Choose {', '.join(makers)}. "
                "A table by_COLUMN needs --by COLUMN."
            )
        return makers[wanted]()

    def tables(self, names: Sequence[str] = ("all",), columns: Sequence[str] = ()) -> list[Table]:
        """Those of the named tables that have rows, and any of `columns` if these are given."""
        names = list(table_makers(self)) if "all" in map(str.lower, names) else names
        tables = [table for table in map(self.table, names) if table.rows]
        if not (columns and tables):
            return tables
        known = list(dict.fromkeys(column.name for table in tables for column in table.columns))
        chosen = [column_name(given, known) for given in columns]
        return [t.select(chosen) for t in tables if any(c.name in chosen for c in t.columns)]

    def to_frame(self, table: str = "results") -> pl.DataFrame:
        """Any table as a data frame. An estimate X comes with X_low and X_high."""
        return self.table(table).to_frame()

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def score_attempts(
    attempts: pl.DataFrame,
    samples: pl.DataFrame,
    options: ScoreOptions = DEFAULTS,
    cues: Callable[[], Cues] = Cues,
) -> Scores:
    attempts = select_attempts(attempts, samples, options)
    tried = samples.join(attempts, on="id", how="semi").sort("id")
    named = any(attempts[level].count() for level in LEVELS)
    places = true_places(tried, locate=named or bool(options.by))
    groups = {column: groups_of(tried, places, column, options.bins) for column in options.by}
    truth = places.with_columns(with_clusters(tried, options.resample_by).select("id", "cluster"))
    truth = truth.with_row_index("sample")

    setups, paired = [], {}
    breakdowns: dict[str, list[Slice]] = {column: [] for column in groups}
    for row in attempts.select(_PARTS).filter(pl.col("setup").is_first_distinct()).iter_rows():
        parts = SetupParts(*row)
        own = attempts.filter(pl.col("setup") == parts.name).join(truth, on="id")
        own = own.sort("sample", "repeat")
        setups.append(score_setup(parts, own, tried.height, options))
        paired[parts.name] = own = own.select(PAIRED_COLUMNS)
        for column, values in groups.items():
            grouped = own.with_columns(value=values.gather(own["sample"])).group_by("value")
            breakdowns[column] += [
                Slice(value, parts.name, measure_accuracy(rows, options))
                for (value,), rows in grouped
            ]
    for column, values in groups.items():
        order = {value: place for place, value in enumerate(values.unique().sort())}
        breakdowns[column].sort(key=lambda each: order[each.value])
    return Scores(
        setups=_sorted(setups, options.sort) if options.sort else setups,
        comparisons=compare_setups([setup.parts for setup in setups], paired, options),
        breakdowns=breakdowns,
        samples=tried.height,
        clusters=truth["cluster"].n_unique(),
        options=options,
        cues=cues,
    )


def _sorted(setups: Sequence[SetupScore], column: str) -> list[SetupScore]:
    """The best first, and those that lack the figure last."""

    def key(setup: SetupScore) -> Any:
        others = {"name": setup.name.casefold(), "cost": setup.cost.per_photo}
        return number_of((setup.accuracy.values() | others)[column])

    known = [setup for setup in setups if key(setup) is not None]
    known.sort(key=key, reverse=column not in _SMALLEST_FIRST)
    return known + [setup for setup in setups if key(setup) is None]
