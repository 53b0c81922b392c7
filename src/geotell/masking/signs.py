"""Finds the board that a line of text is written on, whose shape and colour are a cue too."""

from math import sqrt

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import Polygon, transform

from geotell.masking.networks import Pixels
from geotell.masking.shapes import hull, share_within, widened
from geotell.masking.text import TextLine

_WORKING_HEIGHT = 20
"""A line is looked at with this height in pixels, so that each costs the same."""
_REACH = 7
"""How far a board may stretch from its text, in line heights."""
_COLOUR_TOLERANCES = (26, 16, 9)
_LEAST_SOLIDITY = 0.88
_LEAST_SOLIDITY_IF_CUT = 0.93
"""A stretch of sky or wall reaches the frame too, and only its ragged outline tells it apart."""
_MOST_TIMES_TEXT = 24
_MOST_OF_PICTURE = 0.5
RIM = 0.07
"""How far a board is taken to reach past its face, as a share of its size."""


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
    # Light falls unevenly on a board, so lightness counts for less than hue.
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
            return widened(placed, 2 + RIM * sqrt(placed.area))
    return None


def _closed_patch(
    alike: Pixels, rim: Pixels, text: Polygon, at_frame: NDArray[np.bool_]
) -> Polygon | None:
    """`at_frame` says which of the window's left, top, right and bottom are the picture's edge."""
    _, labels = cv2.connectedComponents(alike, connectivity=4)
    votes = np.bincount(labels[rim > 0], minlength=2)
    patch = labels == votes[1:].argmax() + 1
    reaches = np.array([side.any() for side in (patch[:, 0], patch[0], patch[:, -1], patch[-1])])
    # The frame may cut a board off, but a patch that reaches two of its sides is likelier a wall.
    if not patch.any() or (reaches & ~at_frame).any() or reaches.sum() > 1:
        return None
    outlines, _ = cv2.findContours(patch.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    face = hull(outlines[0])
    least = _LEAST_SOLIDITY_IF_CUT if reaches.any() else _LEAST_SOLIDITY
    solid = cv2.contourArea(outlines[0]) >= least * face.area
    return face if solid and share_within(text, face) >= 0.8 else None
