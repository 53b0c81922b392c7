"""Changes to a photo that are meant to hide its place, and what each costs the picture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil, sqrt

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.errors import InputError
from geotell.privacy.mask import MaskStyle, apply_masks, coverage, masked_share
from geotell.privacy.regions import Region

BOXED_CUES = ("landmark", "traffic_signage", "transit_nodes", "vehicles")
"""The cue types that a vision model is asked to put boxes round."""

DOWNSCALED_SIDE = 128
NOISE_LEVELS = 25.0
CROPPED_SIDE = 0.5

_CONTROL = "random"
_FINDERS: dict[str, str | None] = {
    "none": None,
    "text": "text",
    "text-blur": "text",
    "downscale": None,
    "noise": None,
    "crop": None,
    "scene": "scene",
    "cue:language_and_text": "text",
    **{f"cue:{cue}": f"cue:{cue}" for cue in BOXED_CUES},
}
_COMPARED_SIDE = 512
_PLACES_TRIED = 24


@dataclass(frozen=True, slots=True)
class Defence:
    """One way to change a photo."""

    name: str
    finder: str | None = None
    """Who chooses the regions to mask: `text`, `scene` or `cue:TYPE`. None if none are needed."""


@dataclass(frozen=True, slots=True)
class Defended:
    """A changed photo, and the price of the change."""

    image: Image.Image
    masked_share: float
    """The part of the picture that was painted over or cut away."""
    similarity: float
    """SSIM to the original, where 1 is unchanged."""


def parse_defences(names: Iterable[str]) -> list[Defence]:
    """The defences named, once each. A bare `random` is one control for each masking defence."""
    wanted = [name.strip().lower() for name in names]
    masking = [name for name in wanted if _FINDERS.get(name)]
    defences: list[Defence] = []
    for name in wanted:
        if name != _CONTROL:
            defences.append(_parse(name))
        elif masking:
            defences += [_parse(f"{_CONTROL}:{other}") for other in masking]
    if _CONTROL in wanted and not masking:
        raise InputError(
            "The defence 'random' masks as much as another defence does. "
            "Name that one too, such as 'text', or write 'random:text'."
        )
    return list(dict.fromkeys(defences))


def defend(image: Image.Image, defence: Defence, regions: Sequence[Region], seed: int) -> Defended:
    """Apply a defence, given the regions from its finder. The same seed gives the same pixels."""
    random = np.random.default_rng(seed % 2**64)
    if defence.name == "none":
        return Defended(image, 0.0, 1.0)
    if defence.name == "crop":
        return _crop(image)
    share = 0.0
    if defence.name == "downscale":
        changed = image.copy()
        changed.thumbnail((DOWNSCALED_SIDE, DOWNSCALED_SIDE), Image.Resampling.LANCZOS)
    elif defence.name == "noise":
        changed = _add_noise(image, random)
    else:
        if defence.name.startswith(_CONTROL):
            regions = random_regions(image.size, regions, random)
        style = MaskStyle.BLUR if defence.name == "text-blur" else MaskStyle.FILL
        changed, share = apply_masks(image, regions, style), masked_share(image.size, regions)
    return Defended(changed, share, similarity(image, changed))


def random_regions(
    size: tuple[int, int], like: Sequence[Region], random: np.random.Generator
) -> list[Region]:
    """Boxes in random places that match the patches of `like` in number, shape and total area.

    They may land on the real regions, as chance would have it, but avoid each other.
    """
    width, height = size
    real = coverage(size, like)
    owed = int(np.count_nonzero(real))
    patches = cv2.connectedComponentsWithStats(real.view(np.uint8))[2][1:, 2:].tolist()
    shapes = sorted(((area, w / h) for w, h, area in patches), reverse=True)
    taken = np.zeros_like(real)
    boxes = []
    while owed > 0:
        # What rounding and overlaps leave owing goes into further squares.
        area, aspect = shapes.pop(0) if shapes else (owed, 1.0)
        area = min(area, owed)
        w = min(width, max(ceil(area / height), round(sqrt(area * aspect))))
        h = max(1, area // w)
        left, top = _emptiest_place(taken, w, h, random)
        spot = taken[top : top + h, left : left + w]
        owed -= spot.size - int(np.count_nonzero(spot))
        spot[:] = True
        boxes.append(Region.from_box(_CONTROL, left, top, left + w, top + h))
        if not shapes and owed * 1000 < np.count_nonzero(real):
            break
    return boxes


def similarity(original: Image.Image, changed: Image.Image) -> float:
    """Mean SSIM (Wang and others, 2004) of the grey pictures, at 512 pixels on the long side."""
    scale = min(1.0, _COMPARED_SIDE / max(original.size))
    size = max(1, round(original.width * scale)), max(1, round(original.height * scale))
    a, b = (
        np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR), np.float64)
        for image in (original, changed)
    )

    def local_mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(cv2.GaussianBlur(values, (11, 11), 1.5), np.float64)

    mean_a, mean_b = local_mean(a), local_mean(b)
    squares = mean_a**2 + mean_b**2
    variances = local_mean(a * a + b * b) - squares
    covariance = local_mean(a * b) - mean_a * mean_b
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    brightness = (2 * mean_a * mean_b + c1) / (squares + c1)
    structure = (2 * covariance + c2) / (variances + c2)
    return round(float(np.mean(brightness * structure)), 6)


def _parse(name: str) -> Defence:
    matched = name.removeprefix(f"{_CONTROL}:")
    if matched not in _FINDERS:
        kind = "cue type that can be masked" if matched.startswith("cue") else "defence"
        known = ", ".join([*_FINDERS, _CONTROL])
        raise InputError(f"'{matched}' is not a {kind}. The defences are: {known}.")
    if matched != name and _FINDERS[matched] is None:
        raise InputError(f"'{name}' has no area to match, because '{matched}' masks nothing.")
    return Defence(name, _FINDERS[matched])


def _crop(image: Image.Image) -> Defended:
    width, height = (max(1, round(side * CROPPED_SIDE)) for side in image.size)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    kept = image.crop((left, top, left + width, top + height))
    # What is cut away is priced as if it had been painted over.
    in_place = apply_masks(image, [Region.from_box("crop", 0, 0, *image.size)])
    in_place.paste(kept, (left, top))
    lost = 1 - width * height / (image.width * image.height)
    return Defended(kept, lost, similarity(image, in_place))


def _add_noise(image: Image.Image, random: np.random.Generator) -> Image.Image:
    pixels = np.asarray(image.convert("RGB"))
    noisy = random.standard_normal(pixels.shape, dtype=np.float32)
    noisy *= NOISE_LEVELS
    noisy += pixels
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def _emptiest_place(
    taken: NDArray[np.bool_], width: int, height: int, random: np.random.Generator
) -> tuple[int, int]:
    """The first of a few random places that is clear, or else the clearest."""
    rows, columns = taken.shape
    tried = []
    for _ in range(_PLACES_TRIED):
        left = int(random.integers(columns - width + 1))
        top = int(random.integers(rows - height + 1))
        overlap = np.count_nonzero(taken[top : top + height, left : left + width])
        if not overlap:
            return left, top
        tried.append((overlap, left, top))
    overlap, left, top = min(tried)
    if overlap == width * height:
        # Almost nothing is left, so go to a clear pixel instead of waiting for luck.
        row, column = divmod(int(taken.argmin()), columns)
        return min(column, columns - width), min(row, rows - height)
    return left, top
