"""Says what one video gives away: in the file, beside it, in its picture and in its sound."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from geotell.audit.findings import Finding, Kind, quoted, worst_first
from geotell.audit.video_metadata import contents_findings
from geotell.audit.words import findings_in_words
from geotell.geo.point import Point
from geotell.masking.video.tracks import Track, follow
from geotell.media.video.clip import Clip, clock, open_clip
from geotell.media.video.contents import read_contents, subtitles_beside
from geotell.media.video.frames import (
    ClipFrame,
    Timeline,
    decode,
    frames_at,
    is_cropped,
    read_timeline,
)
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress, silent

_TASK = "reading a video"
_MOST_LOOKS = 60
_LOOK_EVERY_SECONDS = 1.0
_MOST_STRETCHES = 4


@dataclass(frozen=True)
class VideoAudit:
    findings: Sequence[Finding]
    """Worst first."""
    position: Point | None = None
    size: tuple[int, int] | None = None
    """Upright. None if the picture could not be looked at."""
    seconds: float | None = None
    error: str | None = None
    """Why the audit is incomplete."""


def audit_video(
    path: Path | str, *, writing: bool = True, progress: Progress = silent
) -> VideoAudit:
    """A damaged file gives what can still be read, and an `error`.

    Without `writing`, the picture is not searched, which takes nearly all of the time. To cancel,
    raise from `progress`.
    """
    path = Path(path)
    contents = read_contents(path)
    findings, position = list(contents_findings(contents)), contents.position
    for sidecar, beside in subtitles_beside(path):
        detail = "subtitles that may be shared along with the video"
        findings += [Finding(Kind.SIDECAR, sidecar.name, detail), *contents_findings(beside)]
        position = position or beside.position
    try:
        timeline = read_timeline(path)
        with open_clip(path) as clip:
            size = next(decode(clip)).size
            findings += _in_tracks_played(clip, timeline)
        if writing:
            findings += _writing(path, timeline, progress)
    except PhotoError as error:
        return VideoAudit(worst_first(findings), position, error=str(error))
    return VideoAudit(worst_first(findings), position, size, timeline.seconds, contents.error)


def _in_tracks_played(clip: Clip, timeline: Timeline) -> Iterator[Finding]:
    if clip.sounds:
        detail = "voices and announcements can tell the place, and geotell does not listen to them"
        yield Finding(Kind.SOUND, "sound track", detail)
    if any(map(clip.is_trimmed, clip.sounds)):
        yield Finding(Kind.SOUND, "trimmed off", "sound that an editor can bring back")
    if is_cropped(clip):
        yield Finding(Kind.EMBEDDED_IMAGE, "cropped off", "a border that an editor can bring back")
    if clip.has_second_view:
        yield Finding(
            Kind.EMBEDDED_VIDEO, "second view", "the other eye's picture in spatial video"
        )
    if timeline.trimmed_frames:
        frames = f"{timeline.trimmed_frames:,} frame{'s' * (timeline.trimmed_frames > 1)}"
        detail = f"{frames} that players skip, and that an editor can bring back"
        yield Finding(Kind.EMBEDDED_IMAGE, "trimmed off", detail)
    if timeline.warning:
        yield Finding(Kind.METADATA, "header", timeline.warning)


def _writing(path: Path, timeline: Timeline, progress: Progress) -> Iterator[Finding]:
    from geotell.masking.text.detection import detect

    times = timeline.times
    is_long = timeline.seconds > _MOST_LOOKS * _LOOK_EVERY_SECONDS and len(times) > _MOST_LOOKS
    if is_long:
        times = times[np.linspace(0, len(times) - 1, _MOST_LOOKS).astype(int)]
        detail = (
            f"only {_MOST_LOOKS} frames were searched for writing, one every "
            f"{timeline.seconds / _MOST_LOOKS:.0f} s; protect searches all of it"
        )
        yield Finding(Kind.METADATA, "picture", detail)

    def frames() -> Iterator[ClipFrame]:
        with open_clip(path) as clip:
            for frame in frames_at(path, timeline, times) if is_long else decode(clip):
                done = min(int(np.searchsorted(times, frame.seconds)), len(times) - 1)
                progress(_TASK, done, len(times), path.name)
                yield frame

    tracked = follow(frames(), partial(detect, read=True), _LOOK_EVERY_SECONDS)
    tracks = {track: None for frame in tracked for track, _ in frame.regions}
    progress(_TASK, len(times), len(times), path.name)
    yield from _in_tracks(sorted(tracks, key=lambda track: track.start))


def _in_tracks(tracks: Sequence[Track]) -> Iterator[Finding]:
    """The same words are told once, however often they were found, and so is each place."""
    alike: dict[tuple[str, str], list[Track]] = {}
    for track in tracks:
        if track.region.kind in (Kind.TEXT, Kind.CODE):
            words = "".join(filter(str.isalnum, _reading(track.readings).casefold()))
            alike.setdefault((track.region.kind, words), []).append(track)
    told: set[object] = set()
    for (kind, words), same in alike.items():
        stretches = _stretches(same)
        where, seconds = f"picture at {_in_words(stretches)}", (stretches[0][0], stretches[-1][1])
        reading = _reading(same[0].readings)
        region = replace(same[0].region, text=reading if words else None)
        detail = quoted(reading) if words else _unread(kind, len(same))
        yield Finding(Kind(kind), where, detail, region=region, seconds=seconds)
        for text in dict.fromkeys(text for track in same for text in track.readings):
            for finding in findings_in_words(text, where, region):
                # A dashcam's coordinates change with every look.
                point = finding.point
                fact = (round(point.lat, 2), round(point.lon, 2)) if point else finding.detail
                if fact not in told:
                    told.add(fact)
                    yield replace(finding, seconds=seconds)


def _reading(readings: Counter[str]) -> str:
    return max(readings, key=lambda text: readings[text] * len(text), default="")


def _unread(kind: str, count: int) -> str:
    if kind == Kind.CODE:
        return "a damaged code, which another scanner may still read"
    places = f", here and in {count - 1:,} more place{'s' * (count > 2)}" * (count > 1)
    return f"may be writing, which geotell cannot read{places}"


def _stretches(tracks: Sequence[Track]) -> list[tuple[float, float]]:
    stretches: list[tuple[float, float]] = []
    for start, end in sorted(track.seconds for track in tracks):
        if stretches and start <= stretches[-1][1] + _LOOK_EVERY_SECONDS / 2:
            start, earlier_end = stretches.pop()
            end = max(end, earlier_end)
        stretches.append((start, end))
    return stretches


def _in_words(stretches: Sequence[tuple[float, float]]) -> str:
    told = ["–".join(dict.fromkeys(map(clock, stretch))) for stretch in stretches]
    return ", ".join(told[:_MOST_STRETCHES]) + " and later" * (len(told) > _MOST_STRETCHES)
