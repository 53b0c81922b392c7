"""What each level of `protect` does to `local:large`, which guides none of them.

No shared photo has both a subject and a known place. So labelled subjects of people/ are pasted on
Flickr photos of Im2GPS, as in holiday snaps. Such a subject carries no clue of its own.
"""

import csv
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter, ImageOps

import geotell
from benchmarks.harness import SHARED_DATA, Row
from benchmarks.training_data import with_interval, work_folder
from geotell.media.photo.decode import open_upright
from tests.support.people import SUBJECT, people_photos

JUDGE = "local:large"
DEFENCES = ("none", "text:blend", "subject")
SNAPS = 48
SUBJECT_FITS_IN = (0.45, 0.62)
FEET_AT = 0.88
PLACED_KM = 25


def measure(quick: bool) -> list[Row]:
    with work_folder() as folder:
        manifest = write_snaps(folder / "snaps", 6 if quick else SNAPS)
        geotell.run(geotell.Plan(manifest, JUDGE, folder / "run", defences=DEFENCES))
        with geotell.Run.open(folder / "run") as run:
            attempts = run.attempts().drop_nulls("km")
    rows = []
    for (setup,), own in attempts.group_by("setup", maintain_order=True):
        km = own["km"].to_numpy()
        placed = f"{(km <= PLACED_KM).sum()} of {len(km)} within {PLACED_KM} km"
        rows.append(Row(setup, f"{placed}, GeoScore {with_interval(geotell.geoscore(km))}"))
    return rows


def write_snaps(folder: Path, count: int) -> Path:
    """Every other subject is a whole figure who stands in the scene, which tests the ground."""
    folder.mkdir(exist_ok=True)
    scenes = geotell.open_dataset(SHARED_DATA / "photos" / "im2gps" / "manifest.csv")
    cut_outs = [cut_out(*pair) for pair in people_photos(SHARED_DATA)]
    standing, others = (
        cycle([c for c, stands in cut_outs if stands is it]) for it in (True, False)
    )
    rows = [("file", "lat", "lon")]
    # The rule for the ground was tuned on the pairing that starts at the first scene.
    for number, sample in enumerate(scenes.samples[1 : count + 1]):
        scene = open_upright(scenes.path_of(sample))
        room = tuple(np.multiply(scene.size, SUBJECT_FITS_IN).round().astype(int))
        subject = ImageOps.contain(next(standing if number % 2 else others), room)
        left = round((scene.width - subject.width) * (0.1, 0.5, 0.9)[number % 3])
        bottom = round(scene.height * (FEET_AT if number % 2 else 1))
        scene.paste(subject, (left, bottom - subject.height), subject)
        scene.info.clear()
        scene.save(folder / f"{number:02}.jpg", quality=92)
        rows.append((f"{number:02}.jpg", sample.position.lat, sample.position.lon))
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "manifest.csv"


def cut_out(photo: Path, labels: np.ndarray) -> tuple[Image.Image, bool]:
    """A labelled subject, and whether it is an upright figure that the frame does not cut."""
    outline = Image.fromarray((labels == SUBJECT).astype(np.uint8) * 255)
    subject = open_upright(photo)
    subject.putalpha(outline.filter(ImageFilter.GaussianBlur(1)))
    left, top, right, bottom = box = outline.getbbox()
    return subject.crop(box), bottom < 0.97 * subject.height and bottom - top > right - left
