"""The labelled text of ICDAR 2015 and MSRA-TD500, and how much of it a mask hides."""

from math import cos, sin
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageDraw

from geotell.masking.geometry import coverage
from geotell.masking.regions import Region

COVERED_ENOUGH = 0.8
BOARD = (20, 60, 150)


def icdar_photos(data):
    """Each photo with its legible words."""
    for photo in sorted((data / "scenetext" / "icdar2015").glob("*.jpg")):
        words = []
        for row in photo.with_name(f"gt_{photo.stem}.txt").read_text("utf-8-sig").splitlines():
            *numbers, text = row.split(",", 8)
            if text != "###":
                corners = np.array(numbers, float).reshape(4, 2).tolist()
                words.append(Region("text", tuple(map(tuple, corners)), text))
        yield photo, words


def msra_photos(data):
    """Each photo with all of its lines, those marked difficult included."""
    for photo in sorted((data / "scenetext" / "msra-td500").glob("*.JPG")):
        lines = []
        for row in photo.with_suffix(".gt").read_text().splitlines():
            x, y, width, height, angle = map(float, row.split()[2:])
            turn = np.array([(cos(angle), sin(angle)), (-sin(angle), cos(angle))])
            half = np.array([width, height]) / 2
            corners = (np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * half) @ turn + half + (x, y)
            lines.append(Region("text", _upright(corners.tolist(), photo)))
        yield photo, lines


def _upright(corners, photo):
    """The labels were drawn on the stored pixels, and some photos are stored on their side."""
    with Image.open(photo) as image:
        (width, height), orientation = image.size, image.getexif().get(ExifTags.Base.Orientation)
    turned = (
        {3: (width - x, height - y), 6: (height - y, x), 8: (y, width - x)}.get(orientation, (x, y))
        for x, y in corners
    )
    return tuple(turned)


def count_hidden(covered, labels):
    """How many of the labelled boxes lie mostly under the true pixels of `covered`."""
    size = covered.shape[::-1]
    return sum(bool(covered[coverage(size, [label])].mean() >= COVERED_ENOUGH) for label in labels)


def add_sign(image, left, top, capitals, words="RUA NOVA"):
    """Draw a blue sign whose capitals are so many pixels high. Gives the box of its words."""
    draw, size = ImageDraw.Draw(image), capitals / 0.7
    x0, y0, x1, y1 = draw.textbbox((left, top), words, font_size=size)
    draw.rectangle((x0 - size, y0 - size / 2, x1 + size, y1 + size / 2), BOARD)
    draw.text((left, top), words, "white", font_size=size)
    return Region.from_box("text", x0, y0, x1, y1)


def photos_without_writing(data):
    return [data / row for row in _rows("no_writing.txt")]


def faces(data):
    """Each photo of people/ that shows a face, with the boxes of its faces."""
    found = {}
    for name, *box in map(str.split, _rows("faces.txt")):
        found.setdefault(data / "people" / name, []).append(Region.from_box("face", *map(int, box)))
    return list(found.items())


def _rows(name):
    """The rows after the first, which says what they are."""
    return Path(__file__).with_name(name).read_text().splitlines()[1:]
