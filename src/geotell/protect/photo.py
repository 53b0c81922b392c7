"""Protect one photo, in memory."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from geotell.masking.edits import Edit
from geotell.masking.options import Level, MaskOptions
from geotell.masking.regions import Regions
from geotell.media.capacity import room_for
from geotell.media.photo.decode import Photo, open_photo
from geotell.media.photo.position import read_position
from geotell.media.prepare import prepare
from geotell.protect.copies import Copy, make_copy
from geotell.protect.options import ProtectOptions

if TYPE_CHECKING:
    from geotell.audit.guesses import Guess
    from geotell.masking.pipeline import Finder


@dataclass(frozen=True)
class Protected:
    """A photo's copy, and what a model made of it if one was asked."""

    copy: Copy
    before: "Guess | None" = None
    after: "Guess | None" = None

    @property
    def data(self) -> bytes:
        return self.copy.data


def protect_photo(data: bytes, options: ProtectOptions, edits: Sequence[Edit] = ()) -> Protected:
    """Make a checked copy of an image file's bytes, or raise a `PhotoError`."""
    with room_for(data):
        if options.level is Level.METADATA and not (edits or options.hide):
            copy = make_copy(data, (), options)
        else:
            photo = open_for(data, options)
            copy = make_copy(data, find_regions(photo, options, edits), options, photo)
        if (checker := options.checker) is None:
            return Protected(copy)
        from geotell.audit.guesses import ask_where

        truth, limits = options.at or read_position(data), checker.profile.limits
        pictures = [(prepare(version, limits), truth) for version in (data, copy.data)]
        return Protected(copy, *ask_where(checker, pictures))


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
