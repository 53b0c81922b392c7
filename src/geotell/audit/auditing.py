"""Say what each photo or video gives away: in the file, in the picture, and to a model."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from geotell.audit.findings import Audit, Finding, Kind, PhotoAudit, worst_first
from geotell.audit.guesses import Guess, Truth, ask_where, load_model, point_of, read_truth
from geotell.audit.metadata import file_findings
from geotell.audit.sidecars import findings_beside, findings_in_sidecar, sidecars_of
from geotell.audit.words import findings_in_words, picture_findings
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
_PLAIN_SUBJECT = 0.06
"""A person whose box takes this share of a picture is a subject, whatever their outline."""
_RANK_OF_CLOSENESS = {
    "street": Kind.COORDINATES,
    "city": Kind.PLACE_NAME,
    "continent": Kind.TIME_ZONE,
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
        beside = findings_beside(path, folders)
        audited = PhotoAudit(path, worst_first(beside))
        try:
            content = path if found[path] is FileKind.VIDEO else read_photo(path)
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
    sidecars = {sidecar for path in (*photos, *videos) for sidecar in sidecars_of(path)}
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

        return replace(audit_video(content, progress=progress), path=name).adding(beside)
    audited = _audit_metadata(content, name).adding(beside)
    try:
        photo = open_photo(content, every_frame=True)
    except PhotoError as error:
        return replace(audited, error=str(error))
    first = next(later := iter(finders or finders_of(photo, read=True)))
    frames = find_in_frames(chain([first], later), MaskOptions(Level.TEXT))
    regions = list(dict.fromkeys(chain(*(frame.masks for frame in frames))))
    is_seen_once = not (photo.later_frames or photo.alpha)
    findings = list(picture_findings(regions if is_seen_once else _each_once(regions)))
    if any(map(hides_pixels, photo.frames)):
        detail = "colours that are invisible now, and that an editor can bring back"
        findings.append(Finding(Kind.EMBEDDED_IMAGE, "under transparent pixels", detail))
    size, has_subject = photo.pixels.size, _has_subject(first)
    return replace(audited.adding(findings), size=size, regions=regions, has_subject=has_subject)


def ask_before_and_after(
    locator: Locator, path: Path, versions: Sequence[bytes | Path], at: Truth | None
) -> list[Guess]:
    """Show a model an original and then its copy, which are a photo's bytes or a video's file."""
    truth = at or _audit_metadata(versions[0], path).adding(findings_beside(path)).truth
    pictures = _for_model(versions, locator.profile.limits)
    return ask_where(locator, [(own, truth) for own in pictures])


def _audit_metadata(content: bytes | Path, name: Path) -> PhotoAudit:
    """Audit a photo's bytes or a video's file, without searching the picture."""
    if isinstance(content, Path):
        from geotell.audit.video import audit_video

        return audit_video(content, text=False)
    blocks = every_block_of(content)
    return PhotoAudit(name, truth=position_among(blocks)).adding(file_findings(blocks))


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
    photo = replace(photo, guess=guess, error=sentence if guess.error else None)
    if not guess.closeness and not (guess.city and photo.truth is None):
        return photo
    rank = _RANK_OF_CLOSENESS.get(guess.closeness or "")
    return photo.adding([Finding(Kind.SCENE, "the pixels alone", sentence, ranks_as=rank)])


def _audit_other(path: Path, kind: FileKind) -> PhotoAudit | None:
    """Audit a RAW file, a lone sidecar or an unreadable file. Return None for any other kind."""
    findings = list(findings_in_words(path.name, "file name"))
    if kind is FileKind.SIDECAR:
        findings += findings_in_sidecar(path)
        return PhotoAudit(path, worst_first(findings)) if findings else None
    if kind is FileKind.UNKNOWN:
        return None
    return PhotoAudit(path, worst_first(findings), error=f"it is {kind}")


def _badness(photo: PhotoAudit) -> tuple[list[int], str]:
    return [*sorted({finding.rank for finding in photo.findings}), len(Kind)], str(photo.path)
