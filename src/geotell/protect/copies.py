"""Build a photo's copy from an allow-list, note what it loses, and read it again to check it."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, chain, repeat

from PIL import Image, ImageChops

from geotell.masking.options import Level
from geotell.masking.regions import Region, Regions
from geotell.media.photo.blocks import (
    HEIF_GAIN_MAP,
    TIFF_LAYOUT_TAGS,
    TIFF_TAGS,
    Block,
    Holds,
    blocks_of,
    jpeg_blocks,
)
from geotell.media.photo.decode import (
    Photo,
    check_size,
    from_frames,
    jpeg_profile,
    open_photo,
    shrunk,
)
from geotell.media.photo.encode import WITHOUT_TAGS, copy_format, encode, encoding_error, fitted_to
from geotell.media.photo.formats import Format, require_format
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.jpeg_slack import TrimmedJpeg, trim_jpeg
from geotell.media.photo.kept_tags import NO_TAGS, KeptTags, credit_in, panorama_in
from geotell.media.photo.profiles import clean_profile
from geotell.media.photo.slack import every_block_of, hides_pixels, without_hidden_pixels
from geotell.media.photo.tags import orientation_in, read_directories
from geotell.protect.options import ProtectOptions
from geotell.protect.results import NO_SUBJECT, Copy, NoSubjectError
from geotell.support.errors import PhotoError

_GAIN_MAP = re.compile(rb"hdrgm:|hdr-gain-map|HDRGainMap|urn:iso:std:iso:ts:21496")
_MOTION = re.compile(
    rb"(?:MotionPhoto|MicroVideo)(?:=[\"']|>)1|MotionPhoto_Data|\0ftyp(?:mp4|iso|qt)"
)
_DEPTH = re.compile(rb"GDepth:|depthData|Semantic(?:=[\"']|>)Depth|DualShot_DepthMap")
# A multi-picture entry of the kind "disparity", in either byte order, which holds one eye's view.
_STEREO = re.compile(rb"[\0 ]\x02\0\x02|\x02\0\x02[\0 ]")
_SEARCHED = (Holds.XMP, Holds.TRAILER, Holds.MAKER_DATA)
_MULTI_PICTURE_ENTRIES = 0xB002
_GIF_COLOURS = 256
_BLOCK = 8
_EXIF_NAME = b"Exif\0\0"
_NEARLY_OPAQUE = 240


def make_copy(
    data: bytes,
    regions: Sequence[Regions],
    options: ProtectOptions,
    photo: Photo | None = None,
) -> Copy:
    """Paint each frame's regions, and encode and check the result. Raises a `PhotoError`.

    `photo` is the file already decoded, if the caller has it.
    """
    notes = [note for note in chain(*(own.notes for own in regions[:1])) if _in_all(note, regions)]
    if options.level is Level.SUBJECT:
        copy = _portrait(data, regions[0], options, photo or open_photo(data))
    elif any(own.masks for own in regions) or not (same := _with_same_scans(data, options)):
        photo = photo or open_photo(data, every_frame=True)
        fitted = fitted_to(photo, target := options.format or copy_format(photo))
        frames = zip(fitted.frames, chain(regions, repeat(Regions())), strict=False)
        pairs = [(_masked(frame, own, options), own.masks) for frame, own in frames]
        copy = _encoded(photo, pairs, target, options, blocks_of(data))
    else:
        copy = same
    return replace(copy, notes=[*copy.notes, *notes])


def _in_all(note: str, regions: Sequence[Regions]) -> bool:
    return all(note in own.notes for own in regions)


def _portrait(data: bytes, regions: Regions, options: ProtectOptions, photo: Photo) -> Copy:
    from geotell.masking.geometry import masked_share
    from geotell.masking.pipeline import paint, shown_share, window_of

    if not regions.outline:
        raise NoSubjectError(NO_SUBJECT)
    size = photo.pixels.size
    portrait, window = paint(photo.as_seen(), regions, options), window_of(size, regions, options)
    alpha = portrait.getchannel("A") if portrait.has_transparency_data else None
    # The original's coarse JPEG tables would show as bands in a smooth backdrop.
    made = replace(
        photo, pixels=portrait.convert("RGB"), alpha=alpha, profile=None, jpeg_tables=None
    )
    target = options.format or (Format.PNG if alpha else copy_format(made))
    masks = [mask.moved(-window[0], -window[1]) for mask in regions.masks]
    frame = without_hidden_pixels(fitted_to(made, target))
    copy = _encoded(made, [(frame, masks)], target, options, blocks_of(data))
    converted = ["its colours were converted to sRGB"] if photo.profile else []
    return replace(
        copy,
        regions=regions.masks,
        masked_share=masked_share(size, regions.masks),
        notes=[*copy.notes, *converted],
        kept_share=shown_share(size, regions, options),
        window=window,
        outline=regions.outline,
    )


def _encoded(
    photo: Photo,
    frames: Sequence[tuple[Photo, Sequence[Region]]],
    target: Format,
    options: ProtectOptions,
    blocks: Sequence[Block],
) -> Copy:
    """`frames` are painted already. `blocks` are the original's, of which a few tags may stay."""
    masks = [own for _, own in frames]
    painted = from_frames(_shrunk(frame, own, options) for frame, own in frames)
    size = painted.pixels.size
    tags = _tags_to_keep(blocks, options).scaled(max(size) / max(photo.pixels.size))
    notes = [*_losses_in_picture(photo, painted, target), *_losses_in_file(blocks)]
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

    from geotell.masking.geometry import masked_share

    if options.style.is_opaque:
        allowed_error = encoding_error(painted, target)
        for frame, shown, regions in zip(
            painted.frames, _shown_during(painted, seen_again), masks, strict=True
        ):
            # A cut-out's masks may reach past its edge, where it is transparent.
            if options.level is Level.SUBJECT:
                shown = replace(shown, alpha=None, pixels=_where_solid(shown, frame))
            check_opaque(shown, frame.pixels, _scaled(regions, photo, frame), allowed_error)
    return replace(
        copy,
        regions=list(dict.fromkeys(chain(*masks))),
        masked_share=sum(masked_share(photo.pixels.size, mask) for mask in masks) / len(masks),
        masks_opaque=options.style.is_opaque,
    )


