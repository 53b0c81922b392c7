"""A dozen drawn streets with place-name signs, so that the demo needs nobody's photos."""

import shutil
from pathlib import Path

from PIL import Image

from geotell.support.files import replacing

# Made by scripts/draw_streets.py.
_DATA = Path(__file__).with_name("data")


def draw_dataset(folder: Path) -> Path:
    """Write the streets to `folder` as JPEGs with GPS, as a phone would. Return the manifest."""
    for path in _DATA.glob("*.webp"):
        with Image.open(path) as street, replacing(folder / f"{path.stem}.jpg") as scratch:
            street.save(scratch, "JPEG", quality=90, exif=street.getexif())
    with replacing(manifest := folder / "manifest.csv") as scratch:
        shutil.copyfile(_DATA / manifest.name, scratch)
    return manifest
