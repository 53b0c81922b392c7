"""Reads latitudes and longitudes as people write them. A `ValueError` gives the cause."""

import re
from contextlib import suppress
from itertools import product

from geotell.geo.point import Point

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
    """Read `-22.56`, `−22,56`, `22.56° S` and `22°33'36"S`."""
    return _parse(text, "latitude", 90, "NS")


def parse_longitude(text: str) -> float:
    """Read what `parse_latitude` reads, with E and W."""
    return _parse(text, "longitude", 180, "EW")


def parse_point(text: str, *, longitude_first: bool = False) -> Point:
    """Read two coordinates. Hemispheres, labels and `POINT (lon lat)` overrule the usual order."""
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
        cuts = {
            (plain[: m.start()].strip(), plain[m.end() :].strip())
            for m in separator.finditer(plain)
        }
        pairs = {(a, b) for a, b in cuts if _form(a) and _form(b)}
        pairs = {(a, b) for a, b in pairs if not alike or _form(a) == _form(b)}
        if len(pairs) == 1:
            return pairs.pop()
        if pairs:
            raise ValueError(
                f"{_quoted(text)} can be split into latitude and longitude in more than one way; "
                "put a semicolon between them"
            )
    raise ValueError(f"{_quoted(text)} is not a latitude and a longitude")


def _match(plain: str) -> re.Match[str] | None:
    match = _ANGLE.fullmatch(plain) if len(plain) <= _LONGEST_TEXT else None
    if match is None or (match["before"] and match["after"]):
        return None
    parts = [part for part in match.group("degrees", "minutes", "seconds") if part]
    return match if all(part.isdigit() for part in parts[:-1]) else None


def _form(plain: str) -> list[bool]:
    """List which optional parts an angle has. The list is empty for what is no angle."""
    match = _match(plain)
    return list(map(bool, match.group("before", "minutes", "seconds", "after"))) if match else []


def _side(plain: str) -> str:
    match = _match(plain)
    return (match["before"] or match["after"] or "")[:1] if match else ""


def _parse(text: str, axis: str, limit: int, sides: str) -> float:
    """Read one coordinate. `sides` are the letters of its positive and negative hemispheres."""
    with suppress(ValueError):
        # Python's float() also takes "nan", which fails the comparison, and "1_0".
        if abs(value := float(text)) <= limit and "_" not in text:
            return value
    # A leading apostrophe is how a spreadsheet keeps a minus from starting a formula.
    if not (plain := _plain(text).removeprefix("'")):
        raise ValueError(f"the {axis} is empty")
    subject, side = f"{axis} {_quoted(text)}", _side(plain)
    if (match := _match(plain)) is None:
        raise ValueError(f"{subject} is not a number of degrees")
    parts = match.group("degrees", "minutes", "seconds")
    degrees, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts)
    if minutes >= 60 or seconds > 60:  # Rounding writes 59.999 seconds as 60.
        raise ValueError(f"{subject} has more than 59 minutes or seconds")
    if side and side not in sides:
        raise ValueError(f"{subject} is marked {side}, not {' or '.join(sides)}")
    if match["sign"] == "-" and side == sides[0]:
        raise ValueError(f"{subject} has both a minus and {side}")
    if (size := degrees + minutes / 60 + seconds / 3600) > limit:
        raise ValueError(f"{subject} is not between -{limit} and {limit}")
    return -size if match["sign"] == "-" or side == sides[1] else size


def _plain(text: str) -> str:
    return " ".join(text.translate(_PLAIN_SIGNS).upper().split())


def _quoted(text: str) -> str:
    text = text.strip()
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"
