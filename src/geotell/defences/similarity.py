"""How much of a picture a defence leaves as it was."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

_COMPARED_SIDE = 512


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
