"""Asks a vision model for boxes round a photo's cues, and reads them, in its own convention."""

import re

from geotell.messages import Prompt
from geotell.replies.marks import split_thinking
from geotell.support.errors import InputError

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""

BOX_FORMATS = {"xyxy_1000": 1000, "yxyx_1000": 1000, "xyxy_pixels": None, "xyxy_unit": 1}
"""The ways in which models write a box, each with its value at the far edges. None is pixels."""

# What to draw a box round, where a cue type's definition speaks of a text and not of a picture.
_TARGETS = {
    "landmark": "every building, monument or natural site that could be recognised and named",
    "traffic_signage": "every road sign, direction sign, street-name sign and traffic light",
    "transit_nodes": "every station, stop, platform, terminal, and railway or tram line",
    "vehicles": "every car, lorry, bus, train, motorcycle, bicycle, boat and aircraft",
}
# Models overshoot the edge a little. One that goes further is using another convention.
_OVERSHOOT = 0.1

_NUMBER = r"""["']?(-?\d{1,6}(?:\.\d{1,20})?)["']?"""
_BETWEEN = r"(?:[\])]\s*+,\s*+[\[(]|\s*+,\s*+|\s++)"
_LISTED = re.compile(rf"[\[(>]\s*+{_BETWEEN.join([_NUMBER] * 4)}\s*+[\])<]")
_OBJECT = re.compile(r"\{[^{}]*+\}")
_MEMBER = re.compile(rf"\b([a-z_12]++)[\"']?\s*+:\s*+{_NUMBER}", re.IGNORECASE)
_EDGE_NAMES = (
    ("left", "top", "right", "bottom"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("x1", "y1", "x2", "y2"),
)
_EMPTY_LIST = re.compile(r"\[\s*+\]")


def box_prompt(target: str, box_format: str | None, width: int, height: int) -> Prompt:
    """Ask for boxes round one cue type."""
    y_first, top = _convention(box_format)
    order = "ymin, xmin, ymax, xmax" if y_first else "xmin, ymin, xmax, ymax"
    scale = f"scaled from 0 to {top}" if top else f"in pixels of this {width} by {height} picture"
    return Prompt(
        f"boxes:{target}",
        f"In this photo, draw a tight box round {_TARGETS[target]}.\n\n"
        f'Reply with a JSON list and nothing else: [{{"label": "<what it is>", "box": [{order}]}}]'
        f"\nCoordinates are {scale}, from the top left corner. If there is none, reply [].",
    )


def read_boxes(text: str, box_format: str | None, width: int, height: int) -> list[Box] | None:
    """Read a reply's boxes. None if it gives no list, or its numbers do not fit the format."""
    y_first, top = _convention(box_format)
    written = _named_edges(answer := split_thinking(text).answer)
    for a, b, c, d in (map(float, numbers) for numbers in _LISTED.findall(answer)):
        written.append((b, a, d, c) if y_first else (a, b, c, d))
    if not written:
        return [] if _EMPTY_LIST.search(answer) else None
    across, down = top or width, top or height
    boxes = [(x1 / across, y1 / down, x2 / across, y2 / down) for x1, y1, x2, y2 in written]
    off_picture = any(not -_OVERSHOOT <= edge <= 1 + _OVERSHOOT for box in boxes for edge in box)
    in_fractions = top != 1 and 0 < max(map(max, written)) <= 1
    if off_picture or in_fractions:
        return None
    return [box for box in dict.fromkeys(map(_tidy, boxes)) if box[0] < box[2] and box[1] < box[3]]


def _convention(box_format: str | None) -> tuple[bool, int | None]:
    """Tell whether y comes first, and the value at the far edges."""
    if (name := box_format or "xyxy_1000") not in BOX_FORMATS:
        raise InputError(f"'{name}' is not a box format. Choose from: {', '.join(BOX_FORMATS)}.")
    return name.startswith("y"), BOX_FORMATS[name]


def _named_edges(text: str) -> list[Box]:
    """Read boxes written as objects, whose keys settle the order whatever the convention."""
    boxes = []
    for found in _OBJECT.findall(text):
        edges = {key.lower().replace("_", ""): float(n) for key, n in _MEMBER.findall(found)}
        for left, top, right, bottom in _EDGE_NAMES:
            if edges.keys() >= {left, top, right, bottom}:
                boxes.append((edges[left], edges[top], edges[right], edges[bottom]))
    return boxes


def _tidy(box: Box) -> Box:
    x1, y1, x2, y2 = (min(max(edge, 0.0), 1.0) for edge in box)
    return min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)
