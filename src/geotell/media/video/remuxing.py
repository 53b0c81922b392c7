"""Copies a video's coded picture and sound, and nothing else, into a new container."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import av

from geotell.media.video.clip import Clip, check_length, false_length, open_clip
from geotell.media.video.formats import MADE_OF_BOXES, Container, transport_packet_size
from geotell.media.video.frames import decode
from geotell.media.video.layout import mapped, nested, track_descriptions
from geotell.media.video.units import Sieve
from geotell.media.video.writing import (
    MUXERS,
    CopiedTrack,
    check_holds_nothing_else,
    failed_check,
    movie_timescale,
    new_video,
    with_data,
)
from geotell.support.errors import PhotoError

_EDIT_BYTES = 12
_DOLBY_VISION_BOX = re.compile(rb"\0\0\0\x20dv[cv]C")
_TAGS_TO_KEEP = ("hvc1", "dvh1")
"""Apple's players refuse HEVC under FFmpeg's usual tag."""


@dataclass(frozen=True)
class Remuxed:
    container: Container
    size: tuple[int, int]
    frames: int
    seconds: float
    notes: list[str]


def container_for(clip: Clip) -> Container:
    """The clip's own kind if FFmpeg can put these tracks in one, or else one that takes them."""
    own = clip.container
    if own is Container.MOV and any(map(_DOLBY_VISION_BOX.search, track_descriptions(clip.path))):
        own = Container.MP4  # FFmpeg marks Dolby Vision in no MOV.
    for container in (own, Container.MOV, Container.MKV):
        if container in MUXERS and _takes_tracks(container, clip):
            return container
    raise _needs_encoding(clip)


def remux(clip: Clip, target: Path, mute: bool, on_bytes: Callable[[int], None]) -> Remuxed:
    """Writes the copy and checks it. `on_bytes` is told how far the original has been read."""
    sieve = Sieve(clip.codec)
    if not sieve.knows_codec:
        raise _needs_encoding(clip)
    container, sources = container_for(clip), [clip.picture, *([] if mute else clip.sounds)]
    frames, hidden, end = 0, 0, 0.0
    with new_video(target, container, clip, **_layout_options(clip)) as file:
        tracks = {source.index: CopiedTrack(file, source, clip) for source in sources}
        picture = tracks[clip.picture.index]
        _describe_picture(picture, clip, sieve, container)
        for packet in clip.packets(sources):
            track = tracks[packet.stream_index]
            if track is picture:
                on_bytes(packet.pos or 0)
                frames += not packet.is_discard
                hidden += packet.is_discard and not frames
                if not packet.is_discard:
                    last = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                    end = max(end, clip.seconds_at(last))
                    check_length(end)
                packet = _sifted(packet, sieve)
            if packet.size:
                track.write(packet)
        for track in tracks.values():
            track.flush()
    if not frames:
        raise PhotoError("the file holds no picture: its video track is empty")
    if picture.count > frames + hidden:
        _end_picture_with_original(target, clip)
    check_holds_nothing_else(target)
    size = _check_plays(target, picture.count, len(sources) - 1)
    notes = list(_notes(clip, container, end, hidden))
    return Remuxed(container, size, frames, end, notes)


def _takes_tracks(container: Container, clip: Clip) -> bool:
    try:
        with av.open(BytesIO(), "w", MUXERS[container]) as trial:
            for stream in (clip.picture, *clip.sounds):
                trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


def _layout_options(clip: Clip) -> dict[str, str]:
    if clip.container is not Container.MTS:
        return {}
    with mapped(clip.path) as data:
        return {"mpegts_m2ts_mode": str(int(transport_packet_size(data[:1000]) == 192))}


def _describe_picture(track: CopiedTrack, clip: Clip, sieve: Sieve, container: Container) -> None:
    context: Any = track.stream.codec_context
    context.extradata = sieve.header(context.extradata or b"") or None
    if rate := clip.picture.average_rate:
        context.framerate = rate
    if shape := clip.picture.sample_aspect_ratio:
        context.sample_aspect_ratio = shape
    if container in MADE_OF_BOXES and clip.codec == "hevc":
        context.codec_tag = (
            clip.picture.codec_tag if clip.picture.codec_tag in _TAGS_TO_KEEP else "hev1"
        )


def _sifted(packet: "av.Packet[Any]", sieve: Sieve) -> "av.Packet[Any]":
    data = memoryview(packet)
    kept = sieve.packet(data)
    sieve.caught.clear()
    return packet if kept is data else with_data(packet, kept)


def _end_picture_with_original(copy: Path, clip: Clip) -> None:
    """The last frames shown can be built on later ones, which FFmpeg's edit list would show too."""
    with mapped(copy) as data:
        edit_lists = nested(data, b"moov/trak/edts/elst")
        if not edit_lists or data[edit_lists[0].start] != 0 or not clip.picture.duration:
            return
    length = round(clip.picture.duration * clip.time_base * movie_timescale(clip))
    with copy.open("r+b") as file:
        file.seek(edit_lists[0].end - _EDIT_BYTES)
        file.write(min(length, 2**32 - 1).to_bytes(4))


def _check_plays(copy: Path, packets: int, sounds: int) -> tuple[int, int]:
    """Gives the upright size."""
    with open_clip(copy) as clip:
        if len(clip.sounds) != sounds:
            raise failed_check("its sound is missing")
        if clip.container in MADE_OF_BOXES and clip.picture.frames != packets:
            raise failed_check("frames are missing from it")
        clip.picture.thread_type = "SLICE"
        return next(decode(clip)).size


def _notes(clip: Clip, container: Container, seconds: float, hidden: int) -> Iterator[str]:
    if container is not clip.container:
        yield f"{clip.container} became {container}"
    if warning := false_length(clip.stated_seconds, seconds):
        yield warning
    if hidden:
        yield (
            f"{hidden} frames that were trimmed off its start are still in the file, unshown, "
            "since later frames are built on them; --level text removes them"
        )


def _needs_encoding(clip: Clip) -> PhotoError:
    return PhotoError(
        f"geotell cannot clean {clip.codec} in {clip.container} without encoding it again; "
        "use --level text"
    )
