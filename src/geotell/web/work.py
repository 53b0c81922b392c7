"""What the page can ask for, each in terms of the functions behind `audit` and `protect`."""

from typing import Annotated

from pydantic import BaseModel, Field

from geotell.audit.auditing import audit_photo
from geotell.audit.findings import Finding, Kind
from geotell.audit.guesses import Guess, ask_where
from geotell.detection.regions import Region
from geotell.geo.coordinates import parse_point
from geotell.geo.point import Point
from geotell.media.capacity import room_for
from geotell.media.photo.decode import thumbnail_jpeg
from geotell.media.prepare import prepare
from geotell.protect.copies import require_cleanable
from geotell.protect.options import Level, ProtectOptions
from geotell.protect.photo import protect_photo
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress
from geotell.web.jobs import Json
from geotell.web.models import LOCAL, Models
from geotell.web.open_photos import NamedCopy, OpenPhoto, OpenPhotos

_PREVIEW_SIDE = 2000

_Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]


class Mask(BaseModel):
    kind: str
    polygon: Annotated[tuple[tuple[_Pixel, _Pixel], ...], Field(min_length=3)]


class MaskRequest(BaseModel):
    """Exactly what is to be covered, in the pixels of the upright photo."""

    masks: list[Mask]
    at: str = ""
    """The true position as typed, in place of the photo's own."""

    def regions(self) -> list[Region]:
        return [Region(mask.kind, mask.polygon) for mask in self.masks]


class GuessRequest(BaseModel):
    model: str
    at: str = ""
    agreed_to: str | None = None


def add_photo(photos: OpenPhotos, data: bytes, name: str, progress: Progress) -> Json:
    progress("Looking for positions, text and codes", 0, None)
    require_cleanable(data)
    photos.require_room(len(data))
    with room_for(data):
        audit = audit_photo(data, name)
        if audit.error:
            raise PhotoError(audit.error)
        preview = thumbnail_jpeg(data, _PREVIEW_SIDE)
    progress("Done", 1, 1)
    return describe_photo(photos.add(data, audit, preview))


def describe_photo(photo: OpenPhoto) -> Json:
    audit = photo.audit
    return {
        "key": photo.key,
        "name": audit.path.name,
        "size": audit.size,
        "position": audit.truth and _position(audit.truth),
        "findings": [_finding(finding) for finding in audit.findings],
        "masks": [_mask(region) for region in audit.regions],
    }


def make_copy(photo: OpenPhoto, wanted: MaskRequest, progress: Progress) -> Json:
    progress("Making the copy and checking it", 0, None)
    copy = protect_photo(photo.data, ProtectOptions(style="fill"), regions=wanted.regions()).copy
    named = NamedCopy(copy, photo.stem + copy.suffix, thumbnail_jpeg(copy.data, _PREVIEW_SIDE))
    progress("Done", 1, 1)
    photo.latest = named
    return {
        "key": named.key,
        "name": named.name,
        "bytes": len(copy.data),
        "maskedShare": copy.masked_share,
        "masksOpaque": copy.masks_opaque,
        "notes": list(copy.notes),
    }


def find_scene(photo: OpenPhoto, wanted: MaskRequest, models: Models, progress: Progress) -> Json:
    """Protect at the scene level, and give the masks that it added, for the user to edit."""
    progress("Finding the parts of the scene that give the place away", 0, None)
    local, given = models.use(LOCAL, progress), wanted.regions()
    protection = ProtectOptions(
        level=Level.SCENE, style="fill", checker=local, guide=local, at=_truth(photo, wanted.at)
    )
    protected = protect_photo(photo.data, protection, regions=given, progress=progress)
    verdict = protected.verdict
    return {
        "masks": [_mask(region) for region in protected.copy.regions if region not in given],
        "verdict": verdict and verdict.to_json(),
    }


def ask_model(
    photo: OpenPhoto, named: NamedCopy, wanted: GuessRequest, models: Models, progress: Progress
) -> Json:
    locator, truth = models.use(wanted.model, progress, wanted.agreed_to), _truth(photo, wanted.at)
    pictures = [
        (prepare(data, locator.profile.limits), truth) for data in (photo.data, named.copy.data)
    ]
    progress(f"Asking {wanted.model}", 0, None)
    before, after = ask_where(locator, pictures)
    return {"before": _guess(before), "after": _guess(after)}


def _truth(photo: OpenPhoto, typed: str) -> Point | None:
    try:
        return parse_point(typed) if typed.strip() else photo.audit.truth
    except ValueError as error:
        raise InputError(f"The position cannot be read: {error}") from error


def _finding(finding: Finding) -> Json:
    return finding.to_json() | {
        "label": finding.kind.label,
        "minor": finding.ranks_as is Kind.METADATA,
    }


def _guess(guess: Guess) -> Json:
    return guess.to_json() | {"words": guess.in_words()}


def _mask(region: Region) -> Json:
    return {"kind": region.kind, "polygon": region.polygon, "text": region.text}


def _position(point: Point) -> Json:
    return {"lat": point.lat, "lon": point.lon}
