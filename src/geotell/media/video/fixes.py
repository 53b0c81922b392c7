"""Reads the positions that cameras, drones and dashcams log beside a video's picture."""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from math import degrees

from geotell.geo.point import Point
from geotell.media.photo.position import point_or_none

Pairs = Iterator[tuple[float, float]]

MDPM = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"

_DECIMAL = rb"\s*([-+]?\d{1,3}\.\d+)\s*"
_ISO_6709 = re.compile(rb"(?<![\d.])([-+])(\d{1,6}(?:\.\d+)?)([-+])(\d{1,7}(?:\.\d+)?)")
_ISO_6709_IN_TEXT = re.compile(rb"[-+]\d{2,6}\.\d+[-+]\d{3,7}\.\d+[-+\d.]*(?:CRS\w+)?/")
_NAMED = re.compile(rb"latitude\s*:%s\W*longt?itude\s*:%s" % (_DECIMAL, _DECIMAL), re.IGNORECASE)
_BRACKETED = re.compile(rb"(GPS|RTK|HOME)\s*\(%s,%s(,\s*[-\d.]+M)?" % (_DECIMAL, _DECIMAL))
_NMEA = re.compile(rb"G[PNLA](?:RMC,[\d.]*,A|GGA,[\d.]*),(\d+\.\d+),([NS]),(\d+\.\d+),([EW])")
_NOVATEK = re.compile(rb"freeGPS .{4,120}?A([NS])([EW])\0(.{8})", re.DOTALL)
_SONY = re.compile(
    rb"\x85\x01\0\x01([NS])\x85\x02\0\x18(.{24})\x85\x03\0\x01([EW])\x85\x04\0\x18(.{24})",
    re.DOTALL,
)
_DJI = re.compile(rb"(?:\x0a\x12|\x0a\x14\x08([\0\1]))\x11(.{8})\x19(.{8})", re.DOTALL)
_CAMM_BYTES = {0: 12, 1: 8, 2: 12, 3: 12, 4: 12, 5: 24, 6: 56, 7: 12}
# Each row's latitude, longitude and, where it has one, kind of fix. The last two are a Karma's.
_GPMF_ROWS = {b"GPS5": ">2i12x", b"GPS9": ">2i22xH", b"GPRI": ">8x2i12xBx", b"GLPI": ">4x2i16x"}
_DEEPEST_GPMF = 4


def fixes_in(data: bytes, kind: str = "") -> list[Point]:
    """Read the positions in some bytes. `kind` is the four-letter code of their track, if any."""
    with suppress(struct.error, ZeroDivisionError):
        return _points(_READERS.get(kind, _in_anything)(data))
    return []


def iso_6709(text: bytes) -> Point | None:
    """`+48.8584+002.2945/`, or the same with minutes, or with minutes and seconds."""
    if not (match := _ISO_6709.search(text[:200])):
        return None
    lat, lon = _packed(match[2], 2), _packed(match[4], 3)
    return point_or_none(-lat if match[1] == b"-" else lat, -lon if match[3] == b"-" else lon)


def mdpm_tags(data: bytes) -> dict[int, bytes]:
    """The four-byte values in an AVCHD camcorder's user data."""
    if not data.startswith(MDPM):
        return {}
    return {data[at]: data[at + 1 : at + 5] for at in range(len(MDPM) + 1, len(data) - 4, 5)}


def _points(pairs: Iterable[tuple[float, float]]) -> list[Point]:
    points = (point_or_none(lat, lon) for lat, lon in pairs)
    return [point for point in points if point and not point.is_placeholder]


def _in_anything(data: bytes) -> Pairs:
    yield from _in_mdpm(mdpm_tags(data))
    for lat, lon in _NAMED.findall(data):
        yield float(lat), float(lon)
    yield from _in_brackets(data)
    for lat, north, lon, east in _NMEA.findall(data):
        yield _sided(_from_minutes(float(lat)), north), _sided(_from_minutes(float(lon)), east)
    for north, east, numbers in _NOVATEK.findall(data):
        lat, lon = map(_from_minutes, struct.unpack("<2f", numbers))
        yield _sided(lat, north), _sided(lon, east)
    for point in filter(None, map(iso_6709, _ISO_6709_IN_TEXT.findall(data))):
        yield point.lat, point.lon


