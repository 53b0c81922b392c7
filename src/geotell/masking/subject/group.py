"""Choose what a photo is of: a group of people and pets, and the things joined to it."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np

from geotell.masking.geometry import (
    Mask,
    Pixels,
    blurred,
    bounds_of,
    closed,
    grown,
    patches_of,
    patches_touching,
    rim_of,
    union,
)
from geotell.masking.options import Hidden
from geotell.masking.regions import (
    Box,
    box_area,
    is_same_box,
    longer_side,
    overlap_area,
    with_margin,
)
from geotell.masking.subject.models import Detection, Segmenter
from geotell.masking.subject.refinement import large_patches, likeness_to

PETS = ("dog", "cat")
_ANIMALS = ("bird", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
_UPHOLSTERED = ("chair", "couch", "bed")
_SEATS = ("bench", *_UPHOLSTERED)
_TABLE = "dining table"
_THROWN = ("frisbee", "sports ball")
_RIDDEN = ("bicycle", "motorcycle")
_VEHICLES = ("car", "bus", "truck", "train", *_RIDDEN)
_CARRIED = (
    *("backpack", "handbag", "suitcase", "umbrella", "tie", "teddy bear", "kite", "cell phone"),
    *("skis", "snowboard", "skateboard", "surfboard", "baseball bat", "baseball glove"),
    *("tennis racket", "remote", "scissors", "hair drier", "toothbrush", *_THROWN),
)
_ON_TABLES = (
    *("bottle", "wine glass", "cup", "fork", "knife", "spoon", "bowl", "vase", "book", "laptop"),
    *("banana", "apple", "sandwich", "orange", "broccoli", "carrot", "hot dog", "pizza"),
    *("donut", "cake"),
)
_LEAST_CONTACT = {
    **dict.fromkeys((*_CARRIED, *_ANIMALS, _TABLE), 0.02),
    **dict.fromkeys((*_SEATS, *_RIDDEN), 0.1),
    **dict.fromkeys(_ON_TABLES, 0.4),
    **dict.fromkeys(("wine glass", "cake", "pizza", "fork", "knife", "spoon"), 0.12),
}
"""What may join the group, and the share of the shorter rim along which the two must touch.

Screens, signs, cars and all else that is not listed go with the scene.
"""

_CERTAIN, SURE, _LIKELY = 0.95, 0.85, 0.6
_CONTACT_IF_UNSURE, _ON_TOP = 0.4, 0.1
_TOUCHING, _SLIVER = 5, 7
"""In pixels of a mask."""
_SMALLEST_SUBJECT = 0.01
"""A share of the picture."""
_LIKE_LENGTH, _LEAST_LENGTH = 0.45, 0.2
_LIKE_AREA, _TOUCHING_WIDTH, _BLURRED_WIDTH = 0.15, 0.36, 0.7
"""Shares of the main subject's size. Anyone smaller is far off, and part of the scene."""
_SEAT_LEVEL, _TABLE_LEVEL = 0.7, 0.85
"""How far down someone their furniture must reach. What ends higher up stands behind them."""
_BUST = 4
"""The height of a head and shoulders, in radii of their widest part."""
_FAR_BEHIND = 0.015
"""A share of a body. A cup that small, which still touches it, is on a shelf behind."""
_OUT_OF_FOCUS = 0.5
_SAME_BODY = 0.8
_MOST_PEOPLE, _STEPS = 60, 3
_IN_PLAY, _SPECK = 0.5, 0.03
"""Shares of a subject's size: how far off a ball may be, and how small."""
_MAIN_PART = 0.25
_MOST_ADDED = 0.05
_MOST_PROBES, _LARGEST_PART = 6, 0.1
_OFF_THE_EDGE, _REACH = 10, 60
"""How far from the group a missing part is sought, in pixels of a mask."""
_LIKE_THE_GROUP, _LIKE_A_SEAT, _PROMISING = 0.35, -0.2, 0.05
"""The least likeness of a missing part, from -1 to 1. A seat's legs look little like the rest."""
_MISSED = 0.08
"""A share of what is kept. Something smaller that goes gets no note."""
_SMALLEST_SEGMENTED = 0.004
"""A share of the picture. SAM misses parts of anything smaller, so its whole box is hidden."""

