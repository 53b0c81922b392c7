"""Decodes a video's frames, and shows each as a player would: upright, and in true shape."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image, ImageCms

from geotell.media.photo.profiles import profile_for
from geotell.media.video.clip import Clip, check_frame_size, check_length, false_length, open_clip
from geotell.media.video.formats import MADE_OF_BOXES, Container
from geotell.support.errors import PhotoError

Plane = NDArray[Any]
"""Bytes, or 16-bit words for a frame of more than 8 bits."""

# Code points of ITU-T H.273.
BT709, UNSPECIFIED, SRGB, PQ, HLG = 1, 2, 13, 16, 18
_WIDE_PRIMARIES = (9, 12)
_LEAST_HD_HEIGHT = 720
_NO_FRAMES = "the video is damaged: none of its frames can be decoded"
_CANDIDATES = 5
_REACH_SECONDS = 0.5
_JUDGED_AT_SIDE = 640
_WORTH_A_SEEK_SECONDS = 3
_ROUNDING = 6e-4
_CODEC_PADDING = {"h264": 15, "hevc": 31}
"""The most pixels that an encoder adds to a side, to fill its last blocks."""


@dataclass(frozen=True)
class Timeline:
    """When the frames show. It is read from the packets, since a header's word may be false."""

    times: NDArray[np.float64]
    """In seconds, in order."""
    key_times: NDArray[np.float64]
    """Of the frames from which decoding can start."""
    seconds: float
    trimmed_frames: int
    """Still in the file, though an editor has told players to skip them."""
    warning: str | None


def read_timeline(path: Path | str) -> Timeline:
    times, key_times, end, end_of_all = [], [], 0.0, 0.0
    with open_clip(path) as clip:
        for packet in clip.packets([clip.picture, *clip.sounds]):
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is None:
                continue
            until = float((stamp + (packet.duration or 0)) * packet.time_base) - clip.start
            check_length(until)
            end_of_all = max(end_of_all, until)
            if packet.stream is not clip.picture:
                continue
            if packet.is_keyframe:
                key_times.append(clip.seconds_at(stamp))
            if not packet.is_discard and clip.is_shown(stamp):
                times.append(clip.seconds_at(stamp))
                end = max(end, until)
        warning = false_length(clip.stated_seconds, end_of_all)
        stored = max(clip.picture.frames, len(clip.picture.index_entries))
        trimmed = stored - len(times) if clip.container in MADE_OF_BOXES else 0
    if not times:
        raise PhotoError("the file holds no picture: its video track is empty")
    return Timeline(np.sort(times), np.sort(key_times), end, max(0, trimmed), warning)


class Display:
    """How a clip's stored frames are turned and stretched, as learnt from the first."""

    def __init__(self, clip: Clip, first: av.VideoFrame) -> None:
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (
            np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        )
        # A player puts the stored (x, y) at (ax + cy, bx + dy).
        self._is_sideways = abs(b) > abs(a)
        self._flips = (b < 0, c < 0) if self._is_sideways else (d < 0, a < 0)
        stretch = min(max(float(clip.picture.sample_aspect_ratio or 1), 0.25), 4)
        self.size = self._stored((round(first.width * stretch), first.height))
        """Upright, in square pixels."""
        self._converters: dict[object, VideoReformatter] = {}

    def convert(
        self, frame: av.VideoFrame, size: tuple[int, int], layout: str, **options: Any
    ) -> list[Plane]:
        """The planes of the frame, upright and `size` large, in FFmpeg's pixel format `layout`."""
        converter = self._converters.setdefault((size, layout), VideoReformatter())
        is_shrunk = size[0] < 0.7 * self.size[0]
        if frame.colorspace == UNSPECIFIED and min(self.size) >= _LEAST_HD_HEIGHT:
            options["src_colorspace"] = "ITU709"  # As players assume.
        converted = converter.reformat(
            frame,
            *self._stored(size),
            layout,
            interpolation="AREA" if is_shrunk else "BICUBIC",
            threads=1,
            **options,
        )
        planes = [converted.to_ndarray()] if layout == "rgb24" else planes_of(converted)
        return [self._upright(plane) for plane in planes]

    def _stored(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[1], size[0]) if self._is_sideways else size

    def _upright(self, plane: Plane) -> Plane:
        turned = plane.swapaxes(0, 1) if self._is_sideways else plane
        return np.flip(turned, tuple(axis for axis in (0, 1) if self._flips[axis])).copy()


