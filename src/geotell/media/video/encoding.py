"""Write a new video file that holds no metadata: its container, its frames and its sound."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from math import ceil
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer
from av.stream import Stream
from PIL import Image

from geotell.media.video.clip import Clip
from geotell.media.video.contents import read_contents
from geotell.media.video.formats import MADE_OF_BOXES, Container
from geotell.media.video.frames import (
    BT709,
    HLG,
    PQ,
    SRGB,
    UNSPECIFIED,
    ClipFrame,
    Plane,
    planes_of,
)
from geotell.media.video.units import Sieve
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
_QUALITY = 18
"""x264's constant rate factor, at which a loss is hard to see."""
_KEY_FRAME_EVERY = 60
_LIMITED_RANGE = 1
_BT2020 = 9
_PORTABLE_SOUND = ("aac", "mp3")
_AAC_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
_AAC_BITS_A_CHANNEL = 96_000


class VideoEncoder:
    """Writes upright frames with their time stamps, as 8-bit H.264 or, if `deep`, 10-bit HEVC."""

    def __init__(
        self, file: OutputContainer, clip: Clip, size: tuple[int, int], mute: bool, deep: bool
    ) -> None:
        self.file, self.clip, self.size = file, clip, size
        self.notes: list[str] = []
        self.frames, self._is_srgb = 0, False
        self.shift = round(clip.start / clip.time_base) if clip.has_running_clock else 0
        rate = clip.picture.average_rate or clip.picture.guessed_rate
        options = {"crf": str(_QUALITY), "preset": "veryfast", "g": str(_KEY_FRAME_EVERY)}
        self.deep, self._layout = deep, "yuv420p10le" if deep else "yuv420p"
        if deep:
            options["x265-params"] = "log-level=none:info=0"
        encoder: Any = "libx265" if deep else "libx264"
        self.picture = file.add_stream(encoder, rate, options, time_base=clip.time_base)
        self.picture.pix_fmt = self._layout
        self.picture.codec_context.codec_tag = "hvc1" if deep else "avc1"
        self.picture.width, self.picture.height = size
        self.picture.thread_type = "AUTO"
        self._sieve = Sieve("hevc" if deep else "h264")
        self._lengths: dict[int, int] = {}
        self._early_sound: list[av.Packet[Any]] = []
        self._sounds = {
            source.index: sound_track(file, source, clip, self.notes, _PORTABLE_SOUND)
            for source in ([] if mute else clip.sounds)
        }

    def planes(self, frame: ClipFrame, image: Image.Image | None = None) -> list[Plane]:
        """Return the frame's Y, U and V as they will be written, or those of an sRGB stand-in."""
        # In 8 bits, PQ would show bands.
        self._is_srgb = image is not None or (frame.stored.color_trc == PQ and not self.deep)
        if not self._is_srgb:
            matrix = {} if frame.stored.colorspace == _BT2020 else {"dst_colorspace": "ITU709"}
            return frame.display.convert(
                frame.stored, self.size, self._layout, dst_color_range="MPEG", **matrix
            )
        pixels = av.VideoFrame.from_ndarray(np.asarray(image or frame.image()), "rgb24")
        converted = pixels.reformat(
            *self.size, "yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
        )
        return [plane.copy() for plane in planes_of(converted)]

    def write(self, frame: ClipFrame, planes: list[Plane]) -> None:
        if not self.frames:
            self._describe(frame)
        # A new frame, since the encoder would pass on what is attached to a decoded one.
        new = av.VideoFrame(*self.size, self._layout)
        for target, plane in zip(planes_of(new), planes, strict=True):
            target[:] = plane
        new.pts, new.time_base = frame.stamp - self.shift, self.clip.time_base
        self._lengths[new.pts] = frame.stored.duration
        self._mux(self.picture.encode(new))
        self.frames += 1
        while self._early_sound:
            self.write_sound(self._early_sound.pop(0))

    def write_sound(self, packet: "av.Packet[Any]") -> None:
        if not self.frames:
            self._early_sound.append(packet)  # The header waits for the first frame's colours.
        elif track := self._sounds.get(packet.stream_index):
            track.write(packet)

    def finish(self) -> None:
        self._mux(self.picture.encode(None))
        for track in self._sounds.values():
            track.flush()

    def _mux(self, packets: "list[av.Packet[Any]]") -> None:
        for packet in packets:
            packet.duration = self._lengths.pop(packet.pts or 0, 0)
            # x264 signs its first frame.
            sifted = with_data(packet, self._sieve.packet(bytes(packet)))
            sifted.stream = self.picture
            self.file.mux_one(sifted)

    def _describe(self, first: ClipFrame) -> None:
        stored, context = first.stored, self.picture.codec_context
        matrix, primaries, transfer = stored.colorspace, stored.color_primaries, stored.color_trc
        if self._is_srgb:
            matrix, primaries, transfer = BT709, BT709, SRGB if transfer in (PQ, SRGB) else BT709
        context.color_range = _LIMITED_RANGE
        context.colorspace = _BT2020 if matrix == _BT2020 else BT709
        context.color_primaries = primaries if primaries not in (0, UNSPECIFIED) else BT709
        context.color_trc = transfer if transfer not in (0, UNSPECIFIED) else BT709
        self.notes += _differences(first, self.deep, self._is_srgb)


