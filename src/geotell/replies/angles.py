"""Finds every pair of numbers in a reply that is offered as a latitude and a longitude.

The patterns expect `spelling.plain` text in lower case.
Their repeats are bounded or possessive, so time is linear.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import IntEnum
from itertools import product
from typing import NamedTuple

from geotell.geo.coordinates import parse_latitude, parse_longitude
from geotell.geo.point import Point


class Form(IntEnum):
    """How a position is written. A more formal one is more likely to be the answer."""

    BARE = 0
    LABELLED = 1
    JSON = 2


class Candidate(NamedTuple):
    """A position that a reply puts forward."""

    readings: tuple[Point, ...]
    """Several, east first, if a letter's hemisphere is unclear. Empty for "Unknown" or (0, 0)."""
    start: int
    end: int
    form: Form
    is_letter_o: bool = False

    @property
    def point(self) -> Point | None:
        return self.readings[0] if len(self.readings) == 1 else None


_DEGREE = r"(?:[°º˚]|deg(?:rees?)?\b\.?)"
# Where `spelling` has left a word after decimals, it is part of a name or a direction.
_SIDE = r"""(?:(?<!\.\d\d\ )(?<!\.\d\d\d\ )(?<!\d\d\d\d\ )(?:north|south|east|west)
    (?!\ of\ (?!the\ equ|the\ prime|greenw)|-|\ (?:korea|a[fm]|asia))|[nsew])(?![^\W\d]|\.g\.|/a)"""
# O is west in Spanish and east in German. V is west in Swedish and east in Czech, where S is north.
_OPEN_LETTERS = "obdgjktuvzđ"
_OPEN_SIDE = rf"(?:(?<=[°'\"])\ ?[{_OPEN_LETTERS}](?![\w'-]))"


def _angle(decimal_mark: str) -> str:
    part = r"\d{1,2}+(?:\.\d++)?+"
    minute, second = r"(?:'|min(?:utes)?\b)", r"""(?:"|''|sec(?:onds)?\b)"""
    return rf"""(?:[nsew]\ ?)?[-+]?(?:\d++(?:{decimal_mark}\d++)?+|(?<=[-:\ ])\.\d++)
        (?:e[-+]\d++|e\d(?=[,}}\s]))?+
        (?:\ ?{_DEGREE}(?:\ ?{part}\ ?{minute}(?:\ ?{part}\ ?{second}?)?)?
          | \ {part}'(?:\ ?{part}(?:"|''))? )?+
        (?:\ ?{_SIDE} | \ \({_SIDE}\) | {_OPEN_SIDE})?+"""


# After a number, these show that it is a measure, or one end of a range.
_NOT_A_COORDINATE = r"""(?![a-z\d_]|\.\d|\ ?(?:%|[€£]|(?:km|kilomet|m\b|met[er]|mi\b|mile|ft|feet|px
    |pixel|[ap]\.?m\b|[cf]\b|euro|dollar))|\ ?(?:-|to\b|or\b)\ ?[-+]?\d)"""
_HEDGE = r"(?:approx(?:imately|\.)?|about|around|roughly|near|circa|ca?\.|estimated|likely)"
_BLANK = r"""(?:null|none|nan|n/a|unknown|un(?:available|specified|determined)|not\ [a-z]++
    |(?<=")(?="[,\s}]))"""

