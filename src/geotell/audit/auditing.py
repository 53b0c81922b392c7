"""Say what each photo or video gives away: in the file, in the picture, and to a model."""

import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from geotell.audit.findings import Finding, Kind, worst_first
from geotell.audit.guesses import Guess, Truth, ask_where, load_model, point_of, read_truth
from geotell.audit.metadata import file_findings
from geotell.audit.sidecars import findings_beside, findings_in_sidecar, sidecars_of
from geotell.audit.words import findings_in_words, picture_findings
from geotell.geo.point import Point
from geotell.masking.options import Level, MaskOptions
from geotell.masking.pipeline import Finder, find_in_frames, finders_of
from geotell.masking.regions import Region, box_area, overlap_area
from geotell.masking.subject.group import PETS, SURE
from geotell.media.capacity import room_for, worker_count
from geotell.media.finding import MEDIA, FileKind, as_paths, find_files, photos_and_videos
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
        """The level that hides the most, or None if the picture could not be looked at."""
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
    if not (found := find_files(given)):
        raise InputError(f"There are no photos or videos in {', '.join(map(str, given))}.")
    folders = [path for path in given if path.is_dir()]

    def examine(path: Path) -> tuple[PhotoAudit, list[Picture]]:
        is_video = found[path] is FileKind.VIDEO
        beside = findings_beside(path, folders, is_video=is_video)
        audited = PhotoAudit(path, worst_first(beside))
        try:
            content = path if is_video else read_photo(path)
            with room_for(content) if isinstance(content, bytes) else nullcontext():
                audited = audit_content(content, path, beside, progress=progress)
                if locator and not audited.error:
                    return audited, _for_model([content], locator.profile.limits)[0]
        except PhotoError as error:
            audited = replace(audited, error=str(error))
        return audited, []

    photos, videos = photos_and_videos(found)
    examined = chain(spread(examine, photos, threads=worker_count()), map(examine, videos))
    audits: list[PhotoAudit] = []
    progress(_TASK, 0, total := len(photos) + len(videos))
    while batch := list(islice(examined, _QUESTIONS_AT_ONCE if locator else 1)):
        questions = [(pictures, truth or one.truth) for one, pictures in batch if pictures]
        guesses = iter(ask_where(locator, questions) if locator else ())
        for audited, pictures in batch:
            placed = replace(audited, truth=point_of(truth or audited.truth))
            audits.append(_with_guess(placed, next(guesses)) if pictures else placed)
        progress(_TASK, len(audits), total)
    sidecars = {sidecar for photo in photos for sidecar in sidecars_of(photo, is_video=False)}
    sidecars |= {sidecar for video in videos for sidecar in sidecars_of(video, is_video=True)}
    others = {
        path: _audit_other(path, kind)
        for path, kind in found.items()
        if kind not in MEDIA and path not in sidecars
    }
    audits += filter(None, others.values())
    return Audit(sorted(audits, key=_badness), [path for path in others if not others[path]])


def audit_content(
    content: bytes | Path,
    name: Path,
    beside: Iterable[Finding],
    finders: Iterable[Finder] = (),
    progress: Progress = silent,
) -> PhotoAudit:
    """Audit a photo's bytes or a video's file, and add what was found `beside` it.

    `finders` are from `finders_of(photo, read=True)`, for a caller that will use them again.
    """
    if isinstance(content, Path):
        from geotell.audit.video import audit_video

        video = audit_video(content, progress=progress)
        findings = worst_first([*video.findings, *beside])
        truth = video.position or _first_position(findings)
        return PhotoAudit(
            name, findings, video.size, truth=truth, error=video.error, seconds=video.seconds
        )
    findings, truth = _in_metadata(content, beside)
    try:
        photo = open_photo(content, every_frame=True)
    except PhotoError as error:
        return PhotoAudit(name, worst_first(findings), truth=truth, error=str(error))
    first = next(later := iter(finders or finders_of(photo, read=True)))
    frames = find_in_frames(chain([first], later), MaskOptions(Level.TEXT))
    regions = list(dict.fromkeys(chain(*(frame.masks for frame in frames))))
    is_seen_once = not (photo.later_frames or photo.alpha)
    findings += picture_findings(regions if is_seen_once else _each_once(regions))
    if any(map(hides_pixels, photo.frames)):
        detail = "colours that are invisible now, and that an editor can bring back"
        findings.append(Finding(Kind.EMBEDDED_IMAGE, "under transparent pixels", detail))
    size, has_subject = photo.pixels.size, _has_subject(first)
    return PhotoAudit(name, worst_first(findings), size, regions, truth, has_subject=has_subject)


