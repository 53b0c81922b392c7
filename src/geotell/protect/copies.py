"""Builds the new file from an allow-list: the pixels, the masks over them, and their colours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from PIL import Image

from geotell.defences.styles import MaskStyle
from geotell.detection.regions import Region
from geotell.media.photo.decode import Photo, check_size, check_tables, jpeg_orientation, open_photo
from geotell.media.photo.encode import COPY_FORMATS, encode, encoding_error
from geotell.media.photo.formats import SUFFIXES, Format, require_format
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.profiles import clean_profile
from geotell.media.photo.transparency import without_hidden_pixels
from geotell.protect.verify import check_blocks, check_clean, check_opaque
from geotell.support.errors import PhotoError


@dataclass(frozen=True)
class Copy:
    """A new file that has been read again and found clean."""

    data: bytes
    format: Format
    size: tuple[int, int]
    regions: Sequence[Region] = ()
    masked_share: float = 0.0
    masks_opaque: bool | None = None
    """None without masks, and False for blur and pixelation."""
    notes: Sequence[str] = ()
    """How it differs from the original, apart from metadata and masks."""
    kept_share: float | None = None
    """At the subject level, the part of the picture that is still the original's."""

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.format][0]

    @property
    def media_type(self) -> str:
        return f"image/{self.format.lower()}"


def require_cleanable(data: bytes) -> None:
    if (format_ := require_format(data)) not in COPY_FORMATS:
        raise PhotoError(f"geotell cannot clean {format_} files; save it as PNG first")


def make_copy(
    data: bytes, regions: Sequence[Region], style: MaskStyle, photo: Photo | None = None
) -> Copy:
    """`photo` is the file already decoded, if the caller has it. Raises a PhotoError."""
    if not regions and (copy := with_same_scans(data)):
        return copy
    return encode_copy(photo or open_photo(data), regions, style)


def encode_copy(photo: Photo, regions: Sequence[Region], style: MaskStyle) -> Copy:
    target, notes = COPY_FORMATS[photo.format], list(_notes(photo))
    if photo.alpha and target is Format.JPEG:
        photo = replace(photo, pixels=photo.as_seen(), alpha=None, profile=None)
    photo = without_hidden_pixels(photo)
    if regions:
        photo = _masked(photo, regions, style)
    written = encode(photo)
    seen_again = check_clean(written)
    copy = Copy(written, target, seen_again.pixels.size, notes=notes)
    if not regions:
        return copy

    from geotell.defences.masks import masked_share

    if style.is_opaque:
        check_opaque(seen_again, photo.pixels, regions, encoding_error(photo))
    share = float(masked_share(copy.size, regions))
    return replace(copy, regions=regions, masked_share=share, masks_opaque=style.is_opaque)


def with_same_scans(data: bytes) -> Copy | None:
    """An upright JPEG need not be compressed again."""
    if require_format(data) is not Format.JPEG:
        return None
    parts = split_jpeg(data)
    frame = parts.frame()
    check_size(frame.width, frame.height)
    if jpeg_orientation(parts) != 1:
        return None
    written = parts.stripped(clean_profile(parts.profile()))
    check_tables(parts)
    check_blocks(written)
    return Copy(written, Format.JPEG, (frame.width, frame.height))


def _masked(photo: Photo, regions: Sequence[Region], style: MaskStyle) -> Photo:
    from geotell.defences.masks import apply_masks, coverage

    pixels = apply_masks(photo.pixels, regions, style)
    if photo.pixels.mode == "L":
        pixels = pixels.convert("L")
    alpha = photo.alpha
    if alpha:
        # Lettering can be in the transparency alone.
        alpha = alpha.copy()
        alpha.paste(255, mask=Image.fromarray(coverage(alpha.size, regions)))
    return replace(photo, pixels=pixels, alpha=alpha)


def _notes(photo: Photo) -> Iterator[str]:
    if (target := COPY_FORMATS[photo.format]) is not photo.format:
        yield f"{photo.format} became {target}"
    if photo.had_more_frames:
        yield "only one frame or page was kept"
    if photo.had_more_bits:
        yield "colour depth was reduced to 8 bits"
