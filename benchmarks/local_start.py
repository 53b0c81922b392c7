"""The first answer of `local` with an empty cache, and its score, beside the earlier release's.

That release loads the whole model and embeds every place name first. It needs git.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import geotell
from benchmarks.harness import GEOTELL, RELEASE, SHARED_DATA, Row, Timing, released, timed

PHOTOS = SHARED_DATA / "photos" / "im2gps" / "manifest.csv"
TARGET_RATIO = 8
MOST_MB = 1500


def first_answer_and_score(
    folder: Path, env: Mapping[str, str], count: int
) -> tuple[Timing, float]:
    env = {**env, "GEOTELL_CACHE": str(folder / "cache")}
    command = [*GEOTELL, "run", PHOTOS, "-m", "local", "--out", folder / "run", "--limit"]
    first = timed([*command, 1], env)
    timed([*command, count], env)
    with geotell.Run.open(folder / "run") as run:
        return first, run.attempts()["geoscore"].mean()


def measure(quick: bool) -> list[Row]:
    count = 16 if quick else 50
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours, score = first_answer_and_score(folder / "now", os.environ, count)
        theirs, old_score = first_answer_and_score(folder / "then", released(folder), count)
    # With one thread, CPU time leaves out whatever else the machine is doing.
    clock = "cpu" if os.environ.get("OMP_NUM_THREADS") == "1" else "wall"
    now, then = (getattr(timing, clock) for timing in (ours, theirs))
    change = score / old_score - 1
    return [
        Row(
            f"`local`, first answer ({clock} time)",
            f"{now:.1f} s, {ours.peak_mb:.0f} MB",
            f"{RELEASE}: {then:.1f} s, {theirs.peak_mb:.0f} MB",
            f"{then / now:.1f}×",
            f"{TARGET_RATIO}×, under {MOST_MB} MB",
            then / now >= TARGET_RATIO and ours.peak_mb < MOST_MB,
        ),
        Row(
            f"`local`, mean GeoScore on {count} photos",
            f"{score:.0f}",
            f"{RELEASE}: {old_score:.0f}",
            f"{change:+.2%}",
            "within 1%",
            abs(change) <= 0.01,
        ),
    ]
