"""Finds lines of text in any script, whether or not they can be read."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import cos, inf, log10, radians, sin, sqrt

import cv2
import numpy as np

from geotell.privacy.detect_networks import Evidence, Pixels, read_line, text_evidence
from geotell.privacy.detect_shapes import Polygon, shared_area


@dataclass(frozen=True, slots=True)
class _Contour:
    """Which patches of a map count as text."""

    edge: float
    """The probability at which a patch is outlined."""
    peak: float
    """The probability that it must reach somewhere."""
    thickest: float = inf
    """In pixels of the map. A faint, thick patch is seldom text and would cost much picture."""


_CLEAR = _Contour(0.1, 0.3)
_FAINT = (_Contour(0.03, 0.045, 30), _Contour(0.01, 0.015, 30))
_FAINTEST = _Contour(0.002, 0.004, 30)
_FAINT_IN_ONE_VIEW = _Contour(0.005, 0.01, 12)

_FEWEST_PIXELS, _MOST_PIXELS = 2.1e6, 24e6
_LEAST_ZOOM, _MOST_ZOOM = 0.72, 2.0
_COARSEST_SIDE = 200
_CONTRAST_CELL, _CONTRAST_LIMIT = 128, 4
_SPINE_TO_LINE = 1.6
_HUGE_SHARE, _LEAST_SEEN_AGAIN = 0.05, 0.4
_CONFIDENT_READING = 0.7


@dataclass(frozen=True, slots=True)
class Line:
    """A tilted rectangle that fits a line of text closely."""

    x: float
    y: float
    length: float
    height: float
    degrees: float
    clear: bool
    """Whether the network was sure of it."""

    def corners(self, margin: float = 0.0) -> Polygon:
        """Clockwise from the start of the line's top edge."""
        c, s = cos(radians(self.degrees)), sin(radians(self.degrees))
        along = np.array([c, s]) * (self.length / 2 + margin)
        across = np.array([-s, c]) * (self.height / 2 + margin)
        offsets = np.array([-along - across, along - across, along + across, across - along])
        return np.asarray(offsets + np.array([self.x, self.y]), np.float32)


def find_lines(pixels: Pixels) -> list[Line]:
    """Every sighting of a line, the surest first. Most lines are sighted several times."""
    size = pixels.shape[1], pixels.shape[0]
    maps = [text_evidence(view) for view in _views(pixels)]
    clear = [line for evidence in maps for line in _lines_in(evidence, _CLEAR, size)]
    lines = [line for line in clear if not _is_mirage(line, clear, pixels)]
    # Real text leaves a trace at both of the finest sizes, and chance patterns mostly at one.
    agreed = np.asarray((maps[0] + cv2.resize(maps[1], maps[0].shape[::-1])) / 2, np.float32)
    for contour in _FAINT:
        lines += _lines_in(agreed, contour, size)
    # The faintest traces count only where there is other writing, so landscapes stay whole.
    if lines:
        lines += _lines_in(agreed, _FAINTEST, size)
        for evidence in maps[:2]:
            lines += _lines_in(evidence, _FAINT_IN_ONE_VIEW, size)
    return lines


def read_text(pixels: Pixels, line: Line) -> str | None:
    """What the line says, or None if it is too faint or in a script that cannot be read."""
    margin = line.height * 0.1
    length, height = round(line.length + 2 * margin), round(line.height + 2 * margin)
    level = np.array([(0, 0), (length, 0), (length, height)], np.float32)
    warp = cv2.getAffineTransform(line.corners(margin)[:3], level)
    strip = np.asarray(cv2.warpAffine(pixels, warp, (length, height)), np.uint8)
    text, confidence = read_line(strip)
    return text if text and confidence >= _CONFIDENT_READING else None


def _is_mirage(line: Line, sightings: list[Line], pixels: Pixels) -> bool:
    """At just one size, a flower can look like a huge letter, whose mask would ruin the photo."""
    area = line.length * line.height
    if area < _HUGE_SHARE * pixels.shape[0] * pixels.shape[1] or line.length > 2 * line.height:
        return False
    others = (other.corners() for other in sightings if other is not line)
    seen_again = sum(shared_area(line.corners(), other) for other in others)
    return seen_again < _LEAST_SEEN_AGAIN * area and read_text(pixels, line) is None


def _views(pixels: Pixels) -> Iterator[Pixels]:
    """The picture from large to small, since the network sees only a range of letter sizes."""
    area = pixels.shape[0] * pixels.shape[1]
    zoom = min(max(sqrt(_FEWEST_PIXELS / area), _LEAST_ZOOM), _MOST_ZOOM, sqrt(_MOST_PIXELS / area))
    yield _zoomed(pixels, zoom)
    view = _zoomed(pixels, zoom / 1.5)
    yield _contrasted(view)
    while max(view.shape) > 2.5 * _COARSEST_SIDE:
        view = _zoomed(view, 0.4)
        yield view


def _contrasted(pixels: Pixels) -> Pixels:
    """Brings out lettering that is in shadow, or near the colour of its ground."""
    cells = [max(1, side // _CONTRAST_CELL) for side in pixels.shape[1::-1]]
    equaliser = cv2.createCLAHE(_CONTRAST_LIMIT, cells)
    return np.dstack([equaliser.apply(channel) for channel in cv2.split(pixels)]).astype(np.uint8)


def _zoomed(pixels: Pixels, zoom: float) -> Pixels:
    size = [max(1, round(side * zoom)) for side in pixels.shape[1::-1]]
    method = cv2.INTER_CUBIC if zoom > 0.6 else cv2.INTER_AREA
    return np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)


def _lines_in(evidence: Evidence, contour: _Contour, size: tuple[int, int]) -> Iterator[Line]:
    to_picture = np.array(size) / evidence.shape[::-1]
    spines = (evidence > log10(contour.edge)).view(np.uint8)
    for outline in cv2.findContours(spines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        if evidence[top : top + height, left : left + width].max() < log10(contour.peak):
            continue
        centre, (long, short), degrees = cv2.minAreaRect(outline)
        if long < short:
            long, short, degrees = short, long, degrees + 90
        long, short = long + 1, short + 1
        if short > contour.thickest:
            continue
        # The network was taught lines shrunk by their area over their perimeter.
        grown = _SPINE_TO_LINE * long * short / (long + short)
        x, y = ((np.array(centre) + 0.5) * to_picture).tolist()
        length, thickness = ((np.array([long, short]) + grown) * to_picture.max()).tolist()
        yield Line(x, y, length, thickness, (degrees + 90) % 180 - 90, contour is _CLEAR)
