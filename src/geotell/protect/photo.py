"""Protects one photo, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from geotell.detection.regions import Region
from geotell.geo.point import distance_km
from geotell.media.capacity import room_for
from geotell.media.photo.decode import Photo, open_photo
from geotell.media.photo.position import read_position
from geotell.media.prepare import prepare
from geotell.models.locator import Locator
from geotell.protect.copies import Copy, encode_copy, make_copy, require_cleanable
from geotell.protect.edits import BoxEdit, apply_edits, boxes_to_keep
from geotell.protect.options import Level, ProtectOptions
from geotell.protect.verdict import Verdict
from geotell.support.errors import PhotoError
from geotell.support.progress import Progress, silent

if TYPE_CHECKING:
    from geotell.audit.guesses import Guess
    from geotell.defences.scene.goal import SceneMask

NO_SUBJECT = (
    "no person or pet was found as its subject. Point at what to keep with "
    "--keep-box LEFT,TOP,RIGHT,BOTTOM, or use --level text, which leaves the scene showing"
)


@dataclass(frozen=True)
class Protected:
    copy: Copy
    before: "Guess | None" = None
    after: "Guess | None" = None
    verdict: Verdict | None = None


_USUAL = ProtectOptions()


def protect_photo(
    data: bytes,
    options: ProtectOptions = _USUAL,
    *,
    regions: Sequence[Region] | None = None,
    subject: Sequence[Region] | None = None,
    edits: Sequence[BoxEdit] = (),
    progress: Progress = silent,
) -> Protected:
    """Makes a checked copy of an image file's bytes, or raises a PhotoError.

    `edits` are the boxes that apply to this photo. `regions` are masked in place of the writing
    that would be detected, and `subject` is kept in place of the subject that would be.
    """
    require_cleanable(data)
    with room_for(data):
        scene = None
        if options.level is Level.METADATA and not (edits or options.hide):
            copy = make_copy(data, regions or (), options.style)
        elif options.level is Level.SUBJECT:
            copy = _subject_copy(open_photo(data), options, regions, subject, edits)
        else:
            copy, scene = _masked_copy(data, options, regions, edits, progress)
        return _put_to_checker(data, copy, scene, options)


def _masked_copy(
    data: bytes,
    options: ProtectOptions,
    regions: Sequence[Region] | None,
    edits: Sequence[BoxEdit],
    progress: Progress,
) -> "tuple[Copy, SceneMask | None]":
    photo = open_photo(data)
    seen = photo.as_seen()
    if regions is None and options.level is not Level.METADATA:
        from geotell.detection.writing import detect

        regions = detect(seen)
    if options.hide:
        from geotell.detection.passers_by import find_hidden

        keep = boxes_to_keep(edits, seen.size)
        regions = [*(regions or ()), *find_hidden(seen, options.hide, keep)]
    regions, notes = apply_edits(regions or (), edits, seen.size)

    scene = None
    if options.level is Level.SCENE:
        from geotell.defences.scene.finding import find_scene_regions

        scene = find_scene_regions(
            seen,
            options.at or read_position(data),
            beyond_km=options.beyond_km,
            budget=options.budget,
            already=regions,
            style=options.style,
            guide=options.guide,
            progress=progress,
        )
        regions = list(dict.fromkeys([*regions, *scene.regions]))
    copy = make_copy(data, regions, options.style, photo)
    return replace(copy, notes=[*copy.notes, *notes]), scene


def _subject_copy(
    photo: Photo,
    options: ProtectOptions,
    regions: Sequence[Region] | None,
    subject: Sequence[Region] | None,
    edits: Sequence[BoxEdit],
) -> Copy:
    from geotell.defences.cut_out import cut_out
    from geotell.detection.subjects import find_subject

    seen = photo.as_seen()
    if subject is None:
        subject = find_subject(seen, boxes_to_keep(edits, seen.size))
    if not subject:
        raise PhotoError(NO_SUBJECT)
    kept = cut_out(seen, subject)
    regions = kept.writing() if regions is None else kept.touched_by(regions)
    regions, notes = apply_edits(regions, edits, seen.size)
    # The original's coarse JPEG tables would show as bands in a smooth backdrop.
    portrait = replace(
        photo, pixels=kept.over(options.backdrop), alpha=None, profile=None, jpeg_tables=None
    )
    copy = encode_copy(portrait, regions, options.style)
    if photo.profile:
        notes.append("its colours were converted to sRGB")
    return replace(copy, kept_share=kept.share, notes=[*copy.notes, *notes])


def _put_to_checker(
    data: bytes, copy: Copy, scene: "SceneMask | None", options: ProtectOptions
) -> Protected:
    checker = options.checker
    if checker is None:
        return Protected(copy)
    from geotell.audit.guesses import ask_where

    truth, limits = options.at or read_position(data), checker.profile.limits
    pictures = [(prepare(version, limits), truth) for version in (data, copy.data)]
    before, after = ask_where(checker, pictures)
    if scene is None:
        return Protected(copy, before, after)
    origin = truth or before.point
    verdict = Verdict(
        guided_by=scene.guided_by,
        checked_by=after.model,
        beyond_km=options.beyond_km,
        budget=options.budget,
        guide_put_off=scene.reached,
        km_before=before.km,
        km_after=distance_km(origin, after.point) if origin and after.point else None,
        truth_known=truth is not None,
        independent=_weights_of(checker) != _weights_of(options.guide),
    )
    return Protected(copy, before, after, verdict)


def _weights_of(locator: Locator | None) -> str:
    """`local` and `clip:` with its repository are one model under two names."""
    from geotell.models.registry import open_locator

    profile = (locator or open_locator("local")).profile
    return str(profile.identity.get("repo", profile.name))
