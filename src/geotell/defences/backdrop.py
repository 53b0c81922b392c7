"""What stands behind a subject once its background is gone."""

from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageColor, ImageOps

from geotell.support.errors import InputError, PhotoError

Colour = tuple[int, int, int]
Backdrop = Colour | Image.Image | None
"""None is a studio's plain wall."""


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
    from geotell.masking.grounds import within_rims
    from geotell.masking.writing import detect_for_blending
    from geotell.media.photo.decode import open_upright

    try:
        picture = open_upright(given if isinstance(given, bytes) else Path(given).expanduser())
    except PhotoError as error:
        name = "The backdrop" if isinstance(given, bytes) else f"The backdrop '{given}'"
        raise InputError(
            f"{name} is neither a colour, such as white or '#dde6ee', nor a picture: {error}."
        ) from error
    return apply_masks(picture, within_rims(detect_for_blending(picture)), MaskStyle.BLEND)


def draw_backdrop(backdrop: Backdrop, colours: Image.Image, opacity: Image.Image) -> Image.Image:
    """For a subject of these colours. It reads them only where the subject is wholly opaque."""
    if isinstance(backdrop, Image.Image):
        return ImageOps.fit(backdrop, opacity.size, Image.Resampling.LANCZOS)
    if backdrop is not None:
        return Image.new("RGB", opacity.size, backdrop)
    from geotell.defences.studio import studio_wall

    return studio_wall(colours, opacity)
