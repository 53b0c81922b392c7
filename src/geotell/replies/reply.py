"""Reads a model's reply: how the attempt ended, and where the model says the photo was taken.

Replies are scanned and never decoded as JSON, so broken JSON reads like whole JSON.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from geotell.geo.point import Point
from geotell.messages import Stop
from geotell.replies.angles import Candidate, Form, find_candidates, last_latitude
from geotell.replies.marks import MarkedAnswer, marked_answers, split_thinking
from geotell.replies.names import (
    choose_reading,
    city_named,
    confidence_in,
    is_elsewhere,
    names_in,
    radius_in,
)
from geotell.replies.outcome import Outcome
from geotell.replies.refusals import is_refusal
from geotell.replies.spelling import plain

_MARKER = re.compile(
    r"(?<![a-z])(?:(?P<FINAL>final|correct(?:ion|ed)|revised|actually(?=,)|on second thought"
    r"|on reflection|if i had to|settle on|go with)"
    r"|(?P<ALTERNATIVE>alternat\w+|(?:an)?other (?:possib|option|candidate|guess)\w*|runner.up"
    r"|second(?:ary)?[ _](?:best|choice|guess|option)|less likely|(?:could|might) also|fallback"
    r"|backup|rejected|ruled out|also considered|for (?:reference|comparison)"
    r"|(?:(?<=, )not|rather than|instead of)(?=[\w ]{1,30}\(\Z))"
    r"|(?P<CHOSEN>answer|(?:best|my|primary|top)[ _](?:guess|estimate)|most likely|prediction"
    r"|overall|conclusion|i(?: would|'d| will|'ll)? (?:say|choose|pick|guess)))"
    r"(?![a-z])"
)
_LEAD_IN = 160
_LIST_ITEM_GAP = 80
_BRACKET = re.compile(r"\[(?:\s*+[{\[])?|\]")
# A position that is said to be the answer ranks with one that is written more formally.
_LEAST_RANK = {"CHOSEN": Form.LABELLED, "FINAL": Form.JSON}
_TWO_NUMBERS = re.compile(
    r"\A[\s(\[]*+([-+]?\d++(\.\d++)?°?)[,;\s]++([-+]?\d++(?(2)\.\d++°?|°?(?=[\s)\]]*+\Z)))"
)
_COULD_GO_ON = re.compile(r"[.°' ]*+\Z")
_OFFERED = re.compile(r"answer|guess|(?:coordinates|location)\W*$")
_OPEN_OBJECT = re.compile(r'\{\s*+"')
_BLANK_ANSWER = re.compile(r"(?:null|none|n/a|unknown|undetermined|unclear)\.?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Reading:
    """A parsed reply. The place names are its own words."""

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


class _Found(NamedTuple):
    """What one stretch of plain text offers."""

    text: str
    stated: dict[str, Any]
    """The fields of a `Reading` that it gives."""
    has_candidates: bool = True
    marked: str = ""
    """The words that the reply marks as its answer."""


def read_reply(text: str, *, stop: Stop = Stop.COMPLETE, place_names: bool = False) -> Reading:
    """Read one reply. `place_names` places a city that comes with no coordinates."""
    if stop == Stop.REFUSED:
        return Reading(Outcome.REFUSED)
    parts = split_thinking(text)
    unmarked, marked = marked_answers(parts.answer)
    capped = stop == Stop.TRUNCATED
    found = _find(plain(unmarked), unmarked, capped, by_form=not parts.is_mixed)
    if marked:
        found = _prefer_marked(found, marked, unmarked, capped)
    if "point" in (stated := found.stated):
        return Reading(Outcome.ANSWERED, **stated)
    is_cut = not found.has_candidates and _ends_inside_json(found.text)
    if capped or parts.ends_in_thinking or is_cut:
        return Reading(Outcome.TRUNCATED)
    if is_refusal(found.text.lower()):
        return Reading(Outcome.REFUSED)
    if place_names and (city := city_named(stated, found.marked) or city_named(stated, found.text)):
        stated = {"city": city.name, "country": city.country} | stated
        return Reading(Outcome.ANSWERED, city.position, placed_by_name=True, **stated)
    return Reading(Outcome.NO_ANSWER, **stated)


def _find(text: str, reply: str, capped: bool, *, by_form: bool = True) -> _Found:
    lower = text.lower()
    if not (candidates := _without_cut(find_candidates(lower), lower, capped)):
        return _Found(text, _stated_fields(text), has_candidates=False)
    chosen = _final_answer(candidates, lower, by_form)
    (start, end), point = _surroundings(chosen, candidates, text), chosen.point
    if len(chosen.readings) > 1:
        point = choose_reading(chosen.readings, reply, is_letter_o=chosen.is_letter_o)
    if point is None:
        return _Found(text, _stated_fields(text[start:end]))
    opening, closing = text.rfind("{", start, chosen.start), text.find("}", chosen.end, end)
    own_object = text[opening : closing + 1] if 0 <= opening < closing else ""
    stated = _stated_fields(text[start:end], own_object)
    if radius := radius_in(lower[start:end]):
        stated["radius_km"] = radius
    return _Found(text, stated | {"point": point})


def _stated_fields(nearby: str, own_object: str = "") -> dict[str, Any]:
    """Read the confidence, and the names: those in the answer's own JSON object, if it has any."""
    stated: dict[str, Any] = names_in(own_object) or names_in(nearby)
    if confidence := confidence_in(nearby.lower()):
        stated["confidence"], stated["confidence_scale"] = confidence
    return stated