Group = dict[Detection, Mask]


def find_group(
    objects: Sequence[Detection], segmenter: Segmenter, hide: Collection[Hidden]
) -> Group:
    """Return each member's mask. The result is empty if the photo has no subject."""
    group = _people(objects, segmenter, with_touching=Hidden.PEOPLE not in hide)
    if not group:
        return group
    people = dict(group)
    group |= _in_play(people, objects, segmenter)
    things = [found for found in objects if found.label in _LEAST_CONTACT]
    group |= {t: segmenter.in_box(t.box) for t in things if _is_joined(t, people, segmenter)}
    # Someone's hand on a cake brings the table under it, and the table brings the plates.
    for table in (found for found in things if found.label == _TABLE and found.score >= SURE):
        if table not in group and any(_stands_on(found, table.box) for found in group):
            group[table] = segmenter.in_box(table.box)
    for table in [found for found in group if found.label == _TABLE]:
        group |= _dishes(table.box, objects, segmenter)
    return group


def outline_of(group: Group, segmenter: Segmenter) -> Mask:
    """Return one mask of the whole group, with no seams between its members."""
    tops = [_table_top(mask, group) for found, mask in group.items() if found.label == _TABLE]
    seats = [_upholstery(found.box, segmenter) for found in group if found.label in _UPHOLSTERED]
    whole = segmenter.refined([found.box for found in group], *tops)
    whole = union([whole, *seats])
    # A foot that shows beyond a table would float by itself.
    main_parts = union(large_patches(mask, _MAIN_PART) for mask in group.values())
    return _completed(patches_touching(whole, main_parts), group, segmenter)


def thing_in(box: Box, objects: Sequence[Detection], segmenter: Segmenter) -> Mask:
    """Return the one thing that a box is drawn round. A table brings what stands on it."""
    known = [found for found in objects if found.score >= _LIKELY]
    same = next((found for found in known if is_same_box(found.box, box)), None)
    thing = segmenter.refined([box])
    if same and same.label == _TABLE:
        table = {same: thing} | _dishes(box, objects, segmenter)
        return union([*table.values(), _table_top(thing, table)])
    # SAM takes in a neighbour who reaches into the box.
    for other in known:
        inside = overlap_area(other.box, box) / max(1, box_area(other.box))
        if other is not same and other.score >= SURE and 0 < inside < _SAME_BODY:
            neighbour = segmenter.in_box(other.box)
            if thing.any() and neighbour[thing].mean() < 1 / 2:
                thing = thing & ~neighbour
    return large_patches(thing, _SPECK)


def thing_at(x: float, y: float, objects: Sequence[Detection], segmenter: Segmenter) -> Box | None:
    """Return the box of the smallest known object under a point."""
    point = segmenter.box_mask((x, y, x, y))
    for found in sorted(objects, key=lambda found: box_area(found.box)):
        is_near = found.score >= _LIKELY and overlap_area(found.box, (x - 1, y - 1, x + 1, y + 1))
        if is_near and (segmenter.in_box(found.box) & point).any():
            return found.box
    return None


def belongings(person: Mask, objects: Sequence[Detection], segmenter: Segmenter) -> list[Mask]:
    """Return what someone wears and holds: the small things that touch them more than others."""
    left, top, right, bottom = (edge / segmenter.zoom for edge in bounds_of(person))
    box = left, top, right, bottom
    others = [
        segmenter.in_box(found.box) & ~person
        for found in objects
        if found.label == "person" and found.score >= SURE and overlap_area(found.box, box)
    ]
    others = [mask for mask in others if mask.sum() > _MAIN_PART * person.sum()]
    things = [
        (found, segmenter.in_box(found.box))
        for found in objects
        if found.label in (*_CARRIED, *_ON_TABLES) and overlap_area(found.box, box)
    ]
    return [
        mask
        for found, mask in things
        if _contact(mask, person)
        > max(_LEAST_CONTACT[found.label], *(_contact(mask, other) for other in others), 0)
    ]


