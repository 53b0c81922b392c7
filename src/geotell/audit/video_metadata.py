"""What a video file says apart from its picture and sound."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from geotell.audit.findings import Finding, Kind, quoted
from geotell.audit.metadata import file_findings
from geotell.audit.words import coordinates, findings_in_words, position_in
from geotell.media.photo.blocks import Block, Holds, blocks_of
from geotell.media.video.contents import Contents, ExtraTrack, Route
from geotell.media.video.fixes import mdpm_tags
from geotell.media.video.headers import Label
from geotell.support.errors import PhotoError

_PLACE = re.compile(r"loci$|(location|recording_location|location[._]name|city|country)$", re.I)
_CAPTION = re.compile(
    r"title|titl|comment|descri|dscp|keyword|kywd|album|subject|synopsis|displayname"
    r"|©(nam|cmt|des|inf|alb|key)|\b(l?desc?|INAM|ICMT|ISBJ|IKEY)$",
    re.IGNORECASE,
)
_DATE = re.compile(r"date|time$|©day|ICRD|IDIT|offset|zone", re.IGNORECASE)
_UTC_OFFSET = re.compile(r"(?:^|\d:\d\d(?:\.\d+)? ?)([-+]\d\d):?(\d\d)$")
_WORTH_QUOTING = re.compile(r"make$|model$|©mak|©mod|auth|artist|©ART", re.IGNORECASE)
_ENCODERS_SIGNATURE = re.compile(rb".{16}x26[45] ", re.DOTALL)
_SUBTITLE_MARKUP = re.compile(r"<[^>]{0,200}>|^[\d\s:,.>-]+$|^(\d*,){2}\w*,(\w*,){5}", re.MULTILINE)
_MDPM_DATE = 0x18
_SAID_BY_A_ROUTE = (Kind.COORDINATES, Kind.UNKNOWN_DATA)


def contents_findings(contents: Contents) -> Iterator[Finding]:
    for where, route in contents.routes.items():
        yield from _in_route(route, where)
    for label in contents.labels:
        yield from _in_label(label)
    if contents.labels:
        facts = (label.text for label in contents.labels if _WORTH_QUOTING.search(label.where))
        summary = ", ".join(dict.fromkeys(filter(None, facts)))
        yield Finding(
            Kind.METADATA,
            "tags",
            quoted(summary) if summary else "notes left by a camera or an editor",
        )
    for block in contents.blocks:
        yield from _without_repeated_route(_in_block(block), block.where in contents.routes)
    for track in contents.tracks:
        yield from _without_repeated_route(_in_track(track), track.where in contents.routes)


def _without_repeated_route(findings: Iterator[Finding], has_route: bool) -> Iterator[Finding]:
    """A second guess at a route that was read could have its numbers the wrong way round."""
    return (found for found in findings if not (has_route and found.kind in _SAID_BY_A_ROUTE))


def _in_route(route: Route, where: str) -> Iterator[Finding]:
    if route.count == 1:
        yield coordinates(route.start, where)
        return
    for name, point in (("start", route.start), ("end", route.end)):
        finding = coordinates(point, where)
        detail = f"the {name} of a route of {route.count:,} positions: {finding.detail}"
        yield replace(finding, detail=detail)


def _in_label(label: Label) -> Iterator[Finding]:
    where, text = label.where, label.text
    if label.point:
        yield coordinates(label.point, where)
    if _PLACE.search(where) and (name := text.partition("/")[2] if text[:1] in "+-" else text):
        yield Finding(Kind.PLACE_NAME, where, quoted(name))
    elif _CAPTION.search(where):
        yield from file_findings([Block(Holds.TEXT, where, text.encode())])
        if where.startswith("chapter") and not text:
            yield Finding(Kind.METADATA, where, "a chapter mark")
    elif _DATE.search(where):
        yield Finding(Kind.METADATA, where, quoted(text))
        if zone := _UTC_OFFSET.search(text):
            yield Finding(Kind.TIME_ZONE, where, f"UTC{zone[1]}:{zone[2]}")
    elif not label.point and (point := position_in(text[:1000], is_prose=False)):
        yield coordinates(point, where)


def _in_block(block: Block) -> Iterator[Finding]:
    if _ENCODERS_SIGNATURE.match(block.data):
        yield Finding(Kind.METADATA, block.where, "the encoder's name and settings")
        return
    if tags := mdpm_tags(block.data):
        block = Block(Holds.MAKER_DATA, f"{block.where} (MDPM)", block.data)
        if (zone := tags.get(_MDPM_DATE, b"\xff")[0]) != 0xFF:
            offset = f"{'-' if zone & 0x20 else '+'}{zone >> 1 & 15:02}:{30 * (zone & 1):02}"
            yield Finding(Kind.TIME_ZONE, block.where, f"UTC{offset}")
    yield from file_findings([block])
    if block.holds is Holds.PICTURE:
        with suppress(PhotoError):
            inner = blocks_of(block.data)
            yield from file_findings(replace(b, where=f"{block.where}: {b.where}") for b in inner)


def _in_track(track: ExtraTrack) -> Iterator[Finding]:
    where = track.where
    if track.kind == "video":
        yield Finding(
            Kind.EMBEDDED_VIDEO, where, "another picture, which may show the scene unmasked"
        )
    elif track.kind == "audio":
        yield Finding(
            Kind.SOUND, where, "sound that is switched off, or that geotell cannot decode"
        )
    elif track.code == "tmcd":
        yield Finding(Kind.METADATA, where, "the time of day")
    elif track.kind == "subtitle" and (text := _subtitle_text(track.sample)):
        yield Finding(Kind.CAPTION, where, quoted(text))
        yield from findings_in_words(text, where)
    elif track.size:
        detail = f"{track.size:,} bytes that geotell cannot read; such a track may log a route"
        yield Finding(Kind.UNKNOWN_DATA, where, detail)
        if point := position_in(track.sample.decode("latin-1"), is_prose=False):
            yield coordinates(point, where)


def _subtitle_text(sample: bytes) -> str:
    """Empty for subtitles that are pictures."""
    text = sample.decode(errors="replace")
    if sum(character < "\t" or character == "�" for character in text) > 0.4 * len(text):
        return ""
    return " ".join(_SUBTITLE_MARKUP.sub(" ", text).split())
