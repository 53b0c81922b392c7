"""Reads a model's reply: how the attempt ended, and where the model says the photo was taken.

Replies are scanned and never decoded as JSON, so broken JSON reads like whole JSON.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from geotell.geo.point import Point
from geotell.messages import Stop
from geotell.replies.angles import Candidate, Form, last_latitude
from geotell.replies.choice import final_answer, find_candidates
from geotell.replies.names import city_named, names_in, radius_in
from geotell.replies.outcome import Outcome
from geotell.replies.refusals import is_refusal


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


_THINKING_TAG = re.compile(r"<(?:(/?)(?i:think(?:ing)?|thought)|answer)>")
_PLAIN = {
    **dict.fromkeys("−–—‐‑‒－", "-"),
    **dict.fromkeys("“”„″", '"'),
    **dict.fromkeys("‘’′", "'"),
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    "：": ":",
    "，": ", ",
    "İ": "I",  # The one letter that grows in lower case, which would shift every offset.
    "纬度": " latitude",
    "经度": " longitude",
    "北纬": " N",
    "南纬": " S",
    "东经": " E",
    "西经": " W",
}
_TYPOGRAPHY = re.compile("|".join(_PLAIN))
_COULD_GO_ON = re.compile(r"[.°' ]*+\Z")
_OFFERED = re.compile(r"answer|guess|(?:coordinates|location)\W*$")
_OPEN_OBJECT = re.compile(r'\{\s*+"')


def read_reply(text: str, *, stop: Stop = Stop.COMPLETE, place_names: bool = False) -> Reading:
    """Read one reply. `place_names` places a city that comes with no coordinates."""
    if stop == Stop.REFUSED:
        return Reading(Outcome.REFUSED)
    answer, _, still_thinking = _split(text)
    answer = _plain(answer)
    lower = answer.lower()
    capped = stop == Stop.TRUNCATED
    candidates = _whole(find_candidates(lower), lower, capped)
    start, end = 0, len(answer)
    if candidates:
        chosen = final_answer(candidates, lower)
        start, end = _surroundings(chosen, candidates, answer)
        if chosen.point:
            names = _names_beside(chosen, answer, start, end)
            radius_km = radius_in(lower[start:end])
            return Reading(
                Outcome.ANSWERED, chosen.point, **names, radius_km=radius_km, placed_by_name=False
            )
    if capped or still_thinking or (not candidates and _ends_inside_json(answer)):
        return Reading(Outcome.TRUNCATED)
    if is_refusal(lower):
        return Reading(Outcome.REFUSED)
    names = names_in(answer[start:end])
    if place_names and (city := city_named(names, answer)):
        names = {"city": city.name, "country": city.country} | names
        return Reading(
            Outcome.ANSWERED, city.position, **names, radius_km=None, placed_by_name=True
        )
    return Reading(Outcome.NO_ANSWER, None, **names, radius_km=None, placed_by_name=False)


def split_thinking(text: str) -> tuple[str, str]:
    """The reply without its `<think>` blocks, and what they held."""
    answer, thinking, _ = _split(text)
    return answer, thinking


def _split(text: str) -> tuple[str, str, bool]:
    """Also says whether the last block was left open."""
    answer: list[str] = []
    thinking: list[str] = []
    position, inside = 0, False
    for tag in _THINKING_TAG.finditer(text):
        # A chat template may hold the opening tag, so that the reply has only the closing one.
        (thinking if inside or tag[1] == "/" else answer).append(text[position : tag.start()])
        position, inside = tag.end(), tag[1] == ""
    (thinking if inside else answer).append(text[position:])
    return "\n".join(answer), "\n".join(thinking), inside


def _plain(text: str) -> str:
    if not text.isascii():
        text = _TYPOGRAPHY.sub(lambda mark: _PLAIN[mark[0]], text)
    return text.replace('\\"', '"').replace("\\_", "_") if "\\" in text else text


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


def _names_beside(chosen: Candidate, text: str, start: int, end: int) -> dict[str, str]:
    """From the answer's own JSON object if that names a place, or else from round about."""
    opening, closing = text.rfind("{", start, chosen.start), text.find("}", chosen.end, end)
    own = names_in(text[opening : closing + 1]) if 0 <= opening < closing else {}
    return own or names_in(text[start:end])
