"""`protect --level metadata` on a 500 MB video, beside FFmpeg's stream copy. Needs `ffmpeg`.

The video is a phone's 1080p clip with sound, played over and over. Each side is a whole process,
and its best of three runs counts. geotell also sifts every frame, and reads the copy again.
"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, timed
from benchmarks.video_clips import repeated

SOURCE = SHARED_DATA / "metadata" / "nom-exif" / "meta.mp4"


def measure(quick: bool) -> list[Row]:
    if not (ffmpeg := shutil.which("ffmpeg")):
        raise SystemExit("This benchmark's peer is the ffmpeg program, which is not installed.")
    times = round((50 if quick else 500) * 10**6 / SOURCE.stat().st_size)
    ours, peer = [], []
    with tempfile.TemporaryDirectory() as scratch:
        clip, out = repeated(SOURCE, times, Path(scratch) / "in.mp4"), Path(scratch) / "out"
        megabytes = clip.stat().st_size / 10**6
        for _ in range(3):
            ours.append(timed([*GEOTELL, "protect", clip, "--out", out, "--level", "metadata"]))
            shutil.rmtree(out)
            copy = clip.with_name("peer.mp4")
            peer.append(timed([ffmpeg, "-i", clip, "-map_metadata", "-1", "-c", "copy", copy]))
            copy.unlink()
    ratio = min(ours).wall / min(peer).wall
    return [
        Row(
            f"`--level metadata`, {megabytes:.0f} MB of video",
            str(min(ours)),
            f"`ffmpeg -c copy`: {min(peer)}",
            f"{ratio:.1f}× the time",
            "1.5× at most",
            ratio <= 1.5,
        )
    ]
