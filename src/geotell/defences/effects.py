"""What the built-in defences do to pixels, and how the cost to the picture is measured."""

from collections.abc import Sequence
from io import BytesIO
from math import ceil, sqrt

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.masking.fills import FILL
from geotell.masking.geometry import coverage, fitted
from geotell.masking.regions import Region, Regions
from geotell.media.photo.decode import jpeg_of

CROPPED_SIDE = 0.5

_COMPARED_SIDE = 512
_PLACES_TRIED = 24


def downscale(image: Image.Image, side: float, seed: int) -> Image.Image:
    small = image.copy()
    small.thumbnail((side, side), Image.Resampling.LANCZOS)
    return small


def noise(image: Image.Image, sigma: float, seed: int) -> Image.Image:
    pixels = np.asarray(image)
    noisy = np.random.default_rng(seed).standard_normal(pixels.shape, dtype=np.float32)
    noisy *= sigma
    noisy += pixels
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))


def jpeg(image: Image.Image, quality: float, seed: int) -> Image.Image:
    return Image.open(BytesIO(jpeg_of(image, int(quality)))).convert("RGB")


def blur(image: Image.Image, cells: float, seed: int) -> Image.Image:
    """Reduce a picture to a grid of average colours, and enlarge that smoothly."""
    grid = fitted(image.size, min(int(cells), max(image.size)))
    return image.resize(grid, Image.Resampling.BOX).resize(image.size, Image.Resampling.BICUBIC)


def blank(image: Image.Image, _: float, seed: int) -> Image.Image:
    return Image.new("RGB", image.size, FILL)


def crop(image: Image.Image, _: float, seed: int) -> Image.Image:
    return image.crop(middle_of((0, 0, *image.size)))


def middle_of(box: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    width, height = box[2] - box[0], box[3] - box[1]
    across, down = (max(1, round(side * CROPPED_SIDE)) for side in (width, height))
    left, top = box[0] + (width - across) // 2, box[1] + (height - down) // 2
    return left, top, left + across, top + down


def with_outline_traced(size: tuple[int, int], stored: Regions) -> Regions:
    """Convert regions from format 2 of a run, which held a subject as polygons among the masks."""
    subject = [region for region in stored.masks if region.kind == "subject"]
    masks = tuple(region for region in stored.masks if region not in subject)
    return Regions(masks, Image.fromarray(coverage(size, subject)).convert("L"))


def cost_of(
    original: Image.Image, changed: Image.Image, window: tuple[int, int, int, int]
) -> float:
    """Return the similarity of a picture that shows only a window of the original.

    What is cut away is priced as if it were painted over.
    """
    in_place = Image.new("RGB", original.size, FILL)
    size = window[2] - window[0], window[3] - window[1]
    in_place.paste(changed.resize(size, Image.Resampling.BILINEAR), window[:2])
    return similarity(original, changed if size == original.size else in_place)


def similarity(original: Image.Image, changed: Image.Image) -> float:
    """Mean SSIM (Wang and others, 2004) of the grey pictures, at 512 pixels on the long side.

    It is 1 only for the very same pixels, since a table counts unchanged pictures apart.
    """
    if original.size == changed.size and original.tobytes() == changed.tobytes():
        return 1.0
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
    return min(round(float(np.mean(brightness * structure)), 6), 0.999999)


def random_regions(
    size: tuple[int, int], like: Sequence[Region], random: np.random.Generator
) -> list[Region]:
    """Return boxes in random places that match `like`'s patches in number, shape and total area.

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
        boxes.append(Region.from_box("random", left, top, left + w, top + h))
        if not shapes and owed * 1000 < np.count_nonzero(real):
            break
    return boxes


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
