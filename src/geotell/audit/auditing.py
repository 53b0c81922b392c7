"""Says what each photo or video gives away: in the file, in the picture, and to a model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from geotell.audit.findings import Finding, Kind, worst_first
from geotell.audit.guesses import Guess, ask_where, open_viewer
from geotell.audit.metadata import file_findings
from geotell.audit.sidecars import findings_in_sidecar, name_findings, sidecar_findings, sidecars_of
from geotell.audit.words import picture_findings
from geotell.geo.point import Point
from geotell.masking.options import Level, MaskOptions
from geotell.masking.pipeline import find_in_frames, finders_of
from geotell.masking.regions import Region, box_area, overlap_area
from geotell.media.capacity import room_for, worker_count
from geotell.media.finding import OtherFile, OtherKind, as_paths, find_photos, path_below
from geotell.media.photo.decode import Photo, open_photo
from geotell.media.photo.formats import read_photo
from geotell.media.photo.position import position_among
from geotell.media.photo.slack import every_block_of, hides_pixels
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import prepare
from geotell.models.locator import Locator
from geotell.models.registry import Model
from geotell.replies.outcome import Outcome
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread

_SCENE_STAYS = "The scene stays, and only --level subject removes it."
_IN_THE_FILE = {
    Kind.COORDINATES: "its position",
    Kind.PLACE_NAME: "a place name",
    Kind.EMBEDDED_VIDEO: "a hidden video",
    Kind.EMBEDDED_IMAGE: "a hidden picture",
    Kind.TIME_ZONE: "a time zone",
}


@dataclass(frozen=True)
class Advice:
    level: str
    reason: str

    def in_words(self) -> str:
        return f"--level {self.level}: {self.reason}"


def advise(findings: Sequence[Finding], guess: Guess | None, is_video: bool) -> Advice:
    """The lowest level that removes what was found."""
    if guess and guess.closeness in ("street", "city", "region"):
        placed = f"{guess.model} finds its {guess.closeness} from the picture alone"
        if is_video:
            return Advice("text", f"{placed}, and no level hides a video's scene. Think twice.")
        return Advice("subject", f"{placed}, and masking writing will not hide the scene.")
    rest = "The scene stays." if is_video else _SCENE_STAYS
    if any(finding.kind is Kind.SOUND for finding in findings):
        rest = f"Add --mute for the sound. {rest}"
    if seen := [finding for finding in findings if finding.region]:
        if any(finding.kind in (Kind.COORDINATES, Kind.PLACE_NAME) for finding in seen):
            return Advice("text", f"writing in the picture names a place. {rest}")
        verb = "may show" if all(finding.is_doubtful for finding in seen) else "shows"
        return Advice("text", f"the picture {verb} writing or a code. {rest}")
    kinds = [finding.ranks_as or finding.kind for finding in findings]
    if not (kinds := [kind for kind in kinds if kind not in (Kind.SCENE, Kind.SOUND)]):
        if is_video:
            return Advice("metadata", f"no place was found in the file or in writing. {rest}")
        return Advice("subject", "only the scene is left to tell the place, if it can.")
    held = _IN_THE_FILE.get(kinds[0], "metadata")
    return Advice("metadata", f"no writing was found, but {held} goes with the file. {rest}")


_TASK = "auditing"
_QUESTIONS_AT_ONCE = 8
_RANK_OF_CLOSENESS = {
    "street": Kind.COORDINATES,
    "city": Kind.PLACE_NAME,
    "continent": Kind.TIME_ZONE,
}


@dataclass(frozen=True)
class PhotoAudit:
    path: Path
    findings: Sequence[Finding] = ()
    """Worst first."""
    size: tuple[int, int] | None = None
    """Upright. None if the picture could not be looked at."""
    regions: Sequence[Region] = ()
    """What `protect` would mask."""
    truth: Point | None = None
    guess: Guess | None = None
    error: str | None = None
    """Why the audit of this file is incomplete."""
    seconds: float | None = None
    """A video's length."""

    @property
    def advice(self) -> Advice | None:
        """None if the picture could not be looked at."""
        return self.size and advise(self.findings, self.guess, self.seconds is not None)

    def to_json(self) -> dict[str, Any]:
        width, height = self.size or (None, None)
        return {
            "path": str(self.path),
            "findings": [finding.to_json() for finding in self.findings],
            "width": width,
            "height": height,
            "scene": self.guess and self.guess.to_json(),
            "error": self.error,
            "advice": self.advice and vars(self.advice),
        } | ({} if self.seconds is None else {"seconds": round(self.seconds, 3)})


