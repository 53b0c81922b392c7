"""Say what each photo or video gives away: in the file, in the picture, and to a model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotell.audit.findings import Finding, Kind, worst_first
from geotell.audit.guesses import Guess, Truth, ask_where, load_model, point_of, read_truth
from geotell.audit.metadata import file_findings
from geotell.audit.sidecars import findings_in_sidecar, name_findings, sidecar_findings, sidecars_of
from geotell.audit.words import picture_findings
from geotell.geo.point import Point
from geotell.masking.options import Level, MaskOptions
from geotell.masking.pipeline import Finder, find_in_frames, finders_of
from geotell.masking.regions import Region, box_area, overlap_area
from geotell.masking.subject.group import PETS, SURE
from geotell.media.capacity import room_for, worker_count
from geotell.media.finding import OtherFile, OtherKind, as_paths, find_photos, path_below
from geotell.media.photo.decode import open_photo
from geotell.media.photo.formats import read_photo
from geotell.media.photo.position import position_among
from geotell.media.photo.slack import every_block_of, hides_pixels
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import prepare
from geotell.models.locator import Locator
from geotell.models.registry import Model
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent
from geotell.support.workers import spread

if TYPE_CHECKING:
    from geotell.media.video.frames import Still

_TASK = "auditing"
_QUESTIONS_AT_ONCE = 8
_MODEL_FRAMES = 4
_DESTINATION = re.compile(r"GPS ?dest|target", re.IGNORECASE)
_PLAIN_SUBJECT = 0.06
"""A person whose box takes this share of a picture is a subject, whatever their outline."""
_RANK_OF_CLOSENESS = {
    "street": Kind.COORDINATES,
    "city": Kind.PLACE_NAME,
    "continent": Kind.TIME_ZONE,
}


@dataclass(frozen=True)
class Advice:
    level: Level
    """The strongest level that gives a copy."""
    reason: str


@dataclass(frozen=True)
class PhotoAudit:
    """What one photo or video gives away."""

    path: Path
    findings: Sequence[Finding] = ()
    """Worst first."""
    size: tuple[int, int] | None = None
    """Upright. None if the picture could not be looked at."""
    regions: Sequence[Region] = ()
    """What the text level would mask."""
    truth: Point | None = None
    guess: Guess | None = None
    error: str | None = None
    """Why the audit of this file is incomplete."""
    seconds: float | None = None
    """A video's length."""
    has_subject: bool | None = None
    """Whether the subject level has someone to keep. A video is not searched for one."""

    @property
    def advice(self) -> Advice | None:
        """What hides the place, or None if the picture could not be looked at."""
        if self.size is None:
            return None
        if self.has_subject is not False:
            what = "the scene" if self.has_subject else "the scene and the sound"
            proviso = "" if self.has_subject else ", if a person or pet is in it"
            return Advice(
                Level.SUBJECT,
                f"--level subject, the default, hides the place{proviso}: it removes {what}. "
                "The other levels leave the scene, which a model can often place.",
            )
        has_text = any(finding.region for finding in self.findings)
        level, what = (Level.TEXT, "text and metadata") if has_text else (Level.METADATA,) * 2
        return Advice(
            level,
            "No level hides this place, since no person or pet was found to keep. If the place "
            "matters, do not share it, or keep one thing in it with --keep-box. "
            f"--level {level} removes only its {what}.",
        )

    def to_json(self) -> dict[str, Any]:
        width, height = self.size or (None, None)
        return {
            "path": str(self.path),
            "findings": [finding.to_json() for finding in self.findings],
            "width": width,
            "height": height,
            "scene": self.guess and self.guess.to_json(),
            "error": self.error,
            "has_subject": self.has_subject,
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


_Examined = tuple[PhotoAudit, Sequence[Picture]]
"""With the pictures for a model, if one is to be asked."""


def audit(
    paths: Path | str | Sequence[Path | str],
    *,
    model: Model | None = None,
    at: Truth | str | None = None,
    progress: Progress = silent,
) -> Audit:
    """Audit files and folders. A hosted `model` is sent each photo, and frames of each video.

    The model is scored against `at` (a point, a map link or a town), or the file's own position.
    """
    given, truth = as_paths(paths), read_truth(at)
    locator = None if model is None else load_model(model, progress)
    found = find_photos(given)
    if not found.stills and not found.others:
        raise InputError(f"There are no photos or videos in {', '.join(map(str, given))}.")
    folders = [path for path in given if path.is_dir()]
    limits = locator.profile.limits if locator else None
    examine = partial(_examine_file, folders=folders, limits=limits)
    examined = chain(
        spread(examine, found.stills, threads=worker_count()),
        (examine(video, is_video=True, progress=progress) for video in found.videos),
    )
    photos: list[PhotoAudit] = []
    progress(_TASK, 0, total := len(found.stills) + len(found.videos))
    while batch := list(islice(examined, _QUESTIONS_AT_ONCE if locator else 1)):
        photos += _with_guesses(batch, locator, truth)
        progress(_TASK, len(photos), total)
    sidecars = {sidecar for still in found.stills for sidecar in sidecars_of(still)}
    sidecars |= {sidecar for video in found.videos for sidecar in sidecars_of(video, is_video=True)}
    passed_over = []
    for other in found.others:
        if other.kind is OtherKind.VIDEO or other.path in sidecars:
            continue
        if audited := _audit_other(other):
            photos.append(audited)
        else:
            passed_over.append(other.path)
    return Audit(sorted(photos, key=_badness), passed_over)


def audit_photo(
    data: bytes,
    name: str = "",
    *,
    model: Model | None = None,
    at: Truth | str | None = None,
    finders: Iterable[Finder] | None = None,
) -> PhotoAudit:
    """Audit an image file's bytes, and its name. Raises a PhotoError if it is no still image.

    `finders` are from `finders_of(photo, read=True)`, for a caller that will use them again.
    """
    locator = None if model is None else load_model(model)
    limits = locator.profile.limits if locator else None
    examined = _examine_photo(data, Path(name), list(name_findings(name)), limits, finders)
    return _with_guesses([examined], locator, read_truth(at))[0]


def ask_before_and_after(
    locator: Locator, path: Path, data: bytes | None, copy: bytes | Path, at: Truth | None
) -> list[Guess]:
    """Show a model an original and then its copy: of a video, the same moments of both."""
    limits = locator.profile.limits
    if data is not None:
        blocks = every_block_of(data)
        found = chain(file_findings(blocks), _outside(path))
        truth = at or position_among(blocks) or _first_position(found)
        return ask_where(locator, [([prepare(one, limits)], truth) for one in (data, copy)])
    from geotell.audit.video import contents_findings
    from geotell.media.video.contents import read_contents, read_video_position
    from geotell.media.video.frames import stills_at

    assert isinstance(copy, Path)
    found = chain(contents_findings(read_contents(path)), _outside(path, is_video=True))
    truth = at or read_video_position(path) or _first_position(found)
    original = frames_for_model(path, limits)
    versions = original, stills_at(copy, [still.seconds for still in original])
    return ask_where(locator, [(as_pictures(stills, limits), truth) for stills in versions])


def frames_for_model(path: Path, limits: ImageLimits) -> "list[Still]":
    from geotell.media.video.frames import sharp_frames

    return sharp_frames(path, min(_MODEL_FRAMES, limits.max_pictures or _MODEL_FRAMES))


def as_pictures(stills: "Sequence[Still]", limits: ImageLimits) -> list[Picture]:
    return [prepare(still.image, limits.among(len(stills))) for still in stills]


def _examine_file(
    path: Path,
    folders: Sequence[Path],
    limits: ImageLimits | None,
    is_video: bool = False,
    progress: Progress = silent,
) -> _Examined:
    outside = _outside(path, folders, is_video)
    audited = PhotoAudit(path, worst_first(outside))
    try:
        if not is_video:
            with room_for(data := read_photo(path)):
                return _examine_photo(data, path, outside, limits)
        from geotell.audit.video import audit_video

        video = audit_video(path, progress=progress)
        findings = worst_first([*video.findings, *outside])
        truth = video.position or _first_position(findings)
        audited = PhotoAudit(
            path, findings, video.size, truth=truth, error=video.error, seconds=video.seconds
        )
        if limits is None or video.error:
            return audited, ()
        return audited, as_pictures(frames_for_model(path, limits), limits)
    except PhotoError as error:
        return replace(audited, error=str(error)), ()


def _outside(path: Path, folders: Sequence[Path] = (), is_video: bool = False) -> list[Finding]:
    # Only the folders that would be shared along with the file count.
    names = [*path_below(path, folders).parent.parts]
    names += (folder.resolve().name for folder in folders if path.is_relative_to(folder))
    return [*sidecar_findings(path, is_video=is_video), *name_findings(path.name, names)]


def _examine_photo(
    data: bytes,
    path: Path,
    outside: Sequence[Finding],
    limits: ImageLimits | None,
    finders: Iterable[Finder] | None = None,
) -> _Examined:
    blocks = every_block_of(data)
    findings = [*file_findings(blocks), *outside]
    truth = position_among(blocks) or _first_position(findings)
    try:
        photo = open_photo(data, every_frame=True)
    except PhotoError as error:
        return PhotoAudit(path, worst_first(findings), truth=truth, error=str(error)), ()
    first = next(later := iter(finders or finders_of(photo, read=True)))
    frames = find_in_frames(chain([first], later), MaskOptions(Level.TEXT))
    regions = list(dict.fromkeys(chain(*(frame.masks for frame in frames))))
    is_seen_once = not (photo.later_frames or photo.alpha)
    findings += picture_findings(regions if is_seen_once else _each_once(regions))
    if any(map(hides_pixels, photo.frames)):
        detail = "colours that are invisible now, and that an editor can bring back"
        findings.append(Finding(Kind.EMBEDDED_IMAGE, "under transparent pixels", detail))
    size, has_subject = photo.pixels.size, _has_subject(first)
    audited = PhotoAudit(path, worst_first(findings), size, regions, truth, has_subject=has_subject)
    return audited, [prepare(data, limits)] if limits else ()


def _has_subject(finder: Finder) -> bool:
    """The slow segmenter runs only for a small figure, which may or may not be a subject."""
    least = _PLAIN_SUBJECT * box_area((0, 0, *finder.image.size))
    return any(
        found.label in ("person", *PETS) and found.score >= SURE and box_area(found.box) >= least
        for found in finder.objects
    ) or bool(finder.group(MaskOptions()))


def _first_position(findings: Iterable[Finding]) -> Point | None:
    """Return a position from a comment or a sidecar. A code or a destination may be anywhere."""
    own = (found for found in findings if not (found.region or _DESTINATION.search(found.where)))
    return next((found.point for found in own if found.point and not found.ranks_as), None)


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
    batch: Sequence[_Examined], locator: Locator | None, at: Truth | None
) -> list[PhotoAudit]:
    questions = [(pictures, at or photo.truth) for photo, pictures in batch if pictures]
    guesses: Iterator[Guess] = iter(ask_where(locator, questions) if locator else ())
    photos = []
    for photo, pictures in batch:
        placed = replace(photo, truth=point_of(at or photo.truth))
        photos.append(_with_guess(placed, next(guesses)) if pictures else placed)
    return photos


def _with_guess(photo: PhotoAudit, guess: Guess) -> PhotoAudit:
    sentence = f"{guess.model} {guess.in_words()}"
    findings = list(photo.findings)
    if guess.closeness or (guess.city and photo.truth is None):
        rank = _RANK_OF_CLOSENESS.get(guess.closeness or "")
        findings.append(Finding(Kind.SCENE, "the pixels alone", sentence, ranks_as=rank))
    error = sentence if guess.error else None
    return replace(photo, findings=worst_first(findings), guess=guess, error=error)


def _audit_other(other: OtherFile) -> PhotoAudit | None:
    """Return None for a file that has nothing to do with photos."""
    findings = list(name_findings(other.path.name))
    if other.kind is OtherKind.SIDECAR:
        findings += findings_in_sidecar(other.path)
        return PhotoAudit(other.path, worst_first(findings)) if findings else None
    if other.kind is OtherKind.UNKNOWN:
        return None
    return PhotoAudit(other.path, worst_first(findings), error=f"it is {other.kind}")


def _badness(photo: PhotoAudit) -> tuple[list[int], str]:
    return [*sorted({finding.rank for finding in photo.findings}), len(Kind)], str(photo.path)
