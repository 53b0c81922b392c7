"""Writes protected copies of photos, videos and folders."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from geotell.geo.point import Point
from geotell.masking.edits import BoxEdit, edits_by_photo
from geotell.masking.options import Colour, Level, MaskStyle
from geotell.masking.pipeline import read_backdrop
from geotell.media.capacity import worker_count
from geotell.media.finding import OtherKind, as_paths, find_photos
from geotell.media.photo.formats import read_photo
from geotell.models.locator import Fault, LocalLocator, Locator
from geotell.protect.copy_folder import CopyFolder
from geotell.protect.options import ProtectOptions
from geotell.protect.outcome import ProtectedFile
from geotell.protect.output import check_folder
from geotell.protect.photo import Protected, protect_photo
from geotell.protect.record import Record
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread

if TYPE_CHECKING:
    from geotell.models.registry import Model

_TASK = "protecting"


def protect(
    paths: Sequence[Path | str] | Path | str,
    out: Path | str,
    *,
    level: str = Level.TEXT,
    style: str = MaskStyle.BLEND,
    keep_names: bool = False,
    boxes: Sequence[BoxEdit] | BoxEdit = (),
    hide: Sequence[str] | str = (),
    backdrop: str | Path | bytes | Colour | None = None,
    mute: bool = False,
    max_side: int | None = None,
    keep_credit: bool = False,
    record: Path | str | None = None,
    model: "Model | None" = None,
    at: Point | None = None,
    ray: str | None = None,
    progress: Progress = silent,
) -> list[ProtectedFile]:
    """Copy each photo and video into `out`, cleaned and masked. Other files are only listed.

    Copies that `out` holds from an earlier call are not made again.
    `model` is shown each photo before and after.  A hosted model is sent the photos.
    """
    checker = None if model is None else _opened(progress, model)
    options = ProtectOptions.given(
        level=level,
        style=style,
        keep_names=keep_names,
        boxes=boxes,
        hide=hide,
        backdrop=read_backdrop(backdrop),
        mute=mute,
        max_side=max_side,
        keep_credit=keep_credit,
        checker=checker,
        at=at,
        ray=ray,
    )
    folder, *table = as_paths([out] if record is None else [out, record])
    return protect_files(as_paths(paths), folder, options, progress, *table)


def protect_files(
    given: Sequence[Path],
    out: Path,
    options: ProtectOptions,
    progress: Progress = silent,
    record: Path | None = None,
) -> list[ProtectedFile]:
    check_folder(out)
    found = find_photos(given, outside=out)
    if not found.stills and not found.others:
        raise InputError(f"There are no photos or videos in {', '.join(map(str, given))}.")
    originals = [*found.stills, *found.videos]
    edits = edits_by_photo(options.boxes, originals)
    folder = CopyFolder(given, out, options, edits, Record(record, out) if record else None)
    folder.on_change = lambda: progress(_TASK, len(folder.files), len(originals))
    photos, videos = folder.missing(found.stills, "photo"), folder.missing(found.videos, "video")
    folder.on_change()
    for index, result in _protect_photos(photos, options, edits):
        folder.add(photos[index], result)
    if videos:
        from geotell.protect.video_files import protect_videos

        jobs = [(path, edits.get(path, ())) for path in videos]
        with closing(protect_videos(jobs, out, options, progress)) as results:
            for index, finished, made in results:
                folder.add(videos[index], made, finished)
    others = [
        ProtectedFile(other.path, reason=f"it is {other.kind}")
        for other in found.others
        if other.kind is not OtherKind.VIDEO
        and not (record and other.path.resolve() == record.resolve())
    ]
    return [*(folder.files[path] for path in originals), *others]


def _protect_photos(
    photos: Sequence[Path], options: ProtectOptions, edits: Mapping[Path, Sequence[BoxEdit]]
) -> Iterator[tuple[int, Protected | PhotoError]]:
    jobs = [_Job(index, path.absolute(), edits.get(path, ())) for index, path in enumerate(photos)]
    # A local model spreads itself over the cores.
    is_local = (
        options.level is Level.SUBJECT
        or bool(options.hide)
        or isinstance(options.checker, LocalLocator)
    )
    return spread(
        _ProtectOne(options),
        jobs,
        threads=1 if is_local else worker_count(),
        ray_address=options.ray if jobs else None,
        wants_gpu=is_local,
    )


@dataclass(frozen=True)
class _Job:
    index: int
    path: Path
    edits: Sequence[BoxEdit]


@dataclass(frozen=True)
class _ProtectOne:
    """Writes nothing, so a job that is done twice does no harm."""

    options: ProtectOptions

    def __call__(self, job: _Job) -> tuple[int, Protected | PhotoError]:
        try:
            data = read_photo(job.path)
            return job.index, protect_photo(data, self.options, edits=job.edits)
        except (PhotoError, Fault) as error:
            return job.index, PhotoError(str(error))


def _opened(progress: Progress, model: "Model") -> Locator:
    from geotell.audit.guesses import open_viewer

    return open_viewer(model, progress)
