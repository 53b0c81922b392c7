"""Protect photos and videos: into a folder, to one named file, or in memory.

All three run the same `Job`, and differ only in where its copy goes.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from geotell.masking.edits import Action, BoxEdit, edits_by_photo
from geotell.masking.options import Level
from geotell.media.capacity import worker_count
from geotell.media.finding import MEDIA, FileKind, as_paths, find_files, kind_of, photos_and_videos
from geotell.media.photo.formats import MAX_FILE_BYTES, check_file_size, read_photo
from geotell.media.video.formats import VIDEO_SUFFIXES, container_of
from geotell.models.locator import Fault, LocalLocator
from geotell.protect.copies import copy_photo
from geotell.protect.folder import CopyFolder, holds, is_within
from geotell.protect.options import ProtectOptions, format_named
from geotell.protect.results import NoSubjectError, Protected
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing, scratch_folder
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread

if TYPE_CHECKING:
    from geotell.models.registry import Model

STREAM = Path("-")
"""Standard input or output."""
_TASK = "protecting"


@dataclass(frozen=True)
class Job:
    """One original, and the user's boxes for it."""

    path: Path
    edits: Sequence[BoxEdit] = ()
    data: bytes | None = field(default=None, repr=False)
    """A photo that is in memory, and not at `path`."""
    video_target: Path | None = None
    """For a video, where its copy is written. A photo's copy stays in memory."""


def protect(
    paths: Sequence[Path | str] | Path | str,
    out: Path | str,
    *,
    model: "Model | None" = None,
    progress: Progress = silent,
    **options: Any,
) -> list[Protected]:
    """Make `out` hold one current copy of each photo and video. Return a result for every file.

    `options` are the command's, such as `level="text"` or `crop=False`: see `ProtectOptions`.
    `model` is shown each original and its copy. A hosted model is sent both.
    """
    (out,), given, settings = as_paths([out]), as_paths(paths), _options(options, model, progress)
    found = find_files(given, outside=out)
    photos, videos = photos_and_videos(found)
    for path in (*given, *photos, *videos):
        if is_within(path, out):
            raise InputError(f"{path} would be shared along with the copies. Choose another --out.")
    if not found:
        raise InputError(f"There are no photos or videos in {', '.join(map(str, given))}.")
    for name, side_file in (("record", settings.record), ("mask", settings.save_mask)):
        if side_file and is_within(side_file, out):
            raise InputError(f"The {name} is private, so it cannot go among the copies in {out}.")
    edits = _edits(settings, photos, videos)
    with _writing_in(out, alone=True) as scratch:
        folder = CopyFolder(out, scratch, given, settings, edits)
        to_do = folder.plan(photos, videos)
        progress(_TASK, len(folder.results), len(edits))
        # The networks and a video's codec each spread themselves over the cores.
        is_heavy = settings.level is Level.SUBJECT or bool(settings.hide)
        is_heavy |= isinstance(settings.checker, LocalLocator)
        jobs = [Job(path.absolute(), edits[path]) for path in to_do[0]]
        clips = [
            Job(path.absolute(), edits[path], video_target=scratch / f"video-{number}")
            for number, path in enumerate(to_do[1])
        ]
        work = partial(_try_job, options=settings, progress=silent if settings.ray else progress)
        as_given = {path.absolute(): path for path in edits}
        for result in chain.from_iterable(
            spread(work, batch, threads=threads, ray_address=settings.ray, wants_gpu=is_heavy)
            for batch, threads in ((jobs, 1 if is_heavy else worker_count()), (clips, 1))
            if batch
        ):
            folder.add(replace(result, path=as_given[result.path]))
            progress(_TASK, len(folder.results), len(edits))
        left_alone = folder.finish()
    others = [
        Protected(path, reason=f"it is {kind}")
        for path, kind in found.items()
        if kind not in MEDIA and not (settings.record and is_within(path, settings.record))
    ]
    return [*(folder.results[path] for path in edits), *others, *left_alone]


def protect_bytes(
    photo: bytes | bytearray | memoryview | BinaryIO,
    *,
    model: "Model | None" = None,
    **options: Any,
) -> Protected:
    """Protect one photo in memory, with the options of `protect`. The result's `data` is the copy.

    Raises `PhotoError` if there can be no copy. Several threads may call it at once.
    """
    settings = _options(options, model)
    return run_job(Job(STREAM, _edits(settings, [STREAM])[STREAM], _bytes_of(photo)), settings)


def protect_to(
    source: Path, target: Path, options: ProtectOptions, progress: Progress = silent
) -> Protected:
    """Write one copy, a photo in the format of the target's name. Either path may be `STREAM`."""
    if source != STREAM and (source.is_dir() or not source.exists()):
        problem = "is a folder. For many files, use --out" if source.exists() else "does not exist"
        raise InputError(f"{source} {problem}.")
    is_video = source != STREAM and kind_of(source) is FileKind.VIDEO
    edits = _edits(options, *(([], [source]) if is_video else ([source], [])))[source]
    try:
        job = Job(source, edits, _bytes_of(sys.stdin.buffer) if source == STREAM else None)
        if target != STREAM:
            return _to_file(job, is_video, target, options, progress)
        if is_video:
            raise InputError("A video cannot go to standard output. Name a file after --to.")
        sys.stdout.buffer.write((result := run_job(job, options)).data)
        sys.stdout.buffer.flush()
    except (PhotoError, Fault, OSError) as error:
        return Protected.failed(source, error)
    return replace(result, output=STREAM)


