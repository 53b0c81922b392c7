"""`protect --level text` on 12-megapixel photos, beside RapidOCR's detector at full resolution.

Each photo is a mosaic of labelled street photos, with small signs drawn over it. The peer only
detects, while geotell also masks, saves and checks the copy.
"""

import json
import sys
import tempfile
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
from PIL import Image

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, timed
from geotell.masking.fills import FILL
from geotell.masking.geometry import coverage
from geotell.masking.regions import Region
from tests.support.scene_text import add_sign, count_hidden, icdar_photos

SIZE = (4000, 3000)
CELL = (1333, 750)
CAPITALS = (5, 6, 7, 8, 10, 12)
WORDS = ("RUA NOVA", "HIGH ST", "VIA ROMA", "MARKTPLATZ")
JPEG_ERROR = 8
MOST_MEGABYTES = 1500

PEER = """
import json, os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import cv2, pathlib, rapidocr
folder = pathlib.Path(rapidocr.__file__).parent / "models"
# Given its weights by path, RapidOCR downloads nothing.
weights = {
    f"{task}.model_path": str(next(folder.glob(f"*_{task.lower()}_*.onnx")))
    for task in ("Det", "Cls", "Rec")
}
engine = rapidocr.RapidOCR(params={"Global.max_side_len": 4096, **weights})
for photo in sys.argv[1:]:
    boxes = engine(cv2.imread(photo), use_det=True, use_cls=False, use_rec=False).boxes
    with open(photo + ".boxes", "w") as file:
        json.dump([] if boxes is None else boxes.tolist(), file)
"""


def measure(quick: bool) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        photos = [Path(scratch) / f"{number}.jpg" for number in range(1 if quick else 4)]
        labels = [_make_photo(path, number) for number, path in enumerate(photos)]
        command = [
            *GEOTELL,
            "protect",
            "--level",
            "text",
            "--keep-names",
            "--style",
            "fill",
            "--out",
        ]
        ours = timed([*command, out, *photos])
        peer = timed([sys.executable, "-c", PEER, *photos])
        alone = ours if quick else timed([*command, out.with_name("one"), photos[0]])
        our_masks = [_filled(out / photo.name) for photo in photos]
        peer_masks = [_boxed(photo) for photo in photos]

    speed = peer.wall / ours.wall
    rows = [
        Row(
            f"`protect --level text`, {len(photos)} × 12 megapixels",
            f"{ours}, {ours.cpu:.1f} CPU s",
            f"RapidOCR's detector: {peer}, {peer.cpu:.1f} CPU s",
            f"{speed:.1f}× faster, {peer.cpu / ours.cpu:.1f}× less CPU",
            "2× faster",
            speed >= 2,
        ),
        Row(
            "One worker's memory",
            f"{alone.peak_mb:.0f} MB",
            target=f"{MOST_MEGABYTES} MB",
            met=alone.peak_mb <= MOST_MEGABYTES,
        ),
    ]
    names = ("Labelled words", f"Signs with capitals of {CAPITALS[0]} to {CAPITALS[-1]} px")
    for name, boxes in zip(names, zip(*labels, strict=True), strict=True):
        by_us, by_peer = (sum(map(count_hidden, masks, boxes)) for masks in (our_masks, peer_masks))
        work = f"{name} hidden in them, of {sum(map(len, boxes))}"
        rows.append(Row(work, str(by_us), str(by_peer), target="No fewer", met=by_us >= by_peer))
    return rows


def _make_photo(path: Path, number: int) -> tuple[list[Region], list[Region]]:
    """Gives the boxes of the labelled words, and of the drawn signs."""
    random = Random(number)
    mosaic, words, signs = Image.new("RGB", SIZE), [], []
    cells = list(product(range(3), range(4)))
    sources = list(icdar_photos(SHARED_DATA))[number * len(cells) :]
    for (column, row), (source, labels) in zip(cells, sources, strict=False):
        left, top = column * CELL[0], row * CELL[1]
        with Image.open(source) as photo:
            zoom = CELL[0] / photo.width
            mosaic.paste(photo.resize(CELL), (left, top))
        for label in labels:
            moved = tuple((left + x * zoom, top + y * zoom) for x, y in label.polygon)
            words.append(Region("text", moved))
        # The foot of these photos is floor, where a sign covers no labelled word.
        at = left + random.randrange(50, 1150), top + random.randrange(620, 710)
        capitals = CAPITALS[len(signs) % len(CAPITALS)]
        signs.append(add_sign(mosaic, *at, capitals, random.choice(WORDS)))
    mosaic.save(path, quality=92)
    return words, signs


def _filled(copy: Path) -> np.ndarray:
    with Image.open(copy) as image:
        return (np.abs(np.asarray(image, np.int16) - np.int16(FILL)) <= JPEG_ERROR).all(axis=2)


def _boxed(photo: Path) -> np.ndarray:
    boxes = json.loads(Path(f"{photo}.boxes").read_text())
    return coverage(SIZE, [Region("text", tuple(map(tuple, box))) for box in boxes])
