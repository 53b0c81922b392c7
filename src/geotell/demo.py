"""The pieces of `geotell demo`: drawn streets, a small run, and a photo beside its copy."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from geotell.datasets.opening import open_dataset
from geotell.masking.edits import Edit, parse_box
from geotell.media.photo.decode import open_upright
from geotell.media.photo.formats import read_photo
from geotell.models.registry import open_locator
from geotell.protect.copies import copy_photo
from geotell.protect.options import ProtectOptions
from geotell.runs.plan import Plan
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing

_PANEL = 720, 495
_MARGIN = 12
_CAPTION_HEIGHT = 40
_MOST_TRIED = 10

_SKIN, _HAIR, _COAT, _JEANS, _INK = "#d9a07c", "#3b2a20", "#c8402f", "#2d4468", "#20242c"
_FIGURE = (
    (_HAIR, 74, ((0, 42), (0, 72))),
    (_JEANS, 40, ((-28, 425), (-26, 340), (-18, 250), (18, 250), (28, 340), (34, 425))),
    (_INK, 22, ((-26, 442), (-50, 446))),
    (_INK, 22, ((32, 442), (56, 446))),
    (_SKIN, 22, ((0, 80), (0, 110))),
    (_SKIN, 21, ((-70, 240), (-70, 266))),
    (_SKIN, 21, ((104, 120), (111, 88))),
    (_COAT, 28, ((-70, 240), (-66, 180), (-40, 122), (40, 122), (86, 168), (104, 120))),
    (_COAT, 50, ((-20, 128), (-17, 240), (17, 240), (20, 128))),
    (_SKIN, 54, ((0, 50), (0, 64))),
    (_HAIR, 22, ((-22, 36), (2, 22), (22, 34))),
    (_INK, 6, ((-11, 53), (-11, 54))),
    (_INK, 6, ((11, 53), (11, 54))),
    (_COAT, 4, ((-10, 72), (0, 77), (10, 72))),
)
"""A waving visitor, as round strokes: a colour, a width and points."""
_FIGURE_AT, _FIGURE_BOX, _ZOOM = (140, 205), "50,205,268,665", 2

_log = logging.getLogger(__name__)

# A dozen streets with place-name signs, from scripts/draw_streets.py, so no one's photo is needed.
_DATA = Path(__file__).parent / "datasets" / "data"


def demo_plan(photos: Path | None, out: Path) -> Plan:
    """Plan a run of `local` beside a baseline, on the given photos or else on drawn ones."""
    models = ["local", "baseline:constant"]
    try:
        open_locator("local")
    except InputError as error:
        _log.warning("%s\nThe demo goes on with baselines alone.", error)
        models = ["baseline:constant", "baseline:random-city"]
    if photos is None:
        return Plan(draw_dataset(out / "drawn"), models, out / "run")
    # Each set of photos has its own run, since a run holds one dataset.
    tag = hashlib.sha256(bytes(photos.resolve())).hexdigest()[:8]
    return Plan(photos, models, out / f"run-{tag}")


def write_before_and_after(photos: Path | None, out: Path) -> Path:
    """Put a photo and its default copy side by side, and return that picture's path."""
    if photos:
        dataset = open_dataset(photos)
        for sample in dataset.samples[:_MOST_TRIED]:
            with suppress(PhotoError):
                original = read_photo(dataset.path_of(sample))
                return _side_by_side(original, (), "After geotell protect", out)
        _log.info("The first photos have no person or pet to keep, so a drawing stands in.")
    caption = f"After --keep-box {_FIGURE_BOX}, as no person is detected in a drawing"
    return _side_by_side(_drawn_visitor(out), [parse_box(_FIGURE_BOX, "keep")], caption, out)


def _drawn_visitor(out: Path) -> bytes:
    """Write `visitor.jpg`, the first drawn street with a figure in it, and return its bytes."""
    if not (first := out / "drawn" / "drawn-01.jpg").exists():
        draw_dataset(first.parent)
    with Image.open(first) as street:
        large, exif = ImageOps.scale(street, _ZOOM), street.getexif()
    pen, (left, top) = ImageDraw.Draw(large), _FIGURE_AT
    for colour, width, stroke in _FIGURE:
        points = [(_ZOOM * (left + x), _ZOOM * (top + y)) for x, y in stroke]
        pen.line(points, colour, _ZOOM * width)
        for point in points:
            pen.circle(point, _ZOOM * width / 2, colour)
    with replacing(out / "visitor.jpg") as scratch:
        large.reduce(_ZOOM).save(scratch, "JPEG", quality=90, exif=exif)
    return read_photo(out / "visitor.jpg")


def _side_by_side(original: bytes, edits: Sequence[Edit], caption: str, out: Path) -> Path:
    copy = copy_photo(original, ProtectOptions(), edits)
    panels = {"Before": original, caption: copy.data}
    step, middle = _PANEL[0] + _MARGIN, _CAPTION_HEIGHT / 2
    sheet = Image.new("RGB", (2 * step + _MARGIN, _CAPTION_HEIGHT + _PANEL[1] + _MARGIN), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    for index, (words, data) in enumerate(panels.items()):
        left = _MARGIN + index * step
        pen.text((left + _PANEL[0] / 2, middle), words, "black", font, anchor="mm")
        panel = ImageOps.pad(open_upright(data), _PANEL, color="white")
        sheet.paste(panel, (left, _CAPTION_HEIGHT))
    with replacing(path := out / "before-and-after.jpg") as scratch:
        sheet.save(scratch, "JPEG", quality=88)
    return path


def draw_dataset(folder: Path) -> Path:
    """Write the streets to `folder` as JPEGs with GPS, as a phone would. Return the manifest."""
    for path in _DATA.glob("*.webp"):
        with Image.open(path) as street, replacing(folder / f"{path.stem}.jpg") as scratch:
            street.save(scratch, "JPEG", quality=90, exif=street.getexif())
    with replacing(manifest := folder / "manifest.csv") as scratch:
        shutil.copyfile(_DATA / manifest.name, scratch)
    return manifest
