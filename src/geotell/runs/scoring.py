"""Scores a stored run."""

from collections.abc import Sequence
from pathlib import Path

from geotell.analysis.clusters import Unit
from geotell.analysis.options import ScoreOptions
from geotell.analysis.scores import Scores, score_attempts
from geotell.geo.point import THRESHOLDS_KM
from geotell.runs.store.reader import Run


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
        return score_attempts(run.attempts(), run.samples(), options)