@dataclass(frozen=True)
class Audit:
    photos: Sequence[PhotoAudit]
    """Worst first, with the videos, RAW files and lone sidecars that were met."""
    passed_over: Sequence[Path] = ()
    """Files that are none of those."""

    def to_json(self) -> dict[str, Any]:
        return {
            "photos": [photo.to_json() for photo in self.photos],
            "passed_over": [str(path) for path in self.passed_over],
        }


def audit(
    paths: Path | str | Sequence[Path | str],
    *,
    model: Model | None = None,
    at: Point | None = None,
    progress: Progress = silent,
) -> Audit:
    """Audit files and folders. A hosted `model` is sent each photo, and frames of each video.

    The model is scored against `at`, or else against the photo's own position.
    """
    given = as_paths(paths)
    locator = None if model is None else open_viewer(model, progress)
    found = find_photos(given)
    if not found.stills and not found.others:
        raise InputError(f"There are no photos or videos in {', '.join(map(str, given))}.")
    examiner = _Examiner(
        [path for path in given if path.is_dir()], at, locator.profile.limits if locator else None
    )
    photos: list[PhotoAudit] = []
    waiting: list[tuple[PhotoAudit, Picture]] = []
    total = len(found.stills) + len(found.videos)
    progress(_TASK, 0, total)
    for done, (photo, picture) in enumerate(
        spread(examiner, found.stills, threads=worker_count()), 1
    ):
        if picture:
            waiting.append((photo, picture))
        else:
            photos.append(photo)
        if (
            locator
            and waiting
            and (len(waiting) == _QUESTIONS_AT_ONCE or done == len(found.stills))
        ):
            photos += _with_guesses(waiting, locator)
            waiting = []
        progress(_TASK, len(photos), total)
    for video in found.videos:
        photos.append(_audit_video(video, examiner, locator, progress))
        progress(_TASK, len(photos), total)
    sidecars = {sidecar for still in found.stills for sidecar in sidecars_of(still)}
    sidecars |= {sidecar for video in found.videos for sidecar in sidecars_of(video, is_video=True)}
    rest = [other for other in found.others if other.kind is not OtherKind.VIDEO]
    others = [_audit_other(other, sidecars) for other in rest]
    photos += filter(None, others)
    passed_over = [
        other.path
        for other, audited in zip(rest, others, strict=True)
        if not audited and other.path not in sidecars
    ]
    return Audit(sorted(photos, key=_badness), passed_over)


def audit_photo(
    data: bytes, name: str = "", *, model: Model | None = None, at: Point | None = None
) -> PhotoAudit:
    """Audit an image file's bytes, and its name. Raises a PhotoError if it is no still image."""
    locator = None if model is None else open_viewer(model)
    outside = list(name_findings(name))
    photo, picture = _examine(
        data, Path(name), outside, at, locator.profile.limits if locator else None
    )
    return _with_guesses([(photo, picture)], locator)[0] if locator and picture else photo


@dataclass(frozen=True)
class _Examiner:
    folders: Sequence[Path]
    at: Point | None
    limits: ImageLimits | None

    def outside(self, path: Path, is_video: bool = False) -> list[Finding]:
        # Only the folders that would be shared along with the photo count.
        folders = [*path_below(path, self.folders).parent.parts]
        folders += (folder.resolve().name for folder in self.folders if path.is_relative_to(folder))
        return [*name_findings(path.name, folders), *sidecar_findings(path, is_video=is_video)]

    def __call__(self, path: Path) -> tuple[PhotoAudit, Picture | None]:
        outside = self.outside(path)
        try:
            data = read_photo(path)
            with room_for(data):
                return _examine(data, path, outside, self.at, self.limits)
        except PhotoError as error:
            return PhotoAudit(path, worst_first(outside), error=str(error)), None