_LABELLED_VALUE = re.compile(
    rf"""l(?: (?P<lat>atitude?|(?<![a-z]l)at) | ongitude? | (?<![a-z]l)(?:ong?|ng) )
    (?<!m(?:in|ax)_lat)(?<!m(?:in|ax)_lon)
    (?:[_\ ]?(?:deg(?:rees)?|decimal|dd|guess|estimate|value|coordinate))?
    (?:\ ?\((?:(?P<side>[sw])|[^()\n]{{1,24}})\))?
    (?P<quote>["'])?(?![a-z])
    (?: [\ \t"'*_`\\:=|>~≈$\[(}}] | (?<![:=]\ )-\ (?=[-+\d])
      | \{{\s*+"(?:value|degrees|decimal)"
      | (?:is|of|at|be|would|est?|ist|de|é|aproximadamente|environ|etwa|{_HEDGE})(?![a-z])
      | [为是约約は] | \r?\n(?=[\s*"-]{{0,12}}\d++\.\d) ){{0,24}}?
    (?: (?P<angle>{_angle("[.,]")}){_NOT_A_COORDINATE} | {_BLANK} )""",
    re.VERBOSE,
)
_FURTHEST_APART_IN_PROSE = 400
_SIDE_IN_NEXT_FIELD = re.compile(
    rf"""["',\s]{{1,24}}\w{{0,16}}(?:ref|dir|direction|hemisphere)["']?:\ ?["']?({_SIDE})""",
    re.VERBOSE,
)

_BARE_PAIR = re.compile(
    rf"""(?=[-+\dnsew])(?<![a-z\d_.€£/+-])(?P<first>{_angle("[.]")})
    (?:\ \(?lat(?:itude)?\)?)?
    (?P<between>["$]{{0,2}}
        (?: \ ?[,;/|]\s{{0,12}}(?:and\ )? | \ and\  | \ {{1,2}} | (?<=[nsew])\s{{0,4}} )
    ["$]{{0,2}})
    (?P<second>{_angle("[.]")}){_NOT_A_COORDINATE}
    (?:\)?\ ?\((?P<first_side>{_SIDE})[,/\ ]{{1,3}}(?P<second_side>{_SIDE})\))?""",
    re.VERBOSE,
)
_COULD_BE_BARE = re.compile(rf"\d(?:\.\d|, ?-?\d| ?{_DEGREE})")
_LEAD_IN = 80
_HEADING_REACH = 400
_AFTER_A_NUMBER = re.compile(r"\d[°nsew ]{0,4}(?:, ?|- ?|to )$|between $")
_BEFORE_A_NUMBER = re.compile(r" ?, ?-?\d++(?:\.\d|\s*+[\]),])")
_NAMED_AS_POSITION = re.compile(
    r"(?:\b[ck]o-?[oö]rd|координат|[坐座][标標]|좌표|\bgps|\bgeo:|\blat(?:itude|_?l\w+|\b))[^.;!?]*$"
)
_INTRODUCED = re.compile(
    r"(?:^|\b(?:co-?ord\w*|gps|lon|lng|long|longitude|answer|guess|estimate|location|position)"
    rf"(?: is| are)?(?: {_HEDGE})?)[\s\"'*`:=>(\[{{]*$"
)
_SET_APART = re.compile(rf"(?:[(\[@=\n:]|\b(?:at|{_HEDGE}))[ *]*$")
_OTHER_NUMBERS = re.compile(
    r"\b(?:pixel|b?box|x, ?y|price|cost|rate|ratio|version|speed|size|score|probabilit(?:y|ie)"
    r"|confidence|tel|(?:tele)?phone|fax)(?:s|es|_2d)?\b[^.;!?,\n]{0,20}$"
)
_LONGITUDE_FIRST = re.compile(
    r"\b(?:lon|lng|long|longitude)(?:\W{1,4}| and )lat(?:itude)?\b[^a-z]*$"
    r"|\"point\"[^{}]*\"coordinates\"\W*$|\bpoint ?\($"
)
_TYPED_AS_GEOJSON = re.compile(r'\s*+\],\s*+"type": ?"point"')
_JSON_KEY = re.compile(r"\"\s*:\s*[\[\"(\s]*$")
_DECIMALS = re.compile(r"\.(\d+)")
_HEMISPHERE = re.compile(r"(?<![a-z])(?:[nw]|s(?!ec)|e(?![-+]\d|(?<=\de)\d))")
_DEGREE_MARK = re.compile(_DEGREE)
_OPEN_ENDING = re.compile(rf"(?<=[°'\" ])[{_OPEN_LETTERS}]$")
_SIDE_IN_HEADING = re.compile(
    r"\b(?:lat\w*(?= ?\(\W?s(?:outh)?\))|lo?ng?\w*(?= ?\(\W?w(?:est)?\)))"
)
_FOLLOWED_BY_A_WORD = re.compile(r" ?\(?(?!lon)[^\W\d]")


