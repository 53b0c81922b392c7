"""The peak memory of `protect --level text` on 1080p, and on a clip ten times as long."""

import tempfile
from pathlib import Path

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, timed
from benchmarks.video_clips import Film, repeated
from tests.support.scene_text import icdar_photos

MOST_MEGABYTES = 1500
MOST_GROWTH = 1.1


def measure(quick: bool) -> list[Row]:
    # A shot must outlast the frames that the tracker keeps, or the short clip would need less.
    size = (640, 360) if quick else (1920, 1080)
    film = Film(list(icdar_photos(SHARED_DATA))[:1], size, rate=24, frames_a_shot=96)
    with tempfile.TemporaryDirectory() as scratch:
        clips = [film.write(Path(scratch) / "short.mp4")]
        clips.append(repeated(clips[0], 10, Path(scratch) / "long.mp4"))
        short, long = (
            timed([*GEOTELL, "protect", clip, "--out", Path(scratch) / "out"]).peak_mb
            for clip in clips
        )
    return [
        Row(
            f"Memory for `--level text` on 40 s of {size[1]}p",
            f"{long:.0f} MB",
            f"On 4 s: {short:.0f} MB",
            f"{long / short:.2f}×",
            f"The same, to a tenth, and under {MOST_MEGABYTES} MB",
            long <= min(MOST_GROWTH * short, MOST_MEGABYTES),
        )
    ]
