"""Builds the new file from an allow-list: the pixels, the masks over them, and their colours."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain
from pathlib import Path

from PIL import Image

from geotell.defences.styles import MaskStyle
from geotell.masking.regions import Region
from geotell.media.photo.blocks import Block, blocks_of, jpeg_blocks
from geotell.media.photo.decode import (
    Photo,
    check_size,
    from_frames,
    jpeg_profile,
    open_photo,
    shrunk,
)
from geotell.media.photo.encode import WITHOUT_TAGS, copy_format, encode, encoding_error, fitted_to
from geotell.media.photo.formats import SUFFIXES, Format, require_format
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.jpeg_slack import trim_jpeg
from geotell.media.photo.kept_tags import NO_TAGS, KeptTags, credit_in, panorama_in
from geotell.media.photo.slack import without_hidden_pixels
from geotell.media.photo.tags import orientation_in
from geotell.protect.losses import losses_in_file, losses_in_picture
from geotell.protect.options import ProtectOptions
from geotell.protect.verify import check_clean, check_opaque, check_same_scans


@dataclass(frozen=True)
class Copy:
    """A new file that has been read again and found clean."""

    content: bytes | Path = field(repr=False)
    """Once it is written, its path, so that thousands of copies do not fill the memory."""
    format: Format
    size: tuple[int, int]
    regions: Sequence[Region] = ()
    """In the pixels of the upright original. Of an animation, those of all its frames."""
    masked_share: float = 0.0
    masks_opaque: bool | None = None
    """None without masks, and False for blur and pixelation."""
    notes: Sequence[str] = ()
    """How it differs from the original, apart from masks, and which tags it kept."""
    kept_share: float | None = None
    """At the subject level, the part of the picture that is still the original's."""

    @property
    def data(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.format][0]

    @property
    def media_type(self) -> str:
        return f"image/{self.format.lower()}"


def require_cleanable(data: bytes) -> None:
    require_format(data)


def make_copy(
    data: bytes,
    masks: Sequence[Sequence[Region]],
    options: ProtectOptions,
    photo: Photo | None = None,
) -> Copy:
    """`masks` holds each frame's regions, or is empty. Raises a PhotoError.

    `photo` is the file already decoded, if the caller has it.
    """
    if not any(masks) and (copy := with_same_scans(data, options)):
        return copy
    photo = photo or open_photo(data, every_frame=True)
    return encode_copy(photo, masks, options, blocks_of(data))


def encode_copy(
    photo: Photo,
    masks: Sequence[Sequence[Region]],
    options: ProtectOptions,
    blocks: Sequence[Block] = (),
    masked_already: Sequence[Region] = (),
) -> Copy:
    """`blocks` are the original's, from which a few tags may be kept.

    What the caller has `masked_already` is checked and reported with the rest.
    """
    target = options.format or copy_format(photo)
    fitted = fitted_to(photo, target)
    masks = [*masks, *[()] * len(fitted.frames)][: len(fitted.frames)]
    painted = from_frames(
        _painted(frame, regions, options)
        for frame, regions in zip(fitted.frames, masks, strict=True)
    )
    masks = [[*masked_already, *regions] for regions in masks]
    size = painted.pixels.size
    tags = _tags_to_keep(blocks, options).scaled(max(size) / max(photo.pixels.size))
    notes = [*losses_in_picture(photo, fitted, target), *losses_in_file(blocks)]
    if size != photo.pixels.size:
        notes.append(f"it was shrunk from {photo.pixels.width} × {photo.pixels.height}")
    if target in WITHOUT_TAGS and tags != NO_TAGS:
        tags = NO_TAGS
        notes.append(f"{target} has no place for a panorama's tags, an author or a copyright")
    written = encode(painted, target, tags)
    seen_again = check_clean(written, tags, len(masks))
    copy = Copy(written, target, size, notes=[*notes, *tags.in_words()])
    if not any(masks):
        return copy

    from geotell.defences.masks import masked_share

    if options.style.is_opaque:
        allowed_error = encoding_error(painted, target)
        for frame, shown, regions in zip(
            painted.frames, _shown_during(painted, seen_again), masks, strict=True
        ):
            check_opaque(shown, frame.pixels, _scaled(regions, photo, frame), allowed_error)
    return replace(
        copy,
        regions=list(dict.fromkeys(chain(*masks))),
        masked_share=sum(masked_share(photo.pixels.size, mask) for mask in masks) / len(masks),
        masks_opaque=options.style.is_opaque,
    )


