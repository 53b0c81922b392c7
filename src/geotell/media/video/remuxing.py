"""Copies a video's coded picture and sound, and nothing else, into a new container."""

import re
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import av

from geotell.media.video.clip import Clip, check_length, false_length, open_clip
from geotell.media.video.encoding import (
    MUXERS,
    CopiedTrack,
    check_holds_nothing_else,
    failed_check,
    new_video,
    sound_track,
    with_data,
)
from geotell.media.video.formats import MADE_OF_BOXES, Container, transport_packet_size
from geotell.media.video.frames import decode, is_cropped
from geotell.media.video.layout import mapped
from geotell.media.video.units import Sieve

_DOLBY_VISION_BOX = re.compile(rb"\0\0\0\x20dv[cv]C")
_TAGS_TO_KEEP = ("hvc1", "dvh1")
"""Apple's players refuse HEVC under FFmpeg's usual tag."""


class Remuxed(NamedTuple):
    size: tuple[int, int]
    frames: int
    seconds: float
    notes: list[str]


def reason_to_encode(path: Path) -> str | None:
    """Say why the coded picture cannot simply be copied, or return None if it can."""
    with open_clip(path) as clip:
        clip.picture.thread_type = "SLICE"
        next(decode(clip))
        reasons = {
            "to drop the frames that had been trimmed off": clip.is_trimmed(clip.picture),
            "to drop the border that had been cropped off": is_cropped(clip),
            "since its two views cannot be cleaned as they are": clip.has_second_view,
            f"since geotell cannot clean {clip.codec} in {clip.container} as it is": (
                not Sieve(clip.codec).knows_codec or not container_for(clip)
            ),
        }
    return next((reason for reason, holds in reasons.items() if holds), None)


def container_for(clip: Clip) -> Container | None:
    """Return the clip's own kind if FFmpeg can put these tracks in one, or else another."""
    choices = [clip.container, Container.MOV, Container.MKV]
    if _DOLBY_VISION_BOX.search(clip.descriptions.get(clip.picture.index, b"")):
        choices.insert(0, Container.MP4)  # FFmpeg marks Dolby Vision in no MOV.
    shapes = clip.picture.sample_aspect_ratio, clip.picture.codec_context.sample_aspect_ratio
    if (shapes[0] or 1) != (shapes[1] or 1):
        # Only the container states the pixels' shape, and PyAV can write that in no other kind.
        choices = [kind for kind in (clip.container, *MADE_OF_BOXES[:2]) if kind in MADE_OF_BOXES]
    return next((kind for kind in choices if kind in MUXERS and _takes_tracks(kind, clip)), None)


def remux(
    clip: Clip, target: Path, container: Container, mute: bool, on_bytes: Callable[[int], None]
) -> Remuxed:
    """Write the copy and check it. `on_bytes` is told how far the original has been read."""
    sieve, sounds, end = Sieve(clip.codec), [] if mute else clip.sounds, 0.0
    notes = [f"{clip.container} became {container}"] * (container is not clip.container)
    with new_video(target, container, clip, **_layout_options(clip)) as file:
        picture = CopiedTrack(file, clip.picture, clip)
        _describe_picture(picture, clip, sieve, container)
        tracks = {sound.index: sound_track(file, sound, clip, notes) for sound in sounds}
        for packet in clip.packets([clip.picture, *sounds]):
            if packet.stream is not clip.picture:
                tracks[packet.stream_index].write(packet)
                continue
            on_bytes(packet.pos or 0)
            sifted = _sifted(packet, sieve)
            if sifted is None:
                clip.lose(packet)
            elif not packet.is_discard:
                last = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                check_length(end := max(end, clip.seconds_at(last)))
                picture.write(sifted)
        for track in (picture, *tracks.values()):
            track.flush()
    check_holds_nothing_else(target)
    size = _check_plays(target, picture.count, len(sounds))
    notes += list(clip.losses(end)) or filter(None, [false_length(clip.stated_seconds, end)])
    return Remuxed(size, picture.count, end, notes)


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


def _sifted(packet: "av.Packet[Any]", sieve: Sieve) -> "av.Packet[Any] | None":
    """Return the packet with only what draws the picture, or None if nothing in it does."""
    data = memoryview(packet)
    kept = sieve.packet(data)
    sieve.caught.clear()
    if not any(kept):
        return None
    return packet if kept is data else with_data(packet, kept)


def _check_plays(copy: Path, packets: int, sounds: int) -> tuple[int, int]:
    """Check that the copy has its tracks and frames, and return its upright size."""
    with open_clip(copy) as clip:
        if len(clip.sounds) != sounds:
            raise failed_check("its sound is missing")
        if clip.container in MADE_OF_BOXES and clip.picture.frames != packets:
            raise failed_check("frames are missing from it")
        clip.picture.thread_type = "SLICE"
        return next(decode(clip)).size
