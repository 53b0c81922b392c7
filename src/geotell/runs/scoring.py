"""Scores a stored run."""

from collections.abc import Sequence
from pathlib import Path

from geotell.analysis.clusters import Unit
from geotell.analysis.options import ScoreOptions
from geotell.analysis.scores import Scores, score_attempts
from geotell.runs.store.reader import Run


def score(
    run_folder: Path | str, *, seed: int = 0, by: Sequence[str] = (), resample_by: str = Unit.CITY
) -> Scores:
    """The results of a run, finished or not.

    `by` adds breakdowns by `continent`, `country` or any column of the dataset. `resample_by` is
    `city`, `location` or `photo`: what the intervals treat as independent.
    """
    options = ScoreOptions.checked(seed=seed, by=by, resample_by=resample_by)
    with Run.open(run_folder) as run:
        return score_attempts(run.attempts(), run.samples(), options)
