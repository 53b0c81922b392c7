"""Opens a video file, refuses one that cannot be used, and reads its packets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

from geotell.media.video.formats import MADE_OF_BOXES, Container, container_of
from geotell.media.video.layout import is_cut_off, mapped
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
        self.damaged_frames = 0
        """How many could not be decoded so far."""
        self.sounds = [s for s in file.streams.audio if s.codec_context and s.sample_rate]
        self.time_base = self.picture.time_base or Fraction(1, av.time_base)
        self.start = (file.start_time or 0) / av.time_base
        """The time stamp, in seconds, at which a player shows 0:00."""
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

    def seconds_at(self, stamp: int) -> float:
        return max(0.0, float(stamp * self.time_base) - self.start)

    def packets(self, streams: Sequence[Stream]) -> Iterator["av.Packet[Any]"]:
        """In the file's order. Where recordings were joined, time is made to run on."""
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
        size = len(data)
    try:
        with av.open(
            f"file:{path.absolute()}",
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
        if isinstance(error, OSError) and error.filename != f"file:{path.absolute()}":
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
    """`0:07.5`, or `1:02:07.5`."""
    minutes, tenths = divmod(round(seconds * 10), 600)
    start = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{start}:{tenths / 10:04.1f}"
