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
from geotell.protect.photo import Level, Protection, protect_photo
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress
from geotell.web.jobs import Json
from geotell.web.models import LOCAL, Models
from geotell.web.open_photos import Held, Made, Shelf

_PREVIEW_SIDE = 2000

_Pixel = Annotated[float, Field(ge=-1e6, le=1e6)]


class Mask(BaseModel):
    kind: str
    polygon: Annotated[tuple[tuple[_Pixel, _Pixel], ...], Field(min_length=3)]


class Masking(BaseModel):
    """Exactly what is to be covered, in the pixels of the upright photo."""

    masks: list[Mask]
    at: str = ""
    """The true position as typed, in place of the photo's own."""

    def regions(self) -> list[Region]:
        return [Region(mask.kind, mask.polygon) for mask in self.masks]


class Asking(BaseModel):
    model: str
    at: str = ""
    agreed_to: str | None = None


def add_photo(shelf: Shelf, data: bytes, name: str, progress: Progress) -> Json:
    progress("Looking for positions, text and codes", 0, None)
    require_cleanable(data)
    shelf.require_room(len(data))
    with room_for(data):
        audit = audit_photo(data, name)
        if audit.error:
            raise PhotoError(audit.error)
        preview = thumbnail_jpeg(data, _PREVIEW_SIDE)
    progress("Done", 1, 1)
    return describe_photo(shelf.add(data, audit, preview))


def describe_photo(held: Held) -> Json:
    audit = held.audit
    return {
        "key": held.key,
        "name": audit.path.name,
        "size": audit.size,
        "position": audit.truth and _position(audit.truth),
        "findings": [_finding(finding) for finding in audit.findings],
        "masks": [_mask(region) for region in audit.regions],
    }


def make_copy(held: Held, masking: Masking, progress: Progress) -> Json:
    progress("Making the copy and checking it", 0, None)
    copy = protect_photo(held.data, regions=masking.regions()).copy
    made = Made(copy, held.stem + copy.suffix, thumbnail_jpeg(copy.data, _PREVIEW_SIDE))
    progress("Done", 1, 1)
    held.made = made
    return {
        "key": made.key,
        "name": made.name,
        "bytes": len(copy.data),
        "maskedShare": copy.masked_share,
        "masksOpaque": copy.masks_opaque,
        "notes": list(copy.notes),
    }


def find_scene(held: Held, masking: Masking, models: Models, progress: Progress) -> Json:
    """Protect at the scene level, and give the masks that it added, for the user to edit."""
    progress("Finding the parts of the scene that give the place away", 0, None)
    local, given = models.use(LOCAL, progress), masking.regions()
    protection = Protection(Level.SCENE, checker=local, guide=local, at=_truth(held, masking.at))
    protected = protect_photo(held.data, protection, regions=given, progress=progress)
    verdict = protected.verdict
    return {
        "masks": [_mask(region) for region in protected.copy.regions if region not in given],
        "verdict": verdict and verdict.to_json(),
    }


def ask_model(held: Held, made: Made, asking: Asking, models: Models, progress: Progress) -> Json:
    locator, truth = models.use(asking.model, progress, asking.agreed_to), _truth(held, asking.at)
    pictures = [
        (prepare(data, locator.profile.limits), truth) for data in (held.data, made.copy.data)
    ]
    progress(f"Asking {asking.model}", 0, None)
    before, after = ask_where(locator, pictures)
    return {"before": _guess(before), "after": _guess(after)}


def _truth(held: Held, typed: str) -> Point | None:
    try:
        return parse_point(typed) if typed.strip() else held.audit.truth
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
