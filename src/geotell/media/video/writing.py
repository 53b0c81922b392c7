"""What both kinds of copy share: a new container that is told nothing, and the check of it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path
from typing import Any

import av
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.stream import Stream

from geotell.media.video.clip import Clip
from geotell.media.video.contents import read_contents
from geotell.media.video.formats import MADE_OF_BOXES, Container
from geotell.support.errors import PhotoError

MUXERS = {
    Container.MP4: "mp4",
    Container.MOV: "mov",
    Container.THREE_GP: "3gp",
    Container.MKV: "matroska",
    Container.WEBM: "webm",
    Container.AVI: "avi",
    Container.MTS: "mpegts",
}
_READ_AHEAD = 32
_PLAYING_SIDE_DATA = ("skip_samples", "new_extradata", "palette", "mpegts_stream_id")
_EMPTY_VORBIS_COMMENT = b"\3vorbis" + bytes(8) + b"\1"


@contextmanager
def new_video(
    path: Path, container: Container, clip: Clip, **options: str
) -> Iterator[OutputContainer]:
    # Without `bitexact` the writer signs the file, and without `unofficial` it drops the marks of
    # Dolby Vision, 360° and stereo video.
    options |= {"fflags": "+bitexact", "strict": "unofficial"}
    if container in MADE_OF_BOXES:
        # Fine enough for the picture and the sound to start exactly when they did.
        ticks = clip.time_base.denominator
        options["movie_timescale"] = str(ticks * ceil(48_000 / ticks))
    file = av.open(f"file:{path.absolute()}", "w", MUXERS[container], container_options=options)
    try:
        yield file
        clip.check_index()  # Only now is a fragmented file's index whole.
    except BaseException:
        with suppress(av.FFmpegError):
            file.close()
        raise
    file.close()


class CopiedTrack:
    """Passes one track's packets on as they are."""

    def __init__(self, file: OutputContainer, source: Stream, clip: Clip) -> None:
        self.file, self.stream = file, file.add_stream_from_template(source, opaque=True)
        self.source, self.clip, self.count = source, clip, 0
        self._shift = round(clip.start / (source.time_base or 1)) if clip.has_running_clock else 0
        self._last_dts: int | None = None
        self._early = 0
        self._waiting: list[av.Packet[Any]] = []
        if isinstance(source, AudioStream) and source.name == "vorbis":
            context = self.stream.codec_context
            context.extradata = _without_comments(context.extradata or b"")

    def write(self, packet: "av.Packet[Any]") -> None:
        if isinstance(self.source, AudioStream) and decode_sound(self.clip, packet) is None:
            return
        self._waiting.append(packet)
        if not packet.is_discard and (self.count or len(self._waiting) >= _READ_AHEAD):
            self.flush()

    def flush(self) -> None:
        """A packet that players skip is written only if one that they show comes after it."""
        while self._waiting and self._waiting[-1].is_discard:
            self._waiting.pop()
        if not self.count:
            # An iPhone's frames can be stamped as shown before they are decoded.
            stamps = ((packet.dts, packet.pts) for packet in self._waiting)
            self._early = max([0, *(dts - pts for dts, pts in stamps if dts and pts)])
        for packet in self._waiting:
            self._write(packet)
        self._waiting.clear()

    def _write(self, packet: "av.Packet[Any]") -> None:
        if any(data.data_type not in _PLAYING_SIDE_DATA for data in packet.iter_sidedata()):
            packet = with_data(packet, bytes(packet))
        if packet.pts is not None:
            packet.pts -= self._shift
        if packet.dts is not None:
            dts = packet.dts - self._shift - self._early
            dts = dts if packet.pts is None else min(dts, packet.pts)
            if self._last_dts is not None and dts <= self._last_dts:
                dts = self._last_dts + 1
                packet.pts = None if packet.pts is None else max(packet.pts, dts)
            packet.dts = self._last_dts = dts
        packet.stream = self.stream
        self.file.mux_one(packet)
        self.count += 1


def decode_sound(clip: Clip, packet: "av.Packet[Any]") -> list[Any] | None:
    """Return the packet's frames, or record its loss and return None if it is not sound."""
    try:
        return packet.decode()
    except av.FFmpegError:
        clip.lose(packet)
        return None


def with_data(packet: "av.Packet[Any]", data: bytes | memoryview) -> "av.Packet[Any]":
    """A packet with the same timing, and other contents."""
    new = av.Packet(len(data))
    new.update(bytes(data))
    new.pts, new.dts, new.duration = packet.pts, packet.dts, packet.duration or 0
    new.time_base, new.is_keyframe = packet.time_base, packet.is_keyframe
    for side_data in packet.iter_sidedata():
        if side_data.data_type in _PLAYING_SIDE_DATA:
            new.set_sidedata(side_data)
    return new


def check_holds_nothing_else(copy: Path) -> None:
    """Reads the copy as an audit would, and raises a PhotoError if that finds anything."""
    contents = read_contents(copy)
    if contents.error:
        raise failed_check(contents.error)
    if names := contents.names():
        raise failed_check(f"it still held: {', '.join(names)}")


def failed_check(reason: str) -> PhotoError:
    return PhotoError(f"the copy failed its check, since {reason}")


def _without_comments(headers: bytes) -> bytes:
    """Vorbis keeps tags, a place among them, in the second of its three headers."""
    first, last = headers.find(b"\1vorbis"), headers.rfind(b"\5vorbis")
    if min(first, last) < 0:
        return headers
    sizes = bytes([2, 30, len(_EMPTY_VORBIS_COMMENT)])
    return sizes + headers[first : first + 30] + _EMPTY_VORBIS_COMMENT + headers[last:]