def find_candidates(text: str) -> list[Candidate]:
    """Find every position that could be the answer, in order."""
    labelled = list(_labelled(text))
    # A bare pair before the end of a JSON answer cannot outrank it, so that much is not searched.
    start = max((found.end for found in labelled if found.form is Form.JSON), default=0)
    bare = list(_bare(text, start and max(start, text.find("}", start))))
    return sorted(labelled + bare, key=lambda found: found.start) if bare else labelled


def _labelled(text: str) -> Iterator[Candidate]:
    """Yield the pairs whose numbers each follow a label, in either order."""
    waiting: dict[bool, re.Match[str]] = {}
    for value in _LABELLED_VALUE.finditer(text):
        quoted = bool(value["quote"])
        other = waiting.pop(quoted, None)
        if (
            other is None
            or bool(other["lat"]) == bool(value["lat"])
            or (not quoted and value.start() - other.end() > _FURTHEST_APART_IN_PROSE)
        ):
            waiting[quoted] = value
            continue
        lat, lon = (other, value) if other["lat"] else (value, other)
        form = Form.JSON if quoted else Form.LABELLED
        yield _candidate(
            _angle_with_side(lat), _angle_with_side(lon), other.start(), value.end(), form
        )


def _bare(text: str, start: int) -> Iterator[Candidate]:
    """Yield the pairs with no labels, which their form or their lead-in shows to be positions."""
    if not _COULD_BE_BARE.search(text, start):
        return
    while pair := _BARE_PAIR.search(text, start):
        lead_in = text[max(0, pair.start() - _LEAD_IN) : pair.start()]
        if not _is_position(pair, lead_in):
            start = pair.start("second")
            continue
        start = pair.end()
        first = _with_side(pair["first"], pair["first_side"])
        second = _with_side(pair["second"], pair["second_side"])
        side = _side_of(first)
        if side and second[0].isdigit() and not _letter_of(second):
            # The word may be a hemisphere in a language that is not known here.
            second += "° v" if _FOLLOWED_BY_A_WORD.match(text, start) else ""
        reversed_ = _LONGITUDE_FIRST.search(lead_in) or _TYPED_AS_GEOJSON.match(text, start)
        if side in ("e", "w") or (not side and reversed_):
            first, second = second, first
        for heading in _SIDE_IN_HEADING.findall(text, max(0, start - _HEADING_REACH), start):
            if heading.startswith("lat"):
                first = _with_side(first, "s")
            else:
                second = _with_side(second, "w")
        form = Form.JSON if _JSON_KEY.search(lead_in) else Form.BARE
        yield _candidate(first, second, pair.start(), pair.end(), form)


def last_latitude(text: str, start: int) -> str | None:
    """Return the last latitude as written, for an answer that may have been cut short."""
    angles = [value["angle"] for value in _LABELLED_VALUE.finditer(text, start) if value["lat"]]
    return angles[-1] if angles else None


def _angle_with_side(value: re.Match[str]) -> str | None:
    """Return the angle, with any hemisphere from its label or, as in EXIF, from the next field."""
    angle: str | None = value["angle"]
    field = _SIDE_IN_NEXT_FIELD.match(value.string, value.end())
    return angle and _with_side(angle, value["side"] or (field and field[1]))


def _with_side(angle: str, side: str | None) -> str:
    return f"{angle} {side}" if side and not _letter_of(angle) else angle


