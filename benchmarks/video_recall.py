"""How much labelled text `protect` hides through pans, zooms and cuts, judged on the copy itself.

Every third photo is left out, since the tracker's settings were tried on those.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.harness import SHARED_DATA, Row
from benchmarks.video_clips import Film, filled, hidden_words
from geotell import protect
from tests.support.scene_text import icdar_photos


def measure(quick: bool) -> list[Row]:
    photos = [photo for number, photo in enumerate(icdar_photos(SHARED_DATA)) if number % 3]
    film = Film(photos[:: 8 if quick else 1], (1280, 720), rate=24, frames_a_shot=48)
    by_word = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        clip = film.write(Path(scratch) / "in.mp4")
        (file,) = protect(clip, Path(scratch) / "out", level="text", style="fill")
        for covered, words in zip(filled(file.output), film.words(), strict=True):
            for word, is_hidden in hidden_words(covered, words).items():
                by_word[word].append(is_hidden)
    hidden, shown = (sum(map(count, by_word.values())) for count in (sum, len))
    always = sum(map(all, by_word.values()))
    return [
        Row(
            f"Labelled words in {len(film.photos)} shots of 2 s, frame by frame",
            f"{hidden:,} of {shown:,} hidden ({hidden / shown:.1%}), "
            f"{file.copy.masked_share:.1%} masked",
            target="95%",
            met=hidden / shown >= 0.95,
        ),
        Row(
            "Those words that are hidden in every frame",
            f"{always} of {len(by_word)} ({always / len(by_word):.1%})",
            target="90%",
            met=always / len(by_word) >= 0.9,
        ),
    ]
