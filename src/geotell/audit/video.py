"""Report what one video gives away: in the file, in its picture and in its sound."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from geotell.audit.findings import Finding, Kind, PhotoAudit, quoted
from geotell.audit.metadata import caption_findings, file_findings, time_zone
from geotell.audit.words import NOT_READ, coordinates, findings_in_words, position_findings
from geotell.masking.options import Level, MaskOptions
from geotell.media.photo.blocks import Block, Holds, blocks_of
from geotell.media.video.clip import Clip, clock, open_clip
from geotell.media.video.contents import Contents, ExtraTrack, Route, read_contents
from geotell.media.video.fixes import mdpm_tags
from geotell.media.video.frames import (
    ClipFrame,
    Timeline,
    decode,
    frames_at,
    is_cropped,
    read_timeline,
)
from geotell.media.video.headers import Label
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress, silent

if TYPE_CHECKING:
    from geotell.masking.video.tracks import Track

_TASK = "reading a video"
_MOST_LOOKS, _LONG_SECONDS = 60, 300
_LOOK_EVERY_SECONDS = 1.0
_MOST_STRETCHES = 4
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
# By a track's kind or its code.
_EXTRA_TRACKS = {
    "video": (Kind.EMBEDDED_VIDEO, "another picture, which may show the scene unmasked"),
    "audio": (Kind.SOUND, "sound that is switched off, or that geotell cannot decode"),
    "tmcd": (Kind.METADATA, "the time of day"),
}


def audit_video(path: Path, *, text: bool = True, progress: Progress = silent) -> PhotoAudit:
    """Audit a video. A damaged file gives what can still be read, and an `error`.

    Without `text`, the picture is not searched, which takes nearly all of the time. To cancel,
    raise from `progress`.
    """
    contents = read_contents(path)
    findings = list(contents_findings(contents))
    audited = PhotoAudit(path, truth=contents.position, error=contents.error)
    try:
        timeline = read_timeline(path)
        with open_clip(path) as clip:
            size = next(decode(clip)).size
            findings += _in_tracks_played(clip, timeline)
        if text:
            findings += _text(path, timeline, progress)
    except PhotoError as error:
        return replace(audited, error=str(error)).adding(findings)
    return replace(audited, size=size, seconds=timeline.seconds).adding(findings)


def _in_tracks_played(clip: Clip, timeline: Timeline) -> Iterator[Finding]:
    if clip.sounds:
        detail = "voices and announcements can tell the place, and geotell does not listen to them"
        yield Finding(Kind.SOUND, "sound track", detail)
    if any(map(clip.is_trimmed, clip.sounds)):
        yield Finding(Kind.SOUND, "trimmed off", "sound that an editor can bring back")
    if is_cropped(clip):
        yield Finding(Kind.EMBEDDED_IMAGE, "cropped off", "a border that an editor can bring back")
    if clip.has_second_view:
        yield Finding(
            Kind.EMBEDDED_VIDEO, "second view", "the other eye's picture in spatial video"
        )
    if timeline.trimmed_frames:
        frames = f"{timeline.trimmed_frames:,} frame{'s' * (timeline.trimmed_frames > 1)}"
        detail = f"{frames} that players skip, and that an editor can bring back"
        yield Finding(Kind.EMBEDDED_IMAGE, "trimmed off", detail)
    if timeline.warning:
        yield Finding(Kind.METADATA, "header", timeline.warning)


def _text(path: Path, timeline: Timeline, progress: Progress) -> Iterator[Finding]:
    from geotell.masking.video.tracks import find_in_frame, follow

    times = timeline.times
    is_long = timeline.seconds > _LONG_SECONDS and len(times) > _MOST_LOOKS
    if is_long:
        times = times[np.linspace(0, len(times) - 1, _MOST_LOOKS).astype(int)]
        detail = (
            f"only {_MOST_LOOKS} frames were searched for text, one every "
            f"{timeline.seconds / _MOST_LOOKS:.0f} s; protect searches all of it"
        )
        yield Finding(Kind.METADATA, "picture", detail)

    def frames() -> Iterator[ClipFrame]:
        with open_clip(path) as clip:
            for frame in frames_at(path, timeline, times) if is_long else decode(clip):
                done = min(int(np.searchsorted(times, frame.seconds)), len(times) - 1)
                progress(_TASK, done, len(times), path.name)
                yield frame

    options = MaskOptions(level=Level.TEXT)
    tracked = follow(
        frames(), partial(find_in_frame, options=options, read=True), _LOOK_EVERY_SECONDS
    )
    tracks = {track: None for frame in tracked for track, _ in frame.regions}
    progress(_TASK, len(times), len(times), path.name)
    yield from _in_tracks(sorted(tracks, key=lambda track: track.start))


def _in_tracks(tracks: Sequence["Track"]) -> Iterator[Finding]:
    """Report each distinct text, and each place that it names, once."""
    alike: dict[tuple[str, str], list[Track]] = {}
    for track in tracks:
        if track.region.kind in (Kind.TEXT, Kind.CODE):
            words = "".join(filter(str.isalnum, _reading(track.readings).casefold()))
            alike.setdefault((track.region.kind, words), []).append(track)
    told: set[object] = set()
    for (kind, words), same in alike.items():
        stretches = _stretches(same)
        where, seconds = f"picture at {_in_words(stretches)}", (stretches[0][0], stretches[-1][1])
        reading = _reading(same[0].readings)
        region = replace(same[0].region, text=reading if words else None)
        detail = quoted(reading) if words else _unread(kind, len(same))
        yield Finding(Kind(kind), where, detail, region=region, seconds=seconds)
        for text in dict.fromkeys(text for track in same for text in track.readings):
            for finding in findings_in_words(text, where, region):
                # A dashcam's coordinates change with every look.
                point = finding.point
                fact = (round(point.lat, 2), round(point.lon, 2)) if point else finding.detail
                if fact not in told:
                    told.add(fact)
                    yield replace(finding, seconds=seconds)


def _reading(readings: Counter[str]) -> str:
    return max(readings, key=lambda text: readings[text] * len(text), default="")


def _unread(kind: str, count: int) -> str:
    others = f", here and in {count - 1:,} more place{'s' * (count > 2)}"
    return NOT_READ[Kind(kind)] + (others if kind == Kind.TEXT and count > 1 else "")


def _stretches(tracks: Sequence["Track"]) -> list[tuple[float, float]]:
    stretches: list[tuple[float, float]] = []
    for start, end in sorted(track.seconds for track in tracks):
        if stretches and start <= stretches[-1][1] + _LOOK_EVERY_SECONDS / 2:
            start, earlier_end = stretches.pop()
            end = max(end, earlier_end)
        stretches.append((start, end))
    return stretches


def _in_words(stretches: Sequence[tuple[float, float]]) -> str:
    told = ["–".join(dict.fromkeys(map(clock, stretch))) for stretch in stretches]
    return ", ".join(told[:_MOST_STRETCHES]) + " and later" * (len(told) > _MOST_STRETCHES)


def contents_findings(contents: Contents) -> Iterator[Finding]:
    for where, route in contents.routes.items():
        yield from _in_route(route, where)
    for label in contents.labels:
        yield from _in_label(label)
    if contents.labels:
        facts = (label.text for label in contents.labels if _WORTH_QUOTING.search(label.where))
        summary = ", ".join(dict.fromkeys(filter(None, facts)))
        detail = quoted(summary) if summary else "notes left by a camera or an editor"
        yield Finding(Kind.METADATA, "tags", detail)
    for block in contents.blocks:
        yield from _without_repeated_route(_in_block(block), block.where in contents.routes)
    for track in contents.tracks:
        yield from _without_repeated_route(_in_track(track), track.where in contents.routes)


def _without_repeated_route(findings: Iterator[Finding], has_route: bool) -> Iterator[Finding]:
    """Drop the positions guessed from a block whose route was read: theirs may be swapped."""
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
        yield from caption_findings(text, where)
        if where.startswith("chapter") and not text:
            yield Finding(Kind.METADATA, where, "a chapter mark")
    elif _DATE.search(where):
        yield Finding(Kind.METADATA, where, quoted(text))
        if zone := _UTC_OFFSET.search(text):
            yield time_zone(f"{zone[1]}:{zone[2]}", where)
    elif not label.point:
        yield from position_findings(text[:1000], where)


def _in_block(block: Block) -> Iterator[Finding]:
    if _ENCODERS_SIGNATURE.match(block.data):
        yield Finding(Kind.METADATA, block.where, "the encoder's name and settings")
        return
    if tags := mdpm_tags(block.data):
        block = Block(Holds.MAKER_DATA, f"{block.where} (MDPM)", block.data)
        if (zone := tags.get(_MDPM_DATE, b"\xff")[0]) != 0xFF:
            offset = f"{'-' if zone & 0x20 else '+'}{zone >> 1 & 15:02}:{30 * (zone & 1):02}"
            yield time_zone(offset, block.where)
    yield from file_findings([block])
    if block.holds is Holds.PICTURE:
        with suppress(PhotoError):
            inner = blocks_of(block.data)
            yield from file_findings(replace(b, where=f"{block.where}: {b.where}") for b in inner)


def _in_track(track: ExtraTrack) -> Iterator[Finding]:
    where = track.where
    if known := _EXTRA_TRACKS.get(track.kind) or _EXTRA_TRACKS.get(track.code):
        yield Finding(known[0], where, known[1])
    elif track.kind == "subtitle" and (text := _subtitle_text(track.sample)):
        yield Finding(Kind.CAPTION, where, quoted(text))
        yield from findings_in_words(text, where)
    elif track.size:
        detail = f"{track.size:,} bytes that geotell cannot read; such a track may log a route"
        yield Finding(Kind.UNKNOWN_DATA, where, detail)
        yield from position_findings(track.sample.decode("latin-1"), where)


def _subtitle_text(sample: bytes) -> str:
    """Return the subtitles' words, or nothing if they are pictures."""
    text = sample.decode(errors="replace")
    if sum(character < "\t" or character == "�" for character in text) > 0.4 * len(text):
        return ""
    return " ".join(_SUBTITLE_MARKUP.sub(" ", text).split())