def _is_position(pair: re.Match[str], lead_in: str) -> bool:
    angles = pair["first"], pair["second"]
    sides = [_letter_of(angle) for angle in angles]
    decimals = min(map(_precision, angles))
    if all(sides):
        is_open = sides[1] in _OPEN_LETTERS and (decimals > 1 or sides[1] == "o")
        one_of_each = (sides[0] in "ns") != (sides[1] in "ns") or is_open
        in_degrees = decimals > 0 or all(map(_DEGREE_MARK.search, angles))
        in_range = lead_in.endswith(("between ", "-", "- ", " to "))
        return one_of_each and in_degrees and not (in_range and _AFTER_A_NUMBER.search(lead_in))
    if "$" in pair["between"] or (decimals < 4 and not pair["between"].strip(" and")):
        return False
    if (
        (_AFTER_A_NUMBER.search(lead_in[-16:]) and (decimals < 4 or "." in lead_in[-10:]))
        or _BEFORE_A_NUMBER.match(pair.string, pair.end())
        or all(angle.lstrip("-").startswith("0.") for angle in angles)
    ):
        return False
    if decimals == 0:
        # "Location: 1,200" is one number, and a reply may begin with any two.
        named = _NAMED_AS_POSITION.search(lead_in) and _INTRODUCED.search(lead_in)
        return bool(named) and pair["between"] != "," and not _OTHER_NUMBERS.search(lead_in)
    return not _OTHER_NUMBERS.search(lead_in) and bool(
        decimals >= 4
        or _NAMED_AS_POSITION.search(lead_in)
        or _INTRODUCED.search(lead_in)
        or (decimals == 3 and _SET_APART.search(lead_in))
        or (decimals == 2 and lead_in.endswith("(") and pair.string.startswith(")", pair.end()))
    )


def _precision(angle: str) -> int:
    """Count decimal places. Minutes are as sure a sign of a coordinate as four of them."""
    if "'" in angle or "min" in angle:
        return 4
    decimals = _DECIMALS.search(angle)
    return len(decimals[1]) if decimals else 0


def _side_of(angle: str) -> str:
    side = _HEMISPHERE.search(_undecorated(angle))
    return side[0] if side else ""


def _letter_of(angle: str) -> str:
    """Return an angle's hemisphere, or a letter that leaves the hemisphere open."""
    return angle[-1] if _OPEN_ENDING.search(angle) else _side_of(angle)


def _undecorated(angle: str) -> str:
    return _DEGREE_MARK.sub("°", angle).replace("(", "").replace(")", "")


def _candidate(lat: str | None, lon: str | None, start: int, end: int, form: Form) -> Candidate:
    if lat is None or lon is None:
        return Candidate((), start, end, form)
    open_lat, open_lon = _OPEN_ENDING.search(lat), _OPEN_ENDING.search(lon)
    is_letter_o = bool(open_lon and open_lon[0] == "o" and not open_lat)
    lats = _either_way(lat, "ns") if (open_lat or open_lon) and not is_letter_o else [lat]
    points = []
    for one_lat, one_lon in product(lats, _either_way(lon, "ew") if open_lon else [lon]):
        with suppress(ValueError):
            points.append(
                Point(_degrees(one_lat, parse_latitude), _degrees(one_lon, parse_longitude))
            )
    readings = dict.fromkeys(point for point in points if not point.is_placeholder)
    return Candidate(tuple(readings), start, end, form, is_letter_o)


def _either_way(angle: str, sides: str) -> list[str]:
    number = _undecorated(angle).strip("abcdefghijklmnopqrstuvwxyzđ ").replace("°°", "°")
    return [f"{number} {side}" for side in sides] if _letter_of(angle) else [angle]


def _degrees(angle: str, parse: Callable[[str], float]) -> float:
    if angle[-1].isdigit():
        return parse(_undecorated(angle) if angle[0].isalpha() else angle)
    # "-74.0° E" is a signed number with its axis named, not a contradiction.
    return parse(re.sub(r"^(-.*?) ?(?:north|east|[ne])$", r"\1", _undecorated(angle)))
