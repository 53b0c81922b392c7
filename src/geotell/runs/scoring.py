"""Scores a stored run."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from geotell.analysis.options import ScoreOptions
from geotell.analysis.places import Unit
from geotell.analysis.scores import Scores, score_attempts
from geotell.cues.stages import claims_map_check
from geotell.geo.point import THRESHOLDS_KM
from geotell.runs.store.reader import Run

_TEXTS_AT_A_TIME = 500


def score(
    run_folder: Path | str,
    *,
    seed: int = 0,
    by: Sequence[str] = (),
    resample_by: str = Unit.CITY,
    setups: Sequence[str] = (),
    thresholds: Sequence[float] | str = THRESHOLDS_KM,
    sort: str | None = None,
) -> Scores:
    """The results of a run, finished or not.

    `by` adds breakdowns by `continent`, `country` or any column of the dataset. `resample_by` is
    `city`, `location` or `photo`: what the intervals treat as independent. `setups` keeps to those
    rows, `thresholds` are the distances of the shares in km, and `sort` names a column of
    `Scores.to_frame`, whose best row comes first.
    """
    options = ScoreOptions.checked(
        seed=seed, by=by, resample_by=resample_by, setups=setups, thresholds=thresholds, sort=sort
    )
    with Run.open(run_folder, setups=options.setups) as run:
        return score_attempts(attempts_to_score(run), run.samples(), options)


def attempts_to_score(run: Run) -> pl.DataFrame:
    """Version 0.1 also flagged replies that claim no check, so each stored flag is confirmed."""
    attempts = run.attempts()
    flagged = attempts.select("attempt", "narrated_check").filter("narrated_check")["attempt"]
    confirmed = [
        key
        for start in range(0, len(flagged), _TEXTS_AT_A_TIME)
        for key, texts in run.details(flagged[start : start + _TEXTS_AT_A_TIME]).items()
        if claims_map_check(f"{texts.reasoning}\n{texts.reply}")
    ]
    return attempts.with_columns(narrated_check=pl.col("attempt").is_in(confirmed))
