"""Reads a finished copy again, as a stranger would, before anyone may have it."""

from collections.abc import Iterable, Sequence

from PIL import Image, ImageChops

from geotell.masking.regions import Region
from geotell.media.photo.blocks import TIFF_LAYOUT_TAGS, TIFF_TAGS, Block, Holds, jpeg_blocks
from geotell.media.photo.decode import Photo, open_photo
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.jpeg_slack import TrimmedJpeg
from geotell.media.photo.kept_tags import NO_TAGS, KeptTags
from geotell.media.photo.profiles import clean_profile
from geotell.media.photo.slack import every_block_of, hides_pixels
from geotell.media.photo.tags import read_directories
from geotell.support.errors import PhotoError

_BLOCK = 8
_EXIF_NAME = b"Exif\0\0"
_NEARLY_OPAQUE = 240


def check_clean(copy: bytes, tags: KeptTags = NO_TAGS, frames: int = 1) -> Photo:
    """Raises a PhotoError unless the file decodes, and holds its picture and `tags` alone."""
    _check_blocks(every_block_of(copy, sure=True), tags, frames)
    photo = open_photo(copy, every_frame=True)
    if any(map(hides_pixels, photo.frames)):
        raise _still_held(["colour under transparent pixels"])
    return photo


def check_same_scans(copy: bytes, tags: KeptTags, source: TrimmedJpeg) -> None:
    """As `check_clean`, but scans that were just found to have no slack are not decoded again."""
    parts = split_jpeg(copy)
    if source.slack or parts.drawing() != source.parts.drawing():
        check_clean(copy, tags)
    else:
        _check_blocks(jpeg_blocks(parts), tags, 1)


def check_opaque(
    copy: Photo, painted: Image.Image, regions: Sequence[Region], allowed_error: float
) -> None:
    """Raises a PhotoError unless the masks hold what was painted, within the encoder's error."""
    from geotell.masking.geometry import coverage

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


def _check_blocks(blocks: Iterable[Block], tags: KeptTags, frames: int) -> None:
    if left := [block.where for block in blocks if not _is_allowed(block, tags, frames)]:
        raise _still_held(left)


def _is_allowed(block: Block, tags: KeptTags, frames: int) -> bool:
    if block.holds is Holds.PROFILE:
        return clean_profile(block.data) == block.data
    if block.holds is Holds.XMP:
        return block.data == tags.xmp()
    if block.where == TIFF_TAGS:
        main, *others = read_directories(block.data)
        extra = main.tags.keys() - TIFF_LAYOUT_TAGS
        found = {number: bytes(main.tags[number].data).rstrip(b"\0") for number in extra}
        return not others and found == tags.tiff_tags()
    if block.holds is Holds.EXIF:
        return block.data.removeprefix(_EXIF_NAME) == tags.exif().removeprefix(_EXIF_NAME)
    return block.holds is Holds.FRAMES and frames > 1


def _still_held(things: Sequence[str]) -> PhotoError:
    return PhotoError(f"the copy failed its check, since it still held: {', '.join(things)}")


def _peak(levels: Image.Image) -> int:
    return max(level for level, count in enumerate(levels.histogram()) if count)
