"""Find the sign that a line of text is on, and shrink masks to fit their signs."""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import LineString, Polygon, box, transform

from geotell.masking.geometry import (
    Pixels,
    blurred,
    closed,
    corners_of,
    grown,
    hull,
    patches_touching,
    regions_of,
    resized,
    rounded_corners,
    share_within,
    thickness_of,
    widened,
    within,
)
from geotell.masking.regions import Region, with_margin
from geotell.masking.text.lines import TextLine

_WORKING_HEIGHT = 20
"""A line is looked at with this height in pixels, so that each costs the same."""
_REACH = 7
"""How far a sign may stretch from its text, in line heights."""
_COLOUR_TOLERANCES = (26, 16, 9)
_LEAST_SOLIDITY = 0.88
_LEAST_SOLIDITY_IF_CUT = 0.93
"""A stretch of sky or wall reaches the frame too, and only its ragged outline tells it apart."""
_MOST_TIMES_TEXT = 24
_MOST_OF_PICTURE = 0.5
_RIM = 0.07
"""How far a sign is taken to reach past its face, as a share of its size."""

_BORDER = 0.08
_WORKING_THICKNESS, _MOST_ZOOM = 64, 2.0
"""A mask is looked at with this thickness in pixels, so that each costs about the same."""
_AROUND = 6
_INSET = 1.6
"""In working pixels. The fill is read from this strip of the background."""
_LEAST_CONTRAST, _TOLERANCE = 20.0, 0.4
"""The distance in Lab from sign to ink, and the share of it by which the sign may vary."""
_PLAIN, _LEAST_VOTES = 0.85, 0.25
_LEAST_KEPT, _LEAST_INK = 0.3, 0.06
_LEAST_OF_SPINE = 0.9
_SPINE_SHORT_BY = 0.5
"""In thicknesses of a mask, at each end."""

_OTHER_THING, _PLAIN_STEP = 22, 9
"""Distances in Lab: from the text's background, and between the pixels of a plain thing."""
_THICKEST_STROKE = 0.25
"""In heights of a line."""

_Colours = NDArray[np.float32]


def find_face(pixels: Pixels, line: TextLine) -> Polygon | None:
    """A convex patch of one colour that closes round the line, with room for a rim.

    None where the colour runs on, as it does round letters on a wall.
    """
    around = line.corners(_REACH * line.height)
    corner = np.maximum(around.min(axis=0), 0).astype(int)
    right, bottom = around.max(axis=0).astype(int)
    window = pixels[corner[1] : bottom, corner[0] : right]
    zoom = min(1.0, _WORKING_HEIGHT / line.height)
    if min(window.shape[:2]) * zoom < _WORKING_HEIGHT:
        return None
    step = max(1, int(0.5 / zoom))
    small = cv2.resize(
        window[::step, ::step], None, fx=zoom * step, fy=zoom * step, interpolation=cv2.INTER_AREA
    )
    text = ((line.corners() - corner) * zoom).astype(np.float32)
    rim = np.zeros(small.shape[:2], np.uint8)
    cv2.polylines(rim, [text.round().astype(np.int32)], isClosed=True, color=1)
    if not rim.any():
        return None
    colours = cv2.cvtColor(small, cv2.COLOR_RGB2LAB).astype(np.float32)
    # Light falls unevenly on a sign, so lightness counts for less than hue.
    offsets = (colours - np.median(colours[rim > 0], axis=0)) * np.array((0.5, 1, 1), np.float32)
    distance = np.sqrt(np.einsum("yxc,yxc->yx", offsets, offsets))
    largest = min(
        _MOST_TIMES_TEXT * Polygon(text).area, _MOST_OF_PICTURE * pixels.size / 3 * zoom**2
    )
    at_frame = np.array([*(corner == 0), right >= pixels.shape[1], bottom >= pixels.shape[0]])
    for tolerance in _COLOUR_TOLERANCES:
        face = _closed_patch((distance < tolerance).view(np.uint8), rim, Polygon(text), at_frame)
        if face is not None and face.area <= largest:
            placed = transform(face, lambda points: (points + 0.5) / zoom + corner)
            return widened(placed, 2 + _RIM * sqrt(placed.area))
    return None


