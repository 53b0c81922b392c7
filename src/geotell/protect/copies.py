"""Make a photo's copy: paint its regions, build it from an allow-list, and read it again.

The masking pipeline is imported only for a copy that needs it, since its libraries load slowly.
"""

from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, chain, repeat
from typing import TYPE_CHECKING

from PIL import Image, ImageChops

from geotell.masking.edits import Action, Edit, OutlineEdit
from geotell.masking.options import Level, MaskOptions
from geotell.masking.regions import Region, Regions
from geotell.media.capacity import room_for
from geotell.media.photo import encode
from geotell.media.photo.blocks import TIFF_LAYOUT_TAGS, TIFF_TAGS, Block, Holds, blocks_of
from geotell.media.photo.decode import Photo, from_frames, open_photo, shrunk
from geotell.media.photo.encode import KeptTags
from geotell.media.photo.formats import Format, require_format
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.jpeg_slack import trim_jpeg
from geotell.media.photo.profiles import clean_profile, jpeg_profile
from geotell.media.photo.slack import every_block_of, hides_pixels, without_hidden_pixels
from geotell.media.photo.tags import orientation_in, read_directories
from geotell.protect.options import ProtectOptions
from geotell.protect.results import NO_SUBJECT, Copy, NoSubjectError
from geotell.support.errors import PhotoError

if TYPE_CHECKING:
    from geotell.masking.pipeline import Finder


_FAILED = "the copy failed its check, since"
_BLOCK = 8
_EXIF_NAME = b"Exif\0\0"
_NEARLY_OPAQUE = 240


def copy_photo(data: bytes, options: ProtectOptions, edits: Sequence[Edit] = ()) -> Copy:
    """Make a checked copy of an image file's bytes, or raise a `PhotoError`."""
    edits = [options.mask, *edits] if options.mask else edits
    with room_for(data):
        if options.level is Level.METADATA and not (edits or options.hide):
            return make_copy(data, (), options)
        photo = open_for(data, options)
        find = _find_as_saved if options.save_mask else find_regions
        return make_copy(data, find(photo, options, edits), options, photo)


def open_for(data: bytes, options: MaskOptions) -> Photo:
    """Decode a file. The subject level keeps one frame of an animation."""
    return open_photo(data, every_frame=options.level is not Level.SUBJECT)


def find_regions(
    photo: Photo, options: MaskOptions, edits: Sequence[Edit] = (), finders: "Iterable[Finder]" = ()
) -> list[Regions]:
    """Find and edit each frame's regions. Pass `finders` to reuse what the models have found."""
    from geotell.masking.pipeline import find_in_frames, finders_of, left_out_notes

    if options.level is not Level.SUBJECT:
        return find_in_frames(finders or finders_of(photo), options, edits)
    finder = next(iter(finders or finders_of(photo)))
    (regions,) = find_in_frames([finder], options, edits)
    left_out = left_out_notes(finder, regions.outline) if regions.outline and not edits else ()
    return [replace(regions, notes=(*left_out, *regions.notes))]


def _find_as_saved(photo: Photo, options: MaskOptions, edits: Sequence[Edit]) -> list[Regions]:
    """Find the regions from the outline as it will be saved, so `--mask` gives the same copy."""
    from geotell.masking.pipeline import finders_of

    finders = list(finders_of(photo))
    (found,) = find_regions(photo, options, edits, finders)
    if not found.outline:
        return [found]
    saved = OutlineEdit(found.outline.resize(photo.pixels.size, Image.Resampling.BICUBIC))
    rest = [edit for edit in edits if getattr(edit, "action", None) in (Action.ADD, Action.DROP)]
    (again,) = find_regions(photo, options, [saved, *rest], finders)
    return [replace(again, notes=found.notes)]


def make_copy(
    data: bytes, regions: Sequence[Regions], options: ProtectOptions, photo: Photo | None = None
) -> Copy:
    """Paint each frame's regions, and encode and check the result. Raises a `PhotoError`.

    `photo` is the file already decoded, if the caller has it.
    """
    if options.level is Level.SUBJECT:
        copy = _portrait(data, regions[0], options, photo or open_photo(data))
    elif not any(own.masks for own in regions) and (same := _with_same_scans(data, options)):
        copy = same
    else:
        photo = photo or open_photo(data, every_frame=True)
        fitted = encode.fitted_to(photo, target := options.format or encode.copy_format(photo))
        frames = zip(fitted.frames, chain(regions, repeat(Regions())), strict=False)
        pairs = [(_masked(frame, own, options), own.masks) for frame, own in frames]
        copy = _encoded(data, photo, pairs, target, options)
    first_notes = regions[0].notes if regions else ()
    in_every_frame = (note for note in first_notes if all(note in own.notes for own in regions))
    return replace(copy, notes=[*copy.notes, *in_every_frame])


