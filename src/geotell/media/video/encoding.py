"""Writes changed frames, with the original's sound, as an MP4 that any browser or phone plays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import OutputContainer

from geotell.media.video.clip import Clip
from geotell.media.video.formats import Container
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
from geotell.media.video.writing import CopiedTrack, decode_sound, new_video, with_data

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
        self.frames = 0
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

    def planes(self, frame: ClipFrame) -> list[Plane]:
        """The frame as it will be written: brightness, then two half-size planes of colour."""
        if self.deep or frame.stored.color_trc != PQ:
            matrix = {} if frame.stored.colorspace == _BT2020 else {"dst_colorspace": "ITU709"}
            return frame.display.convert(
                frame.stored, self.size, self._layout, dst_color_range="MPEG", **matrix
            )
        # In 8 bits, PQ would show bands.
        ordinary = av.VideoFrame.from_ndarray(np.asarray(frame.image(self.size)), "rgb24")
        converted = ordinary.reformat(
            format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG"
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
        is_pq = stored.color_trc == PQ and not self.deep
        context.color_range = _LIMITED_RANGE
        context.colorspace = _BT2020 if stored.colorspace == _BT2020 and not is_pq else BT709
        primaries, transfer = (BT709, SRGB) if is_pq else (stored.color_primaries, stored.color_trc)
        context.color_primaries = primaries if primaries not in (0, UNSPECIFIED) else BT709
        context.color_trc = transfer if transfer not in (0, UNSPECIFIED) else BT709
        self.notes += _differences(first, self.deep)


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
        for frame in decode_sound(self.clip, packet) or ():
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
    target: Path, clip: Clip, size: tuple[int, int], mute: bool, deep: bool = False
) -> Iterator[VideoEncoder]:
    """`size` is made even, as H.264 needs."""
    width, height = (max(2, side - side % 2) for side in size)
    with new_video(target, Container.MP4, clip, movflags="+faststart") as file:
        encoder = VideoEncoder(file, clip, (width, height), mute, deep)
        yield encoder
        encoder.finish()


def _differences(first: ClipFrame, deep: bool) -> Iterator[str]:
    stored = first.stored
    if deep:
        yield "it is 10-bit HEVC in MP4"
    elif stored.color_trc == PQ:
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
