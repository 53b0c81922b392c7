"""Made-up samples and attempts, with errors of a chosen size."""

import polars as pl

from geotell.analysis.columns import ATTEMPT_COLUMNS, SAMPLE_COLUMNS
from geotell.analysis.options import ScoreOptions
from geotell.analysis.samples import select_attempts
from geotell.analysis.scores import Scores
from geotell.geo.point import geoscore


def made_up_samples(count, **columns):
    """Samples in France, each at its own location. A column is a list, or one value for all."""
    plain = {
        "id": [f"s{index:04}" for index in range(count)],
        "true_lat": [45 + index // 100 / 20 for index in range(count)],
        "true_lon": [index % 100 / 20 for index in range(count)],
        "true_country": "FR",
    }
    return _frame(count, SAMPLE_COLUMNS, plain | columns)


def made_up_attempts(setup, results, **columns):
    """Each result is an error in km, or the name of an outcome other than `answered`."""
    errors = [None if isinstance(result, str) else float(result) for result in results]
    model, _, defence = setup.partition(" [")[0].partition(" {")[0].partition(" +")
    plain = {
        "id": [f"s{index:04}" for index in range(len(results))],
        "setup": setup,
        "model": model,
        "prompt": "stepwise",
        "defence": defence or "none",
        "tools": "",
        "outcome": [result if isinstance(result, str) else "answered" for result in results],
        "km": errors,
        "geoscore": [0.0 if km is None else geoscore(km) for km in errors],
        "placed_by_name": False,
        "tool_calls": 0,
        "narrated_check": False,
        "repeat": 0,
        "frames": 1,
        "locator": model,
        "shots": 0,
    }
    return _frame(len(results), ATTEMPT_COLUMNS, plain | columns)


def score_attempts(attempts, samples, options=None):
    """What `score` does once it has read a run."""
    options = options or ScoreOptions()
    return Scores(select_attempts(attempts, samples, options), samples, options)


def _frame(count, schema, columns):
    return pl.DataFrame(
        pl.Series(name, value if isinstance(value, list) else [value] * count, schema.get(name))
        for name, value in (dict.fromkeys(schema) | columns).items()
    )