def _portrait(data: bytes, regions: Regions, options: ProtectOptions, photo: Photo) -> Copy:
    from geotell.masking.geometry import masked_share
    from geotell.masking.pipeline import paint, shown_share, window_of

    if not regions.outline:
        raise NoSubjectError(NO_SUBJECT)
    size = photo.pixels.size
    portrait, window = paint(photo.as_seen(), regions, options), window_of(size, regions, options)
    alpha = portrait.getchannel("A") if portrait.has_transparency_data else None
    # The original's coarse JPEG tables would show as bands in a smooth backdrop.
    made = replace(photo, pixels=portrait.convert("RGB"), alpha=alpha, jpeg_tables=None)
    target = options.format or (Format.PNG if alpha else encode.copy_format(made))
    masks = [mask.moved(-window[0], -window[1]) for mask in regions.masks]
    frame = without_hidden_pixels(encode.fitted_to(replace(made, profile=None), target))
    return replace(
        _encoded(data, made, [(frame, masks)], target, options),
        regions=regions.masks,
        masked_share=masked_share(size, regions.masks),
        kept_share=shown_share(size, regions, options),
        window=window,
        outline=regions.outline,
    )


def _masked(frame: Photo, regions: Regions, options: ProtectOptions) -> Photo:
    frame = without_hidden_pixels(frame)
    if not regions.masks:
        return frame
    from geotell.masking.pipeline import paint

    pixels = paint(frame.pixels, regions, options).convert(frame.pixels.mode)
    return _opaque_within(replace(frame, pixels=pixels), regions.masks, pixels.size)


def _shrunk(whole: Photo, masks: Sequence[Region], options: ProtectOptions) -> Photo:
    """Shrink a masked frame. Shrinking it first would smear text past its mask's edge."""
    if not options.max_side or max(whole.pixels.size) <= options.max_side:
        return whole
    if whole.alpha is None:
        return replace(whole, pixels=shrunk(whole.pixels, options.max_side))
    mode = whole.pixels.mode
    both = shrunk(Image.merge(mode + "A", (*whole.pixels.split(), whole.alpha)), options.max_side)
    small = replace(whole, pixels=both.convert(mode), alpha=both.getchannel("A"))
    if options.level is not Level.SUBJECT:
        small = _opaque_within(small, masks, whole.pixels.size)
    return without_hidden_pixels(small)


def _opaque_within(frame: Photo, masks: Sequence[Region], full_size: tuple[int, int]) -> Photo:
    """Make the masks opaque, since text can be drawn in the transparency alone."""
    if frame.alpha is None or not masks:
        return frame
    return replace(frame, alpha=ImageChops.lighter(frame.alpha, _covered(frame, masks, full_size)))


def _covered(frame: Photo, masks: Sequence[Region], full_size: tuple[int, int]) -> Image.Image:
    """Draw the masks in white on black, at the size of a frame that may have been shrunk."""
    from geotell.masking.geometry import coverage

    across, down = (now / full for now, full in zip(frame.pixels.size, full_size, strict=True))
    scaled = [mask.scaled(across, down) for mask in masks]
    return Image.fromarray(coverage(frame.pixels.size, scaled)).convert("L")


def _encoded(
    original: bytes,
    photo: Photo,
    frames: Sequence[tuple[Photo, Sequence[Region]]],
    target: Format,
    options: ProtectOptions,
) -> Copy:
    """Encode and check the painted frames, each of which comes with its masks."""
    masks, blocks, full_size = [own for _, own in frames], blocks_of(original), photo.pixels.size
    painted = from_frames(_shrunk(frame, own, options) for frame, own in frames)
    size = painted.pixels.size
    tags = _tags_to_keep(blocks, options).scaled(max(size) / max(full_size))
    notes = [*encode.losses_in_picture(photo, painted, target), *encode.losses_in_file(blocks)]
    if size != full_size:
        notes.append(f"it was shrunk from {photo.pixels.width} × {photo.pixels.height}")
    if target in encode.WITHOUT_TAGS and tags != KeptTags():
        tags = KeptTags()
        notes.append(f"{target} has no place for a panorama's tags, an author or a copyright")
    written = encode.encode(painted, target, tags)
    read_again = check_clean(written, tags, len(masks))
    copy = Copy(written, target, size, notes=[*notes, *tags.in_words()])
    if not any(masks):
        return copy
    from geotell.masking.geometry import masked_share

    shown_frames = zip(painted.frames, _shown_during(painted, read_again), masks, strict=True)
    for frame, shown, own in shown_frames if options.style.is_opaque else ():
        covered = _covered(frame, own, full_size)
        if options.level is Level.SUBJECT and frame.alpha:
            # A cut-out's masks may reach past its edge, where an encoder may change the colour.
            covered.paste(0, mask=frame.alpha.point(lambda level: 255 * (level < 255)))
            shown = replace(shown, alpha=None)
        check_opaque(shown, frame.pixels, covered, encode.encoding_error(painted, target))
    return replace(
        copy,
        regions=list(dict.fromkeys(chain(*masks))),
        masked_share=sum(masked_share(full_size, own) for own in masks) / len(masks),
        masks_opaque=options.style.is_opaque,
    )


