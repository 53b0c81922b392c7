"""Reads latitudes and longitudes as people write them. A `ValueError` gives the cause."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from geotell.geo.point import Point


@dataclass(frozen=True, slots=True)
class _Axis:
    name: str
    limit: int
    positive: str
    negative: str


_LATITUDE = _Axis("latitude", 90, "N", "S")
_LONGITUDE = _Axis("longitude", 180, "E", "W")
_LONGEST_TEXT = 120

_PLAIN_SIGNS = str.maketrans(
    dict.fromkeys("−–—‐‑‒﹣－", "-")
    | dict.fromkeys("º˚", "°")
    | dict.fromkeys("′’‘´`ʹ", "'")
    | dict.fromkeys("″”“ʺ", '"')
    | {"，": ",", "．": "."}
    # Maps and spreadsheets put invisible direction marks round a copied number.
    | dict.fromkeys("\u200b\u200e\u200f\u202a\u202c\u202d\ufeff", "")
)
_SIDE = r"NORTH|SOUTH|EAST|WEST|[NSEW]"
_NUMBER = r"(?:\d+(?:[.,]\d+)?|\.\d+)"
_ANGLE = re.compile(
    rf"""(?P<before>{_SIDE})?\ ?(?P<sign>[-+])?\ ?
    (?P<degrees>{_NUMBER}(?:E[-+]\d+)?)
    (?:\ ?(?:°|DEGREES?|DEG|D|:|(?=\ [\d.]))
        (?:\ ?(?P<minutes>{_NUMBER})
            (?:\ ?(?:'|MINUTES?|MIN|M|:|(?=\ [\d.]))
                (?:\ ?(?P<seconds>{_NUMBER})\ ?(?:"|''|SECONDS?|SEC|(?<=\d)S(?=\ ?[NSEW]))?)?
            )?
        )?
    )?
    \ ?(?P<after>{_SIDE})?""",
    re.VERBOSE,
)
_WELL_KNOWN_TEXT = re.compile(r"POINT ?\( ?(\S+) (\S+) ?\)")
_LABEL = re.compile(r"""["']?\b(LAT|LON|LNG)[A-Z]*["']? ?[:=]? ?""")
# The ways in which two coordinates are kept apart, surest first.
_SEPARATORS = tuple(map(re.compile, (r"[;/|]", r", ", r",", r" ", r"(?<=[NSEW])(?=\d)")))


def parse_latitude(text: str) -> float:
    """Reads `-22.56`, `−22,56`, `22.56° S` and `22°33'36"S`."""
    return _parse(text, _LATITUDE)


def parse_longitude(text: str) -> float:
    """Reads what `parse_latitude` reads, with E and W."""
    return _parse(text, _LONGITUDE)


def parse_point(text: str, *, longitude_first: bool = False) -> Point:
    """Reads two coordinates. Hemispheres, labels and `POINT (lon lat)` overrule the usual order."""
    plain = _plain(text)
    if len(plain) > _LONGEST_TEXT:
        raise ValueError(f"{_quoted(text)} is too long to be a position")
    if match := _WELL_KNOWN_TEXT.fullmatch(plain):
        return Point(parse_latitude(match[2]), parse_longitude(match[1]))
    if label := _LABEL.search(plain):
        longitude_first = label[1] != "LAT"
    plain = _LABEL.sub("", plain).removeprefix("GEO:").strip("()[]{}@ ")
    first, second = _split(plain, text)
    sides = _side(first), _side(second)
    if sides[0] in ("E", "W") or sides[1] in ("N", "S") or (longitude_first and not any(sides)):
        first, second = second, first
    return Point(parse_latitude(first), parse_longitude(second))


def _split(plain: str, text: str) -> tuple[str, str]:
    # Commas and blanks also occur inside a coordinate, so halves that are written alike come first.
    for alike, separator in product((True, False), _SEPARATORS):
        cuts = [(plain[: m.start()], plain[m.end() :]) for m in separator.finditer(plain)]
        pairs = {(a.strip(), b.strip()) for a, b in cuts if _is_angle(a) and _is_angle(b)}
        if alike:
            pairs = {(a, b) for a, b in pairs if _form(a) == _form(b)}
        if len(pairs) == 1:
            return pairs.pop()
        if pairs:
            raise ValueError(
                f"{_quoted(text)} can be split into latitude and longitude in more than one way; "
                "put a semicolon between them"
            )
    raise ValueError(f"{_quoted(text)} is not a latitude and a longitude")


def _is_angle(text: str) -> bool:
    return _match(text.strip()) is not None


def _match(plain: str) -> re.Match[str] | None:
    match = _ANGLE.fullmatch(plain) if len(plain) <= _LONGEST_TEXT else None
    if match is None or (match["before"] and match["after"]):
        return None
    parts = [part for part in match.group("degrees", "minutes", "seconds") if part]
    return match if all(part.isdigit() for part in parts[:-1]) else None


def _form(plain: str) -> list[bool]:
    match = _match(plain)
    return [bool(match and match[part]) for part in ("before", "minutes", "seconds", "after")]


def _side(plain: str) -> str:
    match = _match(plain)
    return (match["before"] or match["after"] or "")[:1] if match else ""


def _parse(text: str, axis: _Axis) -> float:
    with suppress(ValueError):
        # Python's float() also takes "nan", which fails the comparison, and "1_0".
        if abs(value := float(text)) <= axis.limit and "_" not in text:
            return value
    value = _parse_written(text, axis)
    if abs(value) > axis.limit:
        raise ValueError(
            f"{axis.name} {_quoted(text)} is not between -{axis.limit} and {axis.limit}"
        )
    return value


def _parse_written(text: str, axis: _Axis) -> float:
    # A leading apostrophe is how a spreadsheet keeps a minus from starting a formula.
    plain = _plain(text).removeprefix("'")
    if not plain:
        raise ValueError(f"the {axis.name} is empty")
    subject = f"{axis.name} {_quoted(text)}"
    match = _match(plain)
    if match is None:
        raise ValueError(f"{subject} is not a number of degrees")
    degrees, minutes, seconds = (
        float((part or "0").replace(",", "."))
        for part in match.group("degrees", "minutes", "seconds")
    )
    if minutes >= 60 or seconds > 60:  # Rounding writes 59.999 seconds as 60.
        raise ValueError(f"{subject} has more than 59 minutes or seconds")
    side = _side(plain)
    if side and side not in (axis.positive, axis.negative):
        raise ValueError(f"{subject} is marked {side}, not {axis.positive} or {axis.negative}")
    if match["sign"] == "-" and side == axis.positive:
        raise ValueError(f"{subject} has both a minus and {side}")
    size = degrees + minutes / 60 + seconds / 3600
    return -size if match["sign"] == "-" or side == axis.negative else size


def _plain(text: str) -> str:
    return " ".join(text.translate(_PLAIN_SIGNS).upper().split())


def _quoted(text: str) -> str:
    text = text.strip()
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"