def outsiders(
    objects: Sequence[Detection], segmenter: Segmenter, hide: Collection[Hidden], group: Group
) -> list[tuple[str, Mask]]:
    """Return the people and vehicles that `hide` names, and that are not in the group."""
    kinds = {"person": "person"} if Hidden.PEOPLE in hide else {}
    kinds |= dict.fromkeys(_VEHICLES if Hidden.VEHICLES in hide else (), "vehicle")
    least = _SMALLEST_SEGMENTED * box_area((0, 0, *segmenter.size))
    hidden = []
    for found in objects:
        if found.label in kinds and found not in group:
            segment = segmenter.in_box if box_area(found.box) >= least else segmenter.box_mask
            if (mask := segment(found.box)).any() and not _is_again(mask, group):
                hidden.append((kinds[found.label], mask))
    return hidden


def left_out(objects: Sequence[Detection], kept: Mask, segmenter: Segmenter) -> list[Detection]:
    """Return the people, animals and furniture that went and that a viewer might miss."""
    least = _MISSED * kept.sum() / segmenter.zoom**2
    return [
        found
        for found in sorted(objects, key=lambda found: -box_area(found.box))
        if found.label in ("person", *PETS, *_ANIMALS, *_SEATS, _TABLE)
        and found.score >= SURE
        and box_area(found.box) >= least
        and kept[segmenter.in_box(found.box)].sum() < segmenter.in_box(found.box).sum() / 2
    ]


def _completed(whole: Mask, group: Group, segmenter: Segmenter) -> Mask:
    """Add the parts that the members' masks missed: a hand, a thing in it, the legs of a bench.

    SAM is asked about each spot in a member's box that looks like the group.
    """
    within_group, least = np.zeros_like(whole), np.full(whole.shape, _LIKE_THE_GROUP)
    for found in (found for found in group if found.label != _TABLE):
        left, top, right, bottom = box = with_margin(found.box, 0.03)
        within_group |= segmenter.box_mask(box)
        if found.label in _SEATS:
            least[segmenter.box_mask((left, (top + bottom) / 2, right, bottom))] = _LIKE_A_SEAT
    asked, likeness = ~within_group, None
    for _ in range(_MOST_PROBES):
        if likeness is None:
            likeness = likeness_to(segmenter.features, whole, ~grown(whole, _REACH))
            asked |= grown(whole, _OFF_THE_EDGE)
        if likeness is None:
            break
        excess = np.where(asked | ~grown(whole, _REACH), -1, likeness - least)
        row, column = divmod(int(excess.argmax()), whole.shape[1])
        if excess[row, column] < _PROMISING:
            break
        spot = segmenter.box_mask((column / segmenter.zoom, row / segmenter.zoom) * 2)
        asked |= grown(spot, 2 * _OFF_THE_EDGE)
        for part in segmenter.clear_parts(column, row):
            new = patches_touching(part & ~whole, spot)
            if not 0 < new.sum() < _LARGEST_PART * whole.sum():
                continue
            is_joined = within_group[new].mean() > _SAME_BODY and whole[grown(new, _TOUCHING)].any()
            if is_joined and (likeness - least)[new].mean() > 0:
                seam = closed(whole | new, _TOUCHING) & grown(new, 2 * _TOUCHING)
                whole, likeness = whole | seam, None
            break
    return whole