@dataclass(frozen=True)
class ClipFrame:
    """One decoded frame. Its pixels are converted only when asked for."""

    stored: av.VideoFrame
    stamp: int
    """In the time base of the clip's picture."""
    seconds: float
    display: Display

    @property
    def size(self) -> tuple[int, int]:
        return self.display.size

    def grey(self, longest_side: int) -> Plane:
        zoom = min(1.0, longest_side / max(self.size))
        width, height = (max(2, round(side * zoom)) for side in self.size)
        return self.display.convert(self.stored, (width, height), "gray")[0]

    def image(self, size: tuple[int, int] | None = None) -> Image.Image:
        """Return the frame in sRGB. HLG is watchable as it is, so only its colours change."""
        image = Image.fromarray(self.display.convert(self.stored, size or self.size, "rgb24")[0])
        if self.stored.color_primaries in _WIDE_PRIMARIES:
            transfer = PQ if self.stored.color_trc == PQ else SRGB
            image = _to_srgb(self.stored.color_primaries, transfer).apply(image)
            image.info = {}
        return image


def is_cropped(clip: Clip) -> bool:
    """Whether the frames hold a border that players cut off. A frame must have been decoded."""
    context, padding = clip.picture.codec_context, _CODEC_PADDING.get(clip.codec)
    border = max(context.coded_width - context.width, context.coded_height - context.height)
    return bool(clip.crop) or (padding is not None and border > padding)


def planes_of(frame: av.VideoFrame) -> list[Plane]:
    """Return views of a planar frame's own memory."""
    kind = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    return [
        np.asarray(plane, np.uint8).view(kind).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]


def decode(
    clip: Clip,
    since: float = 0,
    on_sound: Callable[["av.Packet[Any]"], None] | None = None,
) -> Iterator[ClipFrame]:
    """Every frame, from the key frame at or before `since`. Time stamps only ever rise.

    `on_sound` is handed the sound's packets as they come.
    """
    if since:
        # A camcorder's file has no index, and a seek in it lands after the key frame.
        early = since - 2 * clip.has_running_clock
        clip.file.seek(round((early + clip.start) / clip.time_base), stream=clip.picture)
    display, stamp = None, None
    for frame in _as_played(clip, _decoded(clip, on_sound)):
        given = frame.pts
        display = display or Display(clip, frame)
        if stamp is None:
            stamp = given or 0
        else:
            stamp = stamp + (frame.duration or 1) if given is None else max(given, stamp + 1)
        yield ClipFrame(frame, stamp, clip.seconds_at(stamp), display)
    if display is None and not since:
        raise PhotoError(_NO_FRAMES)


def _decoded(
    clip: Clip, on_sound: Callable[["av.Packet[Any]"], None] | None
) -> Iterator[av.VideoFrame]:
    for packet in clip.packets([clip.picture, *(clip.sounds if on_sound else ())]):
        if packet.stream is clip.picture:
            yield from _frames_in(clip, packet)
        elif on_sound:
            on_sound(packet)
    yield from _frames_in(clip, None)


def _frames_in(clip: Clip, packet: "av.Packet[Any] | None") -> Iterator[av.VideoFrame]:
    try:
        frames = clip.picture.decode(packet)
    except av.FFmpegError:
        frames = []
        if packet:
            clip.lose(packet)
    for frame in frames:
        check_frame_size(frame.width, frame.height)
        # AVI stores no time of showing, so a frame shows when it leaves the decoder.
        frame.pts = frame.dts if clip.container is Container.AVI else frame.pts
        if clip.is_shown(frame.pts or 0):
            yield frame