def _with_same_scans(data: bytes, options: ProtectOptions) -> Copy | None:
    """Copy an upright JPEG without compressing it again, if its every byte is accounted for."""
    if require_format(data) is not Format.JPEG or options.format not in (None, Format.JPEG):
        return None
    parts = split_jpeg(data)
    frame = parts.frame()
    is_too_large = options.max_side and max(frame.width, frame.height) > options.max_side
    if is_too_large or orientation_in(parts.exif) != 1 or not (trimmed := trim_jpeg(parts)):
        return None
    tags = _tags_to_keep(blocks := blocks_of(parts), options)
    written = trimmed.parts.stripped(jpeg_profile(parts), tags.exif(), tags.xmp())
    # Scans that were just found to have no slack need not be decoded again.
    if not trimmed.slack and (again := split_jpeg(written)).drawing == trimmed.parts.drawing:
        _check_blocks(blocks_of(again), tags, 1)
    else:
        check_clean(written, tags, 1)
    notes = [*encode.losses_in_file(blocks), *tags.in_words()]
    return Copy(written, Format.JPEG, (frame.width, frame.height), notes=notes)


def _tags_to_keep(blocks: Sequence[Block], options: ProtectOptions) -> KeptTags:
    # A portrait is no panorama, and a viewer would wrap it round a sphere.
    panorama = encode.panorama_in(() if options.level is Level.SUBJECT else blocks)
    return KeptTags(panorama, *encode.credit_in(blocks if options.keep_credit else ()))


def _shown_during(painted: Photo, copy: Photo) -> list[Photo]:
    """Return the copy's frame for each painted one. An encoder joins frames that are the same."""
    written, lengths = copy.frames, [frame.milliseconds for frame in painted.frames]
    if len(written) == len(lengths):
        return written
    ends = list(accumulate(frame.milliseconds for frame in written))
    middles = (end - length / 2 for end, length in zip(accumulate(lengths), lengths, strict=True))
    return [written[min(bisect(ends, middle), len(written) - 1)] for middle in middles]


def check_clean(copy: bytes, tags: KeptTags, frames: int) -> Photo:
    """Raise a PhotoError unless the file decodes, and holds its picture and `tags` alone."""
    _check_blocks(every_block_of(copy, sure=True), tags, frames)
    photo = open_photo(copy, every_frame=True)
    if any(map(hides_pixels, photo.frames)):
        raise PhotoError(f"{_FAILED} it still held: colour under transparent pixels")
    return photo


def check_opaque(copy: Photo, painted: Image.Image, covered: Image.Image, allowed: float) -> None:
    """Raise a PhotoError unless what is covered is as painted, within the error allowed."""
    errors = ImageChops.difference(copy.pixels.convert("L"), painted.convert("L"))
    errors = ImageChops.darker(errors, covered)
    is_solid = _peak(errors.reduce(_BLOCK) if allowed else errors) <= allowed
    if copy.alpha:
        clearness = ImageChops.darker(ImageChops.invert(copy.alpha), covered)
        is_solid &= _peak(clearness) <= (255 - _NEARLY_OPAQUE if allowed else 0)
    if not is_solid:
        raise PhotoError(f"{_FAILED} a mask was not opaque")


def _check_blocks(blocks: Iterable[Block], tags: KeptTags, frames: int) -> None:
    if left := [block.where for block in blocks if not _is_allowed(block, tags, frames)]:
        raise PhotoError(f"{_FAILED} it still held: {', '.join(left)}")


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


def _peak(levels: Image.Image) -> int:
    return max(level for level, count in enumerate(levels.histogram()) if count)
