"""What stands behind a subject once its background is gone."""

from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageColor, ImageOps

from geotell.detection.regions import Box
from geotell.support.errors import InputError, PhotoError

Colour = tuple[int, int, int]
Backdrop = Colour | Image.Image | None
"""None is a studio's plain wall."""

_LIT_WALL = (216, 218, 222)
_SHADED_WALL = (132, 134, 138)
_SHADOW, _SHADOW_DEPTH = 0.7, 0.05
_GRAIN = 6
_LIGHT_GRID = 256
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
    from geotell.detection.grounds import within_rims
    from geotell.detection.writing import detect_for_blending
    from geotell.media.photo.decode import open_upright

    try:
        picture = open_upright(given if isinstance(given, bytes) else Path(given).expanduser())
    except PhotoError as error:
        name = "The backdrop" if isinstance(given, bytes) else f"The backdrop '{given}'"
        raise InputError(
            f"{name} is neither a colour, such as white or '#dde6ee', nor a picture: {error}."
        ) from error
    return apply_masks(picture, within_rims(detect_for_blending(picture)), MaskStyle.BLEND)


def draw_backdrop(backdrop: Backdrop, size: tuple[int, int], subject: Box) -> Image.Image:
    """It is told where the subject stands, and sees no pixel of the photo."""
    if isinstance(backdrop, Image.Image):
        return ImageOps.fit(backdrop, size, Image.Resampling.LANCZOS)
    if backdrop is not None:
        return Image.new("RGB", size, backdrop)
    return _studio_wall(size, subject)


def _studio_wall(size: tuple[int, int], subject: Box) -> Image.Image:
    """A grey wall, with a soft light behind the subject and a shadow where it meets the floor."""
    import numpy as np

    left, top, right, bottom = subject
    across, down = (np.linspace(0, side, _LIGHT_GRID, dtype=np.float32) for side in size)
    aside = across - (left + right) / 2
    distance = np.hypot(aside, down[:, None] - (2 * top + bottom) / 3) / max(size)
    light = np.exp(-((distance / _LIGHT_REACH) ** 2))
    if bottom < size[1]:
        wide, deep = 0.55 * (right - left), _SHADOW_DEPTH * max(right - left, bottom - top)
        below = (down[:, None] - bottom + deep / 2) / deep
        light *= 1 - _SHADOW * np.exp(-((aside / wide) ** 4) - below**2)
    smooth = np.asarray(Image.fromarray(light * 255).resize(size, Image.Resampling.BICUBIC))
    # Without noise, so even a slope would show as bands.
    noise = np.random.default_rng(0).integers(0, _GRAIN, smooth.shape, np.uint8)
    wall = Image.fromarray((smooth + noise).clip(0, 255).astype(np.uint8))
    return ImageOps.colorize(wall, _SHADED_WALL, _LIT_WALL)
