"""Finds what a photo's people and pets wear, hold, ride or play with."""

from collections.abc import Sequence

from geotell.masking.objects import DetectedObject
from geotell.masking.people_and_pets import TOUCHING, Outline, Outlined
from geotell.masking.regions import Box, overlap_area, with_margin
from geotell.masking.tracing import grown, patches_touching, rim_of, union

_THROWN = ("frisbee", "sports ball")
_CARRIED = (
    *("backpack", "handbag", "umbrella", "teddy bear", "cell phone", "remote", "scissors"),
    *("baseball bat", "baseball glove", "tennis racket", "kite"),
    *("hair drier", "toothbrush", "fork", "knife", "spoon", "tie"),
)
_RIDDEN = ("bicycle", "motorcycle", "horse", "skateboard", "surfboard", "skis", "snowboard")
_HELD_UP = ("suitcase", "bird", "cake", "pizza", "wine glass")
_OFTEN_ON_TABLES = (
    *("book", "laptop", "bottle", "cup", "bowl"),
    *("donut", "sandwich", "hot dog", "apple", "banana", "orange", "broccoli", "carrot"),
)
_LEAST_CONTACT = {
    **dict.fromkeys((*_THROWN, *_CARRIED), 0.02),
    **dict.fromkeys((*_RIDDEN, *_HELD_UP), 0.12),
    **dict.fromkeys(_OFTEN_ON_TABLES, 0.45),
}
"""The share of the shorter of their rims along which a subject touches a thing of its own."""
_SURE, _CONTACT_IF_UNSURE = 0.9, 0.7
_FAR_BEHIND = 0.015
"""A share of a body. A cup that small, which still touches so much of it, is on a shelf behind."""
_MOST_HELD, _MOST_THROWN = 10, 2
_REACH, _LEAST_THROWN = 0.5, 0.03
"""Shares of a subject's longer side: how far off a thing in play may be, and how small."""


def held_by(beings: Outlined, objects: Sequence[DetectedObject], outline: Outline) -> Outlined:
    bodies = union(beings.values())
    reach, body_rim = grown(bodies, TOUCHING), rim_of(bodies).sum()
    has_rider = any(being.label == "person" for being in beings)
    near = [
        found
        for found in objects
        if found.label in _LEAST_CONTACT
        and (has_rider or found.label not in _RIDDEN)
        and any(overlap_area(found.box, being.box) for being in beings)
    ]
    least_on_table = _FAR_BEHIND * bodies.sum() / len(beings)
    held = {}
    for found in near[:_MOST_HELD]:
        mask = patches_touching(outline(found.box), reach)
        if found.label in _OFTEN_ON_TABLES and mask.sum() < least_on_table:
            continue
        rim = rim_of(mask)
        least = _LEAST_CONTACT[found.label] if found.score >= _SURE else _CONTACT_IF_UNSURE
        if (rim & reach).sum() > least * min(rim.sum(), body_rim):
            held[found] = mask
    return held


def in_play(beings: Outlined, objects: Sequence[DetectedObject], outline: Outline) -> Outlined:
    """A ball or a frisbee near a subject, whose pose makes no sense without it."""
    near = [
        found
        for found in objects
        if found.label in _THROWN
        and found.score >= _SURE
        and any(_is_in_reach(found.box, being.box) for being in beings)
    ]
    return {found: outline(found.box) for found in near[:_MOST_THROWN]}


def _is_in_reach(thing: Box, being: Box) -> bool:
    is_a_speck = _longer_side(thing) < _LEAST_THROWN * _longer_side(being)
    return overlap_area(thing, with_margin(being, _REACH)) > 0 and not is_a_speck


def _longer_side(box: Box) -> float:
    return max(box[2] - box[0], box[3] - box[1])
