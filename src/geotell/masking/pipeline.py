"""The one pipeline for pixels: `find` gives regions, `edit` changes them, and `paint` draws them.

Every command, the page and a run's defences go through here, so what is measured, shown and
downloaded is one thing. `paint` never moves or shrinks a region.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor
from shapely import Polygon

from geotell.masking.edits import (
    Action,
    BoxEdit,
    Edit,
    OutlineEdit,
    Stroke,
    edit_masks,
)
from geotell.masking.faces import People, text_core
from geotell.masking.fills import apply_masks
from geotell.masking.geometry import (
    Mask,
    Pixels,
    coverage,
    fitted,
    grown,
    mask_of,
    masked_share,
    regions_of,
    resized,
    share_in,
    union,
)
from geotell.masking.options import Backdrop, Hidden, Level, MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.regions import Box, Region, Regions, is_same_box
from geotell.masking.subject import group as rules
from geotell.masking.subject.ground import SHARP_GROUND, ground_zone, shape_of
from geotell.masking.subject.matting import matte
from geotell.masking.subject.mending import Mend, mended, thing_for
from geotell.masking.subject.models import (
    FULL_SIDE,
    QUICK_SIDE,
    Detection,
    Segmenter,
    detect_objects,
)
from geotell.masking.subject.portrait import (
    WORKING_SIDE,
    Window,
    compose,
    crop_window,
    isolated,
)
from geotell.masking.text.detection import detect
from geotell.media.photo.decode import Photo, open_upright
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import expand_home

_UNDERLAYS = ((255, 255, 255), (0, 0, 0))
_FRAMES_EITHER_SIDE = 2
_OUTSIDER_MARGIN, _SOFT_EDGE = 0.06, 6
_SHOWS, _SIGN_SHOWS = 0.25, 0.8
"""The share of a line of text, or of a sign, that must be kept for it to need a mask."""
_FAINT = 32
_MOST_NOTES = 3


class Finder:
    """One picture, and what the models have said of it. Each runs when needed, and only once."""

    def __init__(self, picture: Image.Image | Photo, *, read: bool = False) -> None:
        """With `read`, a mask holds what it says where that can be made out."""
        self.image = picture.as_seen() if isinstance(picture, Photo) else picture.convert("RGB")
        self._transparent = picture if isinstance(picture, Photo) and picture.alpha else None
        self._read = read
        self.segmenter = Segmenter(self.image, FULL_SIDE)
        self._quick_segmenter = Segmenter(self.image, QUICK_SIDE)
        self._groups: dict[bool, rules.Group] = {}
        self._kept_text: dict[bytes, list[Region]] = {}

    @cached_property
    def objects(self) -> list[Detection]:
        return detect_objects(self.image)

    @cached_property
    def text(self) -> list[Region]:
        """All text, codes and signs. Over transparency, any text shows on white or on black."""
        if self._transparent is None:
            return detect(self.image, read=self._read)
        light, dark = (detect(self._transparent.as_seen(c), read=self._read) for c in _UNDERLAYS)
        return [*light, *(mask for mask in dark if not any(_holds(it, mask) for it in light))]

    @cached_property
    def working_pixels(self) -> Pixels:
        size = fitted(self.image.size, min(max(self.image.size), WORKING_SIDE))
        return np.asarray(self.image.resize(size, Image.Resampling.BOX))

    def group(self, options: MaskOptions) -> rules.Group:
        """Return the mask of each person and thing that the photo is of."""
        key = Hidden.PEOPLE in options.hide
        if key not in self._groups:
            self._groups[key] = rules.find_group(self.objects, self.segmenter, options.hide)
        return self._groups[key]

    def text_masks(self, options: MaskOptions) -> tuple[list[Region], Mask]:
        """Return the masks for the whole picture, and the people whom they were clipped round."""
        return self._fitted(self.text, options, self._quick_segmenter)

    def text_in(self, kept: Mask, options: MaskOptions) -> list[Region]:
        """Return the masks for one part of the picture. The detector is shown nothing else."""
        if not kept.any():
            return []
        key = np.packbits(kept).tobytes()
        if key not in self._kept_text:
            faded, window = isolated(self.image, kept)
            # On clothes, a faint trace that does not read is a fold or a pattern.
            seen = detect(faded, read=self._read, faint=False, signs_in=self.image.crop(window))
            found = (mask.moved(*window[:2]) for mask in seen)
            self._kept_text[key] = [mask for mask in found if self._is_on(mask, kept)]
        return self._fitted(self._kept_text[key], options, self.segmenter)[0]

    def text_touching(self, added: Mask, kept: Mask, options: MaskOptions) -> list[Region]:
        """Return the masks that a part needs when an edit adds it to what is kept.

        They come from one search of the whole picture, which keeps each later edit quick.
        """
        near = [mask for mask in self.text if _share(mask, added, self)]
        shown = [m for m in near if _share(m, kept, self) > 1 / 2 and self._is_on(m, kept)]
        return self._fitted(shown, options, self.segmenter)[0] if shown else []

    def _is_on(self, mask: Region, kept: Mask) -> bool:
        return _share(mask, kept, self) > (_SIGN_SHOWS if mask.kind == "sign" else _SHOWS)

    def _fitted(
        self, masks: list[Region], options: MaskOptions, segmenter: Segmenter
    ) -> tuple[list[Region], Mask]:
        people = People(masks, self.objects if masks else (), segmenter)
        shrink = options.style is MaskStyle.BLEND and self._transparent is None
        return people.spared_from(masks, np.asarray(self.image), shrink), people.bodies


def find(finder: Finder, options: MaskOptions) -> Regions:
    """Return what the options hide in a picture, in the shape in which it will be painted."""
    if options.level is Level.SUBJECT:
        finder.segmenter.load_ahead()
        if not (group := finder.group(options)):
            return Regions()
        mask = rules.outline_of(group, finder.segmenter)
        return _with_outline(finder, Image.fromarray(matte(mask, finder.working_pixels)), options)
    masks, in_front = finder.text_masks(options) if options.level is Level.TEXT else ([], None)
    if options.hide:
        group = finder.group(options)
        nothing = np.zeros(finder.segmenter.grid[::-1], np.bool_)
        subject = union([nothing, *group.values()])
        for kind, mask in rules.outsiders(finder.objects, finder.segmenter, options.hide, group):
            margin = 2 + _OUTSIDER_MARGIN * mask.sum() ** 0.5
            masks += regions_of(grown(mask, margin) & ~subject, kind, finder.image.size)
        in_front = subject if in_front is None else subject | in_front
    if in_front is None or not (masks and in_front.any()):
        return Regions(tuple(masks))
    return Regions(tuple(masks), Image.fromarray(grown(in_front, _SOFT_EDGE)).convert("L"))


def edit(finder: Finder, regions: Regions, edits: Sequence[Edit], options: MaskOptions) -> Regions:
    """Apply the edits of the outline, a later one winning, and then those of the masks."""
    for one in edits:
        if isinstance(one, OutlineEdit) and options.level is Level.SUBJECT:
            regions = _with_outline(finder, one.fitted_to(finder.image.size), options)
        elif isinstance(one, Mend) and one.action in (Action.KEEP, Action.REMOVE):
            change = _mended if options.level is Level.SUBJECT else _spared
            regions = change(finder, regions, one, options)
    masks, notes = edit_masks(regions.masks, edits, finder.image.size)
    return Regions(tuple(masks), regions.outline, (*regions.notes, *notes))


def paint(image: Image.Image, regions: Regions, options: MaskOptions) -> Image.Image:
    """Draw the copy, in RGBA if it has transparency. The same regions give the same pixels."""
    if options.level is not Level.SUBJECT:
        return apply_masks(image, regions.masks, options.style, regions.outline)
    assert regions.outline, "a picture with no subject gets no copy"
    window = window_of(image.size, regions, options)
    portrait = compose(image, regions.outline, regions.masks, window, options)
    # The user's own boxes may be meant for the backdrop.
    if options.style is not MaskStyle.BLEND or isinstance(options.backdrop, Image.Image):
        drawn = (m.moved(-window[0], -window[1]) for m in regions.masks if m.kind == "user")
        portrait = apply_masks(portrait, drawn, options.style)
    return portrait


def window_of(size: tuple[int, int], regions: Regions, options: MaskOptions) -> Window:
    """Return the part of a picture that its copy shows: left, top, right and bottom."""
    if options.level is Level.SUBJECT and options.crop and regions.outline:
        return crop_window(regions.outline.resize(size, Image.Resampling.BICUBIC))
    return 0, 0, *size


def shown_share(size: tuple[int, int], regions: Regions, options: MaskOptions) -> float:
    """Return the share of a picture that is the subject or, at the other levels, is not masked."""
    if options.level is Level.SUBJECT and regions.outline:
        return float(np.asarray(regions.outline).mean() / 255)
    return 1 - masked_share(size, regions.masks)


def find_in_frames(
    finders: Iterable[Finder], options: MaskOptions, edits: Sequence[Edit] = ()
) -> list[Regions]:
    """Find and edit the regions of a photo, or of each frame of an animation.

    A frame also gets its neighbours' masks, since the detector can miss a frame.
    """
    # A given outline replaces all that the models would find.
    is_given = options.level is Level.SUBJECT and any(isinstance(one, OutlineEdit) for one in edits)
    found: list[Regions] = []
    last = None
    for finder in finders:
        if finder is not last:
            regions = Regions() if is_given else find(finder, options)
            regions, last = edit(finder, regions, edits, options), finder
        found.append(regions)
    shared = []
    for number, own in enumerate(found):
        near = found[max(0, number - _FRAMES_EITHER_SIDE) : number + 1 + _FRAMES_EITHER_SIDE]
        masks = dict.fromkeys(chain.from_iterable(other.masks for other in near))
        shared.append(replace(own, masks=tuple(masks)))
    return shared


def finders_of(photo: Photo, *, read: bool = False) -> Iterator[Finder]:
    """Yield a finder for each frame. A frame that repeats the one before shares its finder."""
    before = finder = None
    for frame in photo.frames:
        if finder is None or (frame.pixels, frame.alpha) != before:
            before, finder = (frame.pixels, frame.alpha), Finder(frame, read=read)
        yield finder


def left_out_notes(finder: Finder, outline: Image.Image) -> list[str]:
    """Name the people, animals and furniture that went, with the box that brings each back."""
    kept, notes, boxes = mask_of(outline, finder.segmenter.grid), [], list[Box]()
    for found in rules.left_out(finder.objects, kept, finder.segmenter):
        if not any(is_same_box(found.box, box) for box in boxes):
            boxes.append(found.box)
            edges = ",".join(str(round(edge)) for edge in found.box)
            notes.append(f"left out: {found.label}. To keep, add --keep-box {edges}")
    return notes[:_MOST_NOTES]


def read_backdrop(given: Backdrop | str | Path | bytes | None) -> Backdrop:
    """Read a name, a CSS colour, or a picture, which loses its metadata and its text."""
    if given is None:
        return NamedBackdrop.SOFT
    if isinstance(given, Image.Image):
        return given
    if isinstance(given, tuple) and len(given) == 3 and all(v in range(256) for v in given):
        return given
    if isinstance(given, str):
        with suppress(ValueError):
            return NamedBackdrop(given.strip().lower())
        for spelling in (given.strip(), f"#{given.strip()}", given.replace(" ", "")):
            with suppress(ValueError):
                red, green, blue, *_ = ImageColor.getrgb(spelling)
                return red, green, blue
    choices = "soft, studio, transparent, a colour such as white or '#dde6ee', or a picture"
    if not isinstance(given, str | Path | bytes):
        raise InputError(f"A backdrop is {choices}.")
    try:
        picture = open_upright(given if isinstance(given, bytes) else expand_home(given))
    except PhotoError as error:
        name = "The backdrop" if isinstance(given, bytes) else f"The backdrop '{given}'"
        raise InputError(f"{name} is not {choices}: {error}.") from error
    options = MaskOptions(level=Level.TEXT)
    return paint(picture, find(Finder(picture), options), options)


def _with_outline(finder: Finder, outline: Image.Image, options: MaskOptions) -> Regions:
    if not outline.getbbox():
        return Regions()
    masks = finder.text_in(_searched(finder, outline), options)
    return Regions(_showing(finder, masks, outline, options), outline)


def _mended(finder: Finder, regions: Regions, change: Mend, options: MaskOptions) -> Regions:
    before = regions.outline or Image.new("L", finder.working_pixels.shape[1::-1])
    outline = mended(before, change, finder.objects, finder.segmenter, finder.working_pixels)
    if outline == before and isinstance(change, BoxEdit):
        note = f"there was nothing to {change.action} in the box {change}"
        return replace(regions, notes=(*regions.notes, note))
    if not outline.getbbox():
        return Regions()
    masks, searched = list(regions.masks), _searched(finder, outline)
    grid = finder.segmenter.grid
    added = searched & ~grown(_searched(finder, before), _SOFT_EDGE)
    if (added := added | mask_of(outline, grid) & ~mask_of(before, grid)).any():
        masks += finder.text_touching(added, searched, options)
    return Regions(_showing(finder, masks, outline, options), outline, regions.notes)


def _spared(finder: Finder, regions: Regions, change: Mend, options: MaskOptions) -> Regions:
    """Take a kept thing out of the masks that `hide` made."""
    if change.action is not Action.KEEP or isinstance(change, Stroke):
        return regions
    grid, size = finder.segmenter.grid, finder.image.size
    thing, masks = thing_for(change, finder.objects, finder.segmenter), []
    for mask in regions.masks:
        share = share_in(mask, thing, size) if mask.kind in ("person", "vehicle") else 0
        if share == 0:
            masks.append(mask)
        elif share < 1 / 2:
            covered = coverage(grid, [mask.scaled(*[finder.segmenter.zoom] * 2)])
            masks += regions_of(covered & ~thing, mask.kind, size)
    in_front = grown(thing, _SOFT_EDGE) | mask_of(regions.outline or Image.new("L", grid), grid)
    return replace(regions, masks=tuple(masks), outline=Image.fromarray(in_front).convert("L"))


def _searched(finder: Finder, outline: Image.Image, with_ground: bool = True) -> Mask:
    """The ground is searched whatever the backdrop, so that choosing another costs nothing."""
    grid = finder.segmenter.grid
    kept = resized(np.asarray(outline), grid) > _FAINT
    ground = resized(ground_zone(shape_of(outline)), grid) > SHARP_GROUND
    return kept | ground & with_ground


def _showing(
    finder: Finder, masks: Iterable[Region], outline: Image.Image, options: MaskOptions
) -> tuple[Region, ...]:
    shows = _searched(finder, outline, with_ground=options.backdrop is NamedBackdrop.SOFT)
    size = finder.image.size
    return tuple(m for m in dict.fromkeys(masks) if m.kind == "user" or share_in(m, shows, size))


def _share(mask: Region, of: Mask, finder: Finder) -> float:
    return share_in(text_core(mask), of, finder.image.size)


def _holds(outer: Region, inner: Region) -> bool:
    says_no_more = not inner.text or inner.text == outer.text
    return says_no_more and bool(Polygon(outer.polygon).covers(Polygon(inner.polygon)))