def _with_same_scans(data: bytes, options: ProtectOptions) -> Copy | None:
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
    _check_same_scans(written, tags, trimmed)
    notes = [*_losses_in_file(blocks), *tags.in_words()]
    return Copy(written, Format.JPEG, (frame.width, frame.height), notes=notes)


def _tags_to_keep(blocks: Sequence[Block], options: ProtectOptions) -> KeptTags:
    # A portrait is no panorama, and a viewer would wrap it round a sphere.
    panorama = panorama_in(() if options.level is Level.SUBJECT else blocks)
    return KeptTags(panorama, *credit_in(blocks if options.keep_credit else ()))


def _where_solid(shown: Photo, painted: Photo) -> Image.Image:
    """The copy's pixels, and the painted ones where an encoder may change what does not show."""
    if painted.alpha is None:
        return shown.pixels
    solid = painted.alpha.point(lambda level: 255 * (level == 255))
    return Image.composite(shown.pixels.convert("RGB"), painted.pixels, solid)


def _shrunk(whole: Photo, regions: Sequence[Region], options: ProtectOptions) -> Photo:
    """Masks come before shrinking, which would smear what they hide past their edges."""
    if not options.max_side or max(whole.pixels.size) <= options.max_side:
        return whole
    if whole.alpha is None:
        return replace(whole, pixels=shrunk(whole.pixels, options.max_side))
    mode = whole.pixels.mode
    both = shrunk(Image.merge(mode + "A", (*whole.pixels.split(), whole.alpha)), options.max_side)
    small = replace(whole, pixels=both.convert(mode), alpha=both.getchannel("A"))
    if options.level is not Level.SUBJECT:
        small = _opaque_within(small, _scaled(regions, whole, small))
    return without_hidden_pixels(small)