def _examine(
    data: bytes, path: Path, outside: list[Finding], at: Point | None, limits: ImageLimits | None
) -> tuple[PhotoAudit, Picture | None]:
    blocks = every_block_of(data)
    findings = [*file_findings(blocks), *outside]
    truth = at or position_among(blocks)
    try:
        opened = open_photo(data, every_frame=True)
    except PhotoError as error:
        return PhotoAudit(path, worst_first(findings), truth=truth, error=str(error)), None
    regions, seen = _look(opened)
    photo = PhotoAudit(path, worst_first([*findings, *seen]), opened.pixels.size, regions, truth)
    return photo, prepare(data, limits) if limits else None


def _audit_video(
    path: Path, examiner: _Examiner, locator: Locator | None, progress: Progress
) -> PhotoAudit:
    from geotell.audit.guesses import as_pictures, frames_for_model
    from geotell.audit.video import audit_video

    found = audit_video(path, progress=progress)
    video = PhotoAudit(
        path,
        worst_first([*found.findings, *examiner.outside(path, is_video=True)]),
        found.size,
        truth=examiner.at or found.position,
        error=found.error,
        seconds=found.seconds,
    )
    if locator is None or video.error:
        return video
    limits = locator.profile.limits
    try:
        pictures = as_pictures(frames_for_model(path, limits), limits)
    except PhotoError as error:
        return replace(video, error=str(error))
    return _with_guess(video, ask_where(locator, [(pictures, video.truth)])[0])


def _look(photo: Photo) -> tuple[list[Region], list[Finding]]:
    found = find_in_frames(finders_of(photo, read=True), MaskOptions(Level.TEXT))
    regions = list(dict.fromkeys(chain(*(frame.masks for frame in found))))
    is_seen_once = not (photo.later_frames or photo.alpha)
    findings = list(picture_findings(regions if is_seen_once else _each_once(regions)))
    if any(map(hides_pixels, photo.frames)):
        detail = "colours that are invisible now, and that an editor can bring back"
        findings.append(Finding(Kind.EMBEDDED_IMAGE, "under transparent pixels", detail))
    return regions, findings


def _each_once(regions: Sequence[Region]) -> list[Region]:
    """For a reader, a sign that shows in many frames is one finding."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda region: not region.text):
        if not any(_is_again(other, region) for other in kept):
            kept.append(region)
    return kept


def _is_again(first: Region, second: Region) -> bool:
    if first.kind != second.kind or second.text:
        return (first.kind, first.text) == (second.kind, second.text)
    return overlap_area(first.box, second.box) > box_area(second.box) / 2


def _with_guesses(
    photos: Sequence[tuple[PhotoAudit, Picture]], locator: Locator
) -> list[PhotoAudit]:
    guesses = ask_where(locator, [(picture, photo.truth) for photo, picture in photos])
    return [_with_guess(photo, guess) for (photo, _), guess in zip(photos, guesses, strict=True)]


def _with_guess(photo: PhotoAudit, guess: Guess) -> PhotoAudit:
    sentence = f"{guess.model} {guess.in_words()}"
    findings = list(photo.findings)
    if guess.closeness or (guess.city and photo.truth is None):
        rank = _RANK_OF_CLOSENESS.get(guess.closeness or "")
        findings.append(Finding(Kind.SCENE, "the pixels alone", sentence, ranks_as=rank))
    error = sentence if guess.outcome is Outcome.ERROR else None
    return replace(photo, findings=worst_first(findings), guess=guess, error=error)


def _audit_other(other: OtherFile, sidecars: set[Path]) -> PhotoAudit | None:
    """None for a file that is nothing to do with photos, or is reported under its photo."""
    if other.kind is OtherKind.UNKNOWN or (
        other.kind is OtherKind.SIDECAR and other.path in sidecars
    ):
        return None
    findings = list(name_findings(other.path.name))
    if other.kind is OtherKind.SIDECAR:
        findings += findings_in_sidecar(other.path)
        return PhotoAudit(other.path, worst_first(findings)) if findings else None
    return PhotoAudit(other.path, worst_first(findings), error=f"it is {other.kind}")


def _badness(photo: PhotoAudit) -> tuple[list[int], str]:
    return [*sorted({finding.rank for finding in photo.findings}), len(Kind)], str(photo.path)
