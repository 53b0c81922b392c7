"""Protects many videos. Workers are given paths, and write beside the place of the final copy."""

import secrets
import shutil
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from geotell.masking.edits import BoxEdit
from geotell.media.video.contents import read_video_position
from geotell.media.video.frames import stills_at
from geotell.models.locator import Fault
from geotell.protect.options import ProtectOptions
from geotell.protect.video import protect_video
from geotell.protect.video_results import ProtectedVideo
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread


def protect_and_check(
    source: Path,
    target: Path,
    options: ProtectOptions,
    edits: Sequence[BoxEdit] = (),
    progress: Progress = silent,
) -> ProtectedVideo:
    """`protect_video`, and then the options' checker is shown the same moments of both files."""
    copy = protect_video(source, target, options, edits=edits, progress=progress)
    if options.checker is None:
        return ProtectedVideo(copy)
    from geotell.audit.guesses import as_pictures, ask_where, frames_for_model

    truth, limits = options.at or read_video_position(source), options.checker.profile.limits
    original = frames_for_model(source, limits)
    versions = original, stills_at(target, [still.seconds for still in original])
    questions = [(as_pictures(stills, limits), truth) for stills in versions]
    before, after = ask_where(options.checker, questions)
    return ProtectedVideo(copy, before, after)


def protect_videos(
    videos: Sequence[tuple[Path, Sequence[BoxEdit]]],
    out: Path,
    options: ProtectOptions,
    progress: Progress,
) -> Generator[tuple[int, Path, ProtectedVideo | PhotoError], None, None]:
    """Each video's index, with where its copy lies. What the caller does not move is removed."""
    # One folder holds all that is unfinished, even what a lost worker leaves.
    unfinished = out.absolute() / f".videos.{secrets.token_hex(4)}.part"
    jobs = (
        _VideoJob(index, path.absolute(), unfinished / str(index), edits)
        for index, (path, edits) in enumerate(videos)
    )
    work = _ProtectOneVideo(options, silent if options.ray else progress)
    try:
        # Without Ray they take turns, since one video keeps the cores busy.
        for job, result in spread(
            work, jobs, ray_address=options.ray, wants_gpu=bool(options.hide)
        ):
            yield job.index, job.target, result
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


@dataclass(frozen=True)
class _VideoJob:
    index: int
    source: Path
    target: Path
    edits: Sequence[BoxEdit]


@dataclass(frozen=True)
class _ProtectOneVideo:
    options: ProtectOptions
    progress: Progress

    def __call__(self, job: _VideoJob) -> tuple[_VideoJob, ProtectedVideo | PhotoError]:
        try:
            return job, protect_and_check(
                job.source, job.target, self.options, job.edits, self.progress
            )
        except (PhotoError, Fault) as error:
            return job, PhotoError(str(error))
        except OSError as error:
            return job, PhotoError(f"the copy cannot be written: {error.strerror or error}")