def _closed_patch(
    alike: Pixels, rim: Pixels, text: Polygon, at_frame: NDArray[np.bool_]
) -> Polygon | None:
    """`at_frame` says which of the window's left, top, right and bottom are the picture's edge."""
    _, labels = cv2.connectedComponents(alike, connectivity=4)
    votes = np.bincount(labels[rim > 0], minlength=2)
    patch = labels == votes[1:].argmax() + 1
    reaches = np.array([side.any() for side in (patch[:, 0], patch[0], patch[:, -1], patch[-1])])
    # The frame may cut a sign off, but a patch that reaches two of its sides is likelier a wall.
    if not patch.any() or (reaches & ~at_frame).any() or reaches.sum() > 1:
        return None
    outlines, _ = cv2.findContours(patch.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    face = hull(outlines[0])
    least = _LEAST_SOLIDITY_IF_CUT if reaches.any() else _LEAST_SOLIDITY
    solid = cv2.contourArea(outlines[0]) >= least * face.area
    return face if solid and share_within(text, face) >= 0.8 else None


def shrunk_to_sign(pixels: Pixels, region: Region) -> Region | None:
    """Shrink a detected mask so that a blend leaves a blank sign, with no colour from the wall.

    A sign shrinks to its face, and may vanish. Text shrinks only where its new edge runs through
    the sign's plain colour, and so cuts no letter.
    """
    return _text_on_sign(pixels, region) if region.kind == "text" else _within_rim(region)


def intrusions(pixels: Pixels, mask: Region, line: TextLine) -> list[Region]:
    """Return the plain things that reach into a text mask, such as a hand or a table's edge.

    Each is far thicker than a letter's stroke, and runs on outside the mask. It comes with a strip
    of the text's background, from which the fill takes its colour.
    """
    left, top, right, bottom = within(with_margin(mask.box, 0.25), pixels.shape[1::-1])
    zoom = min(_MOST_ZOOM, 2 * _WORKING_HEIGHT / max(1, line.height))
    size = round((right - left) * zoom), round((bottom - top) * zoom)
    if min(size) < _WORKING_HEIGHT:
        return []
    window = resized(pixels[top:bottom, left:right], size) / 255
    colours = np.asarray(cv2.cvtColor(window, cv2.COLOR_RGB2LAB), np.float32)
    covered, letters = (
        _drawn(transform(shape, lambda points: (points - (left, top)) * zoom), colours)
        for shape in (hull(mask.polygon), line.outline())
    )
    if not letters.any():
        return []
    is_other = np.linalg.norm(colours - np.median(colours[letters], axis=0), axis=2) > _OTHER_THING
    steps = cv2.morphologyEx(blurred(colours, 0.8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    stroke = _THICKEST_STROKE / 2 * line.height * zoom
    cores = ~grown(~is_other | (steps.max(axis=2) > _PLAIN_STEP), stroke)
    plain = grown(patches_touching(cores, ~grown(covered, 4 * stroke)), stroke + 3) & is_other
    things = grown(closed(plain, stroke), _INSET + 1)
    found = regions_of(things, "thing", (right - left, bottom - top))
    return [region.moved(left, top) for region in found]


def _within_rim(region: Region) -> Region | None:
    if region.kind != "sign":
        return region
    whole = Polygon(region.polygon)
    thickness = thickness_of(whole)
    face = whole.buffer(-(2 + _RIM * sqrt(whole.area) + _BORDER * thickness), join_style="mitre")
    return None if face.is_empty else replace(region, polygon=rounded_corners(face.convex_hull))


def _text_on_sign(pixels: Pixels, region: Region) -> Region:
    frame = box(0, 0, *pixels.shape[1::-1])
    whole = hull(region.polygon)
    thickness = min(cv2.minAreaRect(np.array(region.polygon, np.float32))[1])
    if thickness < 4 or share_within(whole, frame) < _LEAST_KEPT:
        return region
    zoom = min(_MOST_ZOOM, _WORKING_THICKNESS / thickness)
    around = whole.buffer(_AROUND / zoom).intersection(frame)
    left, top, right, bottom = map(round, around.bounds)
    size = [max(1, round(side * zoom)) for side in (right - left, bottom - top)]
    window = cv2.resize(pixels[top:bottom, left:right], size, interpolation=cv2.INTER_AREA)
    colours = cv2.cvtColor(window, cv2.COLOR_RGB2LAB).astype(np.float32)
    corner, scale = np.array([left, top]), np.array(size) / (right - left, bottom - top)
    mask = transform(whole, lambda points: (points - corner) * scale - 0.5)
    inner = min(_fits(colours, mask), key=lambda fit: fit.area, default=None)
    if inner is None or inner.area > 0.995 * mask.area:
        return region
    placed = transform(inner, lambda points: (points + 0.5) / scale + corner)
    return replace(region, polygon=rounded_corners(placed))


def _fits(colours: _Colours, mask: Polygon) -> Iterator[Polygon]:
    """The part of the mask that lies on each colour that could be the background."""
    spine = _spine_of(mask)
    middle = _drawn(_middle_of(mask), colours)
    if middle.sum() < 2:
        return
    pair = _two_colours(colours[middle])
    if (contrast := float(np.linalg.norm(pair[0] - pair[1]))) < _LEAST_CONTRAST:
        return
    for colour in pair:
        is_plain = np.linalg.norm(colours - colour, axis=2) < _TOLERANCE * contrast
        if (sign := _face_of(is_plain, middle)) is None:
            continue
        fit = mask.intersection(sign.buffer(-_INSET))
        if fit.area < _LEAST_KEPT * mask.area:
            continue
        inside = _drawn(fit, colours)
        cut = _drawn(fit.buffer(0.8), colours) & ~_drawn(fit.buffer(-0.5), colours)
        cut &= _drawn(mask.buffer(-0.8), colours)
        if (
            fit.intersection(spine).length >= _LEAST_OF_SPINE * spine.length
            and cut.any()
            and is_plain[cut].mean() >= _PLAIN
            and (~is_plain[inside]).mean() >= _LEAST_INK
        ):
            yield fit


def _middle_of(mask: Polygon) -> Polygon:
    return _spine_of(mask).buffer(0.2 * thickness_of(mask) + 2)


def _spine_of(mask: Polygon) -> LineString:
    """Where the text surely is."""
    centre, sides, degrees = cv2.minAreaRect(corners_of(mask))
    angle = np.radians(degrees + 90 * (sides[0] < sides[1]))
    reach = max(max(sides) / 2 - _SPINE_SHORT_BY * min(sides), 0.2 * max(sides))
    along = np.array([np.cos(angle), np.sin(angle)]) * reach
    return LineString(np.array([-along, along]) + np.array(centre))


def _two_colours(colours: _Colours) -> _Colours:
    """The background's and the ink's, in either order."""
    offsets = colours - colours.mean(axis=0)
    along = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    cut = np.percentile(along, (5, 95)).mean()
    return np.array([np.median(colours[side], axis=0) for side in (along <= cut, along >= cut)])


def _face_of(is_plain: NDArray[np.bool_], middle: NDArray[np.bool_]) -> Polygon | None:
    """The hull of the patches that fill the middle. It runs on past the picture's frame."""
    _, patches = cv2.connectedComponents(is_plain.view(np.uint8), connectivity=4)
    votes = np.bincount(patches[middle & is_plain], minlength=patches.max() + 1)
    if not votes.any():
        return None
    chosen = np.pad((votes >= _LEAST_VOTES * votes.max())[patches], _AROUND, mode="edge")
    outlines, _ = cv2.findContours(
        chosen.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    return hull(cv2.convexHull(np.concatenate(outlines)) - _AROUND)


def _drawn(shape: Polygon, like: _Colours) -> NDArray[np.bool_]:
    canvas = np.zeros(like.shape[:2], np.uint8)
    if not shape.is_empty:
        cv2.fillPoly(canvas, [(corners_of(shape) * 16).round().astype(np.int32)], 1, shift=4)
    return canvas.view(np.bool_)
