"""How much of the subject `--level subject` keeps, how much else, and what a large photo costs."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, released, timed
from geotell.masking.options import MaskOptions
from geotell.masking.pipeline import Finder, find
from geotell.media.photo.decode import open_upright
from tests.support.people import kept_and_left, people_photos

LEAST_KEPT = 0.98
LEAST_SPEED_UP, MOST_MEGABYTES = 1.5, 2000
# The labels are polygons with few corners, which stray about this far from the true edge.
MARGIN = 4


def measure(quick: bool) -> list[Row]:
    photos = list(people_photos(SHARED_DATA))[:: 6 if quick else 1]
    opacities = [opacity_of(photo) for photo, _ in photos]
    shares, away = (
        [kept_and_left(o, labels, margin) for o, (_, labels) in zip(opacities, photos, strict=True)]
        for margin in (0, MARGIN)
    )
    kept = np.mean(shares, axis=0)[0]
    work, target = f"Subject level, {len(photos)} photos", f"{LEAST_KEPT:.0%} kept"
    return [
        Row(work, in_words(shares), target=target, met=kept >= LEAST_KEPT),
        Row(f"The same, further than {MARGIN} px from the labelled outline", in_words(away)),
        cost_row(),
    ]


def opacity_of(photo: Path) -> np.ndarray:
    image = open_upright(photo)
    outline = find(Finder(image), MaskOptions()).outline
    return np.asarray(outline.resize(image.size)) if outline else np.zeros(image.size[::-1])


def in_words(shares: list[tuple[float, float]]) -> str:
    kept, left = np.mean(shares, axis=0)
    return f"{kept:.1%} of the subject kept, {left:.1%} of the background left"


def cost_row() -> Row:
    """A real portrait, shrunk from 24 megapixels to 12."""
    with tempfile.TemporaryDirectory() as name:
        scratch, image = Path(name), open_upright(SHARED_DATA / "people-large" / "bar.jpg")
        image.resize((4243, 2829)).save(photo := scratch / "bar.jpg", quality=92)
        command = [*GEOTELL, "protect", photo, "--level", "subject", "--out"]
        ours = timed([*command, scratch / "now"])
        earlier = timed([*command, scratch / "then"], released(scratch))
    ratio = earlier.wall / ours.wall
    return Row(
        "One photo of 12 megapixels, start-up included",
        f"{ours}, {ours.cpu:.1f} CPU s",
        f"Version 0.2: {earlier}, {earlier.cpu:.1f} CPU s",
        f"{ratio:.1f}× as fast, {earlier.cpu / ours.cpu:.1f}× less CPU",
        f"{LEAST_SPEED_UP}×, {MOST_MEGABYTES} MB",
        ratio >= LEAST_SPEED_UP and ours.peak_mb <= MOST_MEGABYTES,
    )
