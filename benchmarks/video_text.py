"""`--level text` on 1080p, beside the photo path on every frame.

The peer is timed on one frame in ten, and only detects and masks. geotell also decodes, encodes
and checks the copy. Both have the detector loaded.
"""

import tempfile
import time
from pathlib import Path

import av

from benchmarks.harness import SHARED_DATA, Row
from benchmarks.video_clips import Film, filled, hidden_words
from geotell import protect
from geotell.masking.fills import apply_masks
from geotell.masking.geometry import coverage
from geotell.masking.options import MaskStyle
from geotell.masking.text.detection import detect
from tests.support.clips import texture
from tests.support.scene_text import icdar_photos

SIZE = (1920, 1080)
PEER_STEP = 10


def measure(quick: bool) -> list[Row]:
    photos = list(icdar_photos(SHARED_DATA))[1::21]
    film = Film(photos[: 1 if quick else 3], SIZE, rate=30, frames_a_shot=90)
    words = list(film.words())
    detect(texture(SIZE))
    with tempfile.TemporaryDirectory() as scratch:
        clip, out = film.write(Path(scratch) / "in.mp4"), Path(scratch) / "out"
        started = time.perf_counter()
        protect(clip, out)
        ours = time.perf_counter() - started
        # The usual style was timed. This one can be told from the picture.
        (file,) = protect(clip, out, style="fill")
        peer, by_us, by_peer = 0.0, [], []
        with av.open(str(clip)) as original:
            frames = zip(original.decode(video=0), filled(file.output), words, strict=True)
            for number, (frame, covered, shown) in enumerate(frames):
                if number % PEER_STEP != PEER_STEP // 2 - 1:
                    continue
                image, started = frame.to_image(), time.perf_counter()
                apply_masks(image, regions := detect(image), MaskStyle.BLEND)
                peer += (time.perf_counter() - started) * PEER_STEP
                by_us += hidden_words(covered, shown).values()
                by_peer += hidden_words(coverage(SIZE, regions), shown).values()
    return [
        Row(
            f"`--level text`, {len(words)} frames of 1080p",
            f"{ours:.1f} s",
            f"The photo path on every frame: {peer:.0f} s",
            f"{peer / ours:.1f}× faster",
            "6× faster",
            peer / ours >= 6,
        ),
        Row(
            f"Labelled words hidden in the frames that both did, of {len(by_us)}",
            str(sum(by_us)),
            str(sum(by_peer)),
            target="No fewer",
            met=sum(by_us) >= sum(by_peer),
        ),
    ]
