"""Which parts of a photo a model with a small square input is shown."""

from math import ceil, isclose

from PIL import Image

Box = tuple[float, float, float, float]
"""Left, top, right and bottom, in pixels."""

_SPHERE_ASPECT = 2.0
_VIEWS_ROUND_A_SPHERE = 4
_MOST_VIEWS = 12
_OVERSAMPLING = 3
"""Decoding a JPEG at just the model's size moves an embedding far more than bfloat16 does."""


def view_boxes(width: int, height: int) -> list[Box]:
    """An ordinary photo is seen whole and by its central square; a panorama, square by square."""
    if isclose(width / height, _SPHERE_ASPECT, rel_tol=0.005):
        # A 360° photo: above and below the horizon lie stretched sky and the camera's own mount.
        step = width / _VIEWS_ROUND_A_SPHERE
        return [
            (turn * step, height / 4, (turn + 1) * step, height * 3 / 4)
            for turn in range(_VIEWS_ROUND_A_SPHERE)
        ]
    long, short = max(width, height), min(width, height)
    if long == short:
        spans = [(0.0, float(long))]
    elif long / short < _SPHERE_ASPECT:
        spans = [(0, long), ((long - short) / 2, (long + short) / 2)]
    else:
        count = min(ceil(long / short), _MOST_VIEWS)
        span = max(short, long / count)
        starts = [index * (long - span) / (count - 1) for index in range(count)]
        spans = [(start, min(start + span, long)) for start in starts]
    if width >= height:
        return [(start, 0, end, height) for start, end in spans]
    return [(0, start, width, end) for start, end in spans]


def short_side_needed(width: int, height: int, side: int) -> int:
    """How small the photo can be decoded, for views that are `side` pixels across."""
    smallest = min(min(x1 - x0, y1 - y0) for x0, y0, x1, y1 in view_boxes(width, height))
    return ceil(_OVERSAMPLING * side * min(width, height) / smallest)


def views_of(image: Image.Image, side: int, full_size: tuple[int, int]) -> list[Image.Image]:
    """The views of a photo of `full_size`, cut from `image`, which may be a smaller copy of it."""
    width, height = full_size
    return [
        image.resize(
            (side, side),
            Image.Resampling.BICUBIC,
            (
                left / width * image.width,
                top / height * image.height,
                right / width * image.width,
                bottom / height * image.height,
            ),
        )
        for left, top, right, bottom in view_boxes(width, height)
    ]
