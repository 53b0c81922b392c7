"""Write a protected copy of one video, from a path to a path."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from geotell.masking.edits import Action, BoxEdit
from geotell.masking.options import Level, MaskOptions, NamedBackdrop
from geotell.media.video.clip import Clip, open_clip
from geotell.media.video.formats import Container
from geotell.media.video.frames import Still, stills_at
from geotell.media.video.remuxing import container_for, reason_to_encode, remux
from geotell.protect.options import ProtectOptions
from geotell.protect.results import Copy
from geotell.support.errors import PhotoError
from geotell.support.files import replacing
from geotell.support.progress import Progress, silent

_MEGABYTE = 10**6


def copy_format(
    source: Path | str, options: ProtectOptions, edits: Sequence[BoxEdit] = ()
) -> Container:
    """Return what `protect_video` will write, or raise a PhotoError if it cannot open the video."""
    is_encoded = _changes_picture(options, edits) or reason_to_encode(Path(source))
    with open_clip(source) as clip:
        return Container.MP4 if is_encoded else container_for(clip) or Container.MP4


def protect_video(
    source: Path | str,
    target: Path | str,
    options: ProtectOptions,
    *,
    edits: Sequence[BoxEdit] = (),
    progress: Progress = silent,
) -> Copy:
    """Write the copy. `target` appears only when it is whole and has passed its check.

    `edits` are the boxes that apply to this video.
    Raises a PhotoError if there is no copy. To cancel, raise from `progress`.
    """
    source, target = Path(source), Path(target)
    if options.backdrop is NamedBackdrop.TRANSPARENT:
        raise PhotoError("a video's copy has no transparency; to key it out, use --backdrop lime")
    is_changed = _changes_picture(options, edits)
    reason = None if is_changed else reason_to_encode(source)
    with open_clip(source) as clip:
        if target.exists() and target.samefile(source):
            raise PhotoError("its copy would take the place of the original")
        try:
            with replacing(target) as scratch:
                if is_changed or reason:
                    from geotell.protect.video_masking import VideoMasker

                    copy = VideoMasker(clip, options, edits).write(scratch, progress)
                else:
                    copy = _copied(clip, scratch, options.drops_sound, progress)
        except OSError as error:
            raise PhotoError(f"the copy cannot be written: {error.strerror or error}") from error
        notes = [f"it was encoded again, {reason}"] * bool(reason)
        notes += [*copy.notes, *_remarks(clip, copy, options)]
        has_sound = bool(clip.sounds) and not options.drops_sound
        return replace(copy, content=target, notes=notes, has_sound=has_sound)


def protected_stills(source: Path, options: MaskOptions, seconds: Iterable[float]) -> list[Still]:
    """Make the video's copy, and return the frames that it shows at these times."""
    with TemporaryDirectory() as folder:
        protect_video(source, copy := Path(folder) / "copy", ProtectOptions(**vars(options)))
        return stills_at(copy, seconds)


def _changes_picture(options: ProtectOptions, edits: Sequence[BoxEdit]) -> bool:
    has_boxes = any(edit.action is Action.ADD for edit in edits)
    return options.level is not Level.METADATA or has_boxes or bool(options.hide)


def _copied(clip: Clip, target: Path, mute: bool, progress: Progress) -> Copy:
    total, shown = (clip.file.size or 0) // _MEGABYTE + 1, -1

    def report(bytes_read: int) -> None:
        nonlocal shown
        if bytes_read // _MEGABYTE > shown:
            shown = bytes_read // _MEGABYTE
            progress("copying a video (MB)", shown, total, clip.path.name)

    container = container_for(clip) or Container.MP4
    size, frames, seconds, notes = remux(clip, target, container, mute, report)
    report(total * _MEGABYTE)
    return Copy(target, container, size, notes=notes, frames=frames, seconds=seconds)


def _remarks(clip: Clip, copy: Copy, options: ProtectOptions) -> list[str]:
    """Return notes on the sound, on tracks that a viewer would miss, and on unused options."""
    streams, is_subject = clip.file.streams, options.level is Level.SUBJECT
    risk = "voices or announcements can tell the place"
    remedy = "leave out --keep-sound to drop it" if is_subject else "--mute drops it"
    remarks = {
        f"the sound was kept, and {risk}; {remedy}": clip.sounds and not options.drops_sound,
        f"the sound was dropped, since {risk}; --keep-sound keeps it": (
            clip.sounds and options.drops_sound and not options.mute
        ),
        "its subtitles were dropped": streams.subtitles,
        "only one of its picture tracks was kept": clip.moving_pictures > 1,
        "a sound track that is switched off, or cannot be decoded, was dropped": (
            len(streams.audio) > len(clip.sounds)
        ),
        "it was not shrunk, since --max-side is for photos": (
            options.max_side and max(copy.size) > options.max_side
        ),
        "no author was kept, since --keep-credit is for photos": options.keep_credit,
    }
    return [remark for remark, applies in remarks.items() if applies]
