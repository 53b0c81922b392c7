"""Read the tags in EXIF, TIFF, IPTC and XMP blocks, even damaged ones.

A block that is cut short or malformed leaks just as much. Pillow's reader drops the rest of a
damaged directory, and an XML parser refuses the whole packet, so neither is used.
"""

import re
import struct
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import unescape
from itertools import islice
from math import nan

_SUBDIRECTORIES = {0x8769: "Exif", 0x8825: "GPS", 0xA005: "Interop", 0x014A: "SubIFD"}
_CODE_OF_TYPE = {
    1: "B", 2: "B", 3: "H", 4: "I", 5: "II", 6: "b", 7: "B", 8: "h", 9: "i", 10: "ii",
    11: "f", 12: "d", 13: "I", 16: "Q", 17: "q", 18: "Q", 129: "B",
}  # fmt: skip
_MAX_DIRECTORIES = 64
_MAX_TAGS = 1000
_ORIENTATION, _DNG_VERSION, _PHOTOMETRIC = 0x0112, 0xC612, 0x0106
_SENSOR_DATA = {32803, 34892}
_IPTC_APPLICATION_RECORD = 2
_ELEMENT = re.compile(r"""<([\w:.-]++)((?:[^<>"']++|"[^<"]*+"|'[^<']*+')*+)>([^<]*+)""")
_ATTRIBUTE = re.compile(r"""\s([\w:.-]++)\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_CHARACTER_DATA = re.compile(r"<!\[CDATA\[|\]\]>")
_SYNTAX_PREFIXES = ("rdf:", "xmlns", "xml:", "x:")


@dataclass(frozen=True, slots=True)
class Tag:
    data: memoryview
    code: str
    """The `struct` format of one value, byte order included."""
    end: int

    @property
    def is_bytes(self) -> bool:
        return self.code[1:] == "B"

    def numbers(self) -> Iterator[float]:
        """Yield each value, a fraction as its quotient."""
        for top, *bottom in struct.iter_unpack(self.code, self.data):
            yield top / (bottom[0] or nan) if bottom else top

    def text(self) -> str:
        return bytes(self.data).decode(errors="replace").strip("\0 ")


@dataclass(frozen=True, slots=True)
class Directory:
    name: str
    """IFD0 describes the picture; IFD1 and on are thumbnails or further pages."""
    tags: dict[int, Tag]
    start: int
    end: int

    def numbers(self, tag: int, most: int | None = None) -> list[float]:
        return list(islice(self.tags[tag].numbers(), most)) if tag in self.tags else []

    def number(self, tag: int) -> float | None:
        return next(iter(self.numbers(tag, 1)), None)

    def text(self, tag: int) -> str:
        return self.tags[tag].text() if tag in self.tags else ""


def read_directories(data: bytes) -> list[Directory]:
    """List a block's directories, IFD0 first. The list is empty if the data is not EXIF."""
    data = data[6:] if data.startswith(b"Exif\0") else data
    order = {b"II": "<", b"MM": ">"}.get(data[:2])
    if order is None or len(data) < 16:
        return []
    is_big = b"+" in data[2:4]
    (first,) = struct.unpack_from(order + ("8xQ" if is_big else "4xI"), data)
    waiting = deque([("IFD0", first)])
    seen = {0}
    directories: list[Directory] = []
    while waiting and len(directories) < _MAX_DIRECTORIES:
        name, offset = waiting.popleft()
        if offset in seen or not 0 < offset < len(data) - 8:
            continue
        seen.add(offset)
        tags, following, end = _read_tags(memoryview(data), offset, order, is_big)
        directories.append(directory := Directory(name, tags, offset, end))
        for number, child in _SUBDIRECTORIES.items():
            starts = directory.numbers(number, _MAX_DIRECTORIES)
            waiting += ((child, start) for start in starts if isinstance(start, int))
        if name.startswith("IFD"):
            waiting.append((f"IFD{int(name[3:]) + 1}", following))
    return directories


def orientation_in(directories: Sequence[Directory]) -> int:
    """Return the EXIF orientation, from 1, which is upright, to 8."""
    value = directories[0].number(_ORIENTATION) if directories else None
    return int(value) if value and 1 <= value <= 8 else 1


def is_camera_raw(data: bytes) -> bool:
    """Tell a RAW file from an ordinary TIFF. Its first picture is only a small preview."""
    return data[8:10] == b"CR" or any(
        _DNG_VERSION in directory.tags or directory.number(_PHOTOMETRIC) in _SENSOR_DATA
        for directory in read_directories(data)
    )


def _read_tags(
    data: memoryview, offset: int, order: str, is_big: bool
) -> tuple[dict[int, Tag], int, int]:
    """Return a directory's tags, the offset of the next one, and where this one ends."""
    counter = struct.Struct(order + ("Q" if is_big else "H"))
    pointer = struct.Struct(order + ("Q" if is_big else "I"))
    entry = struct.Struct(order + ("HHQQ" if is_big else "HHII"))
    start = offset + counter.size
    count = min(counter.unpack_from(data, offset)[0], (len(data) - start) // entry.size, _MAX_TAGS)
    end = start + count * entry.size
    tags = {}
    for position in range(start, end, entry.size):
        number, type_, values, target = entry.unpack_from(data, position)
        if type_ not in _CODE_OF_TYPE:
            continue
        code = order + _CODE_OF_TYPE[type_]
        size = values * struct.calcsize(code)
        if size <= pointer.size:
            target = position + entry.size - pointer.size
        if target + size <= len(data):
            tags[number] = Tag(data[target : target + size], code, target + size)
    following = pointer.unpack_from(data, end)[0] if end + pointer.size <= len(data) else 0
    return tags, following, end + pointer.size


def read_iptc(data: bytes) -> Iterator[tuple[int, str]]:
    """Read each IPTC field's number and text."""
    position = 0
    while data.startswith(b"\x1c", position) and position + 5 <= len(data):
        record, number, start = data[position + 1], data[position + 2], position + 5
        position = start + int.from_bytes(data[start - 2 : start])
        text = data[start:position].decode(errors="replace").strip("\0 ")
        if record == _IPTC_APPLICATION_RECORD and text:
            yield number, text


def read_properties(packet: bytes) -> Iterator[tuple[str, str]]:
    """Yield XMP names such as `exif:GPSLatitude` with their values, a list item by item."""
    holder = ""
    text = _CHARACTER_DATA.sub("", packet.decode(errors="replace"))
    for name, attributes, content in _ELEMENT.findall(text):
        if not name.startswith(_SYNTAX_PREFIXES):
            holder = name
        for key, double_quoted, single_quoted in _ATTRIBUTE.findall(attributes):
            value = (double_quoted or single_quoted).strip()
            if value and not key.startswith(_SYNTAX_PREFIXES):
                yield key, unescape(value)
        if holder and content.strip():
            yield holder, unescape(content.strip())
