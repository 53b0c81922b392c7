"""The peak memory of `protect` on a video, and on one ten times as long, at two levels."""

import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, timed
from benchmarks.video_clips import Film, repeated
from benchmarks.video_subject import shots
from tests.support.clips import write_clip
from tests.support.scene_text import icdar_photos

MOST_MEGABYTES = 2000
MOST_GROWTH = 1.1


def measure(quick: bool) -> list[Row]:
    # A shot must outlast the frames that the tracker keeps, or the short clip would need less.
    size, frames = ((640, 360), 13) if quick else ((1920, 1080), 96)
    film = Film(list(icdar_photos(SHARED_DATA))[:1], size, rate=24, frames_a_shot=frames)
    shot = replace(shots(1)[0], size=size, frames=frames)
    with tempfile.TemporaryDirectory() as folder:
        person = write_clip(Path(folder) / "a.mp4", (p for p, _ in shot.pictures()), rate=24)
        clips = {"subject": person, "text": film.write(Path(folder) / "b.mp4")}
        return [
            row(clip, level, f"{10 * frames} frames of {size[1]}p") for level, clip in clips.items()
        ]


def row(clip: Path, level: str, work: str) -> Row:
    short, long = (
        timed([*GEOTELL, "protect", path, "--out", path.with_suffix(""), "--level", level]).peak_mb
        for path in (clip, repeated(clip, 10, clip.with_stem(f"{level}-long")))
    )
    return Row(
        f"Memory for `--level {level}` on {work}",
        f"{long:.0f} MB",
        f"On a tenth: {short:.0f} MB",
        f"{long / short:.2f}×",
        f"The same, to a tenth, and under {MOST_MEGABYTES} MB",
        long <= min(MOST_GROWTH * short, MOST_MEGABYTES),
    )
