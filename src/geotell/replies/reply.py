"""Reads a model's reply: how the attempt ended, and where the model says the photo was taken.

Replies are scanned and never decoded as JSON, so broken JSON reads like whole JSON.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from geotell.geo.point import Point
from geotell.messages import Stop
from geotell.replies.angles import Candidate, Form, last_latitude
from geotell.replies.choice import final_answer, find_candidates, is_alternative, settled
from geotell.replies.marks import MarkedAnswer, marked_answers, split_parts
from geotell.replies.names import (
    city_named,
    confidence_in,
    is_blank,
    names_another_place,
    names_in,
    radius_in,
)
from geotell.replies.outcome import Outcome
from geotell.replies.refusals import is_refusal
from geotell.replies.spelling import plain


@dataclass(frozen=True, slots=True)
class Reading:
    """What a reply comes to. The place names are its own words."""

    outcome: Outcome
    point: Point | None = None
    continent: str | None = None
    country: str | None = None
    region: str | None = None
    city: str | None = None
    street: str | None = None
    radius_km: float | None = None
    placed_by_name: bool = False
    confidence: float | None = None
    """As stated: 4 for "4/5", and 85 for "85%". The words "very low" to "very high" are 1 to 5."""
    confidence_scale: float | None = None
    """The top of that scale, where the reply names it."""


@dataclass(frozen=True, slots=True)
class _Found:
    """What one stretch of plain text offers."""

    text: str
    names: dict[str, str]
    point: Point | None = None
    radius_km: float | None = None
    confidence: tuple[float, float | None] | None = None
    has_candidates: bool = True
    marked: str = ""
    """The words that the reply marks as its answer."""


_TWO_NUMBERS = re.compile(
    r"\A[\s(\[]*+([-+]?\d++(\.\d++)?°?)[,;\s]++([-+]?\d++(?(2)\.\d++°?|°?(?=[\s)\]]*+\Z)))"
)
_COULD_GO_ON = re.compile(r"[.°' ]*+\Z")
_OFFERED = re.compile(r"answer|guess|(?:coordinates|location)\W*$")
_OPEN_OBJECT = re.compile(r'\{\s*+"')


def read_reply(text: str, *, stop: Stop = Stop.COMPLETE, place_names: bool = False) -> Reading:
    """Read one reply. `place_names` places a city that comes with no coordinates."""
    if stop == Stop.REFUSED:
        return Reading(Outcome.REFUSED)
    parts = split_parts(text)
    unmarked, marked = marked_answers(parts.answer)
    capped = stop == Stop.TRUNCATED
    found = _find(plain(unmarked), unmarked, capped, by_form=not parts.is_mixed)
    if marked:
        found = _overruled(found, marked, unmarked, capped)
    stated: dict[str, Any] = dict(found.names)
    stated["confidence"], stated["confidence_scale"] = found.confidence or (None, None)
    if found.point:
        return Reading(Outcome.ANSWERED, found.point, radius_km=found.radius_km, **stated)
    is_cut = not found.has_candidates and _ends_inside_json(found.text)
    if capped or parts.ends_in_thinking or is_cut:
        return Reading(Outcome.TRUNCATED)
    if is_refusal(found.text.lower()):
        return Reading(Outcome.REFUSED)
    named_in = partial(city_named, found.names)
    if place_names and (city := named_in(found.marked) or named_in(found.text)):
        stated = {"city": city.name, "country": city.country} | stated
        return Reading(Outcome.ANSWERED, city.position, placed_by_name=True, **stated)
    return Reading(Outcome.NO_ANSWER, **stated)


def split_thinking(text: str) -> tuple[str, str]:
    """The reply without its thinking, and that thinking."""
    parts = split_parts(text)
    return parts.answer, parts.thinking


def _find(text: str, whole_reply: str, capped: bool, *, by_form: bool = True) -> _Found:
    lower = text.lower()
    candidates = _whole(find_candidates(lower), lower, capped)
    if not candidates:
        return _Found(text, names_in(text), confidence=confidence_in(lower), has_candidates=False)
    chosen = final_answer(candidates, lower, by_form=by_form)
    start, end = _surroundings(chosen, candidates, text)
    point = chosen.point
    if chosen.readings:
        point = settled(chosen.readings, whole_reply, is_letter_o=chosen.is_letter_o)
    confidence = confidence_in(lower[start:end])
    if point is None:
        return _Found(text, names_in(text[start:end]), confidence=confidence)
    names = _names_near(chosen, text, start, end)
    return _Found(text, names, point, radius_in(lower[start:end]), confidence)


def _overruled(found: _Found, marked: list[MarkedAnswer], whole_reply: str, capped: bool) -> _Found:
    """What the reply marks as its answer outranks whatever else it holds."""
    offered = [answer for answer in marked if not is_alternative(answer.lead_in.lower())] or marked
    for answer in reversed(offered):
        text, is_cut = plain(answer.text), capped and not answer.is_closed
        # The mark is the lead-in that two bare numbers need.
        inner = _find(_TWO_NUMBERS.sub(r"coordinates: \1, \3", text), whole_reply, is_cut)
        if inner.point and (inner.point == found.point or not found.has_candidates):
            names, radius_km = found.names | inner.names, inner.radius_km or found.radius_km
            confidence = inner.confidence or found.confidence
            return replace(inner, names=names, radius_km=radius_km, confidence=confidence)
        if inner.has_candidates or is_cut:
            return inner
    # The marks hold only words. A position elsewhere counts unless they disown it.
    text = plain(offered[-1].text).strip()
    names = names_in(text)
    is_disowned = is_blank(text) or is_refusal(text.lower())
    if is_disowned or (found.point and names_another_place(found.point, names, text)):
        return _Found(text, names)
    return replace(found, names=found.names | names, marked=text)


def _whole(candidates: list[Candidate], text: str, capped: bool) -> list[Candidate]:
    """Leaves out what a cut has spoilt: half a number, and drafts of an unfinished answer."""
    cut = bool(candidates) and _is_cut(candidates[-1], text, capped)
    whole = candidates[:-1] if cut else candidates
    if not whole or not (capped or cut):
        return whole
    # A model that repeats its answer until the cap has not changed its mind.
    begun = last_latitude(text, whole[-1].end)
    if begun and begun not in text[whole[-1].start : whole[-1].end]:
        return []
    # A passing mention of some place's position is no answer.
    return [
        found
        for found in whole
        if found.form is not Form.BARE
        or _OFFERED.search(text, max(0, found.start - 60), found.start)
    ]


def _is_cut(last: Candidate, text: str, capped: bool) -> bool:
    if not _COULD_GO_ON.match(text, last.end) or text[last.end - 1].isalpha():
        return False
    if capped:
        # A full stop after decimals ends a sentence. After a whole number it may begin decimals.
        return not re.search(r"\.\d+\. *$", text[-40:])
    if last.form is not Form.JSON:
        return False
    # Nothing reports a cut, so a missing brace is forgiven if the number itself looks whole.
    written = text[last.start : last.end]
    decimals = [len(digits) for digits in re.findall(r"\d++(?:\.(\d++))?", written)]
    open_quote = re.search(r': ?"[^"]*$', written[-40:])
    return bool(open_quote) or (bool(decimals) and decimals[-1] < min(decimals[0], 2))


def _ends_inside_json(text: str) -> bool:
    tail = text[text.rfind("}") + 1 :].rstrip()
    return bool(_OPEN_OBJECT.search(tail)) and not tail.endswith("```")


def _surroundings(chosen: Candidate, candidates: Sequence[Candidate], text: str) -> tuple[int, int]:
    """The stretch of text that is about this candidate and no other."""
    start, end = 0, len(text)
    for other in candidates:
        if other.point == chosen.point or other.form < chosen.form:
            continue
        if other.start < chosen.start:
            start = other.end
        else:
            brace = text.rfind("{", chosen.end, other.start)
            end = other.start if brace < 0 else brace
            break
    return start and max(start, text.find("}", start, chosen.start)), end


def _names_near(chosen: Candidate, text: str, start: int, end: int) -> dict[str, str]:
    """Take names from the answer's own JSON object if it has any, or else from nearby."""
    opening, closing = text.rfind("{", start, chosen.start), text.find("}", chosen.end, end)
    own = names_in(text[opening : closing + 1]) if 0 <= opening < closing else {}
    return own or names_in(text[start:end])
