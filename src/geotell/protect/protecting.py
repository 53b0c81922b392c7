"""Writes protected copies of photos, videos and folders."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotell.defences.backdrop import Colour, read_backdrop
from geotell.defences.scene.goal import BEYOND_KM, BUDGET
from geotell.defences.styles import MaskStyle
from geotell.detection.regions import whole_box
from geotell.geo.point import Point
from geotell.media.capacity import worker_count
from geotell.media.finding import OtherKind, as_paths, find_photos
from geotell.media.photo.formats import read_photo
from geotell.models.faults import Fault
from geotell.models.locator import LocalLocator, Locator
from geotell.protect.copies import Copy, with_same_scans
from geotell.protect.edits import BoxEdit, edits_by_photo
from geotell.protect.models import guide_and_checker
from geotell.protect.options import Level, ProtectOptions
from geotell.protect.output import check_folder, kept_stems, move_video, neutral_stems, write_copy
from geotell.protect.photo import Protected, protect_photo
from geotell.replies.outcome import Outcome
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread

if TYPE_CHECKING:
    from geotell.models.registry import Model
    from geotell.protect.video_files import ProtectedVideo

_TASK = "protecting"


@dataclass(frozen=True)
class ProtectedFile:
    """What became of one file. One that was not cleaned has a `reason` and no `output`."""

    path: Path
    output: Path | None = None
    result: "Protected | ProtectedVideo | None" = None
    """Its copy's `data` is empty: the bytes are in `output`."""
    reason: str | None = None

    @property
    def is_done(self) -> bool:
        """Cleaned, checked by the model if one was named, and not advised against."""
        if self.result is None:
            return False
        guesses = filter(None, (self.result.before, self.result.after))
        is_checked = all(guess.outcome is not Outcome.ERROR for guess in guesses)
        return is_checked and (self.result.verdict is None or self.result.verdict.reached)

    def to_json(self) -> dict[str, Any]:
        fields = {"path": str(self.path), "output": self.output and str(self.output)}
        if self.result is None:
            return fields | {"clean": False, "reason": self.reason}
        copy, before, after = self.result.copy, self.result.before, self.result.after
        return fields | {
            "clean": True,
            "format": copy.format,
            "width": copy.size[0],
            "height": copy.size[1],
            "masks": [{"kind": region.kind, "box": whole_box(region)} for region in copy.regions],
            "masked_share": copy.masked_share,
            "masks_opaque": copy.masks_opaque,
            "kept_share": copy.kept_share,
            "before": before and before.to_json(),
            "after": after and after.to_json(),
            "scene": self.result.verdict and self.result.verdict.to_json(),
            "notes": list(copy.notes),
            **({} if isinstance(copy, Copy) else copy.to_json()),
        }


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
    model: "Model | None" = None,
    check_with: "Model | None" = None,
    at: Point | None = None,
    beyond_km: float = BEYOND_KM,
    budget: float = BUDGET,
    ray: str | None = None,
    progress: Progress = silent,
) -> list[ProtectedFile]:
    """Copy each photo and video into `out`, cleaned and masked. Other files are only listed.

    `model` is shown each photo before and after. At the scene level it guides the masks instead,
    and `check_with`, or else `local:large`, checks them. A hosted model is sent the photos.
    """
    guide, checker = guide_and_checker(level, model, check_with, partial(_opened, progress))
    options = ProtectOptions(
        level=level,
        style=style,
        keep_names=keep_names,
        boxes=boxes,
        hide=hide,
        backdrop=read_backdrop(backdrop),
        mute=mute,
        guide=guide,
        checker=checker,
        at=at,
        beyond_km=beyond_km,
        budget=budget,
        ray=ray,
    )
    return protect_files(as_paths(paths), Path(out), options, progress)


