"""Writes a protected copy of one video, from a path to a path."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.options import Level
from geotell.masking.regions import Region
from geotell.media.video.clip import Clip, open_clip
from geotell.media.video.encoding import encoding
from geotell.media.video.formats import Container
from geotell.media.video.frames import decode, frames_at, read_timeline
from geotell.media.video.remuxing import container_for, reason_to_encode, remux
from geotell.media.video.writing import check_holds_nothing_else
from geotell.protect.options import ProtectOptions
from geotell.protect.video_results import VideoCopy, VideoMask
from geotell.support.errors import PhotoError
from geotell.support.files import replacing
from geotell.support.progress import Progress, silent

SOUND_NOTE = "the sound was kept, and voices or announcements can tell the place; --mute drops it"
_USUAL = ProtectOptions()
_MEGABYTE = 10**6


def copy_format(
    source: Path | str,
    options: ProtectOptions = _USUAL,
    edits: Sequence[BoxEdit] = (),
    regions: Sequence[Region] = (),
) -> Container:
    """What `protect_video` will write. Raises a PhotoError for a video that it would refuse."""
    _check_level(options.level)
    is_encoded = _has_masks(options, edits, regions) or reason_to_encode(Path(source))
    with open_clip(source) as clip:
        return Container.MP4 if is_encoded else container_for(clip) or Container.MP4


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
    Raises a PhotoError if there is no copy. To cancel, raise from `progress`.
    """
    source, target = Path(source), Path(target)
    _check_level(options.level)
    with open_clip(source) as clip:
        if target.exists() and target.samefile(source):
            raise PhotoError("its copy would take the place of the original")
        try:
            with replacing(target) as scratch:
                if _has_masks(options, edits, regions):
                    copy = _masked(clip, scratch, options, edits, regions, progress)
                elif reason := reason_to_encode(source):
                    copy = _encoded(clip, scratch, options.mute, reason, progress)
                else:
                    copy = _copied(clip, scratch, options.mute, progress)
        except OSError as error:
            raise PhotoError(f"the copy cannot be written: {error.strerror or error}") from error
        return replace(copy, notes=[*copy.notes, *_tracks_dropped(clip), *_remarks(copy, options)])


def _remarks(copy: VideoCopy, options: ProtectOptions) -> list[str]:
    is_large = bool(options.max_side and max(copy.size) > options.max_side)
    remarks = {
        SOUND_NOTE: copy.has_sound,
        "it was not shrunk, since --max-side is for photos": is_large,
        "no author was kept, since --keep-credit is for photos": options.keep_credit,
    }
    return [remark for remark, applies in remarks.items() if applies]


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

    copy = remux(clip, target, container_for(clip) or Container.MP4, mute, report)
    report(total * _MEGABYTE)
    has_sound = bool(clip.sounds) and not mute
    return VideoCopy(
        copy.container, copy.size, copy.frames, copy.seconds, has_sound, notes=copy.notes
    )


def _encoded(clip: Clip, target: Path, mute: bool, reason: str, progress: Progress) -> VideoCopy:
    timeline = read_timeline(clip.path)
    with closing(frames_at(clip.path, timeline, [0])) as frames:
        first = next(frames)
    is_deep = first.stored.format.components[0].bits > 8
    with encoding(target, clip, first.size, mute, is_deep) as encoder:
        for frame in decode(clip, on_sound=encoder.write_sound):
            progress("encoding a video", encoder.frames, len(timeline.times), clip.path.name)
            encoder.write(frame, encoder.planes(frame))
    check_holds_nothing_else(target)
    notes = [f"it was encoded again, {reason}", *encoder.notes, *clip.losses(timeline.seconds)]
    has_sound = bool(clip.sounds) and not mute
    return VideoCopy(
        Container.MP4, encoder.size, encoder.frames, timeline.seconds, has_sound, notes=notes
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
    tracks = sorted(masker.tracks, key=lambda track: track.start)
    return VideoCopy(
        Container.MP4,
        encoder.size,
        encoder.frames,
        masker.timeline.seconds,
        bool(clip.sounds) and not options.mute,
        [VideoMask(track.region, track.seconds) for track in tracks],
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
        "a sound track that is switched off, or cannot be decoded, was dropped": len(streams.audio)
        > len(clip.sounds),
    }
    return [note for note, applies in dropped.items() if applies]
