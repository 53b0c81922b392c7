"""Opens a video file, refuses one that cannot be used, and reads its packets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from geotell.media.video.formats import MADE_OF_BOXES, Container, container_of
from geotell.media.video.layout import (
    clean_aperture,
    is_cut_off,
    mapped,
    outermost,
    pixel_crop,
    track_descriptions,
)
from geotell.support.errors import PhotoError

MAX_PIXELS = 8192 * 4352
MAX_HOURS = 12

# Left to choose, FFmpeg would take a playlist for a video, and fetch what it lists.
_DEMUXERS = dict.fromkeys(MADE_OF_BOXES, "mov") | {
    Container.MKV: "matroska",
    Container.WEBM: "matroska",
    Container.AVI: "avi",
    Container.MTS: "mpegts",
    Container.MPEG: "mpeg",
    Container.WMV: "asf",
}
_WITH_A_RUNNING_CLOCK = (Container.MTS, Container.MPEG)
_CUT_OFF = "the video is cut off: the file ends before its contents do"
_STILLS = Disposition.attached_pic | Disposition.timed_thumbnails
_PRIMING_PACKETS = 2
"""How many packets a sound encoder may put before the start, to warm the decoder up."""
_BLANK_BYTES = 4096


class Clip:
    """An open video. Its packets can be read once."""

    def __init__(self, path: Path, container: Container, file: InputContainer) -> None:
        self.path, self.container, self.file = path, container, file
        moving = [stream for stream in file.streams.video if not stream.disposition & _STILLS]
        if not moving:
            raise PhotoError(
                "the file holds no picture" + ", only sound" * bool(file.streams.audio)
            )
        readable = [stream for stream in moving if stream.codec_context]
        if not readable:
            raise PhotoError("the video's picture is in a format that geotell cannot read")
        self.picture = max(
            readable, key=lambda stream: bool(stream.disposition & Disposition.default)
        )
        self.moving_pictures = len(moving)
        self.picture.thread_type = "AUTO"
        self.sounds = [s for s in file.streams.audio if s.codec_context and s.sample_rate]
        is_on = [bool(s.disposition & Disposition.default) for s in file.streams.audio]
        if container in MADE_OF_BOXES and self.picture.disposition and not any(is_on):
            self.sounds = []  # An editor has muted the video by switching its sound off.
        self._lost: dict[str, list[float]] = {}
        self.time_base = self.picture.time_base or Fraction(1, av.time_base)
        self.start = (file.start_time or 0) / av.time_base
        """The time stamp, in seconds, at which a player shows 0:00."""
        if container in MADE_OF_BOXES:
            self.start = max(self.start, 0)
        check_frame_size(self.picture.width, self.picture.height)

    @property
    def codec(self) -> str:
        return self.picture.codec_context.codec.canonical_name

    @property
    def stated_seconds(self) -> float | None:
        """What the header says, which may be false."""
        return self.file.duration / av.time_base if self.file.duration else None

    @property
    def has_running_clock(self) -> bool:
        """Whether its time stamps start anywhere, as a camcorder's do."""
        return self.container in _WITH_A_RUNNING_CLOCK

    @cached_property
    def descriptions(self) -> dict[int, bytes]:
        """The sample description of each MP4 track, by the index of its stream."""
        tracks = (
            s.index for s in self.file.streams if not s.disposition & Disposition.attached_pic
        )
        found = track_descriptions(self.path) if self.container in MADE_OF_BOXES else ()
        return dict(zip(tracks, found, strict=False))

    @cached_property
    def crop(self) -> list[int]:
        """The pixels that the container crops off the left, top, right and bottom, if any."""
        size = self.picture.width, self.picture.height
        if self.container in (Container.MKV, Container.WEBM):
            edges = pixel_crop(self.path, self.file.streams.video.index(self.picture))
        else:
            edges = clean_aperture(self.descriptions.get(self.picture.index, b""), size)
        is_sound = sum(edges[::2]) < size[0] and sum(edges[1::2]) < size[1]
        return edges if any(edges) and is_sound else []

    @property
    def has_second_view(self) -> bool:
        """Whether it is layered HEVC, as Apple's spatial video is."""
        is_marked = b"lhvC" in self.descriptions.get(self.picture.index, b"")
        return is_marked or bool(self.picture.disposition & Disposition.multilayer)

    def is_trimmed(self, stream: Stream) -> bool:
        """Whether the track has packets that players skip, and that later ones are built on."""
        if self.container not in MADE_OF_BOXES:
            return False
        priming = _PRIMING_PACKETS * (stream.type == "audio")
        index = stream.index_entries
        skipped = bytes(entry.is_discard for entry in index).rstrip(b"\1")
        # FFmpeg marks nothing in a fragmented file, and lets its time start below zero.
        is_early = (stream.start_time or 0) < 0 and len(index) > priming + 1
        if is_early and (not priming or index[priming + 1].timestamp <= 0):
            return True
        return any(skipped[priming:])

    def is_shown(self, stamp: int) -> bool:
        return stamp >= 0 or self.container not in MADE_OF_BOXES

    def lose(self, packet: "av.Packet[Any]") -> None:
        """Record a packet that is too damaged to be used."""
        seconds = float((packet.pts or packet.dts or 0) * packet.time_base) - self.start
        self._lost.setdefault(packet.stream.type, []).append(max(0, seconds))

    def losses(self, seconds: float) -> Iterator[str]:
        """Say what damage has cost, once the packets are read. `seconds` is the length left."""
        for kind, times in self._lost.items():
            part = f"{len(times):,} frame{'s' * (len(times) > 1)}" if kind == "video" else "sound"
            span = f"between {clock(min(times))} and {clock(max(times))}"
            yield f"the file is damaged, and {part} {span} could not be read"
        with mapped(self.path) as data:
            is_blank = data[-_BLANK_BYTES:] == bytes(_BLANK_BYTES)
        # Without an index, FFmpeg takes a run of zeros for the end.
        if is_blank and self.container not in MADE_OF_BOXES and not self._lost:
            yield f"the file ends in blank bytes, and whatever followed {clock(seconds)} is lost"

    def check_index(self) -> None:
        """Raise a PhotoError if an MP4's index would pass other data off as picture or sound."""
        if self.container not in MADE_OF_BOXES:
            return
        with mapped(self.path) as data:
            media = [span for span in outermost(data, self.container) if span.kind == b"mdat"]
        played = {stream.index for stream in (self.picture, *self.sounds)}
        samples = {
            (entry.pos, entry.pos + entry.size, stream.index)
            for stream in self.file.streams
            for entry in stream.index_entries
            if entry.size
        }
        reached = reached_by_played = 0
        for start, end, track in sorted(samples):
            while len(media) > 1 and media[0].end <= start:
                media.pop(0)
            is_inside = bool(media) and media[0].start <= start and end <= media[0].end
            if start < reached_by_played or (
                track in played and (start < reached or not is_inside)
            ):
                raise PhotoError("the video is damaged: its index points at the wrong bytes")
            reached = max(reached, end)
            reached_by_played = end if track in played else reached_by_played

    def seconds_at(self, stamp: int) -> float:
        return max(0.0, float(stamp * self.time_base) - self.start)

    def packets(self, streams: Sequence[Stream]) -> Iterator["av.Packet[Any]"]:
        """Yield packets in the file's order. Where recordings were joined, time runs on."""
        for stream in self.file.streams:
            stream.discard = Discard.default if stream in streams else Discard.all
        ends: dict[int, int] = {}
        shifts = dict.fromkeys((stream.index for stream in streams), 0)
        for packet in self.file.demux(*streams):
            if not packet.size:
                continue
            if self.has_running_clock and packet.dts is not None and packet.pts is not None:
                index = packet.stream_index
                behind = ends.get(index, packet.dts) - packet.dts - shifts[index]
                if behind * packet.time_base > 0.25:
                    shifts[index] += behind
                packet.dts, packet.pts = packet.dts + shifts[index], packet.pts + shifts[index]
                ends[index] = packet.dts + (packet.duration or 1)
            yield packet


