"""Finds lines of text in any script, whether or not they can be read."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import cos, hypot, inf, log10, radians, sin, sqrt

import cv2
import numpy as np
from shapely import Polygon, STRtree, union_all

from geotell.masking.geometry import Corners, Pixels, share_within
from geotell.masking.text.ocr import Evidence, read_line, text_evidence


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
_LONE_LETTER = _Contour(0.004, 0.008)

_FEWEST_PIXELS, _MOST_PIXELS = 2.1e6, 24e6
_LEAST_ZOOM, _MOST_ZOOM = 0.72, 2.0
_COARSEST_SIDE = 200
_CONTRAST_CELL, _CONTRAST_LIMIT = 128, 4
_SPINE_TO_LINE = 1.6
_LARGE_SHARE, _HUGE_SHARE, _LEAST_SEEN_AGAIN = 0.01, 0.05, 0.4
_CONFIDENT_READING, _SURE_READING, _CERTAIN_READING = 0.7, 0.8, 0.9
_SHORTEST_WORD = 1.25
"""In heights of a line."""
_PART_OF_KNOWN = 0.4
_SMALLEST_READ = 10
_SMALL_SHARE = 0.035
"""Of the picture's longer side. A mask for a line below that height costs little."""
_MANY_DETECTIONS = 8
_SMALLEST_LONE_LETTER = 24


@dataclass(frozen=True, slots=True)
class TextLine:
    """A tilted rectangle that fits a line of text closely."""

    x: float
    y: float
    length: float
    height: float
    degrees: float
    clear: bool
    """Whether the network was sure of it."""

    @property
    def area(self) -> float:
        return self.length * self.height

    @property
    def is_one_letter_long(self) -> bool:
        return self.length < 2 * self.height

    def corners(self, margin: float = 0.0) -> Corners:
        """Clockwise from the start of the line's top edge."""
        c, s = cos(radians(self.degrees)), sin(radians(self.degrees))
        along = np.array([c, s]) * (self.length / 2 + margin)
        across = np.array([-s, c]) * (self.height / 2 + margin)
        offsets = np.array([-along - across, along - across, along + across, across - along])
        return np.asarray(offsets + np.array([self.x, self.y]), np.float32)

    def outline(self, margin: float = 0.0) -> Polygon:
        return Polygon(self.corners(margin))


def find_lines(pixels: Pixels, faint_too: bool = True) -> list[TextLine]:
    """Return every detection of a line, the surest first. Most are detected several times.

    Without `faint_too`, a faint trace counts only if it reads as a word.
    """
    size = pixels.shape[1], pixels.shape[0]
    maps = [text_evidence(view) for view in _views(pixels)]
    clear = [line for evidence in maps for line in _lines_in(evidence, _CLEAR, size)]
    lines = _confirmed(clear, pixels)
    # Real text leaves a trace at both of the finest sizes, and chance patterns mostly at one.
    agreed = np.asarray((maps[0] + cv2.resize(maps[1], maps[0].shape[::-1])) / 2, np.float32)
    faint = [replace(line, clear=False) for line in clear if line not in lines]
    faint += (line for contour in _FAINT for line in _lines_in(agreed, contour, size))
    faintest = list(_lines_in(agreed, _FAINTEST, size))
    faintest += (line for one in maps[:2] for line in _lines_in(one, _FAINT_IN_ONE_VIEW, size))
    lines += _faint_text(faint, faintest, lines if faint_too else [], pixels)
    if not faint_too:
        return lines
    traces = [line for evidence in maps for line in _lines_in(evidence, _LONE_LETTER, size)]
    return [*lines, *_lone_letters(traces, lines, pixels)]


def read_text(pixels: Pixels, line: TextLine, least: float = _CONFIDENT_READING) -> str | None:
    """What the line says, or None if it is too faint or in a script that cannot be read."""
    text, confidence = _reading(pixels, line)
    return text if text and confidence >= least else None