def _people(objects: Sequence[Detection], segmenter: Segmenter, with_touching: bool) -> Group:
    """The largest person or pet, those of a like size, and those who touch them."""
    living = [found for found in objects if found.label in ("person", *PETS, *_ANIMALS)]
    area = box_area((0, 0, *segmenter.size))
    candidates = [
        found
        for found in living
        if found.label not in _ANIMALS
        and found.score >= SURE
        and box_area(found.box) >= _SMALLEST_SUBJECT * area
    ]
    largest = sorted(candidates, key=lambda found: -box_area(found.box))[:3]
    main = max(largest, key=lambda found: segmenter.in_box(found.box).sum(), default=None)
    if main is None or segmenter.in_box(main.box).mean() < _SMALLEST_SUBJECT:
        return {}
    group, sharpness = {main: segmenter.in_box(main.box)}, _sharpness(segmenter.pixels)
    main_width, main_sharpness = _thickness(group[main]), _mean_in(sharpness, group[main])
    waiting: Group = {}
    for found in living[:_MOST_PEOPLE]:
        allowance = 2 if found.label in PETS else 1
        length = longer_side(found.box) / longer_side(main.box) * allowance
        if found is main or length < _LEAST_LENGTH or found.score < _LIKELY:
            continue
        mask = segmenter.in_box(found.box)
        # A mask can take in half of a child who stands behind.
        rivals = {
            one: other
            for one, other in (group | waiting).items()
            if found.score < _CERTAIN or other.sum() < 2 * mask.sum()
        }
        if not mask.any() or _is_again(mask, rivals):
            continue
        # Unlike length, width tells how near someone is even in a back row, or in a close-up.
        width = _thickness(mask) / main_width * allowance
        is_blurred = _mean_in(sharpness, mask) < _OUT_OF_FOCUS * main_sharpness
        if is_blurred and width < _BLURRED_WIDTH:
            continue
        is_alike = length >= _LIKE_LENGTH and length * width >= _LIKE_AREA and found.score >= SURE
        if is_alike and not _is_cut_off(mask, group[main]):
            group[found] = mask
        elif width >= _TOUCHING_WIDTH:
            waiting[found] = mask
    for _ in range(_STEPS if with_touching else 0):
        reach = grown(union(group.values()), _TOUCHING)
        group |= {
            found: mask
            for found, mask in waiting.items()
            if (mask & reach).any() and not _stands_behind(found, mask, group, objects, segmenter)
        }
    return group


def _stands_behind(
    one: Detection, mask: Mask, group: Group, objects: Sequence[Detection], segmenter: Segmenter
) -> bool:
    """Someone whose feet show, high up beside the group, is far off. A back row's are hidden."""
    knees = min(top + _SEAT_LEVEL * (end - top) for _, top, _, end in (it.box for it in group))
    _, top, _, bottom = bounds_of(mask)
    if one.box[3] >= knees or mask[:, (0, -1)].any() or bottom - top < _BUST * _thickness(mask):
        return False
    furniture = (found for found in objects if found.label in (*_SEATS, _TABLE))
    front = union([*group.values(), *(segmenter.box_mask(found.box) for found in furniture)])
    feet = mask & (np.arange(len(mask)) >= bottom - _ON_TOP * (bottom - top))[:, None]
    below = np.roll(feet, 2 * _TOUCHING, axis=0) & ~mask
    return bool(front[below].sum() < _MAIN_PART * below.sum())


def _is_cut_off(mask: Mask, main: Mask) -> bool:
    """Half a person at the side of the frame: the photo was not framed round them."""
    is_at_side = mask[:, (0, -1)].sum() >= mask.any(axis=1).sum() / 2
    return bool(is_at_side and mask.sum() < _LIKE_LENGTH * main.sum())


def _is_joined(thing: Detection, people: Group, segmenter: Segmenter) -> bool:
    near = [
        mask
        for one, mask in people.items()
        if overlap_area(with_margin(thing.box, 0.03), one.box) and _is_in_reach(thing, one)
    ]
    if not near or (thing.score < _LIKELY and thing.label not in _CARRIED):
        return False
    mask, least = segmenter.in_box(thing.box), _LEAST_CONTACT[thing.label]
    if thing.label in _ON_TABLES and mask.sum() < _FAR_BEHIND * min(body.sum() for body in near):
        return False
    if thing.score < SURE and thing.label != _TABLE:
        least = max(least, _CONTACT_IF_UNSURE)
    return bool(mask.any()) and _contact(mask, union(near)) >= least


