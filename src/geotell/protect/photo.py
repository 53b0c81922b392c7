"""Protects one photo, in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from geotell.audit.picture import find_in_frames, find_on_any_ground
from geotell.defences.styles import MaskStyle
from geotell.geo.point import distance_km
from geotell.masking.regions import Region
from geotell.media.capacity import room_for
from geotell.media.photo.blocks import blocks_of
from geotell.media.photo.decode import Photo, open_photo
from geotell.media.photo.position import read_position
from geotell.media.prepare import prepare
from geotell.models.locator import Locator
from geotell.protect.copies import Copy, encode_copy, make_copy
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
    """A photo's copy, and what a model made of it if one was asked."""

    copy: Copy
    before: "Guess | None" = None
    after: "Guess | None" = None
    verdict: Verdict | None = None

    @property
    def data(self) -> bytes:
        return self.copy.data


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
    with room_for(data):
        scene = None
        if options.level is Level.METADATA and not (edits or options.hide or regions):
            copy = make_copy(data, (), options)
        elif options.level is Level.SUBJECT:
            copy = _subject_copy(data, options, regions, subject, edits)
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
    # The scene's masks and its verdict hold for one picture.
    photo = open_photo(data, every_frame=options.level is not Level.SCENE)
    found = find_in_frames(photo, partial(_to_mask, options=options, regions=regions, edits=edits))
    edited = [apply_edits(of_frame, edits, photo.pixels.size) for of_frame in found]
    masks = [of_frame for of_frame, _ in edited]
    notes = [note for note in edited[0][1] if all(note in others for _, others in edited)]

    scene = None
    if options.level is Level.SCENE:
        from geotell.defences.scene.finding import find_scene_regions

        scene = find_scene_regions(
            photo.as_seen(),
            options.at or read_position(data),
            beyond_km=options.beyond_km,
            budget=options.budget,
            already=masks[0],
            style=options.style,
            guide=options.guide,
            progress=progress,
        )
        masks = [list(dict.fromkeys([*masks[0], *scene.regions]))]
    copy = make_copy(data, masks, options, photo)
    return replace(copy, notes=[*copy.notes, *notes]), scene


def _to_mask(
    frame: Photo,
    options: ProtectOptions,
    regions: Sequence[Region] | None,
    edits: Sequence[BoxEdit],
) -> list[Region]:
    found = list(regions or ())
    if regions is None and options.level is not Level.METADATA:
        from geotell.masking.writing import detect, detect_for_blending

        is_blended = options.style is MaskStyle.BLEND
        found = find_on_any_ground(frame, detect_for_blending if is_blended else detect)
    if found and options.style is MaskStyle.BLEND:
        from geotell.masking.grounds import within_rims

        found = within_rims(found)
    if options.hide:
        from geotell.masking.passers_by import find_hidden

        found += find_hidden(frame.as_seen(), options.hide, boxes_to_keep(edits, frame.pixels.size))
    return found


def _subject_copy(
    data: bytes,
    options: ProtectOptions,
    regions: Sequence[Region] | None,
    subject: Sequence[Region] | None,
    edits: Sequence[BoxEdit],
) -> Copy:
    from geotell.defences.cut_out import cut_out
    from geotell.defences.subject_writing import showing_on, writing_on
    from geotell.masking.subjects import SubjectFinder
    from geotell.protect.left_out import left_out_notes

    photo = open_photo(data)
    seen, left_out = photo.as_seen(), []
    if subject is None:
        finder, keep = SubjectFinder(seen), boxes_to_keep(edits, seen.size)
        subject = finder.regions(keep)
        left_out = left_out_notes(finder, keep)
    if not subject:
        raise PhotoError(NO_SUBJECT)
    kept = cut_out(seen, subject)
    regions = writing_on(kept) if regions is None else showing_on(kept, regions)
    regions, notes = apply_edits(regions, edits, seen.size)
    # The user's own boxes may be meant for the backdrop.
    drawn = [region for region in regions if region.kind == "user"]
    writing = [region for region in regions if region not in drawn]
    kept = kept.masked(writing, options.style)
    # The original's coarse JPEG tables would show as bands in a smooth backdrop.
    portrait = replace(
        photo,
        pixels=kept.over(options.backdrop),
        alpha=None,
        profile=None,
        jpeg_tables=None,
    )
    copy = encode_copy(portrait, [drawn], options, blocks_of(data), masked_already=writing)
    if photo.profile:
        notes.append("its colours were converted to sRGB")
    return replace(copy, kept_share=kept.share, notes=[*left_out, *copy.notes, *notes])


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