def _masked(frame: Photo, regions: Regions, options: ProtectOptions) -> Photo:
    frame = without_hidden_pixels(frame)
    if not regions.masks:
        return frame
    from geotell.masking.pipeline import paint

    pixels = paint(frame.pixels, regions, options).convert(frame.pixels.mode)
    return _opaque_within(replace(frame, pixels=pixels), regions.masks)


def _opaque_within(frame: Photo, regions: Sequence[Region]) -> Photo:
    """Lettering can be in the transparency alone."""
    if frame.alpha is None or not regions:
        return frame
    from geotell.masking.geometry import coverage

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


def check_clean(copy: bytes, tags: KeptTags = NO_TAGS, frames: int = 1) -> Photo:
    """Raise a PhotoError unless the file decodes, and holds its picture and `tags` alone."""
    _check_blocks(every_block_of(copy, sure=True), tags, frames)
    photo = open_photo(copy, every_frame=True)
    if any(map(hides_pixels, photo.frames)):
        raise _still_held(["colour under transparent pixels"])
    return photo


def _check_same_scans(copy: bytes, tags: KeptTags, source: TrimmedJpeg) -> None:
    """As `check_clean`, but scans that were just found to have no slack are not decoded again."""
    parts = split_jpeg(copy)
    if source.slack or parts.drawing() != source.parts.drawing():
        check_clean(copy, tags)
    else:
        _check_blocks(jpeg_blocks(parts), tags, 1)


def check_opaque(
    copy: Photo, painted: Image.Image, regions: Sequence[Region], allowed_error: float
) -> None:
    """Raise a PhotoError unless the masks hold what was painted, within the encoder's error."""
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


def _losses_in_file(blocks: Sequence[Block]) -> Iterator[str]:
    """Name what no copy has, since each is a second picture or a record of the place."""
    # A maker note names these features even in a photo that has none of them.
    searched = [b.data for b in blocks if b.holds in _SEARCHED and not b.where.startswith("EXIF m")]

    def holds(mark: re.Pattern[bytes]) -> bool:
        return any(mark.search(data) for data in searched)

    if holds(_GAIN_MAP) or any(block.where == HEIF_GAIN_MAP for block in blocks):
        yield "the HDR gain map was dropped, so highlights are dimmer on an HDR screen"
    if holds(_MOTION) or any(block.holds is Holds.VIDEO for block in blocks):
        yield "the motion photo's video was dropped"
    if holds(_DEPTH):
        yield "the depth map was dropped, so the portrait's blur can no longer be changed"
    if any(block.where.startswith("MPF") and _is_stereo(block.data) for block in blocks):
        yield "the second view of the 3D photo was dropped"
    if any(block.holds is Holds.CREDENTIALS for block in blocks):
        yield "the content credentials were dropped"
    if any(block.holds is Holds.PROFILE and not clean_profile(block.data) for block in blocks):
        yield "the colour profile could not be read and was dropped, so colours may shift"


def _losses_in_picture(photo: Photo, fitted: Photo, target: Format) -> Iterator[str]:
    if target is not photo.format:
        yield f"{photo.format} became {target}"
    if photo.had_more_frames and not fitted.later_frames:
        yield "only one frame or page was kept"
    if photo.had_more_bits:
        yield "colour depth was reduced to 8 bits"
    if photo.was_hdr:
        yield "HDR was converted to an ordinary picture, so highlights are dimmer"
    if photo.was_cmyk or (photo.profile and not fitted.profile):
        yield "its colours were converted to sRGB"
    if photo.alpha and not fitted.alpha:
        yield "what was transparent is now white"
    if target is Format.GIF and not all(f.pixels.getcolors(_GIF_COLOURS) for f in fitted.frames):
        yield f"its colours were reduced to {_GIF_COLOURS} a frame"


def _is_stereo(index: bytes) -> bool:
    tags = next((directory.tags for directory in read_directories(index)), {})
    entries = bytes(tags[_MULTI_PICTURE_ENTRIES].data) if _MULTI_PICTURE_ENTRIES in tags else b""
    return any(_STEREO.match(entries, start) for start in range(0, len(entries), 16))
