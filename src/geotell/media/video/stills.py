"""Takes single frames out of a video, to show to a model or a person."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image

from geotell.media.video.clip import open_clip
from geotell.media.video.frames import ClipFrame, Timeline, decode, read_timeline
from geotell.support.errors import PhotoError

_CANDIDATES = 5
_REACH_SECONDS = 0.5
_JUDGED_AT_SIDE = 640
_WORTH_A_SEEK_SECONDS = 3
_ROUNDING = 6e-4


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
    """For each of the rising times, the first frame not before it, or else the last frame."""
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
    """From the middle half, so that the frames of neighbouring parts stay apart."""
    inner = times[len(times) // 4 : len(times) - len(times) // 4]
    near = [seconds for seconds in inner if abs(seconds - inner[len(inner) // 2]) <= _REACH_SECONDS]
    return near[:: -(-len(near) // _CANDIDATES) or 1]


def _sharpness(frame: ClipFrame) -> int:
    """Motion blurs one direction only, so the weaker one counts."""
    grey = frame.grey(_JUDGED_AT_SIDE).astype(np.int64)
    return min(int(np.square(np.diff(grey, axis=axis)).sum()) for axis in (0, 1))
