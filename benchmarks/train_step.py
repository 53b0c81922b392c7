"""A step of `train rl` with default settings, beside the time that `--dry-run` estimates."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import geotell
from benchmarks.harness import SHARED_DATA, Row

PHOTOS = SHARED_DATA / "photos" / "im2gps" / "manifest.csv"


def measure(quick: bool) -> list[Row]:
    steps, times = 2 if quick else 4, []
    with TemporaryDirectory() as scratch:
        plan = geotell.RlPlan(PHOTOS, Path(scratch, "rl"), steps=steps)
        estimate = geotell.estimate_training(plan)
        geotell.train_rl(plan, lambda *_: times.append(time.perf_counter()))
    taken = times[-1] - times[0]
    return [
        Row(
            f"`train rl`, a default step on the {estimate.device}",
            f"{taken / steps:.1f} s",
            f"--dry-run: {estimate.seconds / steps:.1f} s",
            f"{taken / estimate.seconds:.2f}×",
        )
    ]
