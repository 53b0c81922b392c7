"""Scores a stored run, or a data frame of guesses."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from geotell.analysis.columns import ATTEMPT_COLUMNS
from geotell.analysis.cues import Cues, summarise_cues
from geotell.analysis.options import ScoreOptions
from geotell.analysis.samples import select_attempts
from geotell.analysis.scores import Scores
from geotell.cues import offline
from geotell.cues.types import cues_in
from geotell.models.locator import is_another_model
from geotell.replies.outcome import Outcome
from geotell.runs.store.reader import Run
from geotell.support.errors import InputError

Labels = Mapping[int, Sequence[str] | None]
"""Cue types, by the key of their attempt."""


def score(run_folder: Any, *, truth: Any = None, **options: Any) -> Scores:
    """Score a run, finished or not, or a polars or pandas frame of guesses.

    A frame has the columns that `import_replies` reads, such as `id`, `lat` and `lon`, and may name
    its models in `setup` or `model`. It holds `true_lat` and `true_lon`, or `truth` is a dataset.

    `setups` keeps to those rows, `where` to the samples that meet conditions such as
    `"year>=2020"`, and `common=True` to those for which every setup has a result. `by` adds
    breakdowns by `continent`, `country` or any column of the dataset, with numbers in so many
    `bins`. `thresholds` are the distances of the shares in km, and `sort` names a column of the
    results, whose best row comes first. `resample_by` is `city`, `location` or `photo`: what the
    intervals treat as independent. `seed` seeds them.
    """
    given = ScoreOptions(**options)
    if isinstance(run_folder, str | PathLike):
        if truth is not None:
            raise InputError("A run holds its own truth. Give `truth` only with a data frame.")
        return _score_run(Path(run_folder), given)
    with TemporaryDirectory() as scratch:
        scores = _score_run(_imported(run_folder, truth, Path(scratch)), given)
        scores.cues()  # While the replies can still be read.
        return scores


def _score_run(folder: Path, options: ScoreOptions) -> Scores:
    with Run.open(folder, setups=options.setups) as run:
        scores = Scores(chosen_attempts(run, options), run.samples(), options)
    scores.cues = cache(partial(analyse_cues, folder, options))
    return scores


def analyse_cues(folder: Path, options: ScoreOptions) -> Cues:
    with Run.open(folder, setups=options.setups) as run:
        return cues_of(run, chosen_attempts(run, options), options)


def chosen_attempts(run: Run, options: ScoreOptions) -> pl.DataFrame:
    return select_attempts(attempts_to_score(run), run.samples(), options)


def attempts_to_score(run: Run) -> pl.DataFrame:
    """Read the attempts, and turn into errors those that a vendor answered with another model."""
    attempts = run.attempts()
    wrong = [
        (pl.col("model") == asked) & (pl.col("served_model") == served)
        for asked, served in attempts.select("model", "served_model").unique().drop_nulls().rows()
        if is_another_model(asked, served)
    ]
    failed = dict.fromkeys(("lat", "lon", "km", "cues")) | {"outcome": Outcome.ERROR.value}
    return attempts.with_columns(
        pl.when(pl.any_horizontal(False, *wrong)).then(pl.lit(value)).otherwise(name).alias(name)
        for name, value in failed.items()
    )


def cues_of(
    run: Run, attempts: pl.DataFrame, options: ScoreOptions, late: Labels | None = None
) -> Cues:
    """Analyse the cues. Unlabelled replies get the labels in `late`, or else the offline rules'."""
    classifier, warning = run.cue_classifier or offline.NAME, ""
    if classifier == offline.NAME:
        texts = run.reasonings(only_unlabelled=True) if late is None else ()
        late = late or {key: cues_in(offline.classify(text)) for key, _, text in texts}
        schema = {name: ATTEMPT_COLUMNS[name] for name in ("attempt", "cues")}
        attempts = attempts.update(pl.DataFrame([[*late], [*late.values()]], schema), on="attempt")
    elif missing := sum(run.unlabelled().values()):
        warning = (
            f"The {classifier} has not labelled {missing:,} of the replies that give reasons, so "
            "their cues count nowhere. “geotell cues --judge” does the rest."
        )
    return Cues(tuple(summarise_cues(attempts, run.samples(), options)), classifier, warning)


def _imported(guesses: Any, truth: Any, scratch: Path) -> Path:
    """Store a frame as a run, so that it is read exactly as a file of guesses is."""
    from geotell.runs.importing.storing import import_replies

    try:
        frame = pl.DataFrame(guesses)
    except (TypeError, ValueError) as error:
        raise InputError(f"score takes a run's folder or a data frame: {error}") from None
    setup = next((name for name in ("setup", "model") if name in frame), None)
    if truth is None:
        if not {"true_lat", "true_lon"} <= set(frame.columns) or (setup and "id" not in frame):
            raise InputError(
                "The frame needs the columns true_lat and true_lon, and id if it names setups. "
                "Or give a dataset as `truth`."
            )
        frame = frame if "id" in frame else frame.with_row_index("id")
        varies = frame.select((pl.all().n_unique().over("id") > 1).any()).row(0, named=True)
        own = [n for n in frame.columns if not varies[n] and n not in ATTEMPT_COLUMNS]
        truth = frame.select("id", "true_lat", "true_lon", *own).unique(maintain_order=True)
    if not isinstance(truth, str | PathLike):
        pl.DataFrame(truth).write_parquet(truth := scratch / "truth.parquet")
    for rows in frame.partition_by(setup) if setup else [frame]:
        model = str(rows[setup][0]) if setup else "guesses"
        import_replies(truth, rows, model=model, out=scratch / "run")
    return scratch / "run"