def with_same_scans(data: bytes, options: ProtectOptions) -> Copy | None:
    """An upright JPEG need not be compressed again, if each of its bytes can be accounted for."""
    if require_format(data) is not Format.JPEG or options.format not in (None, Format.JPEG):
        return None
    parts = split_jpeg(data)
    frame, exif = parts.frame(), parts.exif()
    check_size(frame.width, frame.height)
    is_too_large = options.max_side and max(frame.width, frame.height) > options.max_side
    if is_too_large or orientation_in(exif) != 1 or not (trimmed := trim_jpeg(parts)):
        return None
    blocks = jpeg_blocks(parts)
    tags = _tags_to_keep(blocks, options)
    written = trimmed.parts.stripped(jpeg_profile(parts, exif), tags.exif(), tags.xmp())
    check_same_scans(written, tags, trimmed)
    notes = [*losses_in_file(blocks), *tags.in_words()]
    return Copy(written, Format.JPEG, (frame.width, frame.height), notes=notes)


def _tags_to_keep(blocks: Sequence[Block], options: ProtectOptions) -> KeptTags:
    return KeptTags(panorama_in(blocks), *credit_in(blocks if options.keep_credit else ()))


def _painted(frame: Photo, regions: Sequence[Region], options: ProtectOptions) -> Photo:
    """Masks come before shrinking, which would smear what they hide past their edges."""
    whole = _masked(without_hidden_pixels(frame), regions, options.style)
    if not options.max_side or max(frame.pixels.size) <= options.max_side:
        return whole
    if whole.alpha is None:
        return replace(whole, pixels=shrunk(whole.pixels, options.max_side))
    mode = whole.pixels.mode
    both = shrunk(Image.merge(mode + "A", (*whole.pixels.split(), whole.alpha)), options.max_side)
    small = replace(whole, pixels=both.convert(mode), alpha=both.getchannel("A"))
    return without_hidden_pixels(_opaque_within(small, _scaled(regions, frame, small)))


def _masked(frame: Photo, regions: Sequence[Region], style: MaskStyle) -> Photo:
    if not regions:
        return frame
    from geotell.defences.masks import apply_masks

    pixels = apply_masks(frame.pixels, regions, style)
    if frame.pixels.mode == "L":
        pixels = pixels.convert("L")
    return _opaque_within(replace(frame, pixels=pixels), regions)


def _opaque_within(frame: Photo, regions: Sequence[Region]) -> Photo:
    """Lettering can be in the transparency alone."""
    if frame.alpha is None or not regions:
        return frame
    from geotell.defences.masks import coverage

    alpha = frame.alpha.copy()
    alpha.paste(255, mask=Image.fromarray(coverage(alpha.size, regions)))
    return replace(frame, alpha=alpha)


def _scaled(regions: Sequence[Region], source: Photo, target: Photo) -> list[Region]:
    across, down = (b / a for a, b in zip(source.pixels.size, target.pixels.size, strict=True))
    return [region.scaled(across, down) for region in regions]


def _shown_during(painted: Photo, copy: Photo) -> list[Photo]:
    """The copy's frame for each painted one. An encoder joins frames that are the same."""
    written = copy.frames
    if len(written) == len(painted.frames):
        return written
    ends = list(accumulate(frame.milliseconds for frame in written))
    times = accumulate(frame.milliseconds for frame in painted.frames)
    middles = (
        end - frame.milliseconds / 2 for end, frame in zip(times, painted.frames, strict=True)
    )
    return [written[min(bisect(ends, middle), len(written) - 1)] for middle in middles]
