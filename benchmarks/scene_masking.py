"""Whether `protect --level scene` puts `local` off, beside masks placed at random."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice

from PIL import Image

from benchmarks.harness import SHARED_DATA, Row
from geotell.datasets.opening import open_dataset
from geotell.defences.built_in import BuiltInDefence, defend
from geotell.defences.scene.goal import BEYOND_KM, BUDGET
from geotell.geo.point import Point, distance_km
from geotell.media.photo.decode import jpeg_of, open_upright
from geotell.media.prepare import prepare
from geotell.messages import Question
from geotell.models.locator import Locator
from geotell.models.prompts import load_prompt
from geotell.models.registry import open_locator
from geotell.protect.options import Level, ProtectOptions
from geotell.protect.photo import Protected, protect_photo
from geotell.replies.reply import read_reply

PHOTO_SETS = ("im2gps", "osv5m", "global-streetscapes")
TARGET_SHARE = 0.8
QUICK_PHOTOS = 2
RANDOM_DRAWS = 3
# Not the search's own trial, which has another quality and filter and starts from a smaller copy.
JPEG_QUALITY = 85
OTHER_MODEL = "clip:google/siglip2-base-patch16-224"


@dataclass(frozen=True)
class Trial:
    """Distances from the truth for one photo that was placed before it was masked."""

    copy: bytes
    copy_km: float
    halved_km: float
    untold_km: float
    """Halved too, but protected with no knowledge of where it was taken."""
    random_km: list[float]
    unmasked_km: float
    masked_share: float
    seconds: float


def measure(quick: bool) -> list[Row]:
    local = open_locator("local")
    placed = list(islice(placed_photos(local), QUICK_PHOTOS if quick else None))
    trials = [try_masks(local, photo, truth) for photo, truth in placed]
    copies = [trial.copy for trial in trials]
    return rows_for(trials) + ([] if quick else [other_model_row(placed, copies)])


def placed_photos(local: Locator) -> Iterator[tuple[bytes, Point]]:
    """Without their metadata, which may hold the position."""
    for name in PHOTO_SETS:
        dataset = open_dataset(SHARED_DATA / "photos" / name / "manifest.csv")
        for sample in dataset.samples:
            photo = prepare(dataset.path_of(sample)).data
            if error_km(local, photo, sample.position) <= BEYOND_KM:
                yield photo, sample.position


def try_masks(local: Locator, photo: bytes, truth: Point) -> Trial:
    def protected(at: Point | None, **found) -> Protected:
        return protect_photo(
            photo, ProtectOptions(level=Level.SCENE, checker=local, at=at), **found
        )

    def halved_km(image: Image.Image) -> float:
        return error_km(local, saved_and_halved(image), truth)

    started = time.perf_counter()
    told = protected(truth)
    seconds = time.perf_counter() - started
    untold = protected(None, regions=[mask for mask in told.copy.regions if mask.kind != "scene"])
    original = open_upright(photo)
    controls = (
        defend(original, BuiltInDefence("random:scene", "scene"), told.copy.regions, seed).image
        for seed in range(RANDOM_DRAWS)
    )
    return Trial(
        copy=told.copy.data,
        copy_km=told.after.km,
        halved_km=halved_km(open_upright(told.copy.data)),
        untold_km=halved_km(open_upright(untold.copy.data)),
        random_km=list(map(halved_km, controls)),
        unmasked_km=halved_km(original),
        masked_share=told.copy.masked_share,
        seconds=seconds,
    )


def saved_and_halved(image: Image.Image) -> bytes:
    saved = Image.open(BytesIO(jpeg_of(image, JPEG_QUALITY)))
    half = saved.resize((saved.width // 2, saved.height // 2), Image.Resampling.LANCZOS)
    return jpeg_of(half, JPEG_QUALITY)


def error_km(local: Locator, photo: bytes, truth: Point) -> float:
    (reply,) = local.ask_many([Question(load_prompt("direct"), prepare(photo))])
    return distance_km(read_reply(reply.text).point, truth)


def other_model_row(placed: list[tuple[bytes, Point]], copies: list[bytes]) -> Row:
    """Of the originals that a model which did not guide the masks places, how many it loses."""
    other = open_locator(OTHER_MODEL)
    lost = [
        error_km(other, copy, truth) > BEYOND_KM
        for (photo, truth), copy in zip(placed, copies, strict=True)
        if error_km(other, photo, truth) <= BEYOND_KM
    ]
    work = f"Scene masks: beyond {BEYOND_KM:g} km for `{OTHER_MODEL}`"
    return Row(work, f"{sum(lost)} of {len(lost)} ({statistics.mean(lost):.0%})")


def rows_for(trials: list[Trial]) -> list[Row]:
    def moved(distances: list[float]) -> float:
        return sum(km > BEYOND_KM for km in distances) / len(distances)

    def in_words(distances: list[float]) -> str:
        count = sum(km > BEYOND_KM for km in distances)
        return f"{count} of {len(distances)} ({moved(distances):.0%})"

    def target_row(case: str, distances: list[float]) -> Row:
        return Row(
            f"Scene masks: beyond {BEYOND_KM:g} km, {case}",
            in_words(distances),
            target=f"{TARGET_SHARE:.0%}",
            met=moved(distances) >= TARGET_SHARE,
        )

    halved, unmasked = [t.halved_km for t in trials], [t.unmasked_km for t in trials]
    at_random = [km for trial in trials for km in trial.random_km]
    shares, seconds = [t.masked_share for t in trials], [t.seconds for t in trials]
    return [
        target_row("as written", [t.copy_km for t in trials]),
        Row(
            f"Scene masks: beyond {BEYOND_KM:g} km, saved as JPEG and halved",
            in_words(halved),
            peer=f"random masks: {in_words(at_random)}; none: {in_words(unmasked)}",
            target=f"{TARGET_SHARE:.0%}, and 20 points above random",
            met=moved(halved) >= max(TARGET_SHARE, moved(at_random) + 0.2),
        ),
        target_row("halved, with the true place unknown", [t.untold_km for t in trials]),
        Row(
            "Scene masks: error afterwards, halved",
            f"median {statistics.median(halved):,.0f} km",
            peer=f"random masks: median {statistics.median(at_random):,.0f} km",
        ),
        Row(
            "Scene masks: share of the picture, text included",
            f"mean {statistics.mean(shares):.1%}, most {max(shares):.1%}",
            target=f"at most {BUDGET:.0%}",
            met=max(shares) <= BUDGET,
        ),
        Row(
            "`protect --level scene`: time for a photo",
            f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s",
            target="under a minute",
            met=max(seconds) < 60,
        ),
    ]
