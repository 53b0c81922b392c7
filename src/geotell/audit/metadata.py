"""What a file's tags and other blocks say."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from geotell.audit.findings import Finding, Kind, quoted
from geotell.audit.words import coordinates, findings_in_words, position_findings
from geotell.media.photo.blocks import Block, Holds
from geotell.media.photo.position import georeference, positions_in
from geotell.media.photo.profiles import words_in
from geotell.media.photo.tags import Directory, Tag, read_directories, read_iptc, read_properties

_MAKERS = (
    "canon|nikon|sony|olympus|samsung|panasonic|fujifilm|pentax|kodak|minolta|konica|casio|leica"
    "|ricoh|sanyo|sigma|hp|benq|gopro|dji|huawei|xiaomi|lg|htc|motorola|apple|mediatek"
)
_PROGRAMS = (
    r"gimp|photoshop|adobe|gd-jpeg|ijg|jpegmini|imagemagick|graphicsmagick|paint\.net|picasa"
    "|irfanview|acd systems|lead technologies|intel\\(r\\)|handmade software|accusoft|matplotlib"
    "|inkscape|ezgif|jpeg-recompress|ulead|u-lead|snipaste|greenshot"
)
_BOILERPLATE = re.compile(
    "|".join(
        (
            rf"(?:(?:{_MAKERS}|digital|still|camera|cameras|dsc|imaging|techwin|picture)\b\W*)+",
            r"<?(?:digimax|samsung|kenox) [\w /-]{1,40}>",
            r"(?:(?:created|written|generated|optimi[sz]ed|compressed|processed|edited|made|file)"
            rf"\W+)*(?:creator: |with |by |the |software: )*(?:{_PROGRAMS})(?!\w)"
            r"[\w ,.()=:/®©\[\]-]{0,70}",
            r"processed with vsco(?:cam)?(?: with \w+ preset)?",
            r"lav[cf][\d.]+|applemark|fbmd[0-9a-f]+|oplus_\d+|exif_jpeg\w*|gcm_tag.*",
            r"default|untitled|screenshot|my beautiful picture|user comments?|(?:\w+ )?preview",
            # Huawei's shooting modes.
            r"dav|sdr|hdr|hdrpl|mde|cof|rbt|ptr|btr|bty|dig|rhdr|nor|edf|ozedf|oznor|smart|qrf",
            r"(?:dcim[\\/]\w+[\\/])?(?:dsc[fn_]?|img_?|_mg_|gopr|dji_|pict|imgp|p|g[xh]?)?[\d_-]+"
            r"(?:\.\w{3,4})?",
            # A list of settings.
            r"(?>[\w .-]{1,30}[=:] ?(?:[\d.-]+|null|auto)[;,\n ]*){4,}[\w .=:-]{0,40}",
        )
    ),
    re.IGNORECASE,
)
_LONGEST_BOILERPLATE = 600

_WINDOWS_CAPTIONS = {0x9C9B: "title", 0x9C9C: "comment", 0x9C9E: "keywords", 0x9C9F: "subject"}
_EXIF_CAPTIONS = {269: "document name", 270: "description", 285: "page name"}
_EXIF_CAPTIONS |= {0x9286: "user comment", **_WINDOWS_CAPTIONS}
_EXIF_OFFSETS = (0x9011, 0x9010, 0x9012)
_EXIF_ZONE_HOURS, _EXIF_TAKEN, _MAKE, _MODEL = 0x882A, 0x9003, 271, 272
_GPS_TIME, _GPS_AREA = 7, 28
_GPS_EXTRAS = {6: "altitude", 17: "direction of view", 24: "bearing to the subject"}

_XMP_PLACE = re.compile(
    r"(CiAdr\w+|City|Sub-?location|Location(Name|Created|Shown)?|(Province)?State"
    r"|Country(Name|Code)?|WorldRegion|GPSAreaInformation)",
    re.IGNORECASE,
)
_XMP_CAPTION = re.compile(
    r"(Image)?Description|Title|Headline|Caption|(Hierarchical)?Subject|(User)?Comment|Notes"
    r"|\w*Keyword\w*|TagsList|Categories|Event|Instructions|(?!LensProfile)\w*File(Name|Path)",
    re.IGNORECASE,
)
_UTC_OFFSET = re.compile(r"[T ]\d\d:\d\d(?::[\d.]+)?([-+]\d\d:\d\d)")
_XMP_VIDEO_FLAGS = ("MotionPhoto", "MicroVideo")
_LONGEST_XMP_WORD = 1000
_ENCODED_PICTURES = ("/9j/", "iVBORw0KGgo")

_IPTC_PLACES = {26: "location code", 27: "location", 90: "city", 92: "sub-location"}
_IPTC_PLACES |= {95: "province or state", 100: "country code", 101: "country"}
_IPTC_CAPTIONS = {5: "title", 25: "keywords", 40: "instructions", 105: "headline", 120: "caption"}
_IPTC_TIMES = (60, 63)

_PRINTABLE_RUN = re.compile(rb"[ -~]{6,}")
_FILE_PATH = re.compile(r"/(?:storage|sdcard|Users|home)/.+")
_SAMSUNG_COUNTRY = re.compile(rb"MCC_Data(\d{3})")
_JPEG_START = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef\xfe]")
_VIDEO_START = re.compile(rb"\0\0\0.ftyp(?!hei|avi|mif)", re.DOTALL)
# Other blocks that turn up inside unread data, and how each begins.
_BURIED = {
    Holds.EXIF: re.compile(rb"Exif\0\0(?:II\*\0|MM\0\*)"),
    Holds.XMP: re.compile(rb"<x:xmpmeta"),
    Holds.IPTC: re.compile(rb"\x1c\x02\0\0\x02\0"),
}
_LONGEST_BURIED_BLOCK = 2**16
_MOST_BURIED_BLOCKS = 8
_UNREAD = {
    Holds.MAKER_DATA: (
        Kind.MAKER_NOTE,
        "in a maker's own format, which geotell cannot read and which may hold a position",
    ),
    Holds.CREDENTIALS: (
        Kind.UNKNOWN_DATA,
        "of content credentials, which may hold a position and the picture from before an edit",
    ),
    Holds.TRAILER: (Kind.TRAILING_DATA, "that viewers do not show"),
    Holds.UNUSED_TABLES: (Kind.METADATA, "that the picture does not need"),
    Holds.UNKNOWN: (Kind.UNKNOWN_DATA, "that geotell cannot read"),
    Holds.VIDEO: (Kind.EMBEDDED_VIDEO, "of video, which shows the scene unmasked"),
}


def file_findings(blocks: Iterable[Block]) -> Iterator[Finding]:
    """Report on each block, and on any EXIF, XMP or IPTC that is buried in unread data."""
    for block in blocks:
        yield from (coordinates(stored.point, stored.where) for stored in positions_in(block))
        yield from _READERS.get(block.holds, _in_unread)(block)
        for holds, start in _BURIED.items() if block.holds in _UNREAD else ():
            for match in islice(start.finditer(block.data), _MOST_BURIED_BLOCKS):
                inner = block.data[match.start() : match.start() + _LONGEST_BURIED_BLOCK]
                yield from file_findings([Block(holds, f"{block.where}: {holds.name}", inner)])


def is_boilerplate(text: str) -> bool:
    """Tell whether a camera or a program wrote a caption, and not a person."""
    line = text.strip()
    is_short = len(line) <= _LONGEST_BOILERPLATE
    return line.lower().startswith("fbmd0") or bool(is_short and _BOILERPLATE.fullmatch(line))


def _in_exif(block: Block) -> Iterator[Finding]:
    directories = read_directories(block.data)
    if not directories:
        yield from _in_unread(Block(Holds.UNKNOWN, f"damaged {block.where}", block.data))
        return
    described = [directory for directory in directories if directory.name != "GPS"]
    facts = (directory.text(tag) for directory in described for tag in (_MAKE, _MODEL, _EXIF_TAKEN))
    summary = ", ".join(dict.fromkeys(filter(None, facts)))
    yield Finding(Kind.METADATA, block.where, quoted(summary) if summary else "camera settings")
    is_dated = any(directory.text(_EXIF_TAKEN) for directory in described)
    for directory in directories:
        if directory.name == "GPS":
            yield from _in_gps(directory, f"{block.where} GPS", is_dated)
        else:
            yield from _in_directory(directory, block.where)


def _in_directory(directory: Directory, where: str) -> Iterator[Finding]:
    for number, tag in directory.tags.items():
        if number in _EXIF_CAPTIONS:
            yield from caption_findings(
                _exif_text(number, tag), f"{where} {_EXIF_CAPTIONS[number]}"
            )
        elif tag.is_bytes and len(tag.data) < 1000:
            yield from position_findings(tag.text(), f"{where} tag {number:#06x}")
    if isinstance(system := georeference(directory), str):
        detail = f"it is georeferenced in {system}, so map software can place it"
        yield Finding(Kind.COORDINATES, "GeoTIFF tags", detail)
    offsets = filter(None, (directory.text(tag).strip(" :") for tag in _EXIF_OFFSETS))
    if offset := next(offsets, None):
        yield time_zone(offset[:6], where)
    elif (hours := directory.number(_EXIF_ZONE_HOURS)) is not None:
        yield time_zone(f"{hours:+g}", where)


def _in_gps(gps: Directory, where: str, is_dated: bool) -> Iterator[Finding]:
    if _GPS_AREA in gps.tags and (area := _exif_text(_GPS_AREA, gps.tags[_GPS_AREA])):
        yield Finding(Kind.PLACE_NAME, f"{where} area", quoted(area))
    if is_dated and _GPS_TIME in gps.tags:
        yield Finding(Kind.TIME_ZONE, where, "follows from the satellite time and the local time")
    if extras := [name for tag, name in _GPS_EXTRAS.items() if tag in gps.tags]:
        yield Finding(Kind.METADATA, where, ", ".join(extras))


def _exif_text(number: int, tag: Tag) -> str:
    """Decode a tag. A comment begins with its encoding's name, and Windows' tags are UTF-16."""
    data, encoding = bytes(tag.data), "utf-16-le" if number in _WINDOWS_CAPTIONS else "utf-8"
    if data.startswith(b"UNICODE"):
        encoding = "utf-16-be" if tag.code.startswith(">") else "utf-16-le"
    start = 8 if data.startswith((b"UNICODE", b"ASCII\0", b"JIS\0")) else 0
    return data[start:].decode(encoding, "replace").strip("\0 ")


def _in_xmp(block: Block) -> Iterator[Finding]:
    yield Finding(Kind.METADATA, block.where, "notes left by a camera or an editor")
    captions: dict[str, list[str]] = {}
    zones = set()
    for name, value in read_properties(block.data):
        where, short_name = f"{block.where} {name[:60]}", name.rpartition(":")[2][:60]
        if _XMP_PLACE.fullmatch(short_name):
            yield Finding(Kind.PLACE_NAME, where, quoted(value))
        elif _XMP_CAPTION.fullmatch(short_name):
            captions.setdefault(where, []).append(value)
        elif value.startswith(_ENCODED_PICTURES):
            yield _picture(where)
        elif short_name in _XMP_VIDEO_FLAGS and value == "1":
            yield Finding(Kind.EMBEDDED_VIDEO, where, "the file is marked as a motion photo")
        elif len(value) > _LONGEST_XMP_WORD and " " not in value:
            holds = Holds.MAKER_DATA if "maker" in short_name.lower() else Holds.UNKNOWN
            yield from _in_unread(Block(holds, where, value.encode()))
        elif zone := _UTC_OFFSET.search(value[:100]):
            zones.add(zone[1])
        else:
            yield from position_findings(value[:1000], where)
    yield from (time_zone(zone, f"{block.where} dates") for zone in sorted(zones))
    for where, values in captions.items():
        yield from caption_findings(", ".join(values), where)


def _in_iptc(block: Block) -> Iterator[Finding]:
    yield Finding(Kind.METADATA, block.where, "notes left by an editor")
    values: dict[int, list[str]] = {}
    for number, text in read_iptc(block.data):
        values.setdefault(number, []).append(text)
    for number, texts in values.items():
        text = ", ".join(texts)
        if number in _IPTC_PLACES:
            yield Finding(Kind.PLACE_NAME, f"{block.where} {_IPTC_PLACES[number]}", quoted(text))
        elif number in _IPTC_CAPTIONS:
            yield from caption_findings(text, f"{block.where} {_IPTC_CAPTIONS[number]}")
        elif number in _IPTC_TIMES and (zone := re.match(r"\d{6}([-+]\d\d)(\d\d)", text)):
            yield time_zone(f"{zone[1]}:{zone[2]}", block.where)


def _in_unread(block: Block) -> Iterator[Finding]:
    data, where = block.data, block.where
    if not data.strip(b"\0\xff"):
        return
    kind, remark = _UNREAD[block.holds]
    yield Finding(kind, where, f"{len(data):,} bytes {remark}")
    if block.holds is not Holds.VIDEO and _VIDEO_START.search(data):
        detail = "a motion photo's video, which shows the scene unmasked"
        yield Finding(Kind.EMBEDDED_VIDEO, where, detail)
    if _JPEG_START.search(data) or b"\x89PNG\r\n" in data:
        yield _picture(where)
    if country := _SAMSUNG_COUNTRY.search(data):
        detail = f"the mobile network's country code, {country[1].decode()}"
        yield Finding(Kind.PLACE_NAME, where, detail)
    strings = b" ; ".join(_PRINTABLE_RUN.findall(data)).decode()
    yield from position_findings(strings, where)
    if path := _FILE_PATH.search(strings):
        yield from caption_findings(path[0].partition(" ; ")[0], f"a file's path {where}")


def caption_findings(text: str, where: str) -> Iterator[Finding]:
    if any(character.isalnum() for character in text):
        yield Finding(Kind.METADATA if is_boilerplate(text) else Kind.CAPTION, where, quoted(text))
        yield from findings_in_words(text, where)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


def _picture(where: str) -> Finding:
    detail = "another picture, which may show what was cropped or masked"
    return Finding(Kind.EMBEDDED_IMAGE, where, detail)


def time_zone(offset: str, where: str) -> Finding:
    return Finding(Kind.TIME_ZONE, where, f"UTC{offset}")


_READERS: dict[Holds, Callable[[Block], Iterable[Finding]]] = {
    Holds.EXIF: _in_exif,
    Holds.XMP: _in_xmp,
    Holds.IPTC: _in_iptc,
    Holds.TEXT: lambda block: caption_findings(_text(block.data).replace("\0", " "), block.where),
    Holds.PROFILE: lambda block: findings_in_words(_text(words_in(block.data)), block.where),
    Holds.PICTURE: lambda block: [_picture(block.where)],
    Holds.FRAMES: lambda block: [_picture(block.where)],
    Holds.PHOTOSHOP: lambda block: [Finding(Kind.METADATA, block.where, "an editor's settings")],
}