def _as_played(clip: Clip, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """Deinterlace and crop the frames, and fit each into the first one's size, between bars."""
    first, is_interlaced = None, False

    def shape(frame: av.VideoFrame) -> tuple[int, int, str, bool]:
        nonlocal is_interlaced
        is_interlaced |= frame.interlaced_frame
        return frame.width, frame.height, frame.format.name, is_interlaced

    for (width, height, _, has_fields), run in groupby(frames, shape):
        first = first or (width, height)
        filters = [("bwdif", "mode=send_frame:deint=interlaced")] * has_fields
        if (width, height) != first:
            whole = "{}:{}".format(*first)
            filters += [("scale", f"{whole}:force_original_aspect_ratio=decrease")]
            filters += [("format", "yuv444p"), ("pad", f"{whole}:-1:-1")]
        if clip.crop:
            left, top, right, bottom = clip.crop
            filters += [("crop", f"iw-{left + right}:ih-{top + bottom}:{left}:{top}:exact=1")]
        yield from _filtered(clip, run, filters)


def _filtered(
    clip: Clip, frames: Iterator[av.VideoFrame], filters: list[tuple[str, str]]
) -> Iterator[av.VideoFrame]:
    if not filters:
        yield from frames
        return
    first, graph = next(frames), Graph()
    source = (
        f"video_size={first.width}x{first.height}:pix_fmt={first.format.name}"
        f":time_base={clip.time_base}:colorspace={first.colorspace}:range={first.color_range}"
    )
    # The deinterlacer counts time in fields, so the time base is set back.
    steps = [("buffer", source), *filters, ("settb", str(clip.time_base)), ("buffersink", None)]
    graph.link_nodes(*(graph.add(*step) for step in steps)).configure()
    for frame in chain([first], frames, [None]):
        graph.push(frame)
        with suppress(BlockingIOError, EOFError):
            while True:
                yield graph.vpull()


@cache
def _to_srgb(primaries: int, transfer: int) -> ImageCms.ImageCmsTransform:
    profile = BytesIO(profile_for(primaries, transfer) or b"")
    srgb = ImageCms.createProfile("sRGB")
    return ImageCms.buildTransform(profile, srgb, "RGB", "RGB", flags=ImageCms.Flags.NOCACHE)


@dataclass(frozen=True)
class Still:
    image: Image.Image
    """Upright, in sRGB, with no metadata."""
    seconds: float


def sharp_frames(path: Path | str, count: int) -> list[Still]:
    """The sharpest frame near the middle of each of `count` equal parts, in order of time.

    A video with fewer frames gives them all. The same file always gives the same frames.
    Raises a PhotoError.
    """
    timeline = read_timeline(path)
    part_at = {
        seconds: number
        for number, part in enumerate(np.array_split(timeline.times, count))
        for seconds in _candidates(part.tolist())
    }
    stills: dict[float, Still] = {}
    found = zip(part_at.values(), frames_at(path, timeline, part_at), strict=True)
    for _, part in groupby(found, key=lambda pair: pair[0]):
        best = max((frame for _, frame in part), key=_sharpness)
        stills[best.seconds] = Still(best.image(), best.seconds)
    return list(stills.values())


def stills_at(path: Path | str, times: Iterable[float]) -> list[Still]:
    """The frame that a player shows at each time, in order of time. Raises a PhotoError."""
    timeline = read_timeline(path)
    shown = np.searchsorted(timeline.times, np.sort(list(times)) + _ROUNDING) - 1
    frames = frames_at(path, timeline, timeline.times[np.maximum(shown, 0)])
    return [Still(frame.image(), frame.seconds) for frame in frames]


def frames_at(
    path: Path | str, timeline: Timeline, times: Iterable[float]
) -> Generator[ClipFrame, None, None]:
    """Yield for each of the rising times the first frame not before it, or else the last frame."""
    with open_clip(path) as clip:
        frames, frame = decode(clip), None
        for seconds in times:
            keys = timeline.key_times[timeline.key_times <= seconds]
            if len(keys) and keys[-1] > (frame.seconds if frame else 0) + _WORTH_A_SEEK_SECONDS:
                frames = decode(clip, since=keys[-1])
            while frame is None or frame.seconds < seconds - _ROUNDING:
                if (following := next(frames, None)) is None:
                    break
                frame = following
            if frame is None:
                raise PhotoError("the video is damaged: its frames cannot be decoded")
            yield frame


def _candidates(times: list[float]) -> list[float]:
    """Choose a few times from the middle half, so that neighbouring parts' frames stay apart."""
    inner = times[len(times) // 4 : len(times) - len(times) // 4]
    near = [seconds for seconds in inner if abs(seconds - inner[len(inner) // 2]) <= _REACH_SECONDS]
    return near[:: -(-len(near) // _CANDIDATES) or 1]


def _sharpness(frame: ClipFrame) -> int:
    """Motion blurs one direction only, so the weaker one counts."""
    grey = frame.grey(_JUDGED_AT_SIDE).astype(np.int64)
    return min(int(np.square(np.diff(grey, axis=axis)).sum()) for axis in (0, 1))