def _reading(pixels: Pixels, line: TextLine) -> tuple[str, float]:
    margin = line.height * 0.1
    length, height = round(line.length + 2 * margin), round(line.height + 2 * margin)
    level = np.array([(0, 0), (length, 0), (length, height)], np.float32)
    warp = cv2.getAffineTransform(line.corners(margin)[:3], level)
    return read_line(np.asarray(cv2.warpAffine(pixels, warp, (length, height)), np.uint8))


def _confirmed(clear: list[TextLine], pixels: Pixels) -> list[TextLine]:
    """At just one size, a window, an eye or a flower can look like a letter or two, and a
    railing or a row of waves like a long line, whose mask would cost much of the picture."""
    large = _LARGE_SHARE * pixels.shape[0] * pixels.shape[1]
    outlines = [line.outline() for line in clear]
    tree = STRtree(outlines)

    def is_seen_again(outline: Polygon) -> bool:
        others = (outlines[near] for near in tree.query(outline) if outlines[near] is not outline)
        return sum(share_within(outline, other) for other in others) >= _LEAST_SEEN_AGAIN

    def reads(line: TextLine) -> bool:
        # A flower can pass for a Chinese character, and a wrong mask that large ruins the photo.
        least = _CERTAIN_READING if _is_huge(line, pixels) else _CONFIDENT_READING
        return read_text(pixels, line, least) is not None

    return [
        line
        for line, outline in zip(clear, outlines, strict=True)
        if (not line.is_one_letter_long and line.area < large)
        or is_seen_again(outline)
        or reads(line)
    ]


def _faint_text(
    faint: list[TextLine], faintest: list[TextLine], known: list[TextLine], pixels: Pixels
) -> list[TextLine]:
    """A trace counts if it reads as a word. In a photo that shows signs, so does a small one, and
    one that carries on a known line. The rest are patterns."""
    if len(known) < _MANY_DETECTIONS and not any(_reads_as_word(pixels, line) for line in known):
        return [line for line in faint if _reads_as_word(pixels, line)]
    text = union_all([line.outline() for line in known])
    small = _SMALL_SHARE * max(pixels.shape)
    return [
        line
        for line in (*faint, *faintest)
        if line.height < small
        or share_within(line.outline(), text) >= _PART_OF_KNOWN
        or (line in faint and _reads_as_word(pixels, line))
    ]


def _reads_as_word(pixels: Pixels, line: TextLine) -> bool:
    if line.height < _SMALLEST_READ or line.length < _SHORTEST_WORD * line.height:
        return False
    text, confidence = _reading(pixels, line)
    letters = sum(map(str.isalnum, text))
    return letters >= 2 and confidence >= (_CONFIDENT_READING if letters > 2 else _SURE_READING)


def _lone_letters(
    traces: list[TextLine], known: list[TextLine], pixels: Pixels
) -> Iterator[TextLine]:
    """The network barely notices a house number or route number of one digit, so try reading it."""
    for trace in traces:
        is_letter_sized = trace.height > _SMALLEST_LONE_LETTER and not _is_huge(trace, pixels)
        if not (trace.is_one_letter_long and is_letter_sized):
            continue
        near = (line for line in known if hypot(line.x - trace.x, line.y - trace.y) < line.length)
        if all(share_within(trace.outline(), line.outline()) < 0.6 for line in near):
            square = replace(trace, height=trace.length, degrees=0)
            # Any cross or loop reads as some Chinese character.
            letter = read_text(pixels, square, _CERTAIN_READING) or ""
            if letter.isalnum() and letter.isascii():
                yield square


def _is_huge(line: TextLine, pixels: Pixels) -> bool:
    return bool(line.area > _HUGE_SHARE * pixels.shape[0] * pixels.shape[1])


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


def _lines_in(evidence: Evidence, contour: _Contour, size: tuple[int, int]) -> Iterator[TextLine]:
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
        yield TextLine(x, y, length, thickness, (degrees + 90) % 180 - 90, contour is _CLEAR)
