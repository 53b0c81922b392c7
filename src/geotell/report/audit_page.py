"""A page that shows each audited photo with its findings drawn on it."""

from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from geotell.audit.findings import Audit, Kind, PhotoAudit, without_repeats
from geotell.media.photo.decode import open_upright, shrunk
from geotell.models.local.contrastive import ContrastiveLocator
from geotell.models.locator import Locator
from geotell.report.templating import thumbnail, write_page
from geotell.support.errors import InputError, PhotoError
from geotell.support.progress import Progress, silent

_TITLE = "What these photos give away"
_HEAD_BYTES = 1000
_SIDE = 1000
_HEAT_COLOUR = (255, 60, 0)
_STRONGEST_TINT = 0.75


def write_audit_page(
    audit: Audit, out: Path | str, *, model: Locator | None = None, progress: Progress = silent
) -> None:
    """Write the page, which leaks all that the photos do. A contrastive `model` adds heat maps."""
    _check_replaceable(out := Path(out))
    cards = []
    for photo in audit.photos:
        cards.append(_card(photo, model if isinstance(model, ContrastiveLocator) else None))
        progress("drawing the page", len(cards), len(audit.photos))
    values = {"title": _TITLE, "summary": _summary(audit), "cards": cards}
    write_page(out, "audit.html", private=True, without_repeats=without_repeats, **values)


def _check_replaceable(out: Path) -> None:
    """Refuse to replace anything but an earlier audit's page."""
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


def _summary(audit: Audit) -> list[tuple[int, str]]:
    """Count each file once, under the worst that it gives away."""
    counts = Counter(map(_worst_leak, audit.photos))
    return [(count, what) for (_, what), count in sorted(counts.items())]


def _worst_leak(photo: PhotoAudit) -> tuple[int, str]:
    """Return the rank and the words of the worst that a file gives away."""
    ranks = {each.ranks_as or each.kind for each in photo.findings}
    leaks = {
        "an exact position": Kind.COORDINATES in ranks,
        "the name of a place, or its city to a model": Kind.PLACE_NAME in ranks,
        "an unknown amount: not examined in full": photo.error,
        "text, codes or other metadata": any(f.kind is not Kind.SCENE for f in photo.findings),
        "nothing but the scene itself": True,
    }
    return next((rank, what) for rank, what in enumerate(leaks) if leaks[what])


def _card(photo: PhotoAudit, model: Locator | None) -> dict[str, object]:
    """Return what audit.html shows of one photo."""
    found = dict.fromkeys(finding.region for finding in photo.findings if finding.region)
    numbers = {region: number for number, region in enumerate(found, 1)}
    card = {"photo": photo, "numbers": numbers, "picture": None}
    if not photo.size:
        return card
    try:
        image = shrunk(open_upright(photo.path, _SIDE), _SIDE)
    except PhotoError:
        return card
    telling = {f.region for f in photo.findings if f.kind in (Kind.PLACE_NAME, Kind.COORDINATES)}
    outlines = []
    for region in photo.regions:
        # The number stands at the highest corner, or the point of the picture nearest to it.
        left, top = min(region.polygon, key=lambda corner: corner[::-1])
        corner = min(max(left, 0), 0.97 * photo.size[0]), top
        points = " ".join(f"{x:g},{y:g}" for x, y in region.polygon)
        style = "telling" if region in telling else region.kind
        outlines.append(
            {"points": points, "style": style, "number": numbers.get(region), "corner": corner}
        )
    heat = model and thumbnail(_heat_over(image, photo, model), _SIDE)
    return card | {"picture": thumbnail(image, _SIDE), "heat": heat, "outlines": outlines}


def _heat_over(image: Image.Image, photo: PhotoAudit, model: Locator) -> Image.Image:
    from geotell.masking.scene import SceneSearch

    levels = (SceneSearch(image, photo.truth, model).heat * 255 * _STRONGEST_TINT).astype(np.uint8)
    strength = Image.fromarray(levels).resize(image.size, Image.Resampling.BICUBIC)
    grey = image.convert("L").convert("RGB")
    return Image.composite(Image.new("RGB", image.size, _HEAT_COLOUR), grey, strength)