def sound_track(
    file: OutputContainer,
    source: AudioStream,
    clip: Clip,
    notes: list[str],
    codecs: Sequence[str] | None = None,
) -> "CopiedTrack | _ConvertedSound":
    """Add a track that copies the sound, or converts it if it is trimmed or not among `codecs`."""
    if clip.is_trimmed(source):
        notes.append("the sound was encoded again, to drop what had been trimmed off")
    elif codecs and source.codec_context.codec.canonical_name not in codecs:
        notes.append(f"the sound was converted from {source.name} to AAC")
    else:
        return CopiedTrack(file, source, clip)
    return _ConvertedSound(file, source, clip)


class _ConvertedSound:
    def __init__(self, file: OutputContainer, source: AudioStream, clip: Clip) -> None:
        self.file, self.source, self.clip = file, source, clip
        rate = source.sample_rate if source.sample_rate in _AAC_RATES else _AAC_RATES[-1]
        channels = min(source.channels, 2)
        self.stream = file.add_stream("aac", rate, layout="mono" if channels == 1 else "stereo")
        self.stream.bit_rate = min(_AAC_BITS_A_CHANNEL, 4 * rate) * channels
        self.stream.codec_context.flags |= av.codec.context.Flags.bitexact
        self.graph: av.filter.Graph | None = None
        self.shift = clip.start if clip.has_running_clock else 0

    def write(self, packet: "av.Packet[Any]") -> None:
        for frame in _decode_sound(self.clip, packet) or ():
            if frame.pts is not None:
                frame.pts -= round(self.shift / (self.source.time_base or 1))
            if self.clip.is_shown(frame.pts or 0):
                self._encode(frame)

    def flush(self) -> None:
        if self.graph:
            self._encode(None)
        self.file.mux(self.stream.encode(None))

    def _encode(self, frame: av.AudioFrame | None) -> None:
        if self.graph is None:
            self.graph = graph = av.filter.Graph()
            # `async` fills gaps with silence, which keeps what follows them in step.
            steady = graph.add("aresample", f"{self.stream.sample_rate}:async=1")
            source = graph.add_abuffer(template=self.source)
            graph.link_nodes(source, steady, graph.add("abuffersink")).configure()
        self.graph.push(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                self.file.mux(self.stream.encode(self.graph.pull()))  # type: ignore[arg-type]


@contextmanager
def encoding(
    target: Path, clip: Clip, size: tuple[int, int], mute: bool, deep: bool
) -> Iterator[VideoEncoder]:
    """Open an MP4 for new frames. `size` is made even, as the encoders need."""
    width, height = (max(2, side - side % 2) for side in size)
    with new_video(target, Container.MP4, clip, movflags="+faststart") as file:
        encoder = VideoEncoder(file, clip, (width, height), mute, deep)
        yield encoder
        encoder.finish()


def _differences(first: ClipFrame, deep: bool, is_srgb: bool) -> Iterator[str]:
    stored = first.stored
    if deep:
        yield "it is 10-bit HEVC in MP4"
    elif is_srgb and stored.color_trc in (PQ, HLG):
        yield "HDR became ordinary video, so its highlights are less bright"
    elif stored.color_trc == HLG:
        yield "it is still HDR (HLG), in 8 bits so that browsers play it"
    elif stored.format.components[0].bits > 8:
        yield "colour depth was reduced to 8 bits"
    if "DOVI_RPU_BUFFER" in stored.side_data:
        yield "Dolby Vision's adjustments were dropped"
    if "SPHERICAL" in stored.side_data or "STEREO3D" in stored.side_data:
        yield "it is no longer marked as 360° or stereo video, so players show it flat"
    if stored.format.components[-1].is_alpha:
        yield "its transparency was dropped"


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
        if isinstance(self.source, AudioStream) and _decode_sound(self.clip, packet) is None:
            return
        self._waiting.append(packet)
        if not packet.is_discard and (self.count or len(self._waiting) >= _READ_AHEAD):
            self.flush()

    def flush(self) -> None:
        """Write the waiting packets, but for any at the end that players skip."""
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


def _decode_sound(clip: Clip, packet: "av.Packet[Any]") -> list[Any] | None:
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
