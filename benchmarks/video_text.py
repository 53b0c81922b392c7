"""`protect --level text` on 1080p, beside commit a668431, which is taken from git's history.

Each side is a whole process, and its CPU time counts. The words are judged on the copies.
"""

import tempfile
from pathlib import Path

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, released, timed
from benchmarks.video_clips import Film, filled, hidden_words
from tests.support.scene_text import icdar_photos


def measure(quick: bool) -> list[Row]:
    photos = list(icdar_photos(SHARED_DATA))[1::21]
    film = Film(photos[1:2] if quick else photos, (1920, 1080), rate=30, frames_a_shot=90)
    words, seconds, hidden = list(film.words()), [], []
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        clip = film.write(scratch / "in.mp4")
        for number, env in enumerate((None, released(scratch))):
            out = scratch / str(number)
            options = ("--out", out, "--level", "text", "--style", "fill")
            seconds.append(timed([*GEOTELL, "protect", clip, *options], env).cpu)
            frames = zip(filled(next(out.glob("*.mp4"))), words, strict=True)
            hidden.append([one for frame in frames for one in hidden_words(*frame).values()])
    (ours, peer), (by_us, by_peer) = seconds, map(sum, hidden)
    return [
        Row(
            f"`--level text`, {len(words)} frames of 1080p, CPU time",
            f"{ours:.0f} s",
            f"Version 0.2: {peer:.0f} s",
            f"{peer / ours:.1f}× faster",
            "2× faster",
            peer / ours >= 2,
        ),
        Row(
            f"Labelled words hidden, frame by frame, of {len(hidden[0])}",
            str(by_us),
            str(by_peer),
            target="No fewer",
            met=by_us >= by_peer > 0,
        ),
    ]