def _in_brackets(data: bytes) -> Pairs:
    """DJI writes the longitude first, except on the models that put an M after the height."""
    found = _BRACKETED.findall(data)
    flown = [row for row in found if row[0] != b"HOME" and float(row[1])]
    for _, first, second, metres in flown or found:
        a, b = float(first), float(second)
        yield (a, b) if abs(b) > 90 or (metres and abs(a) <= 90) else (b, a)


def _in_mdpm(tags: dict[int, bytes]) -> Pairs:
    if all(number in tags for number in range(0xB1, 0xB9)):
        lat, lon = (
            _sided(_sexagesimal(">6H", tags[n + 1] + tags[n + 2] + tags[n + 3]), tags[n][:1])
            for n in (0xB1, 0xB5)
        )
        yield lat, lon


def _in_gpmf(data: bytes, depth: int = 0) -> Pairs:
    """GoPro's nested records. A receiver with no fix repeats an old place, which is left out."""
    at, scale, has_fix = 0, 1e7, True
    while at + 8 <= len(data):
        key, kind, size, count = struct.unpack_from(">4sBBH", data, at)
        body = data[at + 8 : at + 8 + size * count]
        at += 8 + -(-size * count // 4) * 4
        if kind == 0 and depth < _DEEPEST_GPMF:
            yield from _in_gpmf(body, depth + 1)
        elif key == b"SCAL":
            scale = int.from_bytes(body[4:8] or body)  # The second field is always an angle.
        elif key == b"GPSF":
            has_fix = any(body)
        elif key in _GPMF_ROWS and has_fix:
            layout = struct.Struct(_GPMF_ROWS[key])
            for row in range(0, len(body) - layout.size + 1, layout.size):
                lat, lon, *fix = layout.unpack_from(body, row)
                if all(fix):
                    yield lat / scale, lon / scale


def _in_camm(data: bytes) -> Pairs:
    """Read the records of a Camera Motion Metadata sample. Kinds 5 and 6 are positions."""
    at = 4
    while size := _CAMM_BYTES.get(kind := int.from_bytes(data[at - 2 : at], "little")):
        if at + size > len(data):
            return
        has_fix = kind == 6 and any(data[at + 8 : at + 12])
        if kind == 5 or has_fix:
            lat, lon = struct.unpack_from("<2d", data, at + 12 * has_fix)
            yield lat, lon
        at += size + 4


def _in_rtmd(data: bytes) -> Pairs:
    for north, lat, east, lon in _SONY.findall(data):
        yield _sided(_sexagesimal(">6I", lat), north), _sided(_sexagesimal(">6I", lon), east)


def _in_djmd(data: bytes) -> Pairs:
    """Read DJI's protobuf. Each model nests a unit and two doubles at another depth."""
    for unit, *numbers in _DJI.findall(data):
        lat, lon = struct.unpack("<2d", b"".join(numbers))
        is_in_degrees = unit == b"\1" or abs(lat) > 1.6 or abs(lon) > 3.2
        yield (lat, lon) if is_in_degrees else (degrees(lat), degrees(lon))


def _packed(number: bytes, degree_digits: int) -> float:
    extra = len(number.partition(b".")[0]) - degree_digits
    if extra == 4:
        return _from_minutes(float(number) // 100) + float(number) % 100 / 3600
    return _from_minutes(float(number)) if extra == 2 else float(number)


def _from_minutes(number: float) -> float:
    """4851.5 is 48° 51.5′."""
    return number // 100 + number % 100 / 60


def _sexagesimal(layout: str, data: bytes) -> float:
    terms = struct.unpack(layout, data)
    return float(sum(terms[2 * n] / (terms[2 * n + 1] or 1) / 60**n for n in range(3)))


def _sided(angle: float, side: bytes) -> float:
    return -angle if side in (b"S", b"W") else angle


_READERS: dict[str, Callable[[bytes], Pairs]] = {
    "gpmd": _in_gpmf,
    "camm": _in_camm,
    "rtmd": _in_rtmd,
    "djmd": _in_djmd,
}
