"""Picks a reply's final answer from among the positions that it mentions."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from geotell.geo.gazetteer import countries_at, find_cities
from geotell.geo.names import find_country
from geotell.geo.point import Point, distance_km
from geotell.replies.angles import Candidate, Form, bare_candidates, labelled_candidates

_CITY_KM = 60
_MOST_NAMES = 40
_NAME = re.compile(r"\b[A-ZÀ-ÞĀ-Ž][\w'-]{2,30}+(?: (?:d[aeo] )?[A-ZÀ-Þ][\w'-]{1,30}+){0,2}")

# Words that the other family of languages, and English, do not use.
_O_IS_WEST = re.compile(
    r"\b(?:coordenadas|coordonnées|latitud|longitud|latitudine|longitudine|oeste|ouest|ovest"
    r"|ubicación|localização|ciudad|cidade|città|está|imagen|imagem|immagine|probablemente"
    r"|provavelmente|probabilmente|probablement|aproximadamente|environ|tomada|tirada|prise"
    r"|scattata|trouve|encuentra|c'est|è|é|una|uma|une|dans|pays|país|paese)\b"
)
_O_IS_EAST = re.compile(
    r"\b(?:koordinaten|coördinaten|breite(?:ngrad)?|länge(?:ngrad)?|lengtegraad|ost|oost|stadt"
    r"|standort|bild|wahrscheinlich|vermutlich|waarschijnlijk|ungefähr|ongeveer|etwa|liegt|ligt"
    r"|wurde|aufgenommen|genomen|ist|und|sich|eine[mnr]?|het|een)\b"
)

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


def settled(readings: Sequence[Point], text: str, *, is_letter_o: bool) -> Point | None:
    """The one reading that fits the place that the reply names, or else its language."""
    names = list(dict.fromkeys(reversed(_NAME.findall(text))))[:_MOST_NAMES]
    # A sentence's first word has a capital too, as in "Es Madrid".
    names += [name.partition(" ")[2] for name in names if " " in name]
    cities = [city.position for name in names for city in find_cities(name)]
    near = [p for p in readings if any(distance_km(p, city) <= _CITY_KM for city in cities)]
    if len(near) == 1:
        return near[0]
    if is_letter_o and (is_west := _is_o_west(text.lower())) is not None:
        return next(point for point in readings if point.lon <= 0 or not is_west)
    return None if near else _in_named_country(readings, names)


def _is_o_west(text: str) -> bool | None:
    west, east = (len(set(words.findall(text))) for words in (_O_IS_WEST, _O_IS_EAST))
    return None if bool(west) == bool(east) else bool(west)


def _in_named_country(readings: Sequence[Point], names: Sequence[str]) -> Point | None:
    # Three capitals are more often a word than a country's code.
    named = {country.code for name in names if len(name) > 3 and (country := find_country(name))}
    codes = countries_at([p.lat for p in readings], [p.lon for p in readings]) if named else ()
    fitting = [point for point, code in zip(readings, codes, strict=False) if code in named]
    return fitting[0] if len(fitting) == 1 else None


class _Standing(Enum):
    """What the words before a position make of it."""

    ALTERNATIVE = auto()
    UNMARKED = auto()
    CHOSEN = auto()
    FINAL = auto()


# A position that is said to be the answer ranks with one that is written more formally.
_LEAST_RANK = {_Standing.CHOSEN: Form.LABELLED, _Standing.FINAL: Form.JSON}


def find_candidates(text: str) -> list[Candidate]:
    """Find every position that could be the answer, in order."""
    labelled = list(labelled_candidates(text))
    # A bare pair before the end of a JSON answer cannot outrank it, so that much is not searched.
    start = max((found.end for found in labelled if found.form is Form.JSON), default=0)
    bare = list(bare_candidates(text, start and max(start, text.find("}", start))))
    return sorted(labelled + bare, key=lambda found: found.start) if bare else labelled


def final_answer(candidates: Sequence[Candidate], text: str, *, by_form: bool = True) -> Candidate:
    """Return the last of the most formal, leaving out alternatives. Of only those, the first."""
    if len(candidates) == 1:
        return candidates[0]
    best, best_rank = candidates[0], Form.BARE
    for found, standing in zip(candidates, _standings(candidates, text), strict=True):
        rank = found.form
        if found.point or found.readings:
            rank = max(rank, _LEAST_RANK.get(standing, Form.BARE))
        if standing is not _Standing.ALTERNATIVE and (rank >= best_rank or not by_form):
            best, best_rank = found, rank
    return best


def is_alternative(lead_in: str) -> bool:
    """Whether these words, in the same sentence, offer what follows as a second choice."""
    markers = list(_MARKER.finditer(re.split(r"[.!?]\s", lead_in)[-1]))
    return any(marker.lastgroup == "ALTERNATIVE" for marker in markers[-2:])


def _standings(candidates: Sequence[Candidate], text: str) -> Iterator[_Standing]:
    standing, previous_end = _Standing.UNMARKED, 0
    holds_guesses: list[bool] = []  # For each square bracket that is open.
    for found in candidates:
        gap = text[previous_end : found.start]
        for bracket in _BRACKET.findall(gap):
            if bracket == "]":
                del holds_guesses[-1:]
            else:
                holds_guesses += [True, False] if bracket[1:].endswith("[") else [bracket != "["]
        if found.form is Form.JSON and any(holds_guesses[-2:]):
            standing = _Standing.ALTERNATIVE
        elif marked := _marked(found, gap[-_LEAD_IN:]):
            standing = marked
        elif standing is not _Standing.ALTERNATIVE or not _next_in_list(gap, found):
            standing = _Standing.UNMARKED
        yield standing
        previous_end = found.end


def _marked(found: Candidate, lead_in: str) -> _Standing | None:
    markers = list(_MARKER.finditer(lead_in))
    if not markers:
        return None
    kinds = [marker.lastgroup for marker in markers]
    # JSON in a sentence of its own is not the alternative that the one before spoke of.
    apart = found.form is Form.JSON and re.search(r"[.!?]\s", lead_in[markers[-1].end() :])
    if kinds[-1] == "ALTERNATIVE" and not apart:
        return _Standing.ALTERNATIVE
    return _Standing.FINAL if "FINAL" in kinds else _Standing.CHOSEN


def _next_in_list(gap: str, found: Candidate) -> bool:
    return found.form is not Form.JSON and len(gap) < _LIST_ITEM_GAP and "\n\n" not in gap
