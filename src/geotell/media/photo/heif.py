"""Read the boxes and items of a HEIC or AVIF file."""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO

_MAX_BOXES = 20_000

Box = tuple[bytes, int, int]
"""A box's kind, and where its contents start and end."""


@dataclass(slots=True)
class Item:
    kind: bytes = b""
    label: bytes = b""
    """Its name, and the media type of a `mime` item."""
    extents: list[memoryview] = field(default_factory=list)
    properties: list[tuple[bytes, bytes]] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)
    is_cut_off: bool = False

    def property(self, kind: bytes, prefix: bytes | tuple[bytes, ...] = b"") -> bytes:
        matches = (data for name, data in self.properties if name == kind)
        return next((data for data in matches if data.startswith(prefix)), b"")


class Heif:
    """A file's boxes and items, read as far as possible: a damaged file still has metadata."""

    def __init__(self, data: bytes) -> None:
        self.boxes = list(_boxes(data))
        self.items: dict[int, Item] = {}
        self.spans: list[tuple[int, int]] = []
        """Where in the file the items' extents start and end."""
        self._file = data
        self._tables = {
            kind: table
            for outer, start, end in self.boxes
            if outer == b"meta"
            for kind, table in _children(data[start + 4 : end])
        }
        for kind, read in (
            (b"iinf", self._read_kinds),
            (b"iloc", self._read_extents),
            (b"iref", self._read_references),
            (b"iprp", self._read_properties),
        ):
            with suppress(EOFError):
                read(self._tables.get(kind, b""))
        self.primary = self._item(int.from_bytes(self._tables.get(b"pitm", b"")[4:8]))
        parts = self.primary.references.get(b"dimg", [])
        self.tiles = [self.items[number] for number in parts if number in self.items]

    def colour(self, *kinds: bytes) -> bytes:
        """Return the picture's colour property. A tiled picture may state it only on its tiles."""
        found = (holder.property(b"colr", kinds) for holder in (self.primary, *self.tiles[:1]))
        return next(filter(None, found), b"")[4:]

    def crop(self) -> tuple[int, int, int, int] | None:
        """Return the part of the stored picture that viewers show, if it is not all of it."""
        with suppress(struct.error, ZeroDivisionError):
            full_width, full_height = struct.unpack_from(">4xII", self.primary.property(b"ispe"))
            terms = struct.unpack_from(">IIIIiIiI", self.primary.property(b"clap"))
            width, height, across, down = (terms[i] / terms[i + 1] for i in range(0, 8, 2))
            left = max(0, round((full_width - width) / 2 + across))
            top = max(0, round((full_height - height) / 2 + down))
            right = min(full_width, left + round(width))
            bottom = min(full_height, top + round(height))
            box = left, top, right, bottom
            if right > left and bottom > top and box != (0, 0, full_width, full_height):
                return box
        return None

    def _item(self, number: int) -> Item:
        return self.items.get(number) or Item()

    def _read_kinds(self, table: bytes) -> None:
        for _, entry in _children(table[8 if _reader(table)(1) else 6 :]):
            take = _reader(entry)
            id_size = 4 if take(4) >> 24 > 2 else 2
            description = entry[id_size + 6 :]
            self.items[take(id_size)] = Item(description[:4], description[4:])

    def _read_extents(self, table: bytes) -> None:
        take = _reader(table)
        version = take(4) >> 24
        offset_size, length_size = divmod(take(1), 16)
        base_size, index_size = divmod(take(1), 16)
        id_size = 4 if version > 1 else 2
        for _ in range(take(id_size)):
            item = self._item(take(id_size))
            is_inline = version and take(2) % 16 == 1
            source = memoryview(self._tables.get(b"idat", b"") if is_inline else self._file)
            take(2)
            base, count, room = take(base_size), take(2), len(source)
            for _ in range(count if length_size else 1):
                take(index_size if version else 0)
                start, length = base + take(offset_size), take(length_size)
                item.is_cut_off |= start + length > len(source)
                item.extents.append(extent := source[start : start + min(length or room, room)])
                room -= len(extent)
                if item.kind and not is_inline:
                    self.spans.append((start, start + len(extent)))

    def _read_references(self, table: bytes) -> None:
        id_size = 4 if _reader(table)(1) else 2
        for kind, entry in _children(table[4:]):
            take = _reader(entry)
            item = self._item(take(id_size))
            item.references[kind] = [take(id_size) for _ in range(take(2))]

    def _read_properties(self, table: bytes) -> None:
        properties: list[tuple[bytes, bytes]] = []
        for kind, content in _children(table):
            if kind == b"ipco":
                properties = _children(content)
            elif kind == b"ipma":
                take = _reader(content)
                version, flags = take(1), take(3)
                for _ in range(take(4)):
                    item = self._item(take(4 if version else 2))
                    for _ in range(take(1)):
                        index = take(2) & 0x7FFF if flags & 1 else take(1) & 0x7F
                        if 0 < index <= len(properties):
                            item.properties.append(properties[index - 1])


def _boxes(data: bytes) -> Iterator[Box]:
    """Yield boxes up to the first thing that is not one."""
    start = 0
    for _ in range(_MAX_BOXES):
        size, kind, header = int.from_bytes(data[start : start + 4]), data[start + 4 : start + 8], 8
        if size == 1:
            size, header = int.from_bytes(data[start + 8 : start + 16]), 16
        end = start + size if size else len(data)
        if not start + header <= end <= len(data) or not kind.replace(b" ", b"").isalnum():
            return
        yield kind, start + header, end
        start = end


def _children(data: bytes) -> list[tuple[bytes, bytes]]:
    return [(kind, data[start:end]) for kind, start, end in _boxes(data)]


def _reader(data: bytes) -> Callable[[int], int]:
    """Return a function that takes the next number of a given size, or raises `EOFError`."""
    stream = BytesIO(data)

    def take(size: int) -> int:
        if len(part := stream.read(size)) < size:
            raise EOFError
        return int.from_bytes(part)

    return take
