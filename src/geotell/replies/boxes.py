"""Asks a vision model for boxes round a photo's cues, and reads them, in its own convention."""

import re
from dataclasses import dataclass

from geotell.messages import Prompt
from geotell.replies.reply import split_thinking
from geotell.support.errors import InputError

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture."""


@dataclass(frozen=True, slots=True)
class BoxFormat:
    """How one family of models writes a box."""

    y_first: bool
    full_scale: int | None
    """The value at the right and bottom edges, or None for pixels."""


BOX_FORMATS = {
    "xyxy_1000": BoxFormat(y_first=False, full_scale=1000),
    "yxyx_1000": BoxFormat(y_first=True, full_scale=1000),
    "xyxy_pixels": BoxFormat(y_first=False, full_scale=None),
    "xyxy_unit": BoxFormat(y_first=False, full_scale=1),
}
_DEFAULT_FORMAT = "xyxy_1000"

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
    convention = _convention(box_format)
    wanted = _TARGETS[target]
    order = "ymin, xmin, ymax, xmax" if convention.y_first else "xmin, ymin, xmax, ymax"
    scale = (
        f"in pixels of this {width} by {height} picture"
        if convention.full_scale is None
        else f"scaled from 0 to {convention.full_scale}"
    )
    return Prompt(
        f"boxes:{target}",
        f"In this photo, draw a tight box round {wanted}.\n\n"
        f'Reply with a JSON list and nothing else: [{{"label": "<what it is>", "box": [{order}]}}]'
        f"\nCoordinates are {scale}, from the top left corner. If there is none, reply [].",
    )


def read_boxes(text: str, box_format: str | None, width: int, height: int) -> list[Box] | None:
    """The boxes in a reply, or None if it gives no list or its numbers do not fit the format."""
    convention = _convention(box_format)
    answer, _ = split_thinking(text)
    written = _named_edges(answer)
    for numbers in _LISTED.findall(answer):
        a, b, c, d = map(float, numbers)
        written.append((b, a, d, c) if convention.y_first else (a, b, c, d))
    if not written:
        return [] if _EMPTY_LIST.search(answer) else None
    across, down = convention.full_scale or width, convention.full_scale or height
    boxes = [(x1 / across, y1 / down, x2 / across, y2 / down) for x1, y1, x2, y2 in written]
    off_picture = any(not -_OVERSHOOT <= edge <= 1 + _OVERSHOOT for box in boxes for edge in box)
    in_fractions = convention.full_scale != 1 and 0 < max(map(max, written)) <= 1
    if off_picture or in_fractions:
        return None
    tidied = dict.fromkeys(map(_tidy, boxes))
    return [box for box in tidied if box[0] < box[2] and box[1] < box[3]]


def _convention(box_format: str | None) -> BoxFormat:
    name = box_format or _DEFAULT_FORMAT
    if name not in BOX_FORMATS:
        raise InputError(f"'{name}' is not a box format. Choose from: {', '.join(BOX_FORMATS)}.")
    return BOX_FORMATS[name]


def _named_edges(text: str) -> list[Box]:
    """Boxes written as objects, whose keys settle the order whatever the convention."""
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