def _to_file(
    job: Job, is_video: bool, target: Path, options: ProtectOptions, progress: Progress
) -> Protected:
    if target.exists() and not target.is_file():
        raise InputError(f"--to takes a file's name or -, not {target}. For a folder, use --out.")
    _check_not_original(target, job.path)
    if options.save_mask and is_within(options.save_mask, target):
        raise InputError("The copy and the mask need two names.")
    if is_video:
        from geotell.protect.video import copy_format

        _check_suffix(target, VIDEO_SUFFIXES[copy_format(job.path, options, job.edits)])
    elif target.suffix:
        options = replace(options, format=format_named(target.suffix))
    with _writing_in(target.parent) as scratch:
        job = replace(job, video_target=scratch / "video" if is_video else None)
        result = run_job(job, options, progress)
        assert result.copy
        _check_suffix(target, result.copy.suffixes)
        finished = result.copy.written_in(scratch)
        _check_free(target, finished, options)
        finished.replace(target)
    return result.moved_to(target)


def run_job(job: Job, options: ProtectOptions, progress: Progress = silent) -> Protected:
    """Make one checked copy, and show it to the options' model. Raises a `PhotoError`."""
    original = job.path if job.data is None else job.data
    try:
        if job.video_target:
            from geotell.protect.video import protect_video

            target, edits = job.video_target, job.edits
            copy = protect_video(job.path, target, options, edits=edits, progress=progress)
        else:
            copy = copy_photo(original := read_photo(original), options, job.edits)
    except NoSubjectError:
        if (fallback := options.fallback()) is None:
            raise
        # The scene now stays, so whatever was to be removed is masked.
        edits = [
            replace(edit, action=Action.ADD) if edit.action is Action.REMOVE else edit
            for edit in job.edits
            if options.hide or edit.action is not Action.KEEP
        ]
        return run_job(replace(job, edits=edits), fallback, progress)
    if options.save_mask and copy.outline:
        with replacing(options.save_mask) as scratch:
            copy.outline.save(scratch, "PNG")
            _check_free(options.save_mask, scratch, options)
    if options.checker is None:
        return Protected(job.path, copy, options.level)
    from geotell.audit.auditing import ask_before_and_after

    versions = original, copy.content
    before, after = ask_before_and_after(options.checker, job.path, versions, options.at)
    return Protected(job.path, copy, options.level, before=before, after=after)


def _try_job(job: Job, options: ProtectOptions, progress: Progress) -> Protected:
    try:
        return run_job(job, options, progress)
    except (PhotoError, Fault, OSError) as error:
        return Protected.failed(job.path, error)


@contextmanager
def _writing_in(folder: Path, *, alone: bool = False) -> Iterator[Path]:
    """Yield a folder for unfinished copies. If `folder` is new and gets no copy, it goes again."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and the copies need a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"The folder {nearest} cannot be written to. Choose another.")
    try:
        with scratch_folder(folder.absolute(), alone=alone) as scratch:
            yield scratch
    finally:
        if nearest != folder:
            with suppress(OSError):
                folder.rmdir()


def _options(
    given: dict[str, Any], model: "Model | None", progress: Progress = silent
) -> ProtectOptions:
    options = ProtectOptions(**given)
    if model is None:
        return options
    from geotell.audit.guesses import load_model

    return replace(options, checker=load_model(model, progress))


def _edits(
    options: ProtectOptions, photos: Sequence[Path], videos: Sequence[Path] = ()
) -> dict[Path, list[BoxEdit]]:
    """Return each original's boxes, those to remove last, having checked the mask files."""
    # On another photo, a mask would keep a piece of the scene.
    if (options.mask or options.save_mask) and (videos or len(photos) != 1):
        raise InputError("--mask and --save-mask are for one photo at a time, and not for videos.")
    if options.save_mask:
        _check_not_original(options.save_mask, photos[0])
    boxes = sorted(options.boxes, key=lambda box: box.action is Action.REMOVE)
    return {path: [] for path in (*photos, *videos)} | edits_by_photo(boxes, [*photos, *videos])


def _check_free(target: Path, new: Path, options: ProtectOptions) -> None:
    # An empty file, as programs make for a temporary name, holds nothing to lose.
    is_free = not os.path.lexists(target) or (target.exists() and not target.stat().st_size)
    if not (options.overwrite or is_free or holds(target, new)):
        raise InputError(f"{target} exists. Choose another name, or add --overwrite.")


def _check_suffix(target: Path, suffixes: Sequence[str]) -> None:
    if target.suffix.lower() not in ("", *suffixes):
        raise InputError(f"The name of this copy must end in {suffixes[0]}, unlike {target}.")


def _check_not_original(target: Path, original: Path) -> None:
    if target.exists() and original.exists() and target.samefile(original):
        raise InputError(f"{target} is the original, which geotell never changes.")


def _bytes_of(photo: bytes | bytearray | memoryview | BinaryIO) -> bytes:
    data = photo.read(MAX_FILE_BYTES + 1) if hasattr(photo, "read") else photo
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(
            "Give a photo's bytes, or a file opened in binary mode. For a path, use `protect`."
        )
    check_file_size(len(data))
    if container_of(bytes(data[:1024])):
        raise PhotoError("it is a video, which must be given by its path")
    return bytes(data)
