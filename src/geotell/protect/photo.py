"""Decode one photo, and find what its copy hides."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from PIL.Image import Resampling

from geotell.masking.edits import Action, Edit, OutlineEdit
from geotell.masking.options import Level, MaskOptions
from geotell.masking.regions import Regions
from geotell.media.capacity import room_for
from geotell.media.photo.decode import Photo, open_photo
from geotell.protect.copies import make_copy
from geotell.protect.options import ProtectOptions
from geotell.protect.results import Copy

if TYPE_CHECKING:
    from geotell.masking.pipeline import Finder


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
    photo: Photo,
    options: MaskOptions,
    edits: Sequence[Edit] = (),
    finders: "Iterable[Finder] | None" = None,
) -> list[Regions]:
    """Find and edit each frame's regions. `finders` are those that have seen the frames before."""
    from geotell.masking.pipeline import find_in_frames, finders_of, left_out_notes

    if options.level is not Level.SUBJECT:
        return find_in_frames(finders or finders_of(photo), options, edits)
    finder = next(iter(finders or finders_of(photo)))
    (regions,) = find_in_frames([finder], options, edits)
    if not regions.outline or edits:
        return [regions]
    return [replace(regions, notes=(*left_out_notes(finder, regions.outline), *regions.notes))]


def _find_as_saved(photo: Photo, options: MaskOptions, edits: Sequence[Edit]) -> list[Regions]:
    """Find the regions again from the full-size outline, so that its file gives this very copy."""
    from geotell.masking.pipeline import finders_of

    finders = list(finders_of(photo))
    (found,) = find_regions(photo, options, edits, finders)
    if not found.outline:
        return [found]
    saved = OutlineEdit(found.outline.resize(photo.pixels.size, Resampling.BICUBIC))
    rest = [edit for edit in edits if getattr(edit, "action", None) in (Action.ADD, Action.DROP)]
    (again,) = find_regions(photo, options, [saved, *rest], finders)
    return [replace(again, notes=found.notes)]
