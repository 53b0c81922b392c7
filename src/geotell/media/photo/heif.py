"""Reads the boxes and items of a HEIC or AVIF file."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from mmap import mmap

_MAX_BOXES = 20_000


@dataclass(frozen=True, slots=True)
class Box:
    kind: bytes
    start: int
    """Of the contents, after the header."""
    end: int


@dataclass(slots=True)
class Item:
    kind: bytes = b""
    label: bytes = b""
    """Its name, and the media type of a `mime` item."""
    extents: list[memoryview] = field(default_factory=list)
    spans: list[tuple[int, int]] = field(default_factory=list)
    """Where in the file the extents start and end."""
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    is_cut_off: bool = False

    def data(self) -> bytes:
        return b"".join(self.extents)

    def property(self, kind: bytes, prefix: bytes | tuple[bytes, ...] = b"") -> bytes | None:
        matches = (data for name, data in self.properties if name == kind)
        return next((data for data in matches if data.startswith(prefix)), None)


@dataclass(frozen=True, slots=True)
class Heif:
    boxes: list[Box]
    items: dict[int, Item]
    primary_id: int

    @property
    def primary(self) -> Item:
        return self.items.get(self.primary_id) or Item()

    @property
    def tiles(self) -> list[Item]:
        numbers = self.primary.references.get(b"dimg", [])
        return [self.items[number] for number in numbers if number in self.items]

    @property
    def is_whole(self) -> bool:
        return not any(item.is_cut_off for item in (self.primary, *self.tiles))

    def colour(self, *kinds: bytes) -> bytes | None:
        """The picture's colour property. A tiled picture may state it only on its tiles."""
        found = (holder.property(b"colr", kinds) for holder in (self.primary, *self.tiles[:1]))
        return next((data[4:] for data in found if data), None)

    def crop(self) -> tuple[int, int, int, int] | None:
        """The part of the stored picture that is meant to be shown, if it is not all of it."""
        aperture, size = self.primary.property(b"clap"), self.primary.property(b"ispe")
        with suppress(struct.error, ZeroDivisionError):
            full_width, full_height = struct.unpack_from(">4xII", size or b"")
            terms = struct.unpack_from(">IIIIiIiI", aperture or b"")
            width, height, across, down = (terms[i] / terms[i + 1] for i in range(0, 8, 2))
            left = max(0, round((full_width - width) / 2 + across))
            top = max(0, round((full_height - height) / 2 + down))
            box = (
                left,
                top,
                min(full_width, left + round(width)),
                min(full_height, top + round(height)),
            )
            if box[2] > left and box[3] > top and box != (0, 0, full_width, full_height):
                return box
        return None


def read_boxes(data: bytes | mmap, start: int = 0, end: int | None = None) -> Iterator[Box]:
    """Stops at the first thing that is not a box."""
    end = len(data) if end is None else end
    for _ in range(_MAX_BOXES):
        if start + 8 > end:
            return
        size, kind, header = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8], 8
        if size == 1:
            size, header = int.from_bytes(data[start + 8 : start + 16]), 16
        size = size or end - start
        if size < header or start + size > end or not kind.replace(b" ", b"").isalnum():
            return
        yield Box(kind, start + header, start + size)
        start += size


def read_heif(data: bytes) -> Heif:
    """Reads as far as it can, so that a damaged file still shows its metadata."""
    boxes = list(read_boxes(data))
    tables = {
        child.kind: data[child.start : child.end]
        for box in boxes
        if box.kind == b"meta"
        for child in read_boxes(data, box.start + 4, box.end)
    }
    items: dict[int, Item] = {}
    with suppress(_Exhausted):
        _read_kinds(tables.get(b"iinf", b""), items)
    with suppress(_Exhausted):
        _read_extents(tables.get(b"iloc", b""), items, data, tables.get(b"idat", b""))
    with suppress(_Exhausted):
        _read_references(tables.get(b"iref", b""), items)
    with suppress(_Exhausted):
        _read_properties(tables.get(b"iprp", b""), items)
    return Heif(boxes, items, int.from_bytes(tables.get(b"pitm", b"")[4:8]))


class _Exhausted(Exception):
    """A table ended before its count did."""


class _Cursor:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def take(self, size: int) -> int:
        self.position += size
        if self.position > len(self.data):
            raise _Exhausted
        return int.from_bytes(self.data[self.position - size : self.position])

    def version_and_flags(self) -> tuple[int, int]:
        return self.take(1), self.take(3)


def _read_kinds(table: bytes, items: dict[int, Item]) -> None:
    version, _ = _Cursor(table).version_and_flags()
    for box in read_boxes(table, 8 if version else 6):
        cursor = _Cursor(table, box.start)
        version, _ = cursor.version_and_flags()
        number = cursor.take(4 if version > 2 else 2)
        start = cursor.position + 2
        items[number] = Item(table[start : start + 4], table[start + 4 : box.end])


def _read_extents(table: bytes, items: dict[int, Item], file: bytes, inline: bytes) -> None:
    cursor = _Cursor(table)
    version, _ = cursor.version_and_flags()
    offset_size, length_size = divmod(cursor.take(1), 16)
    base_size, index_size = divmod(cursor.take(1), 16)
    id_size = 4 if version > 1 else 2
    for _ in range(cursor.take(id_size)):
        item = items.get(cursor.take(id_size)) or Item()
        source = memoryview(inline if version and cursor.take(2) % 16 == 1 else file)
        cursor.take(2)
        base = cursor.take(base_size)
        room = len(source)
        count = cursor.take(2)
        for _ in range(count if length_size else 1):
            cursor.take(index_size if version else 0)
            start, length = base + cursor.take(offset_size), cursor.take(length_size)
            item.is_cut_off |= start + length > len(source)
            item.extents.append(source[start : start + min(length or room, room)])
            room -= len(item.extents[-1])
            if source.obj is file:
                item.spans.append((start, start + len(item.extents[-1])))


def _read_references(table: bytes, items: dict[int, Item]) -> None:
    id_size = 4 if _Cursor(table).take(1) else 2
    for box in read_boxes(table, 4):
        cursor = _Cursor(table[box.start : box.end])
        item = items.get(cursor.take(id_size)) or Item()
        item.references[box.kind] = [cursor.take(id_size) for _ in range(cursor.take(2))]


def _read_properties(table: bytes, items: dict[int, Item]) -> None:
    properties: list[tuple[bytes, bytes]] = []
    for box in read_boxes(table):
        if box.kind == b"ipco":
            children = read_boxes(table, box.start, box.end)
            properties = [(child.kind, table[child.start : child.end]) for child in children]
        elif box.kind == b"ipma":
            cursor = _Cursor(table, box.start)
            version, flags = cursor.version_and_flags()
            for _ in range(cursor.take(4)):
                item = items.get(cursor.take(4 if version else 2)) or Item()
                for _ in range(cursor.take(1)):
                    index = cursor.take(2) & 0x7FFF if flags & 1 else cursor.take(1) & 0x7F
                    if 0 < index <= len(properties):
                        item.properties.append(properties[index - 1])
