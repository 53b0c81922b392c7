"""Writes a protected copy of one video, from a path to a path."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotell.detection.regions import Region, whole_box
from geotell.media.video.clip import Clip, open_clip
from geotell.media.video.formats import MEDIA_TYPES, VIDEO_SUFFIXES, Container
from geotell.media.video.remuxing import container_for, remux
from geotell.protect.edits import Action, BoxEdit
from geotell.protect.options import Level, ProtectOptions
from geotell.support.errors import PhotoError
from geotell.support.files import replacing
from geotell.support.progress import Progress, silent

if TYPE_CHECKING:
    from geotell.detection.tracks import Track

SOUND_NOTE = "the sound was kept, and voices or announcements can tell the place; --mute drops it"
_USUAL = ProtectOptions()
_MEGABYTE = 10**6


@dataclass(frozen=True)
class VideoCopy:
    """A new file that has been read again and found clean."""

    format: Container
    size: tuple[int, int]
    frames: int
    seconds: float
    has_sound: bool
    tracks: "Sequence[Track]" = field(default=(), repr=False)
    masked_share: float = 0.0
    """The mean over the frames."""
    masks_opaque: bool | None = None
    """None without masks, and False for blur and pixelation."""
    notes: Sequence[str] = ()
    kept_share: None = None
    """The subject level, which gives a photo this figure, takes no videos."""

    @property
    def regions(self) -> list[Region]:
        """Each mask once, where it was when it was found."""
        return [track.region for track in self.tracks]

    @property
    def suffix(self) -> str:
        return VIDEO_SUFFIXES[self.format][0]

    @property
    def media_type(self) -> str:
        return MEDIA_TYPES[self.format]

    def to_json(self) -> dict[str, Any]:
        """The fields that a video has beyond a photo's, and its masks with their times."""
        masks = [
            {"kind": track.region.kind, "box": whole_box(track.region), "seconds": track.seconds}
            for track in self.tracks
        ]
        seconds = round(self.seconds, 3)
        return {"masks": masks, "seconds": seconds, "frames": self.frames, "sound": self.has_sound}


def copy_format(
    source: Path | str,
    options: ProtectOptions = _USUAL,
    edits: Sequence[BoxEdit] = (),
    regions: Sequence[Region] = (),
) -> Container:
    """What `protect_video` will write. Raises a PhotoError for a video that it would refuse."""
    _check_level(options.level)
    with open_clip(source) as clip:
        return Container.MP4 if _has_masks(options, edits, regions) else container_for(clip)


def protect_video(
    source: Path | str,
    target: Path | str,
    options: ProtectOptions = _USUAL,
    *,
    edits: Sequence[BoxEdit] = (),
    regions: Sequence[Region] = (),
    progress: Progress = silent,
) -> VideoCopy:
    """`target` appears only when the copy is whole and has passed its check.

    `edits` are the boxes that apply to this video, and `regions` are masked in every frame.
    Raises a PhotoError for the video, and an OSError if the copy cannot be written. To cancel,
    raise from `progress`.
    """
    source, target = Path(source), Path(target)
    _check_level(options.level)
    with open_clip(source) as clip:
        if target.exists() and target.samefile(source):
            raise PhotoError("its copy would take the place of the original")
        with replacing(target) as scratch:
            if _has_masks(options, edits, regions):
                copy = _masked(clip, scratch, options, edits, regions, progress)
            else:
                copy = _copied(clip, scratch, options.mute, progress)
        return replace(
            copy, notes=[*copy.notes, *_tracks_dropped(clip), *[SOUND_NOTE] * copy.has_sound]
        )


def _check_level(level: Level) -> None:
    if level not in (Level.METADATA, Level.TEXT):
        raise PhotoError(
            f"it is a video, and --level {level} is for photos; use --level text, with "
            "--hide people,vehicles and --mute if you wish, or share a single frame"
        )


def _has_masks(
    options: ProtectOptions, edits: Sequence[BoxEdit], regions: Sequence[Region]
) -> bool:
    has_boxes = any(edit.action is Action.ADD for edit in edits)
    return options.level is Level.TEXT or has_boxes or bool(options.hide or regions)


def _copied(clip: Clip, target: Path, mute: bool, progress: Progress) -> VideoCopy:
    total, shown = (clip.file.size or 0) // _MEGABYTE + 1, -1

    def report(bytes_read: int) -> None:
        nonlocal shown
        if bytes_read // _MEGABYTE > shown:
            shown = bytes_read // _MEGABYTE
            progress("copying a video (MB)", shown, total, clip.path.name)

    copy = remux(clip, target, mute, report)
    report(total * _MEGABYTE)
    has_sound = bool(clip.sounds) and not mute
    return VideoCopy(
        copy.container, copy.size, copy.frames, copy.seconds, has_sound, notes=copy.notes
    )


def _masked(
    clip: Clip,
    target: Path,
    options: ProtectOptions,
    edits: Sequence[BoxEdit],
    regions: Sequence[Region],
    progress: Progress,
) -> VideoCopy:
    from geotell.protect.video_masking import VideoMasker

    masker = VideoMasker(clip, options, edits, regions)
    encoder = masker.write(target, progress)
    return VideoCopy(
        Container.MP4,
        encoder.size,
        encoder.frames,
        masker.timeline.seconds,
        bool(clip.sounds) and not options.mute,
        sorted(masker.tracks, key=lambda track: track.start),
        masker.masked_frames / encoder.frames,
        options.style.is_opaque if masker.tracks else None,
        [*masker.notes(encoder.size), *encoder.notes],
    )


def _tracks_dropped(clip: Clip) -> list[str]:
    """Those that the owner would miss."""
    streams = clip.file.streams
    dropped = {
        "its subtitles were dropped": bool(streams.subtitles),
        "only one of its picture tracks was kept": clip.moving_pictures > 1,
        "a sound track that geotell cannot read was dropped": len(streams.audio) > len(clip.sounds),
    }
    return [note for note, applies in dropped.items() if applies]