@contextmanager
def open_clip(path: Path | str, **options: str) -> Iterator[Clip]:
    """Raises a PhotoError, here or within the block, for whatever is wrong with the file."""
    path = Path(path)
    with mapped(path) as data:
        if not (container := container_of(data[:1000])):
            raise PhotoError("it is no video, or its beginning is damaged")
        if is_cut_off(data, container):
            raise PhotoError(_CUT_OFF)
        size, source = len(data), f"file:{path.absolute()}"
    try:
        with av.open(
            source,
            "r",
            _DEMUXERS[container],
            options={"max_pixels": str(2 * MAX_PIXELS), **options},
            metadata_errors="replace",
        ) as file:
            clip = Clip(path, container, file)
            index = clip.picture.index_entries
            if len(index) and (last := index[len(index) - 1]).pos + last.size > size:
                raise PhotoError(_CUT_OFF)
            yield clip
    except av.FFmpegError as error:
        if str(error.filename).startswith("file:") and error.filename != source:
            raise  # It is the copy that cannot be written.
        raise PhotoError(f"the video is damaged: {str(error.strerror).lower()}") from error


def check_frame_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise PhotoError(f"the video is {width} × {height}, and the limit is 8K (8192 × 4352)")


def check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise PhotoError(
            f"the video's time stamps run to {clock(seconds)}, and the limit is {MAX_HOURS} hours"
        )


def false_length(stated: float | None, seconds: float) -> str | None:
    """Says so if the header's length is far from that of the contents."""
    if stated is None or abs(stated - seconds) <= max(2, 0.1 * seconds):
        return None
    return f"the file states a false length, {clock(stated)}, and holds {clock(seconds)}"


def clock(seconds: float) -> str:
    """Write a time as `0:07.5` or `1:02:07.5`."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{tenths / 10:04.1f}"
