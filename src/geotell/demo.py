"""The pieces of `geotell demo`: a small run, and one photo before and after protection."""

import hashlib
import io
import logging
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from geotell.datasets.drawn import draw_dataset
from geotell.datasets.opening import open_dataset
from geotell.masking.options import Level
from geotell.media.photo.decode import open_upright, shrunk
from geotell.media.photo.formats import read_photo
from geotell.models.registry import open_locator
from geotell.protect.options import ProtectOptions
from geotell.protect.photo import copy_photo
from geotell.runs.plan import Plan
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing

_PANEL_SIDE = 720
_MARGIN = 12
_CAPTION_HEIGHT = 40

_log = logging.getLogger(__name__)


def demo_plan(photos: Path | None, out: Path) -> Plan:
    """`local` beside a baseline, on the given photos or else on drawn ones."""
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


def write_before_and_after(dataset_path: Path | str, out: Path) -> None:
    """Protect the dataset's first photo that opens, and put the copy beside it in one picture."""
    dataset = open_dataset(dataset_path)
    for sample in dataset.samples:
        try:
            original = read_photo(dataset.path_of(sample))
            copy = copy_photo(original, ProtectOptions(Level.TEXT))
        except PhotoError:
            continue
        panels = {"Before": original, "After geotell protect": copy.data}
        with replacing(out) as scratch:
            scratch.write_bytes(_side_by_side(panels))
        return
    raise InputError(f"No photo in {dataset_path} can be opened.")


def _side_by_side(panels: dict[str, bytes]) -> bytes:
    images = [shrunk(open_upright(data), _PANEL_SIDE) for data in panels.values()]
    width, height = images[0].size
    size = (len(images) * (width + _MARGIN) + _MARGIN, _CAPTION_HEIGHT + height + _MARGIN)
    sheet = Image.new("RGB", size, "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    for index, (caption, image) in enumerate(zip(panels, images, strict=True)):
        left = _MARGIN + index * (width + _MARGIN)
        pen.text((left, _CAPTION_HEIGHT / 2), caption, "black", font, anchor="lm")
        sheet.paste(image, (left, _CAPTION_HEIGHT))
    encoded = io.BytesIO()
    sheet.save(encoded, "JPEG", quality=88)
    return encoded.getvalue()