def _is_in_reach(thing: Detection, one: Detection) -> bool:
    _, top, _, bottom = one.box
    if thing.label in _RIDDEN:
        return one.label == "person" and overlap_area(thing.box, one.box) > box_area(one.box) / 5
    level = _TABLE_LEVEL if thing.label == _TABLE else _SEAT_LEVEL if thing.label in _SEATS else 0
    return thing.box[3] >= top + level * (bottom - top)


def _dishes(table: Box, objects: Sequence[Detection], segmenter: Segmenter) -> Group:
    top = _hull(segmenter.in_box(table))
    near = (found for found in objects if found.score >= SURE and _stands_on(found, table))
    dishes = {found: segmenter.in_box(found.box) for found in near}
    # Glasses on a shelf behind end at the table's far edge, and go no further into it.
    return {found: mask for found, mask in dishes.items() if top[mask].sum() > _ON_TOP * mask.sum()}


def _stands_on(thing: Detection, table: Box) -> bool:
    left, _, right, bottom = thing.box
    is_over = table[0] < (left + right) / 2 < table[2] and table[1] < bottom <= table[3] * 1.02
    return thing.label in _ON_TABLES and is_over


def _in_play(group: Group, objects: Sequence[Detection], segmenter: Segmenter) -> Group:
    """A ball or a frisbee near a subject, whose pose makes no sense without it."""
    return {
        found: segmenter.in_box(found.box)
        for found in objects
        if found.label in _THROWN
        and found.score >= SURE
        and any(
            overlap_area(found.box, with_margin(one.box, _IN_PLAY))
            and longer_side(found.box) >= _SPECK * longer_side(one.box)
            for one in group
        )
    }


def _upholstery(box: Box, segmenter: Segmenter) -> Mask:
    """SAM is unsure of the back and the cushion beside a sitter."""
    seat = segmenter.in_box(box)
    whole = segmenter.possibly_in_box(box) & _hull(seat)
    return whole if (whole & ~seat).mean() < _MOST_ADDED else seat


def _table_top(table: Mask, group: Group) -> Mask:
    """Fill the notches that things unknown to the detector, such as a napkin, leave in a table."""
    dishes = [mask for found, mask in group.items() if found.label in _ON_TABLES]
    top = closed(union([table, *dishes]), _TOUCHING)
    # Gaps that open downwards are views under the table.
    is_over_table = np.logical_or.accumulate(top[::-1])[::-1]
    gaps = _hull(table) & ~top & is_over_table
    # A sliver along the far edge is a view of what stands behind.
    gaps &= grown(~grown(~gaps, _SLIVER), 2 * _SLIVER)
    patches, areas = patches_of(gaps)
    return np.asarray(top | gaps & (areas < table.sum() / 2)[patches])


def _hull(mask: Mask) -> Mask:
    hull = np.zeros(mask.shape, np.uint8)
    if mask.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1)
    return hull.view(np.bool_)


def _contact(thing: Mask, other: Mask) -> float:
    rim = rim_of(thing)
    return float(
        (rim & grown(other, _TOUCHING)).sum() / max(1, min(rim.sum(), rim_of(other).sum()))
    )


def _is_again(mask: Mask, others: Group) -> bool:
    """The detector may see one person twice, and its less sure box takes in more background."""
    return any(other[mask].mean() >= _SAME_BODY for other in others.values())


def _thickness(mask: Mask) -> float:
    return float(cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3).max())


def _sharpness(pixels: Pixels) -> np.ndarray:
    """Fine detail and coarse detail. Their ratio does not take a dark or plain coat for blur."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, middling, coarse = (blurred(grey, sigma) for sigma in (1, 2, 8))
    return np.abs([fine - middling, middling - coarse])


def _mean_in(sharpness: np.ndarray, mask: Mask) -> float:
    return float(sharpness[0][mask].sum() / (sharpness[1][mask].sum() + 1))
