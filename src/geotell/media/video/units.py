"""Sorts the units of a coded picture into those that draw it, and those that only ride along."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from geotell.media.photo.blocks import Block, Holds, blocks_of
from geotell.media.photo.jpeg import split_jpeg
from geotell.media.photo.profiles import clean_profile
from geotell.support.errors import PhotoError

USER_DATA = "user data in the coded picture"

Bytes = bytes | memoryview

_START = b"\0\0\1"
_TO_ESCAPE = re.compile(rb"\0\0(?=[\0-\3])")
_SEI_T35 = 4
# The kinds of SEI message that are kept, with the most bytes that each can need.
_KEPT_SEI = {
    0: 256,  # Buffering period.
    1: 256,  # Picture timing, which orders the fields of an interlaced frame.
    6: 8,  # Recovery point.
    19: 1024,  # Film grain.
    45: 16,  # Stereo packing.
    47: 8,  # Orientation.
    129: 16,  # Active parameter sets.
    137: 24,  # Mastering display.
    144: 4,  # Content light level.
    147: 1,  # Preferred transfer, which marks HLG.
    148: 8,  # Ambient light.
    165: 8,  # Alpha channel.
    176: 64,  # Stereo reference displays.
}
# HDR10+, HDR Vivid, and Dolby Vision in AV1, by their codes under ITU-T T.35.
_HDR_T35 = (b"\xb5\0\x3c\0\1\4", b"\x26\0\4\0\5", b"\xb5\0\x3b\0\0\x08\0")
_OBU_METADATA, _OBU_T35 = 5, 4
_DRAWING_OBUS = frozenset({1, 2, 3, 4, 6, 7, 8})
_KEPT_OBU_METADATA = {1: 6, 2: 26, 3: 256}  # Light level, mastering display, scalability.
_MPEG_USER_DATA = re.compile(rb"\0\0\x01\xb2(.*?)(?=\0\0\x01|\Z)", re.DOTALL)
# Decoders read these names to work round the faults of old encoders.
_ENCODER_NAME = re.compile(rb"(DivX\d{3}(b|Build)\d{1,4}p?|XviD\d{4}C?|Lavc[\d.]{5,10})\0*")
_WITHOUT_USER_DATA = ("vp8", "vp9", "h263", "prores")


@dataclass(frozen=True)
class _Syntax:
    """The kinds of unit in H.264 or HEVC."""

    kind_of: Callable[[int], int]
    header: int
    slices: frozenset[int]
    settings: frozenset[int]
    sei: frozenset[int]
    filler: int


_SYNTAXES = {
    "h264": _Syntax(
        lambda first: first & 31,
        1,
        frozenset({1, 2, 3, 4, 5, 19, 20, 21}),
        frozenset({7, 8, 9, 10, 11, 13, 14, 15}),
        frozenset({6}),
        12,
    ),
    "hevc": _Syntax(
        lambda first: first >> 1 & 63,
        2,
        frozenset({*range(10), *range(16, 22)}),
        frozenset(range(32, 38)),
        frozenset({39, 40}),
        38,
    ),
}
_DOLBY_VISION = (b"\x7c\x01\x19", b"\x7e\x01")


@dataclass
class Sieve:
    """Takes from one track's header and packets all that is not on the allow-list."""

    codec: str
    caught: list[Block] = field(default_factory=list)
    """What was taken out so far. The caller may empty it."""
    _length_size: int = 0
    """Of the number before each unit. With 0, start codes divide them instead."""

    @property
    def knows_codec(self) -> bool:
        return self.codec in _WITHOUT_USER_DATA or self._packet_reader() is not None

    def header(self, extradata: bytes) -> bytes:
        """Clean the track's header. Call this first, since it says how packets are laid out."""
        if self.codec in _SYNTAXES and extradata[:1] == b"\1":
            if len(extradata) < (7 if self.codec == "h264" else 23):
                raise PhotoError("the video is damaged: its picture's header is cut short")
            return (
                self._avc_header(extradata)
                if self.codec == "h264"
                else self._hevc_header(extradata)
            )
        if self.codec == "av1" and extradata[:1] == b"\x81":
            return extradata[:4] + bytes(self.packet(extradata[4:]))
        if self.codec == "mjpeg" or self.codec in _WITHOUT_USER_DATA:
            return b""
        return bytes(self.packet(extradata))

    def packet(self, data: Bytes) -> Bytes:
        """Clean a packet. Return `data` itself if there is nothing to take out."""
        read = self._packet_reader()
        return read(data) if read and data else data

    def _packet_reader(self) -> Callable[[Bytes], Bytes] | None:
        if self.codec in _SYNTAXES:
            return self._with_lengths if self._length_size else self._with_start_codes
        if self.codec in ("mpeg1video", "mpeg2video", "mpeg4"):
            return self._mpeg
        return {"av1": self._av1, "mjpeg": self._jpeg}.get(self.codec)

    def _catch(self, data: Bytes, where: str = USER_DATA) -> None:
        if kept := bytes(data):
            self.caught.append(Block(Holds.UNKNOWN, where, kept))

    def _with_lengths(self, data: Bytes) -> Bytes:
        syntax, width = _SYNTAXES[self.codec], self._length_size
        units: list[Bytes] = []
        at, is_same = 0, True
        while at + width < len(data):
            start = at + width
            end = start + int.from_bytes(data[at:start])
            if end > len(data):
                break
            unit, at = data[start:end], end
            if unit and syntax.kind_of(unit[0]) in syntax.slices:
                units.append(unit)
                continue
            # Android puts several units behind one length, with start codes between them.
            kept = [*filter(None, map(self._unit, _between_start_codes(unit)))]
            is_same &= kept == [unit]
            units += kept
        if at < len(data):
            self._catch(data[at:], "bytes after a frame")
        elif is_same:
            return data
        return b"".join(part for unit in units for part in (len(unit).to_bytes(width), unit))

    def _with_start_codes(self, data: Bytes) -> Bytes:
        before, *units = _between_start_codes(data)
        self._catch(before, "bytes before a frame")
        kept = [self._unit(unit) for unit in units]
        if not before and all(new is old for new, old in zip(kept, units, strict=True)):
            return data
        return b"".join(part for unit in kept if unit for part in (b"\0\0\0\1", unit))

    def _unit(self, unit: bytes) -> bytes:
        """Return what stays of one NAL unit, which may be nothing."""
        syntax = _SYNTAXES[self.codec]
        kind = syntax.kind_of(unit[0]) if unit else None
        if kind in syntax.sei:
            return self._sei(unit, syntax.header)
        if kind in syntax.slices or kind in syntax.settings or unit.startswith(_DOLBY_VISION):
            return unit
        if kind != syntax.filler or unit[syntax.header :].strip(b"\xff\x80"):
            self._catch(unit)
        return b""

    def _sei(self, unit: bytes, header: int) -> bytes:
        payload = unit[header:].replace(b"\0\0\3", b"\0\0")
        kept, at = b"", 0
        while payload[at : at + 2] not in (b"", b"\x80"):
            kind, size_at = _sei_number(payload, at)
            size, start = _sei_number(payload, size_at)
            message = payload[start : start + size]
            is_hdr = kind == _SEI_T35 and message.startswith(_HDR_T35)
            if start + size < len(payload) and (is_hdr or size <= _KEPT_SEI.get(kind, -1)):
                kept += payload[at : start + size]
            else:
                self._catch(message)
            at = start + size
        if kept and kept + b"\x80" == payload:
            return unit
        return kept and unit[:header] + _TO_ESCAPE.sub(b"\0\0\3", kept + b"\x80")

    def _avc_header(self, data: bytes) -> bytes:
        self._length_size = (data[4] & 3) + 1
        sequences, at = self._listed(data, 6, data[5] & 31)
        pictures, at = self._listed(data, at + 1, int.from_bytes(data[at : at + 1]))
        # High profiles go on to give the chroma format and bit depths, then count further sets.
        depths = data[at : at + 3] + b"\0" if len(data) >= at + 4 and data[at] >= 0xFC else b""
        self._catch(data[at + len(depths) :].strip(b"\0"))
        counts = bytes([0xE0 | len(sequences)]), bytes([len(pictures)])
        return b"".join([data[:5], counts[0], *sequences, counts[1], *pictures, depths])

    def _hevc_header(self, data: bytes) -> bytes:
        self._length_size = (data[21] & 3) + 1
        arrays, at = [], 23
        for _ in range(data[22]):
            kind = data[at : at + 1]
            units, at = self._listed(data, at + 3, int.from_bytes(data[at + 1 : at + 3]))
            if units:
                arrays.append(b"".join([kind, len(units).to_bytes(2), *units]))
        self._catch(data[at:].strip(b"\0"))
        return b"".join([data[:22], bytes([len(arrays)]), *arrays])

    def _listed(self, data: bytes, at: int, count: int) -> tuple[list[bytes], int]:
        """A header's units that stay, each behind its length, and where the list ends."""
        kept = []
        for _ in range(min(count, len(data))):
            start, at = at + 2, at + 2 + int.from_bytes(data[at : at + 2])
            kept += [*filter(None, map(self._unit, _between_start_codes(data[start:at])))]
        return [len(unit).to_bytes(2) + unit for unit in kept], at

    def _av1(self, data: Bytes) -> Bytes:
        kept, at = [], 0
        while at < len(data):
            kind, start = data[at] >> 3 & 15, at + 1 + (data[at] >> 2 & 1)
            size, start = leb128(data, start) if data[at] & 2 else (len(data) - start, start)
            body, end = data[start : start + size], max(start + size, at + 1)
            if kind in _DRAWING_OBUS or (kind == _OBU_METADATA and _is_hdr_metadata(bytes(body))):
                kept.append(data[at:end])
            else:
                self._catch(body)
            at = end
        return data if sum(map(len, kept)) == len(data) else b"".join(kept)

    def _mpeg(self, data: Bytes) -> Bytes:
        def sifted(match: re.Match[bytes]) -> bytes:
            if _ENCODER_NAME.fullmatch(match[1]):
                return match[0]
            self._catch(match[1])
            return b""

        kept = _MPEG_USER_DATA.sub(sifted, data)
        return data if len(kept) == len(data) else kept

    def _jpeg(self, data: Bytes) -> Bytes:
        rest, kept, first = bytes(data), b"", None
        # An interlaced frame is two pictures of one size.
        for _ in range(2):
            if not rest.startswith(b"\xff\xd8\xff"):
                break
            parts = split_jpeg(rest)
            if (first := first or parts.frame()) != parts.frame():
                break
            picture = parts.stripped(clean_profile(parts.profile()))
            whole = rest[: len(rest) - len(parts.trailer)]
            if picture != whole:
                blocks = (block for block in blocks_of(whole) if block.holds is not Holds.PROFILE)
                self.caught += (Block(b.holds, f"a frame's {b.where}", b.data) for b in blocks)
            kept, rest = kept + picture, parts.trailer.lstrip(b"\0")
        self._catch(rest.strip(b"\0\xff"), "bytes after a frame")
        return data if kept == data else kept


def leb128(data: Bytes, at: int) -> tuple[int, int]:
    """A number of seven bits a byte, and where it ends."""
    value = 0
    for place, byte in enumerate(data[at : at + 10]):
        value |= (byte & 127) << 7 * place
        if byte < 128:
            return value, at + place + 1
    return value, len(data)


def _between_start_codes(data: Bytes) -> Iterator[bytes]:
    return (unit.rstrip(b"\0") for unit in bytes(data).split(_START))


def _sei_number(payload: bytes, at: int) -> tuple[int, int]:
    end = at
    while payload[end : end + 1] == b"\xff":
        end += 1
    return sum(payload[at : end + 1]), end + 1


def _is_hdr_metadata(body: bytes) -> bool:
    if body[:1] == bytes([_OBU_T35]):
        return body[1:].startswith(_HDR_T35)
    return bool(body) and len(body) <= _KEPT_OBU_METADATA.get(body[0], 0)
