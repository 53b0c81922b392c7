"""What each level of `protect` does to `local:large`, which guides none of them.

No shared photo has both a subject and a known place. So each labelled subject of people/ is put in
front of a Flickr photo of Im2GPS, as in a holiday snap. Such a subject carries no clue of its own.
"""

import csv
from collections import Counter
from pathlib import Path
from statistics import mean

import numpy as np
from PIL import Image, ImageFilter, ImageOps

import geotell
from benchmarks.harness import SHARED_DATA, Row
from benchmarks.training_data import with_interval, work_folder
from geotell.media.photo.decode import open_upright
from tests.support.people import SUBJECT, people_photos

JUDGE = "local:large"
LEVELS = ("metadata", "text", "scene", "subject")
SUBJECT_FITS_IN = (0.45, 0.7)
PLACED_KM = 200


def measure(quick: bool) -> list[Row]:
    rows, before = [], None
    with work_folder() as folder:
        truths = write_snaps(folder / "snaps", 6 if quick else None)
        for level in LEVELS:
            files = geotell.protect(folder / "snaps", folder / level, level=level, keep_names=True)
            copies = {file.path.name: file for file in files if file.output}
            attempts = judged(folder, level, copies, truths)
            before = before or attempts
            now, then = (np.array([each[name] for name in copies]) for each in (attempts, before))
            scores = [np.array(list(map(geotell.geoscore, km))) for km in (now, then)]
            facts = [file.to_json() for file in copies.values()]
            changed = mean(
                1 - f["kept_share"] if f["kept_share"] else f["masked_share"] for f in facts
            )
            rows.append(
                Row(
                    f"`--level {level}`, {len(copies)} copies, {changed:.1%} of each changed",
                    f"{(now <= PLACED_KM).sum()} within {PLACED_KM} km, GeoScore "
                    + with_interval(scores[0]),
                    f"originals: {(then <= PLACED_KM).sum()}, {scores[1].mean():.0f}",
                    with_interval(scores[0] - scores[1], "+"),
                )
            )
            if verdicts := Counter(f["scene"]["outcome"] for f in facts if f["scene"]):
                rows.append(Row("Its verdicts", ", ".join(f"{n} {v}" for v, n in verdicts.items())))
    return rows


def write_snaps(folder: Path, count: int | None) -> dict[str, geotell.Point]:
    """Each holds its position, which the scene level steers by."""
    folder.mkdir(exist_ok=True)
    scenes = geotell.open_dataset(SHARED_DATA / "photos" / "im2gps" / "manifest.csv")
    pairs = list(zip(people_photos(SHARED_DATA), scenes.samples, strict=False))[:count]
    truths = {}
    for number, ((photo, labels), sample) in enumerate(pairs):
        scene = open_upright(scenes.path_of(sample)).convert("RGB")
        subject = open_upright(photo).convert("RGB")
        outline = Image.fromarray((labels == SUBJECT).astype(np.uint8) * 255)
        subject.putalpha(outline.filter(ImageFilter.GaussianBlur(1)))
        room = tuple(
            round(side * part) for side, part in zip(scene.size, SUBJECT_FITS_IN, strict=True)
        )
        subject = ImageOps.contain(subject.crop(outline.getbbox()), room)
        scene.paste(subject, (scene.width // 12, scene.height - subject.height), subject)
        scene.info.clear()
        scene.save(folder / f"{number:02}.jpg", quality=92, exif=exif_with(sample.position))
        truths[f"{number:02}.jpg"] = sample.position
    return truths


def exif_with(point: geotell.Point) -> Image.Exif:
    exif = Image.Exif()
    north, east = "NS"[point.lat < 0], "EW"[point.lon < 0]
    exif[0x8825] = {1: north, 2: (abs(point.lat), 0, 0), 3: east, 4: (abs(point.lon), 0, 0)}
    return exif


def judged(folder: Path, level: str, copies: dict, truths: dict) -> dict[str, float]:
    """The error in km for each copy."""
    manifest, run = folder / f"{level}.csv", folder / f"{level}-run"
    with manifest.open("w", newline="") as file:
        rows = [(n, copy.output, truths[n].lat, truths[n].lon) for n, copy in copies.items()]
        csv.writer(file).writerows([("id", "file", "lat", "lon"), *rows])
    geotell.run(geotell.Plan(manifest, JUDGE, run))
    with geotell.Run.open(run) as opened:
        return dict(opened.attempts().select("id", "km").iter_rows())
