"""How much of a moving subject a video's copy keeps, and how much of the scene it shows.

Labelled people walk and turn over panning scenes, in shots that are joined by cuts. The copy has a
green backdrop, from which each pixel's opacity is read. The rules were tuned on the other half of
the scenes, and on the last 20 people.
"""

import tempfile
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.harness import SHARED_DATA, Row
from geotell import protect
from tests.support.clips import write_clip
from tests.support.people import people_photos
from tests.support.subject_clips import Shot, kept_and_shown

SIZE, RATE, FRAMES_A_SHOT = (480, 270), 24, 13


def shots(count: int) -> list[Shot]:
    scenes = sorted((SHARED_DATA / "photos" / "im2gps").glob("*.jpg"))[1::2]
    people = list(people_photos(SHARED_DATA))[:count]
    return [
        Shot(Image.open(photo), labels, Image.open(scene), SIZE, FRAMES_A_SHOT, seed)
        for seed, ((photo, labels), scene) in enumerate(zip(people, scenes, strict=False))
    ]


def measure(quick: bool) -> list[Row]:
    filmed = [pair for shot in shots(3 if quick else 20) for pair in shot.pictures()]
    with tempfile.TemporaryDirectory() as scratch:
        clip = write_clip(Path(scratch) / "in.mp4", [picture for picture, _ in filmed], rate=RATE)
        (file,) = protect(clip, Path(scratch) / "out", backdrop="lime")
        with av.open(str(file.output)) as copy:
            frames = zip(copy.decode(video=0), filmed, strict=True)
            shares = [kept_and_shown(frame.to_image(), *pair) for frame, pair in frames]
    kept, shown = np.transpose(shares)
    return [
        Row(
            f"The subject kept, in {len(filmed)} frames",
            f"{kept.mean():.1%}",
            target="95%",
            met=kept.mean() >= 0.95,
        ),
        Row(
            "The background that shows",
            f"{shown.mean():.2%}, and {shown.max():.2%} in the worst frame",
            target="0.5%, and 2%",
            met=shown.mean() <= 0.005 and shown.max() <= 0.02,
        ),
    ]
