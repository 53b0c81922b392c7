"""Whether scene masks put `local` off, after JPEG and halving, beside masks placed at random."""

import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from itertools import islice
from pathlib import Path

from PIL import Image

from benchmarks.harness import SHARED_DATA, Row
from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point, distance_km
from geotell.locators.base import Locator, Question
from geotell.locators.channel import ask_all
from geotell.locators.prompts import load_prompt
from geotell.locators.reading import read_reply
from geotell.locators.registry import open_locator
from geotell.photos.decode import jpeg_of, open_upright
from geotell.photos.door import prepare
from geotell.privacy.defences import Defence, defend
from geotell.privacy.scene import BEYOND_KM, BUDGET, find_scene_regions

PHOTO_SETS = ("im2gps", "osv5m", "global-streetscapes")
TARGET_SHARE = 0.8
QUICK_PHOTOS = 2
RANDOM_DRAWS = 3
# Not the search's own trial, which has another quality and filter and starts from a smaller copy.
JPEG_QUALITY = 85


@dataclass(frozen=True)
class Trial:
    """Distances from the truth for one photo that was placed before it was masked."""

    saved_km: float
    halved_km: float
    random_km: list[float]
    unmasked_km: float
    masked_share: float
    seconds: float
    cpu_seconds: float


def measure(quick: bool) -> list[Row]:
    local = open_locator("local")
    placed = islice(placed_photos(local), QUICK_PHOTOS if quick else None)
    return rows_for([try_masks(local, path, truth) for path, truth in placed])


def placed_photos(local: Locator) -> Iterator[tuple[Path, Point]]:
    for name in PHOTO_SETS:
        dataset = open_dataset(SHARED_DATA / "photos" / name / "manifest.csv")
        for sample in dataset.samples:
            path = dataset.path_of(sample)
            if error_km(local, path.read_bytes(), sample.position) <= BEYOND_KM:
                yield path, sample.position


def try_masks(local: Locator, path: Path, truth: Point) -> Trial:
    image = open_upright(path)
    started, cpu_started = time.perf_counter(), time.process_time()
    regions = find_scene_regions(image, truth, guide=local).regions
    seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
    masked = defend(image, Defence("scene", "scene"), regions, seed=0)
    controls = (
        defend(image, Defence("random:scene", "scene"), regions, seed).image
        for seed in range(RANDOM_DRAWS)
    )
    return Trial(
        saved_km=error_km(local, jpeg_of(masked.image, JPEG_QUALITY), truth),
        halved_km=error_km(local, saved_and_halved(masked.image), truth),
        random_km=[error_km(local, saved_and_halved(control), truth) for control in controls],
        unmasked_km=error_km(local, saved_and_halved(image), truth),
        masked_share=masked.masked_share,
        seconds=seconds,
        cpu_seconds=cpu_seconds,
    )


def saved_and_halved(image: Image.Image) -> bytes:
    saved = Image.open(BytesIO(jpeg_of(image, JPEG_QUALITY)))
    half = saved.resize((saved.width // 2, saved.height // 2), Image.Resampling.LANCZOS)
    return jpeg_of(half, JPEG_QUALITY)


def error_km(local: Locator, photo: bytes, truth: Point) -> float:
    (reply,) = ask_all(local, [Question(load_prompt("direct"), prepare(photo))])
    return distance_km(read_reply(reply.text).point, truth)


def rows_for(trials: list[Trial]) -> list[Row]:
    def moved(distances: list[float]) -> float:
        return sum(km > BEYOND_KM for km in distances) / len(distances)

    def in_words(distances: list[float]) -> str:
        count = sum(km > BEYOND_KM for km in distances)
        return f"{count} of {len(distances)} ({moved(distances):.0%})"

    saved, halved = [t.saved_km for t in trials], [t.halved_km for t in trials]
    unmasked = [t.unmasked_km for t in trials]
    at_random = [km for trial in trials for km in trial.random_km]
    shares, seconds = [t.masked_share for t in trials], [t.seconds for t in trials]
    beyond, target = f"beyond {BEYOND_KM:g} km", f"{TARGET_SHARE:.0%}"
    return [
        Row(
            f"Scene masks: {beyond}, saved as JPEG",
            in_words(saved),
            target=target,
            met=moved(saved) >= TARGET_SHARE,
        ),
        Row(
            f"Scene masks: {beyond}, saved and halved",
            in_words(halved),
            peer=f"random masks: {in_words(at_random)}; none: {in_words(unmasked)}",
            target=f"{target}, and 20 points above random",
            met=moved(halved) >= max(TARGET_SHARE, moved(at_random) + 0.2),
        ),
        Row(
            "Scene masks: error afterwards, saved and halved",
            f"median {statistics.median(halved):,.0f} km",
            peer=f"random masks: median {statistics.median(at_random):,.0f} km",
        ),
        Row(
            "Scene masks: share of the picture",
            f"mean {statistics.mean(shares):.1%}, most {max(shares):.1%}",
            target=f"at most {BUDGET:.0%}",
            met=max(shares) <= BUDGET,
        ),
        Row(
            "Scene masks: time for a photo",
            f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s "
            f"(median {statistics.median(t.cpu_seconds for t in trials):.1f} CPU s)",
            target="under a minute",
            met=max(seconds) < 60,
        ),
    ]
