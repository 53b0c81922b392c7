"""Lists what a video file holds outside its tracks. It reads a cut-off file as far as it goes."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice
from mmap import mmap

from geotell.geo.point import Point
from geotell.media.photo.blocks import Block, Holds
from geotell.media.photo.formats import format_of
from geotell.media.photo.position import point_or_none
from geotell.media.video.fixes import iso_6709
from geotell.media.video.formats import MADE_OF_BOXES, Container
from geotell.media.video.layout import (
    SEGMENT,
    Span,
    boxes,
    chunks,
    elements,
    end_of_packets,
    outermost,
)

MOST_READ = 2**22


@dataclass(frozen=True, slots=True)
class Label:
    """A named piece of text."""

    where: str
    text: str
    point: Point | None = None


Entry = Label | Block

_MOST_ENTRIES = 5000
_DEEPEST = 8
_EPOCH = datetime(1904, 1, 1, tzinfo=UTC)
_POSITION_LABEL = re.compile(r"xyz|location|6709|gps", re.IGNORECASE)
_NESTING_BOXES = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"udta", b"moof", b"traf")
_PLAYING_BOXES = bytes.split(
    b"ftyp styp mdat iods tkhd mdhd hdlr edts tref tapt vmhd smhd gmhd nmhd sthd dinf stsd stts "
    b"ctts cslg stss stps stsc stsz stz2 stco co64 sdtp sgpd sbgp mvex mfra sidx mfhd tfhd tfdt "
    b"trun keys"
)
_READ_BY_FFMPEG = (b"chpl", b"covr")
_NAMED_BLOCKS = {
    b"XMP_": (Holds.XMP, "XMP"),
    b"_PMX": (Holds.XMP, "XMP"),
    b"sefd": (Holds.TRAILER, "Samsung's trailer"),
    b"GPMF": (Holds.MAKER_DATA, "GoPro's settings"),
}
_UUIDS = {
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): (Holds.XMP, "XMP"),
    bytes.fromhex("d8fec3d61b0e483c92975828877ec481"): (Holds.CREDENTIALS, "C2PA"),
}
_3GPP_TEXTS = frozenset(b"titl auth dscp cprt perf gnre albm kywd".split())
_PLAYING_CHUNKS = frozenset(b"avih strh strf indx idx1 dmlh vprp movi".split())
# What FFmpeg's AVI writer leaves as room for an index that a short file never needs.
_SPARE_INDEX = re.compile(rb"(\x04\0{7}\d\d(d[bc]|wb)|odmldmlh\xf8)\0*")
# A Matroska segment's index, settings, tracks, frames, cues, files, chapters, tags and checksum.
_KNOWN_ELEMENTS = ["114d9b74", "1549a966", "1654ae6b", "1f43b675", "1c53bb6b", "1941a469"]
_KNOWN_ELEMENTS += ["1043a770", "1254c367", "bf"]
# The packet that opens the service table, as far as the texts in its first descriptor.
_SERVICE = re.compile(rb"G\x40\x11.\0\x42.{15}\x48..(.{164})", re.DOTALL)
_UNNAMED_SERVICE = (b"", b"FFmpeg", b"Service01")


def header_entries(data: mmap, container: Container) -> list[Entry]:
    if container in (Container.MPEG, Container.WMV):
        return []
    if container is Container.MTS:
        return [*_in_service_table(data[:MOST_READ]), *_trailer(data, end_of_packets(data))]
    spans = list(outermost(data, container))
    if container in MADE_OF_BOXES:
        spans = [span for span in spans if span.end <= len(data) or span.kind in (b"moov", b"mdat")]
        entries = (entry for span in spans for entry in _in_box(data, span, "", 0))
    elif container is Container.AVI:
        spans = [span for span in spans if span.kind == b"RIFF"]
        entries = (entry for span in spans for entry in _in_chunks(data, span, 0))
    else:
        spans = spans[:2]
        entries = (
            entry for span in spans if span.kind == SEGMENT for entry in _in_segment(data, span)
        )
    return [*islice(entries, _MOST_ENTRIES), *_trailer(data, spans[-1].end if spans else 0)]


def _in_service_table(data: bytes) -> Iterator[Label]:
    """A transport stream's first service has a provider and a name, which hold its title."""
    if found := _SERVICE.search(data):
        rest = found[1]
        for where in ("service provider", "service title"):
            text, rest = rest[1 : 1 + rest[0]], rest[1 + rest[0] :] or b"\0"
            if text not in _UNNAMED_SERVICE:
                yield label(where, text)


def _trailer(data: mmap, start: int) -> Iterator[Entry]:
    return _block(Holds.TRAILER, "after the video", data[max(start, len(data) - MOST_READ) :])


def label(where: str, text: bytes) -> Label:
    point = iso_6709(text) if _POSITION_LABEL.search(where) else None
    return Label(where, text.decode(errors="replace").strip("\0 "), point)


def _in_box(data: mmap, box: Span, parent: str, depth: int) -> Iterator[Entry]:
    name, end = _name(box.kind), min(box.end, len(data))
    if box.kind in _NESTING_BOXES and depth < _DEEPEST:
        for child in boxes(data, box.start, end):
            yield from _in_box(data, child, name, depth + 1)
    elif box.kind == b"meta" and depth < _DEEPEST:
        yield from _in_meta(data, box, depth)
    elif box.kind not in _PLAYING_BOXES and box.kind not in _READ_BY_FFMPEG:
        yield from _in_leaf(box.kind, _read(data, box), f"{parent} {name}".strip())


