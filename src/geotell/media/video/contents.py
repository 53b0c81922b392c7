"""Lists everything in a video file that is not its picture or its sound.

The audit reports this list, and a copy is kept only if its own is empty.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from av.stream import AttachmentStream, Disposition, Stream

from geotell.geo.point import Point
from geotell.media.photo.blocks import Block, Holds
from geotell.media.photo.formats import format_of
from geotell.media.photo.position import position_among
from geotell.media.video.clip import Clip, open_clip
from geotell.media.video.fixes import fixes_in
from geotell.media.video.formats import HEAD_BYTES, MADE_OF_BOXES, Container, container_of
from geotell.media.video.headers import MOST_READ, Label, header_entries, label
from geotell.media.video.layout import Span, mapped, outermost
from geotell.media.video.units import Sieve
from geotell.support.errors import PhotoError

_SAMPLE_BYTES = 2**16
_MOST_SUBTITLE_BYTES = 2**26
# What FFmpeg writes in every file: none of it is about this video.
_WRITERS_OWN = re.compile(
    r"encoder=Lavf|duration=[\d:.]+|language=und|alpha_mode=\d", re.IGNORECASE
)
_TRACK_NAMES = {
    "gpmd": "GoPro's sensor track",
    "camm": "a 360° camera's motion track",
    "mebx": "Apple's metadata track",
    "rtmd": "Sony's metadata track",
    "djmd": "DJI's metadata track",
    "tmcd": "a time code track",
}


@dataclass
class Route:
    start: Point
    end: Point
    count: int


@dataclass
class ExtraTrack:
    """A track that is neither the picture nor the sound."""

    where: str
    kind: str
    """`video`, `audio`, `subtitle` or `data`."""
    code: str
    size: int = 0
    sample: bytes = b""


@dataclass
class Contents:
    labels: list[Label] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    tracks: list[ExtraTrack] = field(default_factory=list)
    routes: dict[str, Route] = field(default_factory=dict)
    """By where they are logged."""
    error: str | None = None
    """Why the tracks could not be read to their end."""

    @property
    def position(self) -> Point | None:
        """The position that the header states, or else the start of a route."""
        stated = (label.point for label in reversed(self.labels))
        points = [*stated, position_among(self.blocks), *(r.start for r in self.routes.values())]
        return next((point for point in points if point and not point.is_placeholder), None)

    def names(self) -> list[str]:
        parts = (part.where for parts in (self.labels, self.blocks, self.tracks) for part in parts)
        return list(dict.fromkeys(parts))

    def log(self, where: str, data: bytes, code: str = "") -> None:
        if points := fixes_in(data, code):
            route = self.routes.setdefault(where, Route(points[0], points[0], 0))
            route.end, route.count = points[-1], route.count + len(points)


def read_contents(path: Path | str) -> Contents:
    """A file that is damaged gives what can still be read, and an `error`."""
    contents = Contents()
    try:
        _read_header(Path(path), contents)
        # The frames that an editor trimmed off are in the file too.
        with open_clip(path, ignore_editlist="1") as clip:
            _read_labels(clip, contents)
            _read_tracks(clip, contents)
            _read_gaps(clip, contents)
    except PhotoError as error:
        contents.error = str(error)
    return contents


def read_video_position(path: Path | str) -> Point | None:
    """Read where a video was taken, from its header, its tracks or the subtitles beside it.

    Raises a PhotoError if the file is no video.
    """
    header = Contents()
    _read_header(Path(path), header)
    beside = (contents.position for _, contents in subtitles_beside(Path(path)))
    return header.position or read_contents(path).position or next(filter(None, beside), None)


def subtitles_beside(video: Path) -> Iterator[tuple[Path, Contents]]:
    """Drones and dashcams log their route as subtitles."""
    for base in (video.stem, video.name):
        spellings = (video.with_name(base + suffix) for suffix in (".srt", ".SRT"))
        with suppress(OSError):
            if path := next(filter(Path.is_file, spellings), None):
                yield path, read_subtitles(path)


def read_subtitles(path: Path) -> Contents:
    with path.open("rb") as file:
        # Without its zeros, UTF-16's digits and Latin letters read as ASCII.
        text = file.read(_MOST_SUBTITLE_BYTES).replace(b"\0", b"")
    track = ExtraTrack(path.name, "subtitle", "", len(text), text[:_SAMPLE_BYTES])
    contents = Contents(tracks=[track])
    contents.log(path.name, text)
    return contents


def _read_header(path: Path, contents: Contents) -> None:
    with mapped(path) as data:
        if not (container := container_of(data[:HEAD_BYTES])):
            raise PhotoError("it is no video, or its beginning is damaged")
        for entry in header_entries(data, container):
            if isinstance(entry, Label):
                contents.labels.append(entry)
                continue
            contents.blocks.append(entry)
            if entry.holds is not Holds.XMP:
                contents.log(entry.where, entry.data)


def _read_labels(clip: Clip, contents: Contents) -> None:
    for number, chapter in enumerate(clip.file.chapters(), 1):
        title = chapter["metadata"].get("title", "")
        contents.labels.append(Label(f"chapter {number} title", title))
    if clip.container in MADE_OF_BOXES or clip.container is Container.AVI:
        return  # Theirs were read with the header.
    described = [stream for stream in clip.file.streams if stream.type != "attachment"]
    for metadata in (clip.file.metadata, *(stream.metadata for stream in described)):
        contents.labels += (
            label(f"tag {name[:80]}", text.encode(errors="replace"))
            for name, text in metadata.items()
            if not _WRITERS_OWN.fullmatch(f"{name}={text}")
        )


def _read_tracks(clip: Clip, contents: Contents) -> None:
    extras = {}
    is_track = [not stream.disposition & Disposition.attached_pic for stream in clip.file.streams]
    for stream in clip.file.streams:
        if isinstance(stream, AttachmentStream):
            contents.blocks.append(_attached(f"attached file {stream.name}", stream.data))
        elif stream is not clip.picture and stream not in clip.sounds:
            code = clip.descriptions.get(stream.index, b"")[:4]
            extras[stream.index] = _extra_track(stream, code.decode() if code.isalnum() else "")
    sieve = Sieve(clip.codec)
    sieve.header(clip.picture.codec_context.extradata or b"")
    caught: dict[bytes, Block] = {}
    for packet in clip.packets([clip.picture, *(clip.file.streams[index] for index in extras)]):
        if packet.stream is clip.picture:
            sieve.packet(memoryview(packet))
            while sieve.caught:
                block = sieve.caught.pop(0)
                contents.log(block.where, block.data)
                # One of each kind is enough, and user data begins with its kind.
                if len(caught) < 16 and (key := block.data[:4]) not in caught:
                    caught[key] = block
                    contents.blocks.append(block)
        elif packet.stream.disposition & Disposition.attached_pic:
            contents.blocks.append(_attached("cover picture", bytes(packet)))
        else:
            _read_packet(extras[packet.stream_index], bytes(packet), contents)
    contents.tracks += (track for index, track in extras.items() if is_track[index])


def _read_packet(track: ExtraTrack, data: bytes, contents: Contents) -> None:
    track.size += len(data)
    if track.kind not in ("video", "audio"):
        if len(track.sample) < _SAMPLE_BYTES:
            track.sample += data[:_SAMPLE_BYTES] + b"\n"
        contents.log(track.where, data, track.code)


def _extra_track(stream: Stream, code: str) -> ExtraTrack:
    code = stream.codec_context.name if stream.codec_context else code
    name = _TRACK_NAMES.get(
        code
    ) or f"a {stream.type.replace('audio', 'sound')} track" + f" ({code})" * bool(code)
    return ExtraTrack(f"track {stream.index + 1}, {name}", stream.type, code)


def _attached(where: str, data: bytes) -> Block:
    return Block(Holds.PICTURE if format_of(data) else Holds.UNKNOWN, where, data[:MOST_READ])


def _read_gaps(clip: Clip, contents: Contents) -> None:
    """Dashcams log their route between the frames, where no track points."""
    if clip.container not in MADE_OF_BOXES:
        return
    used = sorted(
        (entry.pos, entry.size) for stream in clip.file.streams for entry in stream.index_entries
    )
    where, sample = "between the frames", b""
    with mapped(clip.path) as data:
        for start, end in _gaps(
            used, [s for s in outermost(data, clip.container) if s.kind == b"mdat"]
        ):
            gap = data[start : min(end, start + _SAMPLE_BYTES)]
            if gap.strip(b"\0"):
                contents.log(where, gap)
                sample += gap[: _SAMPLE_BYTES - len(sample)]
    if sample:
        contents.blocks.append(Block(Holds.UNKNOWN, where, sample))


def _gaps(used: list[tuple[int, int]], spans: list[Span]) -> Iterator[tuple[int, int]]:
    for span in spans:
        at = span.start
        for start, size in used[bisect_left(used, (span.start,)) : bisect_left(used, (span.end,))]:
            if start > at:
                yield at, start
            at = max(at, start + size)
        if at < span.end:
            yield at, span.end
