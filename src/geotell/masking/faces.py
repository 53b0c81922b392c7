"""Keep text masks off faces. An eye or a mouth can look like a letter, and a sky like a sign."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from geotell.masking.geometry import (
    Mask,
    Pixels,
    bounds_of,
    closed,
    coverage,
    grown,
    patches_touching,
    regions_of,
    rounded_corners,
    share_in,
    union,
    within,
)
from geotell.masking.regions import Region, overlap_area
from geotell.masking.subject.group import PETS, SURE
from geotell.masking.subject.models import Detection, Segmenter
from geotell.masking.text.detection import line_of
from geotell.masking.text.lines import read_text
from geotell.masking.text.signs import intrusions, shrunk_to_sign

_SMALLEST_PERSON = 0.08
"""A share of the picture's height. A mask on anyone smaller does not show as a damaged face."""
_HUES, _SATURATIONS = (-12, 34), (0.15, 0.7)
"""Of skin, with hues in degrees. Dark and light skin differ little in hue."""
_LEAST_HEAD = 0.3
"""A head's radius, as a share of that of the widest part of its body."""
_HEAD_REACH, _FACE_REACH = 1.4, 2.2
_ON_IT, _ALL_SKIN, _ALL_WORN = 0.5, 0.8, 0.9
_BADGE = 0.15
"""A share of a body. A smaller sign on it is a badge or a bib."""
_GREY = 16
_EAR = 6
"""In pixels of a mask. A rough outline can miss this much of a head."""
_INSET = 3
"""This much of the clothes stays at their edge, to give a fill its colour."""
_AS_WIDE = 0.8
"""A line of text that is this share as high as the body under it is wide is that body."""
_TWO_COLOURS = 0.88
"""The least share of a print's variance that lies along one line in RGB."""
_SHORTEST_WORD = 2.5
"""In heights of a line."""


class People:
    """The people and pets that some masks lie on or beside."""

    def __init__(
        self, masks: Sequence[Region], objects: Sequence[Detection], segmenter: Segmenter
    ) -> None:
        near = [
            found
            for found in objects
            if found.label in ("person", *PETS)
            and found.score >= SURE
            and found.box[3] - found.box[1] >= _SMALLEST_PERSON * segmenter.size[1]
            and any(overlap_area(found.box, mask.box) for mask in masks if mask.kind != "code")
        ]
        self._segmenter = segmenter
        nothing = np.zeros(segmenter.grid[::-1], np.bool_)
        bodies = [(found.label, segmenter.in_box(found.box)) for found in near]
        self.bodies = union([nothing, *(body for _, body in bodies)])
        skin = skin_of(segmenter.pixels) if near else nothing
        heads = [body if label in PETS else _head(body, skin) for label, body in bodies]
        self._heads = union([nothing, *heads])
        self._skin = skin & self.bodies
        self._near = grown(self.bodies, _EAR) if near else nothing
        self._is_grey = bool(near) and np.ptp(segmenter.pixels, axis=2).max() < _GREY

    def spared_from(self, masks: Sequence[Region], pixels: Pixels, shrink: bool) -> list[Region]:
        """Drop the unread shapes on a head or on skin, and clip the rest at a person's outline.

        With `shrink`, each mask is first shrunk to its sign.
        """
        features = [m for m in masks if m.kind == "text" and self._is_feature(m, pixels)]
        kept: list[Region] = []
        for mask in masks:
            if mask in features or (mask.kind == "sign" and self._is_false(mask, masks, features)):
                continue
            shape = shrunk_to_sign(pixels, mask) if shrink else mask
            if shape and mask.kind != "code" and self._share(shape, self._near):
                is_worn = mask.kind == "text" and self._share(mask, self.bodies) >= _ON_IT
                things = intrusions(pixels, shape, line_of(mask)) if is_worn and shrink else []
                spared = union([self._off_limits(mask), *map(self._on_grid, things)])
                kept += self._clipped(shape, spared)
            elif shape:
                kept.append(shape)
        return kept

    def _is_false(self, sign: Region, masks: Sequence[Region], features: Sequence[Region]) -> bool:
        """A plain shirt round its print, or a clear sky round a head."""
        texts = [m for m in masks if m.kind == "text" and overlap_area(m.box, sign.box)]
        is_empty = bool(texts) and all(text in features for text in texts)
        is_worn = self._share(sign, self.bodies) >= _ON_IT
        return is_empty or (is_worn and self._on_grid(sign).sum() > _BADGE * self.bodies.sum())

    def _is_feature(self, mask: Region, pixels: Pixels) -> bool:
        if not self._share(mask, self.bodies):
            return False
        line, core = line_of(mask), text_core(mask)
        is_short = line.length < _SHORTEST_WORD * line.height
        on_skin, on_head = self._share(mask, self._skin), self._share(core, self._heads) >= _ON_IT
        # The head's estimate can take in a collar, so a long shape must also lie on skin.
        on_face = on_head and (is_short or on_skin >= _ON_IT / 2 or self._is_grey)
        if not (on_face or (is_short and on_skin >= _ALL_SKIN) or self._is_silhouette(mask)):
            return False
        # Glasses read as "00", and a pair of eyes has read as "25".
        letters = {c for c in (read_text(pixels, line) or "").lower() if c.isalnum()}
        return len(letters) < (4 if on_head and on_skin >= _ON_IT and is_short else 2)

    def _is_silhouette(self, mask: Region) -> bool:
        """A head, a whole figure or a flowered dress can look like one large letter."""
        letters, line = self._on_grid(text_core(mask)), line_of(mask)
        if self._share(text_core(mask), self.bodies) < _ON_IT / 2:
            return False
        depth = cv2.distanceTransform(self.bodies.view(np.uint8), cv2.DIST_L2, 3)[letters].max()
        is_pattern = line.is_one_letter_long and _is_motley(self._segmenter.pixels[letters])
        least = _AS_WIDE / 2 if is_pattern else _AS_WIDE
        return bool(line.height * self._segmenter.zoom >= least * 2 * depth)

    def _off_limits(self, mask: Region) -> Mask:
        """Text behind someone spares their head. Worn text's margin stays on the clothes."""
        if mask.kind == "sign":
            is_badge = self._share(mask, self.bodies) >= _ON_IT
            return grown(self._heads, _EAR) | self.bodies & (not is_badge)
        letters = self._on_grid(text_core(mask))
        if self._share(text_core(mask), self.bodies) < _ON_IT:
            return grown(self._heads, _EAR) | self.bodies & ~letters
        face, line = closed(self._skin & self._heads, 6), line_of(mask)
        # A word on a tan cap is on "skin" too. A face is never the shape of a word.
        if line.length >= _SHORTEST_WORD * line.height:
            face &= ~grown(letters, 1)
        beside = grown(~self.bodies, _INSET)
        if self._share(text_core(mask), self.bodies) < _ALL_WORN:
            beside &= ~letters
        return face | beside | self._heads & ~letters

    def _clipped(self, mask: Region, off_limits: Mask) -> Iterator[Region]:
        covered = self._on_grid(mask)
        if not (covered & off_limits).any():
            yield mask
            return
        # At the picture's own resolution, so that the rest of the mask's edge stays where it was.
        left, top, right, bottom = within(mask.box, self._segmenter.size)
        size, zoom = (right - left, bottom - top), self._segmenter.zoom
        to_grid = np.array([[zoom, 0, left * zoom], [0, zoom, top * zoom]])
        flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        spared = cv2.warpAffine(off_limits.view(np.uint8), to_grid, size, flags=flags)
        rest = coverage(size, [mask.moved(-left, -top)]) & (spared == 0)
        for piece in regions_of(rest, mask.kind, size):
            yield replace(piece.moved(left, top), text=mask.text)

    def _share(self, region: Region, of: Mask) -> float:
        return share_in(region, of, self._segmenter.size)

    def _on_grid(self, region: Region) -> Mask:
        return coverage(self._segmenter.grid, [region.scaled(*[self._segmenter.zoom] * 2)])