def _prefer_marked(found: _Found, marked: list[MarkedAnswer], reply: str, capped: bool) -> _Found:
    """Let what the reply marks as its answer outrank whatever else it holds."""
    offered = [answer for answer in marked if not _is_alternative(answer.lead_in.lower())] or marked
    point = found.stated.get("point")
    for answer in reversed(offered):
        text, is_cut = plain(answer.text), capped and not answer.is_closed
        # The mark is the lead-in that two bare numbers need.
        inner = _find(_TWO_NUMBERS.sub(r"coordinates: \1, \3", text), reply, is_cut)
        if (own := inner.stated.get("point")) and (own == point or not found.has_candidates):
            return inner._replace(stated=found.stated | inner.stated)
        if inner.has_candidates or is_cut:
            return inner
    # The marks hold only words. A position elsewhere counts unless they disown it.
    text = plain(offered[-1].text).strip()
    names = names_in(text)
    is_disowned = _BLANK_ANSWER.fullmatch(text) or is_refusal(text.lower())
    if is_disowned or (point and is_elsewhere(point, names, text)):
        return _Found(text, names)
    return found._replace(stated=found.stated | names, marked=text)


def _final_answer(candidates: Sequence[Candidate], text: str, by_form: bool) -> Candidate:
    """Choose the last of the most formal candidates. An alternative counts only if all are."""
    if len(candidates) == 1:
        return candidates[0]
    best, best_rank = candidates[0], Form.BARE
    for found, role in zip(candidates, _roles(candidates, text), strict=True):
        rank = max(found.form, _LEAST_RANK.get(role, Form.BARE)) if found.readings else found.form
        if role != "ALTERNATIVE" and (rank >= best_rank or not by_form):
            best, best_rank = found, rank
    return best


def _is_alternative(lead_in: str) -> bool:
    """Tell whether these words, in the same sentence, offer what follows as a second choice."""
    markers = list(_MARKER.finditer(re.split(r"[.!?]\s", lead_in)[-1]))
    return any(marker.lastgroup == "ALTERNATIVE" for marker in markers[-2:])


def _roles(candidates: Sequence[Candidate], text: str) -> Iterator[str]:
    """Yield each candidate's role from the words before it: a group of `_MARKER`, or nothing."""
    role, previous_end = "", 0
    holds_guesses: list[bool] = []  # For each square bracket that is open.
    for found in candidates:
        gap, is_json = text[previous_end : found.start], found.form is Form.JSON
        for bracket in _BRACKET.findall(gap):
            if bracket == "]":
                del holds_guesses[-1:]
            else:
                holds_guesses += [True, False] if bracket[1:].endswith("[") else [bracket != "["]
        is_next_in_list = not is_json and len(gap) < _LIST_ITEM_GAP and "\n\n" not in gap
        if is_json and any(holds_guesses[-2:]):
            role = "ALTERNATIVE"
        elif markers := list(_MARKER.finditer(lead_in := gap[-_LEAD_IN:])):
            kinds = [marker.lastgroup for marker in markers]
            role = "FINAL" if "FINAL" in kinds else "CHOSEN"
            # JSON in a sentence of its own is not the alternative that the one before spoke of.
            apart = is_json and re.search(r"[.!?]\s", lead_in[markers[-1].end() :])
            role = "ALTERNATIVE" if kinds[-1] == "ALTERNATIVE" and not apart else role
        elif role != "ALTERNATIVE" or not is_next_in_list:
            role = ""
        yield role
        previous_end = found.end


def _without_cut(candidates: list[Candidate], text: str, capped: bool) -> list[Candidate]:
    """Drop what truncation spoilt: half a number, and the drafts of an unfinished answer."""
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
    """Find the stretch of text that is about this candidate and no other."""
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
