"""A page that shows each audited photo with its findings drawn on it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from geotell.audit.auditing import Audit, PhotoAudit
from geotell.audit.findings import Kind, without_repeats
from geotell.masking.regions import Region
from geotell.media.photo.decode import open_upright, shrunk, thumbnail_jpeg
from geotell.models.local.contrastive import ContrastiveLocator
from geotell.models.locator import Locator
from geotell.report.templating import jpeg_address, render
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing
from geotell.support.progress import Progress, silent

_TITLE = "What these photos give away"
_HEAD_BYTES = 1000
_SIDE = 1000
_HEAT_COLOUR = (255, 60, 0)
_STRONGEST_TINT = 0.75


@dataclass(frozen=True)
class _Outline:
    points: str
    style: str
    number: int | None
    corner: tuple[float, float]


@dataclass(frozen=True)
class _Card:
    photo: PhotoAudit
    picture: str | None
    heat: str | None
    outlines: list[_Outline]
    numbers: dict[Region, int]


def check_page_path(out: Path) -> None:
    """Only an earlier audit's page may be replaced."""
    if out.is_dir():
        raise InputError(f"The page needs a file's name, and {out} is a folder.")
    if out.is_file():
        with out.open("rb") as file:
            start = file.read(_HEAD_BYTES)
        if start and f"<title>{_TITLE}</title>".encode() not in start:
            raise InputError(
                f"{out} is there already, and is not the page of an audit. "
                "Give another name, or remove that file first."
            )


def write_audit_page(
    audit: Audit, out: Path | str, *, model: Locator | None = None, progress: Progress = silent
) -> None:
    """The page leaks all that the photos do. A contrastive `model` adds its heat maps."""
    out = Path(out)
    check_page_path(out)
    guide = model if isinstance(model, ContrastiveLocator) else None
    cards = []
    for photo in audit.photos:
        cards.append(_card(photo, guide))
        progress("drawing the page", len(cards), len(audit.photos))
    page = render(
        "audit.html",
        title=_TITLE,
        summary=_summary(audit),
        cards=cards,
        without_repeats=without_repeats,
    )
    with replacing(out, private=True) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _summary(audit: Audit) -> list[tuple[int, str]]:
    """Each file counts once, under the first of these that is true of it."""

    def ranks_as(kind: Kind) -> Callable[[PhotoAudit], bool]:
        return lambda photo: any((each.ranks_as or each.kind) is kind for each in photo.findings)

    tests: dict[str, Callable[[PhotoAudit], object]] = {
        "an exact position": ranks_as(Kind.COORDINATES),
        "the name of a place, or its city to a model": ranks_as(Kind.PLACE_NAME),
        "an unknown amount: not examined in full": lambda photo: photo.error,
        "text, codes or other metadata": lambda photo: any(
            each.kind is not Kind.SCENE for each in photo.findings
        ),
        "nothing but the scene itself": lambda photo: True,
    }
    counts = Counter(next(what for what in tests if tests[what](photo)) for photo in audit.photos)
    return [(counts[what], what) for what in tests if counts[what]]


def _card(photo: PhotoAudit, guide: Locator | None) -> _Card:
    found = dict.fromkeys(finding.region for finding in photo.findings if finding.region)
    numbers = {region: number for number, region in enumerate(found, 1)}
    telling = {f.region for f in photo.findings if f.kind in (Kind.PLACE_NAME, Kind.COORDINATES)}
    outlines = [
        _Outline(
            " ".join(f"{x:g},{y:g}" for x, y in region.polygon),
            "telling" if region in telling else region.kind,
            numbers.get(region),
            _top_of(region, photo.size or (0, 0)),
        )
        for region in photo.regions
    ]
    try:
        image = shrunk(open_upright(photo.path, _SIDE), _SIDE) if photo.size else None
    except PhotoError:
        image = None
    if image is None:
        return _Card(photo, None, None, [], numbers)
    tinted = jpeg_address(thumbnail_jpeg(_heat_over(image, photo, guide), _SIDE)) if guide else None
    return _Card(photo, jpeg_address(thumbnail_jpeg(image, _SIDE)), tinted, outlines, numbers)


def _top_of(region: Region, size: tuple[int, int]) -> tuple[float, float]:
    """The highest corner, or the point of the picture nearest to it."""
    x, y = min(region.polygon, key=lambda corner: corner[::-1])
    return min(max(x, 0), 0.97 * size[0]), y


def _heat_over(image: Image.Image, photo: PhotoAudit, guide: Locator) -> Image.Image:
    from geotell.masking.scene import SceneSearch

    levels = (SceneSearch(image, photo.truth, guide).heat * 255 * _STRONGEST_TINT).astype(np.uint8)
    strength = Image.fromarray(levels).resize(image.size, Image.Resampling.BICUBIC)
    grey = image.convert("L").convert("RGB")
    return Image.composite(Image.new("RGB", image.size, _HEAT_COLOUR), grey, strength)