def ask_before_and_after(
    locator: Locator, path: Path, versions: Sequence[bytes | Path], at: Truth | None
) -> list[Guess]:
    """Show a model an original and then its copy, which are a photo's bytes or a video's file."""
    beside = findings_beside(path, is_video=isinstance(versions[0], Path))
    truth = at or _in_metadata(versions[0], beside)[1]
    pictures = _for_model(versions, locator.profile.limits)
    return ask_where(locator, [(own, truth) for own in pictures])


def _in_metadata(
    content: bytes | Path, beside: Iterable[Finding]
) -> tuple[list[Finding], Point | None]:
    """Return the findings outside the picture, and the position at which it was taken."""
    if isinstance(content, bytes):
        blocks = every_block_of(content)
        findings, position = [*file_findings(blocks), *beside], position_among(blocks)
    else:
        from geotell.audit.video import contents_findings
        from geotell.media.video.contents import read_contents, read_video_position

        findings = [*contents_findings(read_contents(content)), *beside]
        position = read_video_position(content)
    return findings, position or _first_position(findings)


def _for_model(versions: Sequence[bytes | Path], limits: ImageLimits) -> list[list[Picture]]:
    """Prepare each version of a photo or, of a video, the same few moments of each."""
    if not (videos := [version for version in versions if isinstance(version, Path)]):
        return [[prepare(version, limits)] for version in versions]
    from geotell.media.video.frames import sharp_frames, stills_at

    first = sharp_frames(videos[0], min(_MODEL_FRAMES, limits.max_pictures or _MODEL_FRAMES))
    clips = [first, *(stills_at(video, [s.seconds for s in first]) for video in videos[1:])]
    return [[prepare(still.image, limits.among(len(clip))) for still in clip] for clip in clips]


def _has_subject(finder: Finder) -> bool:
    """Tell whether there is someone to keep. The slow segmenter runs only for a small figure."""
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
    """Drop the repeats of a sign that shows in many frames."""
    kept: list[Region] = []
    for region in sorted(regions, key=lambda region: not region.text):
        if not any(_is_again(other, region) for other in kept):
            kept.append(region)
    return kept


def _is_again(first: Region, second: Region) -> bool:
    if first.kind != second.kind or second.text:
        return (first.kind, first.text) == (second.kind, second.text)
    return overlap_area(first.box, second.box) > box_area(second.box) / 2


def _with_guess(photo: PhotoAudit, guess: Guess) -> PhotoAudit:
    sentence = f"{guess.model} {guess.in_words()}"
    findings = list(photo.findings)
    if guess.closeness or (guess.city and photo.truth is None):
        rank = _RANK_OF_CLOSENESS.get(guess.closeness or "")
        findings.append(Finding(Kind.SCENE, "the pixels alone", sentence, ranks_as=rank))
    error = sentence if guess.error else None
    return replace(photo, findings=worst_first(findings), guess=guess, error=error)


def _audit_other(path: Path, kind: FileKind) -> PhotoAudit | None:
    """Audit a file that is no photo or video. Return None if it has nothing to do with them."""
    findings = list(findings_in_words(path.name, "file name"))
    if kind is FileKind.SIDECAR:
        findings += findings_in_sidecar(path)
        return PhotoAudit(path, worst_first(findings)) if findings else None
    if kind is FileKind.UNKNOWN:
        return None
    return PhotoAudit(path, worst_first(findings), error=f"it is {kind}")


def _badness(photo: PhotoAudit) -> tuple[list[int], str]:
    return [*sorted({finding.rank for finding in photo.findings}), len(Kind)], str(photo.path)
