"""The first answer of `local` with an empty cache, beside that of the same weights as a folder.

A folder has no shipped place vectors, so it loads the whole model and embeds every place name.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import snapshot_download

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, Timing, timed
from geotell.models.local.pretrained import PINNED
from geotell.models.registry import open_locator

PHOTOS = SHARED_DATA / "photos" / "im2gps" / "manifest.csv"
TARGET_RATIO = 8
MOST_MB = 1500


def first_answer(model: str) -> Timing:
    with TemporaryDirectory() as scratch:
        command = [
            *GEOTELL,
            "run",
            PHOTOS,
            "-m",
            model,
            "--limit",
            1,
            "--out",
            Path(scratch, "run"),
        ]
        return timed(command, os.environ | {"GEOTELL_CACHE": scratch})


def measure(quick: bool) -> list[Row]:
    repo = open_locator("local").repo
    folder = snapshot_download(repo, revision=PINNED[repo].revision)
    shipped, computed = first_answer("local"), first_answer(f"clip:{folder}")
    ratio = computed.wall / shipped.wall
    target = f"{TARGET_RATIO}×, under {MOST_MB} MB"
    met = ratio >= TARGET_RATIO and shipped.peak_mb < MOST_MB
    return [Row("`local`, first answer", str(shipped), str(computed), f"{ratio:.1f}×", target, met)]
