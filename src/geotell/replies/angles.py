"""Finds every pair of numbers in a reply that is offered as a latitude and a longitude.

The patterns expect lower case. Their repeats are bounded or possessive, so time is linear.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

from geotell.geo.coordinates import parse_latitude, parse_longitude
from geotell.geo.point import Point


class Form(IntEnum):
    """How a position is written. A more formal one is more likely to be the answer."""

    BARE = 0
    LABELLED = 1
    JSON = 2


@dataclass(frozen=True, slots=True)
class Candidate:
    """A position that a reply puts forward."""

    point: Point | None
    """None for null, "Unknown", (0, 0) and values out of range."""
    start: int
    end: int
    form: Form


_DEGREE = r"(?:[°º˚度]|\\u00b0|&deg;|\^\{?\\circ\}?|deg(?:rees?)?\b\.?)"
_SIDE = r"(?:north|south|east|west|[nsew])(?![a-z]|\.g\.|/a)"


def _angle(decimal_mark: str) -> str:
    part = r"\d{1,2}+(?:\.\d++)?+"
    minute, second = r"(?:'|min(?:utes)?\b)", r"""(?:"|''|sec(?:onds)?\b)"""
    return rf"""(?:[nsew]\ ?)?[-+]?(?:\d++(?:{decimal_mark}\d++)?+|(?<=[-:\ ])\.\d++)
        (?:e[-+]\d++|e\d(?=[,}}\s]))?+
        (?:\ ?{_DEGREE}(?:\ ?{part}\ ?{minute}(?:\ ?{part}\ ?{second}?)?)?
          | \ {part}'(?:\ ?{part}(?:"|''))? )?+
        (?:\ ?{_SIDE} | \ \({_SIDE}\) | [\\,\ ]{{0,3}}\\(?:text|mathrm)\{{\ ?[nsew]\}})?+"""


# After a number, these show that it is a measure, or one end of a range.
_NOT_A_COORDINATE = r"""(?!\w|\.\d|\ ?(?:%|[€£]|(?:km|kilomet|m\b|met[er]|mi\b|mile|ft|feet|px
    |pixel|[ap]\.?m\b|[cf]\b|euro|dollar))|\ ?(?:-|to\b|or\b)\ ?[-+]?\d)"""
_HEDGE = r"(?:approx(?:imately|\.)?|about|around|roughly|near|circa|ca?\.|estimated|likely)"
_BLANK = r"""(?:null|none|nan|n/a|unknown|un(?:available|specified|determined)|not\ [a-z]++
    |(?<=")(?="[,\s}]))"""

_LABELLED_VALUE = re.compile(
    rf"""l(?: (?P<lat>atitude?|(?<![a-z]l)at) | ongitude? | (?<![a-z]l)(?:ong?|ng) )
    (?<!m(?:in|ax)_lat)(?<!m(?:in|ax)_lon)
    (?:[_\ ]?(?:deg(?:rees)?|decimal|dd|guess|estimate|value|coordinate))?
    (?:\ ?\([^()\n]{{1,24}}\))?
    (?P<quote>["'])?(?![a-z])
    (?: [\ \t"'*_`\\:=|>~≈$\[(}}] | (?<![:=]\ )-\ (?=[-+\d])
      | \{{\s*+"(?:value|degrees|decimal)"
      | (?:is|of|at|be|would|{_HEDGE})(?![a-z]) | \r?\n(?=[\s*"-]{{0,12}}\d++\.\d) ){{0,24}}?
    (?: (?P<angle>{_angle("[.,]")}){_NOT_A_COORDINATE} | {_BLANK} )""",
    re.VERBOSE,
)
_FURTHEST_APART_IN_PROSE = 400
_SIDE_IN_NEXT_FIELD = re.compile(
    rf"""["',\s]{{1,24}}\w{{0,16}}(?:ref|dir|direction|hemisphere)["']?: ?["']?({_SIDE})"""
)

_BARE_PAIR = re.compile(
    rf"""(?=[-+\dnsew])(?<![\w.€£/+-])(?P<first>{_angle("[.]")})
    (?:\ \(?lat(?:itude)?\)?)?
    (?P<between>[*"$]{{0,2}}
        (?: \ ?[,;/|]\s{{0,12}}(?:and\ )? | \ and\  | \ {{1,2}} | (?<=[nsew]) )
    [*"$]{{0,2}})
    (?P<second>{_angle("[.]")}){_NOT_A_COORDINATE}""",
    re.VERBOSE,
)
_COULD_BE_BARE = re.compile(rf"\d(?:\.\d|, ?-?\d| ?{_DEGREE})")
_LEAD_IN = 80
_AFTER_A_NUMBER = re.compile(r"\d[°nsew ]{0,4}(?:, ?|- ?|to )$|between $")
_BEFORE_A_NUMBER = re.compile(r" ?, ?-?\d++(?:\.\d|\s*+[\]),])")
_NAMED_AS_POSITION = re.compile(r"(?:\bco-?ord|\bgps|\bgeo:|\blat(?:itude|_?l\w+|\b))[^.;!?]*$")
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
_DECORATION = re.compile(r"\\(?:text|mathrm|,)|[\\(){}]")


def labelled_candidates(text: str) -> Iterator[Candidate]:
    """Pairs whose numbers each follow a label, in either order."""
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
        yield Candidate(_point(_sided(lat), _sided(lon)), other.start(), value.end(), form)


def bare_candidates(text: str, start: int = 0) -> Iterator[Candidate]:
    """Pairs with no label of their own, which their form or their lead-in shows to be positions."""
    if not _COULD_BE_BARE.search(text, start):
        return
    while pair := _BARE_PAIR.search(text, start):
        lead_in = text[max(0, pair.start() - _LEAD_IN) : pair.start()]
        if not _is_position(pair, lead_in):
            start = pair.start("second")
            continue
        start = pair.end()
        first, second = pair["first"], pair["second"]
        side = _side_of(first)
        reversed_ = _LONGITUDE_FIRST.search(lead_in) or _TYPED_AS_GEOJSON.match(text, start)
        if side in ("e", "w") or (not side and reversed_):
            first, second = second, first
        form = Form.JSON if _JSON_KEY.search(lead_in) else Form.BARE
        yield Candidate(_point(first, second), pair.start(), pair.end(), form)


def last_latitude(text: str, start: int) -> str | None:
    """As it is written, for an answer that may have been cut short."""
    values = _LABELLED_VALUE.finditer(text, start)
    return next((value["angle"] for value in reversed(list(values)) if value["lat"]), None)


def _sided(value: re.Match[str]) -> str | None:
    """The angle, with its hemisphere if that follows in a field of its own, as in EXIF."""
    angle: str | None = value["angle"]
    side = _SIDE_IN_NEXT_FIELD.match(value.string, value.end())
    return f"{angle} {side[1]}" if angle and side and not _side_of(angle) else angle


def _is_position(pair: re.Match[str], lead_in: str) -> bool:
    angles = pair["first"], pair["second"]
    sides = [_side_of(angle) for angle in angles]
    decimals = min(map(_precision, angles))
    if all(sides):
        one_of_each = (sides[0] in "ns") != (sides[1] in "ns")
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
    """Decimal places. Minutes are as sure a sign of a coordinate as four of them."""
    if "'" in angle or "min" in angle:
        return 4
    decimals = _DECIMALS.search(angle)
    return len(decimals[1]) if decimals else 0


def _side_of(angle: str) -> str:
    side = _HEMISPHERE.search(_undecorated(angle))
    return side[0] if side else ""


def _undecorated(angle: str) -> str:
    return _DECORATION.sub("", _DEGREE_MARK.sub("°", angle))


def _point(lat: str | None, lon: str | None) -> Point | None:
    if lat is None or lon is None:
        return None
    try:
        point = Point(_degrees(lat, parse_latitude), _degrees(lon, parse_longitude))
    except ValueError:
        return None
    return None if point.is_placeholder else point


def _degrees(angle: str, parse: Callable[[str], float]) -> float:
    if angle[-1].isdigit():
        return parse(_undecorated(angle) if angle[0].isalpha() else angle)
    # "-74.0° E" is a signed number with its axis named, not a contradiction.
    return parse(re.sub(r"^(-.*?) ?(?:north|east|[ne])$", r"\1", _undecorated(angle)))
