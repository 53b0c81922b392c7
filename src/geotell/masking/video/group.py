"""Decide who joins and who leaves a video's group: a photo's rules, corrected by motion."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import product

import cv2
import numpy as np

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.geometry import (
    Floats,
    Mask,
    blurred,
    bounds_of,
    closed,
    distances_from,
    grown,
    patches_of,
    patches_touching,
    union,
)
from geotell.masking.options import MaskOptions
from geotell.masking.regions import (
    box_area,
    is_same_box,
    longer_side,
    overlap_area,
    with_margin,
)
from geotell.masking.subject.group import SURE, Group, find_group, outline_of
from geotell.masking.subject.mending import thing_for
from geotell.masking.subject.models import Detection
from geotell.masking.video import flow
from geotell.masking.video.members import (
    LIVING,
    OPENWORK,
    WELL_TRACKED,
    CloseUp,
    CutOut,
    Member,
    Sighting,
    applies_at,
    close_up,
)

_HELD = "held thing"
_CERTAIN, _MOST_MISSES = 0.98, 4
_SMALLEST_SUBJECT, _LEAST_WAIT_SECONDS = 0.01, 0.3
_SAME_THING, _SAME_OUTLINE = 0.3, 0.7
"""How much two masks overlap when they are of one thing, and when neither is wrong."""
_MOST_TRACKS = 5
"""Each takes time, so any further newcomer is tracked as part of the nearest."""
_TOUCHING = 5
_FAR_OFF, _SMALLEST_HELD = 0.25, 0.02
"""Shares of the group's size: the length of someone who has left it, and a held thing's area."""
_FROZEN, _ON_THE_MOVE = 0.008, 0.06
"""How far a figure moves against the scene in a stretch, as a share of its size."""
_WITH_THE_SCENE, _WITH_THE_GROUP, _RESTLESS = -0.1, 0.25, 0.5
_LEAST_LIKENESS, _LEAST_PARTS = 0.7, 0.15

Looks = dict[BoxEdit, list[Floats]]
"""The colours of each thing to remove, and then those of the rest of its group."""


class Review:
    """A key frame on which the detector runs. `run` leads from it to the neighbouring one."""

    def __init__(self, run: Sequence[CutOut], options: MaskOptions) -> None:
        self._run, self._frame, self._other = run, run[0], run[-1]
        frame, before = self._frame, self._other.members
        seeds = [one.checked_box_in(frame.size) for one in frame.boxes]
        seeds += (seen.box for seen in before.values())
        least = _SMALLEST_SUBJECT * box_area((0, 0, *frame.size))
        living = (one for one in frame.objects if one.label in LIVING and one.score >= SURE)
        seeds += (one.box for one in living if box_area(one.box) >= least)
        reaches = [with_margin(seed, 0.3) for seed in seeds]
        near = [one for one in frame.objects if any(overlap_area(one.box, b) for b in reaches)]
        self._view = view = close_up(frame, [self._other], [*seeds, *(one.box for one in near)])
        view.objects = [replace(one, box=view.inside(one.box)) for one in near]
        self._mask = cache(lambda one: view.on_flow(view.segmenter.in_box(one.box)))
        self._nothing, self._hide = np.zeros(frame.levels.shape, np.bool_), options.hide

        self._chosen = find_group(view.objects, view.segmenter, options.hide)
        self._tracked = tracked = {one: s.mask for one, s in view.members.items() if not one.edit}
        self._matches = {one: match for one in tracked if (match := self._match(one))}
        self._unknown = [one for one in self._chosen if one not in self._matches.values()]
        self._bodies = [mask for one, mask in tracked.items() if one.label in LIVING and mask.any()]
        new = [one for one in self._unknown if one.label in LIVING]
        self._sure = [*self._bodies, *(self._mask(one) for one in new if one.score >= SURE)]
        self._bodies += map(self._mask, new)

    def finish(self, looks: Looks) -> CloseUp:
        """Give the frame its members and its opacity."""
        view = self._view
        scenery = [o for o in self._unknown if self._is_scenery(o.label, o.score, self._mask(o))]
        if scenery:
            self._frame.scenery = [*map(self._mask, scenery)]
            rest = [one for one in view.objects if one not in scenery]
            self._chosen = find_group(rest, view.segmenter, self._hide)
        self._dismiss()
        self._admit()
        self._admit_held_things()
        self._follow_boxes(looks)
        for member, seen in view.members.items():
            is_moving = member.label in LIVING and self._motion.speed(seen.mask) > _ON_THE_MOVE
            view.members[member] = replace(seen, is_moving=is_moving)
        view.finish()
        return view

    @cached_property
    def _motion(self) -> flow.Motion:
        return flow.Motion(self._run, union([self._nothing, *self._bodies]))

    @cached_property
    def _evidence(self) -> Floats:
        return self._motion.evidence(union([self._nothing, *(self._sure or self._bodies)]))

    def _match(self, member: Member) -> Detection | None:
        """Return a detection of a tracked member, or else of one who is tracked as part of them."""
        view, mask = self._view, self._tracked[member]
        box = view.inside(view.box_of(mask))
        near = (o for o in view.objects if o.label == member.label and overlap_area(o.box, box))
        alike = {
            one: overlap
            for one in near
            if (overlap := _overlap(self._mask(one), mask)) >= _SAME_THING
            or _is_among(self._mask(one), [mask])
        }
        return max(alike, key=alike.__getitem__, default=None)

    def _dismiss(self) -> None:
        """Drop scenery, whoever has gone far off or long unseen, and what nobody touches."""
        members, shown = self._view.members, [self._nothing, *self._tracked.values()]
        least = _FAR_OFF * max(longer_side(bounds_of(mask)) for mask in shown)
        everyone = grown(union([*shown, *self._bodies]), _TOUCHING)
        joined = patches_touching(everyone, union([self._nothing, *self._bodies]))
        staying: list[Mask] = []
        for member, mask in self._tracked.items():
            seen, match = members.pop(member), self._matches.get(member)
            score = match.score if match else 0
            if mask.any() and score < SURE and self._is_scenery(member.label, score, mask):
                # Nor is it tracked through the stretch.
                del self._other.members[member]
                continue
            is_far = member.label == "person" and longer_side(bounds_of(mask)) < least
            is_apart = is_far or not joined[mask].any()
            has_left = mask.any() and is_apart and match not in self._chosen
            is_twice = any(_overlap(mask, other) > _SAME_OUTLINE for other in staying)
            misses = 0 if self._is_confirmed(member, seen) else seen.misses + 1
            if not (has_left or is_twice or misses > _MOST_MISSES):
                members[member] = replace(seen, misses=misses)
                staying.append(mask)

    def _is_confirmed(self, member: Member, seen: Sighting) -> bool:
        """Whether more than the tracker speaks for a member, since it could hold on to a wall."""
        if match := self._matches.get(member):
            return match in self._chosen or not self._is_bystander(member.label, seen.mask)
        if member.label in LIVING or seen.score < WELL_TRACKED:
            return False
        return member.label == _HELD or self._motion.speed(seen.mask) > _FROZEN

    def _is_bystander(self, label: str, mask: Mask) -> bool:
        """Whether someone is still, and small beside those who are tracked."""
        return label == "person" and self._is_small(mask) and self._is_still(mask)

    def _is_small(self, mask: Mask) -> bool:
        return any(mask.sum() < _FAR_OFF * other.sum() for other in self._tracked.values())

    def _is_still(self, mask: Mask) -> bool:
        return self._motion.speed(mask) < _ON_THE_MOVE

    def _admit(self) -> None:
        """Outline the newcomers as in a photo, and again each member whom tracking has failed."""
        view, chosen, group, kept = self._view, self._chosen, Group(), self._kept()
        known = {match: one for one, match in self._matches.items() if one in view.members}
        detected = grown(union([self._nothing, *map(self._mask, (*chosen, *known))]), _TOUCHING)
        for one in sorted(chosen, key=lambda one: -one.score):
            mask = self._mask(one)
            if one in known:
                shares = detected[self._tracked[known[one]]], kept[mask]
                has_failed = any(share.sum() < _SAME_OUTLINE * len(share) for share in shares)
                is_wanted = has_failed and one.score >= _CERTAIN
            else:
                alike = (self._tracked[m] for o, m in known.items() if o.label == one.label)
                is_again = any(_is_among(other, [mask]) for other in alike)
                is_new = not (is_again or _is_among(mask, [kept, *map(self._mask, group)]))
                is_wanted = is_new and self._may_join(one)
            if is_wanted:
                group[one] = chosen[one]
        if group:
            room = max(1, _MOST_TRACKS - len(view.members) + len(known.keys() & group))
            for one, mask in _shared_out(outline_of(group, view.segmenter), group, room).items():
                view.start(known.get(one) or Member(one.label), mask)

    def _admit_held_things(self) -> None:
        """Add the nameless things that move in a hollow of the group, such as a kettle."""
        if not (kept := self._kept()).any():
            return
        view, unrest, size = self._view, self._motion.unrest, np.sqrt(kept.sum())
        hollows = closed(kept, size)
        patches, areas = patches_of(blurred(unrest * ~kept, 1 + size / 50) > _RESTLESS)
        for number in np.flatnonzero(areas > _SMALLEST_HELD * kept.sum()):
            if hollows[patch := patches == number].mean() < 1 / 3:
                continue
            # With its thin parts, such as a spout.
            patch |= patches_touching((unrest > _RESTLESS) & ~grown(kept, _TOUCHING), patch)
            one = Detection(_HELD, 0, view.inside(view.box_of(patch)))
            new = self._mask(one) & ~kept
            around = grown(new, size / 4) & ~grown(kept | new, _TOUCHING)
            named = (o for o in view.objects if o.score >= SURE and overlap_area(o.box, one.box))
            if (
                _SMALLEST_HELD < new.sum() / kept.sum() < 1
                and new.sum() > _SAME_OUTLINE * self._mask(one).sum()
                and hollows[new].mean() > 1 / 3
                and unrest[new].mean() - cv2.mean(unrest, around.view(np.uint8))[0] > _RESTLESS
                and self._evidence[new].mean() > 0
                and not _is_among(new, [self._kept(), *map(self._mask, named)])
            ):
                view.start(member := Member(_HELD), view.segmenter.in_box(one.box))
                if not self._has_moved(member):
                    del view.members[member]

    def _has_moved(self, member: Member) -> bool:
        """Whether a thing is clearly seen in the other key frame too, elsewhere in the scene."""
        here, there = self._view.members[member], CloseUp(self._other, self._view.window)
        there.track(member, [here])
        seen = there.members[member]
        unmoved = self._motion.with_scene(seen.mask)
        is_fixed = _is_among(unmoved, [here.mask]) or _is_among(here.mask, [unmoved])
        return seen.score >= WELL_TRACKED and not is_fixed

    def _follow_boxes(self, looks: Looks) -> None:
        """Start to track the things in the user's new boxes, and find again those to remove."""
        view, frame = self._view, self._frame
        group = [
            seen.mask for one, seen in view.members.items() if not one.edit and seen.mask.any()
        ]
        boxes = {one: view.inside(one.checked_box_in(frame.size)) for one in frame.boxes}
        followed = {one.edit: one for one in view.members if one.edit}
        lost = looks.keys() - {edit for edit, one in followed.items() if view.masks[one].any()}
        # A thing to remove that was lost is known again by its colours.
        for given, mask in product(lost, group):
            own, *rivals = np.dot(looks[given], self._colours(mask))
            if applies_at(given, frame.seconds) and own >= max([*rivals, _LEAST_LIKENESS]):
                boxes.setdefault(given, view.inside(view.box_of(mask)))
        for given, box in boxes.items():
            label = next((one.label for one in view.objects if is_same_box(one.box, box)), "")
            thing = thing_for(BoxEdit(given.action, box), view.objects, view.segmenter)
            view.start(followed.get(given) or Member(label, given), thing)
            if given.action is Action.REMOVE and given in frame.boxes:
                mask = view.on_flow(thing)
                rest = (other for other in group if not _is_among(other, [mask]))
                looks[given] = [*map(self._colours, (mask, *rest))]

    def _may_join(self, one: Detection) -> bool:
        """Whether a newcomer is beyond doubt, moves with the group, or is in another frame too.

        Over many frames, some part of the scene is sure to pass for a kite or a person once,
        and some bystander or table for one of the group.
        """
        if self._is_scenery(one.label, one.score, mask := self._mask(one)):
            return False
        is_furniture = one.label not in LIVING and not self._is_small(mask) and self._is_still(mask)
        if self._tracked and (is_furniture or self._is_bystander(one.label, mask)):
            self._frame.waiting.append(mask)
            waiting = (grown(other, _TOUCHING) for other in self._other.waiting)
            is_soon = self._frame.seconds - self._other.seconds < _LEAST_WAIT_SECONDS
            if is_soon or not _is_among(mask, map(self._motion.with_scene, waiting)):
                return False
        others = (other for other in self._other.objects if other.score >= SURE)
        boxes = [self._view.inside(other.box) for other in others if other.label == one.label]
        if one.score >= _CERTAIN:
            is_sure = bool(boxes) or one.label in LIVING
        else:
            near = (box for box in boxes if overlap_area(box, with_margin(one.box, 0.3)))
            side = longer_side(one.box)
            is_sure = one.score >= SURE and any(1 / 2 < longer_side(b) / side < 2 for b in near)
        return is_sure or self._evidence[mask].mean() > _WITH_THE_GROUP

    def _is_scenery(self, label: str, score: float, mask: Mask) -> bool:
        """Whether it stays fixed in the scene while the group moves on: a parked bike, a mural."""
        motion = self._motion
        scenery = map(motion.with_scene, self._other.scenery)
        if _is_among(mask, scenery) and motion.speed(mask) < _FROZEN:
            return True
        others = [body for body in self._bodies if not np.array_equal(body, mask)]
        movers = [body for body in others if motion.speed(body) > _ON_THE_MOVE]
        # Someone may be posing, so the camera must be turning, and more towards another.
        leads = [*movers, *(seen.mask for seen in self._other.members.values() if seen.is_moving)]
        if label in LIVING:
            is_aside = any(_off_centre(lead) < _off_centre(mask) for lead in leads)
            if is_aside and motion.is_panned_past(mask):
                return True
            if score >= SURE:
                return False
        near = grown(mask, _TOUCHING)
        is_used = any(body[near].any() and motion.speed(body) <= _ON_THE_MOVE for body in others)
        # Much of a bicycle that moves with its rider is a view of the scene.
        has_moving_parts = label in OPENWORK and motion.unrest[mask].mean() > _LEAST_PARTS
        is_fixed = self._evidence[mask].mean() < _WITH_THE_SCENE and not has_moving_parts
        return bool(movers) and not is_used and is_fixed

    def _kept(self) -> Mask:
        members = self._view.members.items()
        return union([self._nothing, *(seen.mask for one, seen in members if not one.edit)])

    def _colours(self, mask: Mask) -> Floats:
        """Return the root of a colour histogram. The dot product of two is their likeness."""
        bins = (self._frame.pixels[mask] // 43) @ (1, 6, 36)
        return np.sqrt(np.bincount(bins, minlength=216) / max(1, len(bins)), dtype=np.float32)


def _shared_out(whole: Mask, group: Group, most: int) -> Group:
    """Divide an outline between its openwork and `most` other members, the living first."""
    solid = [one for one in group if one.label not in OPENWORK]
    ranked = sorted(solid, key=lambda one: (one.label not in LIVING, -group[one].sum()))
    parts = {one: group[one] for one in ranked[:most]}
    gaps = {one: distances_from(mask) for one, mask in parts.items()}
    for other in (group[one] for one in ranked[most:]):
        nearest = min(gaps, key=lambda one: gaps[one][other].mean())
        parts[nearest] = parts[nearest] | other
    parts |= {one: mask for one, mask in group.items() if one not in solid}
    distances = {one: distances_from(mask) for one, mask in parts.items()}
    least = np.min([*distances.values()], axis=0)
    return {one: whole & (away == least) for one, away in distances.items()}


def _overlap(one: Mask, other: Mask) -> float:
    return float((one & other).sum() / max(1, (one | other).sum()))


def _is_among(mask: Mask, others: Iterable[Mask]) -> bool:
    return not mask.any() or any(other[mask].sum() > 0.8 * mask.sum() for other in others)


def _off_centre(mask: Mask) -> float:
    left, _, right, _ = bounds_of(mask)
    return abs(left + right - int(mask.shape[1]))