def text_core(mask: Region) -> Region:
    """Return a text mask without its margin, and any other mask as it is."""
    if mask.kind != "text":
        return mask
    return replace(mask, polygon=rounded_corners(line_of(mask).outline(0.5)))


def _is_motley(colours: Pixels) -> bool:
    """Ink and its background lie along one line in RGB, and a pattern's colours do not."""
    offsets = colours - colours.mean(axis=0)
    variances = np.linalg.eigvalsh(offsets.T @ offsets)
    return bool(variances[-1] < _TWO_COLOURS * variances.sum())


def _head(body: Mask, skin: Mask) -> Mask:
    """The highest wide part of a body, with the skin that joins it. A raised arm is too thin."""
    if not body.any():
        return body
    # A head that the frame cuts is measured as if it ended there.
    width = cv2.distanceTransform(np.pad(body, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    wide = width >= _LEAST_HEAD * width.max()
    row = bounds_of(wide)[1]
    column = int(np.flatnonzero(wide[row]).mean())
    rows, columns = np.ogrid[: body.shape[0], : body.shape[1]]
    # Climb towards the head's centre, which lies one radius below its crown.
    crown = row - width[row, column]
    is_centre = wide & (rows - crown <= 1.3 * width) & (np.abs(columns - column) <= width)
    y, x = np.unravel_index((width * is_centre).argmax(), body.shape)
    radius = float(width[y, x])
    distance = np.hypot(columns - x, rows - y - 0.2 * radius)
    head = body & (distance <= _HEAD_REACH * radius)
    face = patches_touching(skin & body & (distance <= _FACE_REACH * radius), head)
    return np.asarray(head | closed(face, 0.4 * radius) & body)


def skin_of(pixels: Pixels) -> Mask:
    """Return the pixels that have the colour of skin."""
    hue, saturation, _ = cv2.split(cv2.cvtColor(pixels / np.float32(255), cv2.COLOR_RGB2HSV))
    has_hue = (hue - _HUES[0]) % 360 <= _HUES[1] - _HUES[0]
    return np.asarray(has_hue & (saturation.clip(*_SATURATIONS) == saturation))
