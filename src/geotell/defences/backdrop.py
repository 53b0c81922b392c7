"""What stands behind a subject once its background is gone."""

from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageColor, ImageOps

from geotell.detection.regions import Box
from geotell.support.errors import InputError, PhotoError

Colour = tuple[int, int, int]
Backdrop = Colour | Image.Image | None
"""None is a studio's plain wall."""

_LIT_WALL = (214, 214, 216)
_SHADED_WALL = (138, 142, 150)
_LIGHT_GRID = 96
_LIGHT_REACH = 0.62
"""As a share of the picture's longer side."""


def read_backdrop(given: str | Path | bytes | Colour | None) -> Backdrop:
    """A colour as CSS writes it, or a picture, which loses its metadata and its writing."""
    if given is None or isinstance(given, tuple):
        return given
    if isinstance(given, str):
        for spelling in (given.strip(), f"#{given.strip()}", given.replace(" ", "")):
            with suppress(ValueError):
                red, green, blue, *_ = ImageColor.getrgb(spelling)
                return red, green, blue
    from geotell.defences.masks import apply_masks
    from geotell.defences.styles import MaskStyle
    from geotell.detection.writing import detect
    from geotell.media.photo.decode import open_upright

    try:
        picture = open_upright(given if isinstance(given, bytes) else Path(given).expanduser())
    except PhotoError as error:
        name = "The backdrop" if isinstance(given, bytes) else f"The backdrop '{given}'"
        raise InputError(
            f"{name} is neither a colour, such as white or '#dde6ee', nor a picture: {error}."
        ) from error
    return apply_masks(picture, detect(picture), MaskStyle.BLEND)


def draw_backdrop(backdrop: Backdrop, size: tuple[int, int], subject: Box) -> Image.Image:
    """It is told where the subject stands, and sees no pixel of the photo."""
    if isinstance(backdrop, Image.Image):
        return ImageOps.fit(backdrop, size, Image.Resampling.LANCZOS)
    if backdrop is not None:
        return Image.new("RGB", size, backdrop)
    return _studio_wall(size, subject)


def _studio_wall(size: tuple[int, int], subject: Box) -> Image.Image:
    """A grey wall, with a soft light behind the subject's head and shoulders."""
    import numpy as np

    left, top, right, bottom = subject
    across, down = (np.linspace(0, side, _LIGHT_GRID, dtype=np.float32) for side in size)
    distance = np.hypot(across - (left + right) / 2, down[:, None] - (2 * top + bottom) / 3)
    light = np.exp(-((distance / (_LIGHT_REACH * max(size))) ** 2))[..., None]
    wall = np.array(_SHADED_WALL) + light * np.subtract(_LIT_WALL, _SHADED_WALL)
    return Image.fromarray(wall.round().astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
