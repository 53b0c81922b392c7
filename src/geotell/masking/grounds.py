"""Draws masks in to the ground that their writing is on, so that blending leaves a blank board.

A mask that reaches past its board would be filled with the colours of the wall behind.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import sqrt

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from shapely import LineString, Polygon, box, transform

from geotell.masking.networks import Pixels
from geotell.masking.regions import Region
from geotell.masking.shapes import corners_of, hull, rounded_corners, share_within, thickness_of
from geotell.masking.signs import RIM

_BORDER = 0.08
_WORKING_THICKNESS, _MOST_ZOOM = 64, 2.0
"""A mask is looked at with this thickness in pixels, so that each costs about the same."""
_AROUND = 6
_INSET = 1.6
"""In working pixels. The fill is read from this strip of the ground."""
_LEAST_CONTRAST, _TOLERANCE = 20.0, 0.4
"""The distance in Lab from ground to ink, and the share of it by which the ground may vary."""
_PLAIN, _LEAST_VOTES = 0.85, 0.25
_LEAST_KEPT, _LEAST_INK = 0.3, 0.06
_LEAST_OF_SPINE = 0.9
_SPINE_SHORT_BY = 0.5
"""In thicknesses of a mask, at each end."""

_Colours = NDArray[np.float32]


def within_grounds(image: Image.Image, regions: Iterable[Region]) -> list[Region]:
    """Text is drawn in only where the new edge runs through plain ground, and so cuts no letter."""
    pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return [_within_ground(pixels, r) if r.kind == "text" else r for r in regions]


def within_rims(regions: Iterable[Region]) -> list[Region]:
    """With each sign drawn in to its face."""
    return [inner for region in regions if (inner := _within_rim(region))]


def _within_rim(region: Region) -> Region | None:
    if region.kind != "sign":
        return region
    whole = Polygon(region.polygon)
    thickness = thickness_of(whole)
    face = whole.buffer(-(2 + RIM * sqrt(whole.area) + _BORDER * thickness), join_style="mitre")
    return None if face.is_empty else replace(region, polygon=rounded_corners(face.convex_hull))


def _within_ground(pixels: Pixels, region: Region) -> Region:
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
    """The part of the mask that lies on each colour that could be the ground."""
    spine = _spine_of(mask)
    middle = _drawn(_middle_of(mask), colours)
    if middle.sum() < 2:
        return
    pair = _two_colours(colours[middle])
    if (contrast := float(np.linalg.norm(pair[0] - pair[1]))) < _LEAST_CONTRAST:
        return
    for colour in pair:
        is_ground = np.linalg.norm(colours - colour, axis=2) < _TOLERANCE * contrast
        if (board := _board(is_ground, middle)) is None:
            continue
        fit = mask.intersection(board.buffer(-_INSET))
        if fit.area < _LEAST_KEPT * mask.area:
            continue
        inside = _drawn(fit, colours)
        cut = _drawn(fit.buffer(0.8), colours) & ~_drawn(fit.buffer(-0.5), colours)
        cut &= _drawn(mask.buffer(-0.8), colours)
        if (
            fit.intersection(spine).length >= _LEAST_OF_SPINE * spine.length
            and cut.any()
            and is_ground[cut].mean() >= _PLAIN
            and (~is_ground[inside]).mean() >= _LEAST_INK
        ):
            yield fit


def core_of(region: Region) -> Region:
    """A text region without its margin."""
    mask = hull(region.polygon)
    return replace(region, polygon=rounded_corners(_middle_of(mask))) if mask.area else region


def _middle_of(mask: Polygon) -> Polygon:
    return _spine_of(mask).buffer(0.2 * thickness_of(mask) + 2)


def _spine_of(mask: Polygon) -> LineString:
    """Where the writing surely is."""
    centre, sides, degrees = cv2.minAreaRect(corners_of(mask))
    angle = np.radians(degrees + 90 * (sides[0] < sides[1]))
    reach = max(max(sides) / 2 - _SPINE_SHORT_BY * min(sides), 0.2 * max(sides))
    along = np.array([np.cos(angle), np.sin(angle)]) * reach
    return LineString(np.array([-along, along]) + np.array(centre))


def _two_colours(colours: _Colours) -> _Colours:
    """The ground's and the ink's, in either order."""
    offsets = colours - colours.mean(axis=0)
    along = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
    cut = np.percentile(along, (5, 95)).mean()
    return np.array([np.median(colours[side], axis=0) for side in (along <= cut, along >= cut)])


def _board(is_ground: NDArray[np.bool_], middle: NDArray[np.bool_]) -> Polygon | None:
    """The hull of the patches that fill the middle. It runs on past the picture's frame."""
    _, patches = cv2.connectedComponents(is_ground.view(np.uint8), connectivity=4)
    votes = np.bincount(patches[middle & is_ground], minlength=patches.max() + 1)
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
