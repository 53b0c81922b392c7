"""How much labelled text the masks hide, and how much they cover where there is none.

The thresholds were chosen on the first, third, fifth… photo of each set, so the others are used.
"""

from collections.abc import Iterable
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.harness import SHARED_DATA, Row
from geotell.masking.geometry import coverage
from geotell.masking.options import Level, MaskOptions
from geotell.masking.pipeline import Finder, find
from geotell.media.photo.decode import open_upright
from tests.support import scene_text

LEAST_HIDDEN = 0.96
MOST_TOUCHED, MOST_LOST = 0.1, 0.02


def measure(quick: bool) -> list[Row]:
    def unseen(photos: Iterable) -> list:
        return list(photos)[1 :: 8 if quick else 2]

    return [
        hidden_row("legible words of ICDAR 2015", unseen(scene_text.icdar_photos(SHARED_DATA))),
        hidden_row("lines of MSRA-TD500", unseen(scene_text.msra_photos(SHARED_DATA))),
        no_writing_row(unseen(scene_text.photos_without_writing(SHARED_DATA))),
        faces_row(unseen(scene_text.faces(SHARED_DATA))),
    ]


def masked_in(path: Path) -> np.ndarray:
    """By the default style. The others' masks hold these."""
    image = open_upright(path)
    return coverage(image.size, find(Finder(image), MaskOptions(Level.TEXT)).masks)


def hidden_row(name: str, photos: list) -> Row:
    hidden, total, shares = 0, 0, []
    for path, labels in photos:
        covered = masked_in(path)
        hidden += scene_text.count_hidden(covered, labels)
        total += len(labels)
        shares.append(float(covered.mean()))
    return Row(
        f"Masks over the {name}, {len(shares)} photos",
        f"{hidden} of {total} hidden ({hidden / total:.1%}), {mean(shares):.1%} masked",
        target=f"{LEAST_HIDDEN:.0%} hidden",
        met=hidden / total >= LEAST_HIDDEN,
    )


def no_writing_row(paths: list[Path]) -> Row:
    shares = [float(masked_in(path).mean()) for path in paths]
    touched = np.count_nonzero(shares)
    return Row(
        f"Masks on {len(shares)} photos with no text",
        f"{touched} get any, and the most lost is {max(shares):.1%}",
        target=f"{MOST_TOUCHED:.0%} of them, and {MOST_LOST:.0%} lost",
        met=touched <= MOST_TOUCHED * len(shares) and max(shares) <= MOST_LOST,
    )


def faces_row(photos: list) -> Row:
    touched = []
    for path, faces in photos:
        covered = masked_in(path)
        touched += [covered[coverage(covered.shape[::-1], [face])].any() for face in faces]
    return Row(
        f"Masks on {len(touched)} faces",
        f"{sum(touched)} touched",
        target="0",
        met=not any(touched),
    )
