"""How much labelled text the masks hide, and how much of the picture that takes."""

from statistics import mean

from benchmarks.harness import SHARED_DATA, Row
from geotell.defences.masks import coverage
from geotell.detection.writing import detect
from geotell.media.photo.decode import open_upright
from tests.support.scene_text import count_hidden, icdar_photos, msra_photos

# What is counted, its photos, the least share to hide, and the most picture to mask.
SETS = (
    ("legible words of ICDAR 2015", icdar_photos, 0.92, 0.10),
    ("lines of MSRA-TD500", msra_photos, 0.95, None),
)


def measure(quick: bool) -> list[Row]:
    rows = []
    for name, read, least_hidden, most_masked in SETS:
        hidden, total, shares = 0, 0, []
        for path, labels in list(read(SHARED_DATA))[:: 8 if quick else 1]:
            image = open_upright(path)
            covered = coverage(image.size, detect(image))
            hidden += count_hidden(covered, labels)
            total += len(labels)
            shares.append(float(covered.mean()))
        masked = mean(shares)
        limit = f", at most {most_masked:.0%} masked" if most_masked else ""
        rows.append(
            Row(
                f"Masks over the {name}, {len(shares)} photos",
                f"{hidden} of {total} hidden ({hidden / total:.1%}), {masked:.1%} masked",
                target=f"{least_hidden:.0%} hidden{limit}",
                met=hidden / total >= least_hidden and masked <= (most_masked or 1),
            )
        )
    return rows
