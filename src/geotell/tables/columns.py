"""What a column can stand for, and the headings that people give it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from geotell.support.errors import InputError

_UNIT = re.compile(r"(?<=\S)\s*[(\[][^)\]]*[)\]]\W*$")
_NOT_A_LETTER = re.compile(r"[\W_]+")


@dataclass(frozen=True, slots=True)
class Role:
    """What a column stands for. The user writes its `name` in `--column NAME=HEADING`."""

    name: str
    headings: tuple[tuple[str, ...], ...]
    """Groups of `heading_key`s. An earlier group wins; two columns of one group are ambiguous."""


class PositionRoles(NamedTuple):
    """The roles of a position, which is in two columns or in one."""

    lat: Role
    lon: Role
    both: Role


def heading_key(heading: str) -> str:
    """Normalise a heading for comparison: `GPS Latitude (°)` gives `gpslatitude`."""
    return _NOT_A_LETTER.sub("", _UNIT.sub("", heading).casefold())


def role(name: str, *groups: str) -> Role:
    """Make a role from groups of headings with blanks between them, the preferred group first."""
    return Role(name, tuple(tuple(map(heading_key, group.split())) for group in groups))


def parse_column_options(options: Iterable[str]) -> dict[str, str]:
    """Turn `--column lat=Breite` options into what `read_table` takes."""
    columns = {}
    for option in options:
        name, _, heading = (part.strip() for part in option.partition("="))
        if not name or not heading:
            raise InputError(f"--column takes ROLE=HEADING, as in lat=Breite, not '{option}'")
        columns[name.lower()] = heading
    return columns


def _qualified(qualifiers: str, nouns: str) -> str:
    return " ".join(f"{q}_{n} {n}_{q}" for q in qualifiers.split() for n in nouns.split())


_TRUE = "true truth gt ground_truth label actual real"
_GUESSED = "pred predicted prediction guess guessed est estimated estimate answer model"
_PLAIN = "gps exif_gps location position geo coords coordinates decimal deg degrees dd wgs84"
_LAT = "lat latitude"
_LON = "lon lng long longitude"
_BOTH = "position coordinates coords coordinate gps latlon latlng latlong latitude_longitude"
_LONGITUDE_FIRST = "lonlat lnglat longlat longitude_latitude geometry_coordinates"
LONGITUDE_FIRST = frozenset(map(heading_key, _LONGITUDE_FIRST.split()))


def _position_roles(qualifiers: str) -> PositionRoles:
    def of(name: str, nouns: str, more: str, last_resort: str) -> Role:
        plain = f"{nouns} {_qualified(_PLAIN, nouns)} {more}"
        return role(name, _qualified(qualifiers, nouns), plain, last_resort)

    return PositionRoles(
        of("lat", _LAT, "breite breitengrad latitud latitudine 纬度 широта", "y"),
        of("lon", _LON, "länge längengrad longitud longitudine 经度 долгота", "x"),
        of("position", _BOTH, _LONGITUDE_FIRST, "location geometry wkt point"),
    )


TRUTH = _position_roles(_TRUE)
"""Where a photo or a city is. `true_lat` wins over `lat`, and `pred_lat` is never taken."""
GUESS = _position_roles(_GUESSED)
"""Where a model put it. `pred_lat` wins over `lat`, and `true_lat` is never taken."""

ID = role("id", "id sample_id", "img_id image_id photo_id picture_id", "uuid")
FILE = role(
    "file",
    "file path file_path image_path img_path photo_path image_file source_file",
    "file_name image_name img_name photo_name image_file_name",
    "image img photo picture",
)
CITY = role("city", _qualified(_TRUE, "city"), "city city_name", "town city_ascii")
COUNTRY = role(
    "country", _qualified(_TRUE, "country"), "country", "country_name", "country_code iso2", "iso3"
)
REPLY = role(
    "reply",
    "reply",
    "response raw_response model_response raw_reply model_output raw_output completion",
    "output answer text content",
)