def protect_files(
    given: Sequence[Path], out: Path, options: ProtectOptions, progress: Progress = silent
) -> list[ProtectedFile]:
    check_folder(out)
    keep_names = options.keep_names
    found = find_photos(given, outside=out)
    if not found.stills and not found.others:
        raise InputError(f"There are no photos or videos in {', '.join(map(str, given))}.")
    edits = edits_by_photo(options.boxes, [*found.stills, *found.videos])
    stems = kept_stems(found.stills, given, out) if keep_names else neutral_stems(found.stills, out)
    files: dict[int, ProtectedFile] = {}
    total = len(found.stills) + len(found.videos)

    def keep(index: int, result: Protected | PhotoError) -> None:
        files[index] = _written(found.stills[index], result, stems[index], keep_names)
        progress(_TASK, len(files), total)

    def jobs() -> Iterator[_Job]:
        only_strips = options.level is Level.METADATA and not (
            options.checker or options.hide or options.ray
        )
        for index, path in enumerate(found.stills):
            # Stripping a JPEG is quicker than handing it to a thread.
            if only_strips and path not in edits and (copy := _stripped(path, options)):
                keep(index, Protected(copy))
            else:
                yield _Job(index, path.absolute(), edits.get(path, ()))

    # A local model spreads itself over the cores.
    is_local = (
        options.level is Level.SUBJECT
        or bool(options.hide)
        or any(isinstance(model, LocalLocator) for model in (options.guide, options.checker))
    )
    progress(_TASK, 0, total)
    for index, result in spread(
        _ProtectOne(options),
        jobs(),
        threads=1 if is_local else worker_count(),
        ray_address=options.ray,
        wants_gpu=is_local,
    ):
        keep(index, result)
    for index, file in _videos(found.videos, given, out, options, edits, progress):
        files[len(stems) + index] = file
        progress(_TASK, len(files), total)
    rest = (other for other in found.others if other.kind is not OtherKind.VIDEO)
    others = (ProtectedFile(other.path, reason=f"it is {other.kind}") for other in rest)
    return [*(files[index] for index in sorted(files)), *others]


def _videos(
    videos: Sequence[Path],
    given: Sequence[Path],
    out: Path,
    options: ProtectOptions,
    edits: Mapping[Path, Sequence[BoxEdit]],
    progress: Progress,
) -> Iterator[tuple[int, ProtectedFile]]:
    if not videos:
        return
    from geotell.protect.video_files import protect_videos

    keep_names = options.keep_names
    stems = kept_stems(videos, given, out) if keep_names else neutral_stems(videos, out, "video")
    jobs = [(path, edits.get(path, ())) for path in videos]
    with closing(protect_videos(jobs, out, options, progress)) as results:
        for index, finished, result in results:
            path = videos[index]
            if isinstance(result, PhotoError):
                yield index, ProtectedFile(path, reason=str(result))
                continue
            try:
                suffix = path.suffix if keep_names else ""
                output = move_video(finished, result.copy.format, stems[index], suffix)
            except OSError as error:
                yield index, _unwritten(path, error)
            else:
                yield index, ProtectedFile(path, output, result)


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


def _stripped(path: Path, options: ProtectOptions) -> Copy | None:
    """None if the file has to be decoded, or has a fault for a worker to explain."""
    try:
        return with_same_scans(read_photo(path), options)
    except PhotoError:
        return None


def _written(
    path: Path, result: Protected | PhotoError, stem: Path, keep_names: bool
) -> ProtectedFile:
    if isinstance(result, PhotoError):
        return ProtectedFile(path, reason=str(result))
    try:
        output = write_copy(result.copy, stem, path.suffix if keep_names else "")
    except OSError as error:
        return _unwritten(path, error)
    return ProtectedFile(path, output, replace(result, copy=replace(result.copy, data=b"")))


def _unwritten(path: Path, error: OSError) -> ProtectedFile:
    return ProtectedFile(path, reason=f"the copy cannot be written: {error.strerror or error}")


def _opened(progress: Progress, model: "Model") -> Locator:
    from geotell.audit.guesses import open_viewer

    return open_viewer(model, progress)
