"""How much of the subject `--level subject` keeps, how much else, and what a large photo costs."""

import tempfile
from pathlib import Path

import numpy as np
from geotell.defences.cut_out import cut_out
from geotell.masking.subjects import find_subject

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, timed
from geotell.media.photo.decode import open_upright
from tests.support.people import kept_and_left, people_photos

LEAST_KEPT, MOST_LEFT = 0.97, 0.02
MOST_SECONDS, MOST_MEGABYTES = 8, 2500
# The labels are polygons with few corners, which stray about this far from the true edge.
MARGIN = 4
LARGE_PHOTOS = 3


def measure(quick: bool) -> list[Row]:
    photos = list(people_photos(SHARED_DATA))[:: 6 if quick else 1]
    opacities = [opacity_of(photo) for photo, _ in photos]
    shares, away = (
        [kept_and_left(o, labels, margin) for o, (_, labels) in zip(opacities, photos, strict=True)]
        for margin in (0, MARGIN)
    )
    kept, left = np.mean(shares, axis=0)
    return [
        Row(
            f"Subject level, {len(photos)} photos",
            in_words(shares),
            target=f"{LEAST_KEPT:.0%} kept, at most {MOST_LEFT:.0%} left",
            met=kept >= LEAST_KEPT and left <= MOST_LEFT,
        ),
        Row(f"The same, further than {MARGIN} px from the labelled outline", in_words(away)),
        *cost_rows([photo for photo, _ in photos[:LARGE_PHOTOS]]),
    ]


def opacity_of(photo: Path) -> np.ndarray:
    image = open_upright(photo)
    return np.asarray(cut_out(image, find_subject(image)).opacity)


def in_words(shares: list[tuple[float, float]]) -> str:
    kept, left = np.mean(shares, axis=0)
    return f"{kept:.1%} of the subject kept, {left:.1%} of the background left"


def cost_rows(photos: list[Path]) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        large = [Path(scratch) / photo.name for photo in photos]
        for photo, path in zip(photos, large, strict=True):
            image = open_upright(photo)
            zoom = (12e6 / image.width / image.height) ** 0.5
            image.resize([round(side * zoom) for side in image.size]).save(path, quality=92)
        command = [*GEOTELL, "protect", "--level", "subject", "--out"]
        one = timed([*command, Path(scratch) / "one", large[0]])
        several = timed([*command, Path(scratch) / "several", *large])
        text = timed([*GEOTELL, "protect", "--out", Path(scratch) / "text", large[0]])
    further = (several.wall - one.wall) / (len(large) - 1)
    return [
        Row(
            "`--level subject`, one photo of 12 megapixels, start-up included",
            str(one),
            f"`--level text`: {text}",
            f"{one.wall / text.wall:.1f}× the time",
            f"{MOST_SECONDS} s, {MOST_MEGABYTES} MB",
            one.wall <= MOST_SECONDS and one.peak_mb <= MOST_MEGABYTES,
        ),
        Row("Each further photo", f"{further:.1f} s, {several.peak_mb:.0f} MB in all"),
    ]
