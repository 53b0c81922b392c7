"""Reads a finished copy again, as a stranger would, before anyone may have it."""

from collections.abc import Sequence

from PIL import Image, ImageChops

from geotell.detection.regions import Region
from geotell.media.photo.blocks import Holds, blocks_of
from geotell.media.photo.decode import Photo, open_photo
from geotell.media.photo.profiles import clean_profile
from geotell.media.photo.transparency import hides_pixels
from geotell.support.errors import PhotoError

_BLOCK = 8
_NEARLY_OPAQUE = 240


def check_clean(copy: bytes) -> Photo:
    """Raises a PhotoError unless the file decodes, and holds a picture and its colours alone."""
    check_blocks(copy)
    photo = open_photo(copy)
    if hides_pixels(photo):
        raise _still_held(["colour under transparent pixels"])
    return photo


def check_blocks(copy: bytes) -> None:
    """Raises a PhotoError if the file holds anything beside its picture but a clean profile."""
    left = [
        block.where
        for block in blocks_of(copy)
        if block.holds is not Holds.PROFILE or clean_profile(block.data) != block.data
    ]
    if left:
        raise _still_held(left)


def check_opaque(
    copy: Photo, painted: Image.Image, regions: Sequence[Region], allowed_error: float
) -> None:
    """Raises a PhotoError unless the masks hold what was painted, within the encoder's error."""
    from geotell.defences.masks import coverage

    covered = Image.fromarray(coverage(copy.pixels.size, regions))
    brightness = copy.pixels.convert("L")
    errors = Image.new("L", brightness.size)
    errors.paste(ImageChops.difference(brightness, painted.convert("L")), mask=covered)
    is_solid = _peak(errors.reduce(_BLOCK) if allowed_error else errors) <= allowed_error
    if copy.alpha:
        clearness = Image.new("L", brightness.size)
        clearness.paste(ImageChops.invert(copy.alpha), mask=covered)
        is_solid &= _peak(clearness) <= (255 - _NEARLY_OPAQUE if allowed_error else 0)
    if not is_solid:
        raise PhotoError("the copy failed its check, since a mask was not opaque")


def _still_held(things: Sequence[str]) -> PhotoError:
    return PhotoError(f"the copy failed its check, since it still held: {', '.join(things)}")


def _peak(levels: Image.Image) -> int:
    return max(level for level, count in enumerate(levels.histogram()) if count)
