"""The street views that training is measured on, in two halves 25 km apart."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import geotell
from benchmarks.harness import SHARED_DATA

STREET_VIEWS = SHARED_DATA / "photos" / "jay2025" / "manifest.csv"
APART_KM = 25


@contextmanager
def work_folder() -> Iterator[Path]:
    """Holds split/train.csv and split/test.csv. Set BENCHMARK_FOLDER to keep and resume it."""
    with TemporaryDirectory() as scratch:
        folder = Path(os.environ.get("BENCHMARK_FOLDER", scratch))
        if not (folder / "split").exists():
            geotell.split_dataset(STREET_VIEWS, folder / "split", test=0.5, apart_km=APART_KM)
        yield folder


def geoscores(run: Path, setup: str) -> np.ndarray:
    with geotell.Run.open(run, setups=setup) as opened:
        return opened.attempts()["geoscore"].to_numpy()


def with_interval(values: np.ndarray, sign: str = "", digits: int = 0) -> str:
    """The mean and its 95% interval. Each photo is of another city, so photos are resampled."""
    means = np.random.default_rng(0).choice(values, (4000, len(values))).mean(axis=1)
    mean, low, high = (
        f"{value:{sign}.{digits}f}" for value in (values.mean(), *np.percentile(means, [2.5, 97.5]))
    )
    return f"{mean} ({low} to {high})"
