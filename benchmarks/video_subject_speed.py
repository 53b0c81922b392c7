"""The subject level on a real 720p clip of a running dog, beside the photo path on every frame.

The peer is timed on two frames, and scaled.
"""

import tempfile
import time
from itertools import islice
from pathlib import Path

import av

from benchmarks.harness import SHARED_DATA, Row
from geotell import protect
from geotell.masking.options import MaskOptions
from geotell.masking.pipeline import Finder, find, paint
from tests.support.clips import write_clip


def measure(quick: bool) -> list[Row]:
    with av.open(str(SHARED_DATA / "people-video" / "dog.mp4")) as file:
        frames = [frame.to_image() for frame in islice(file.decode(video=0), 46 if quick else None)]
    options, seconds = MaskOptions(crop=False), []
    for image in (frames[0], frames[len(frames) // 2], frames[-1]):
        started = time.process_time()
        paint(image, find(Finder(image), options), options)
        seconds.append(time.process_time() - started)
    peer = sum(seconds[1:]) / 2 * len(frames)
    with tempfile.TemporaryDirectory() as scratch:
        clip = write_clip(Path(scratch) / "in.mp4", frames, rate=30)
        started = time.process_time()
        assert protect(clip, Path(scratch) / "out")[0].output
        ours = time.process_time() - started
    return [
        Row(
            f"`--level subject`, {len(frames)} frames of 720p, CPU time",
            f"{ours:.0f} s",
            f"The photo path on every frame: {peer:.0f} s",
            f"{peer / ours:.1f}× faster",
            "6× faster",
            peer / ours >= 6,
        )
    ]
