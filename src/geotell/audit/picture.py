"""Finds the writing in a photo as its viewers may see it: on any ground, and in any frame."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from PIL import Image

from geotell.masking.regions import Region, box_area, overlap_area
from geotell.media.photo.decode import Photo

Finder = Callable[[Image.Image], Sequence[Region]]

_GROUNDS = ((255, 255, 255), (0, 0, 0))
_FRAMES_EITHER_SIDE = 2


def find_on_any_ground(frame: Photo, find: Finder) -> list[Region]:
    """Whatever its colour, writing on a transparent ground shows against white or black."""
    if frame.alpha is None:
        return list(find(frame.as_seen()))
    light, dark = (find(frame.as_seen(ground)) for ground in _GROUNDS)
    return [*light, *(region for region in dark if not any(_holds(it, region) for it in light))]


def find_in_frames(photo: Photo, find: Callable[[Photo], Sequence[Region]]) -> list[list[Region]]:
    """Each frame's regions, with its neighbours', since the detector can miss a frame."""
    found = list(_each_frame(photo.frames, find))
    return [
        list(
            dict.fromkeys(
                chain(*found[max(0, n - _FRAMES_EITHER_SIDE) : n + 1 + _FRAMES_EITHER_SIDE])
            )
        )
        for n in range(len(found))
    ]


def each_once(regions: Sequence[Region]) -> list[Region]:
    """For a reader: a sign that shows in many frames is one finding."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda region: not region.text):
        if not any(_is_again(other, region) for other in kept):
            kept.append(region)
    return kept


def _each_frame(
    frames: Sequence[Photo], find: Callable[[Photo], Sequence[Region]]
) -> Iterator[Sequence[Region]]:
    before, regions = None, None
    for frame in frames:
        if regions is None or (frame.pixels, frame.alpha) != before:
            before, regions = (frame.pixels, frame.alpha), find(frame)
        yield regions


def _holds(outer: Region, inner: Region) -> bool:
    from shapely import Polygon

    says_no_more = not inner.text or inner.text == outer.text
    return says_no_more and bool(Polygon(outer.polygon).covers(Polygon(inner.polygon)))


def _is_again(first: Region, second: Region) -> bool:
    if first.kind != second.kind or second.text:
        return (first.kind, first.text) == (second.kind, second.text)
    return overlap_area(first.box, second.box) > box_area(second.box) / 2