def _in_leaf(kind: bytes, body: bytes, where: str) -> Iterator[Entry]:
    if kind == b"mvhd":
        if seconds := int.from_bytes(body[4:12] if body[:1] == b"\1" else body[4:8]) % 2**33:
            yield Label("creation time", f"{_EPOCH + timedelta(seconds=seconds):%Y-%m-%d %H:%M:%S}")
    elif kind == b"loci":
        yield _in_loci(body, where)
    elif kind[:1] == b"\xa9":
        # Its length and language come first, unless the writer left them out.
        yield label(where, body[4:] if int.from_bytes(body[:2]) <= len(body) else body)
    elif kind in _3GPP_TEXTS:
        yield Label(where, _3gpp_text(body[6:])[0])
    elif kind == b"uuid" and body[:16] in _UUIDS:
        yield Block(*_UUIDS[body[:16]], body[16:])
    elif kind in _NAMED_BLOCKS:
        yield Block(*_NAMED_BLOCKS[kind], body)
    else:
        yield from _block(
            Holds.MAKER_DATA if where.startswith("udta") else Holds.UNKNOWN, where, body
        )


def _in_loci(body: bytes, where: str) -> Label:
    place, rest = _3gpp_text(body[6:])
    lon, lat = struct.unpack_from(">2i", rest.ljust(9, b"\0"), 1)
    return Label(where, place, point_or_none(lat / 2**16, lon / 2**16))


def _3gpp_text(data: bytes) -> tuple[str, bytes]:
    """The text, and the bytes after it."""
    if not data.startswith((b"\xfe\xff", b"\xff\xfe")):
        text, _, rest = data.partition(b"\0")
        return text.decode(errors="replace"), rest
    end = next((at for at in range(0, len(data), 2) if data[at : at + 2] == b"\0\0"), len(data))
    return data[:end].decode("utf-16", "replace"), data[end + 2 :]


def _in_meta(data: mmap, meta: Span, depth: int) -> Iterator[Entry]:
    # In MP4 it begins with a version, and in QuickTime it does not.
    start = meta.start + 4 * (data[meta.start : meta.start + 4] == b"\0\0\0\0")
    children = list(islice(boxes(data, start, min(meta.end, len(data))), _MOST_ENTRIES))
    keys = [
        key
        for child in children
        if child.kind == b"keys"
        for key in boxes(data, child.start + 8, min(child.end, len(data)))
    ]
    for child in children:
        if child.kind != b"ilst":
            yield from _in_box(data, child, "meta", depth + 1)
            continue
        for item in boxes(data, child.start, min(child.end, len(data))):
            number = int.from_bytes(item.kind)
            key = _name(_read(data, keys[number - 1])) if number <= len(keys) else ""
            yield from _in_item(
                _read(data, item), f"keys {key}" if key else f"ilst {_name(item.kind)}"
            )


def _in_item(body: bytes, where: str) -> Iterator[Entry]:
    if where == "ilst covr":
        return
    for box in boxes(body, 0, len(body)):
        kind, value = int.from_bytes(body[box.start : box.start + 4]), body[box.start + 8 : box.end]
        if box.kind == b"name":
            where += f" {_name(body[box.start + 4 : box.end])}"
        elif box.kind == b"data" and format_of(value):
            yield Block(Holds.PICTURE, where, value)
        elif box.kind == b"data" and (kind == 1 or len(value) <= 8):
            yield label(where, value if kind == 1 else b"")
        elif box.kind == b"data":
            yield from _block(Holds.UNKNOWN, where, value)


def _in_chunks(data: mmap, parent: Span, depth: int) -> Iterator[Entry]:
    listed = data[parent.start : parent.start + 4]
    if listed in _PLAYING_CHUNKS:
        return
    for chunk in chunks(data, parent.start + 4, min(parent.end, len(data))):
        if chunk.kind == b"LIST" and depth < _DEEPEST:
            yield from _in_chunks(data, chunk, depth + 1)
        elif chunk.kind not in _PLAYING_CHUNKS:
            body, where = _read(data, chunk), f"AVI {_name(chunk.kind)}"
            if listed == b"INFO" or chunk.kind in (b"IDIT", b"strn"):
                yield label(where, body)
            elif chunk.kind in _NAMED_BLOCKS:
                yield Block(*_NAMED_BLOCKS[chunk.kind], body)
            elif not _SPARE_INDEX.fullmatch(body):
                yield from _block(Holds.MAKER_DATA, where, body)


def _in_segment(data: mmap, segment: Span) -> Iterator[Entry]:
    for element in elements(data, segment.start, min(segment.end, len(data))):
        if element.kind.hex() not in _KNOWN_ELEMENTS:
            where = f"Matroska element {element.kind.hex()}"
            yield from _block(Holds.UNKNOWN, where, _read(data, element))


def _block(holds: Holds, where: str, body: bytes) -> Iterator[Block]:
    if body.strip(b"\0"):
        yield Block(holds, where, body)


def _read(data: mmap, span: Span) -> bytes:
    return data[span.start : min(span.end, span.start + MOST_READ)]


def _name(code: bytes) -> str:
    return "".join(filter(str.isprintable, code[:80].decode("latin-1"))).strip()
