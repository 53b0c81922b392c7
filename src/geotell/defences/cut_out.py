"""Lifts a subject out of its photo, with soft edges that carry none of the old background."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from geotell.defences.backdrop import Backdrop, draw_backdrop
from geotell.defences.edges import find_edge
from geotell.defences.masks import apply_masks, coverage
from geotell.defences.smooth_fill import Floats, blurred, resized, smooth_fill
from geotell.defences.styles import MaskStyle
from geotell.masking.regions import Region
from geotell.masking.tracing import grown

_WORKING_SIDE = 1600
_RIM = 0.004
"""How far from the outline the two sides' colours mix, as a share of the picture's longer side."""


@dataclass(frozen=True)
class CutOut:
    image: Image.Image
    subject: Sequence[Region]
    depth: Floats
    """Each pixel's distance from the outline, negative outside it, at the working size."""

    @property
    def opacity(self) -> Image.Image:
        return self._layers[1]

    @property
    def share(self) -> float:
        """How much of the picture it takes, from 0 to 1."""
        return float(np.asarray(self.opacity).mean() / 255)

    def over(self, backdrop: Backdrop) -> Image.Image:
        colours, opacity = self._layers
        picture = draw_backdrop(backdrop, colours, opacity)
        picture.paste(colours, mask=opacity)
        return picture

    def masked(self, regions: Sequence[Region], style: MaskStyle) -> "CutOut":
        """Done before the edge is sought, which would otherwise trace letters that lie on it.

        Each side of the outline is painted by itself, so that neither smears into the other.
        """
        if not regions:
            return self
        size, covered = self.image.size, Image.fromarray(coverage(self.image.size, regions))
        painted = self.image.copy()
        painted.paste("black", mask=covered)
        pixels = resized(np.asarray(painted), self.working_size)
        is_covered = resized(np.asarray(covered, np.float32), self.working_size) > 0
        rim = self.rim
        # From further off, the colour of another thing that is kept would reach the mask.
        beside = grown(is_covered, rim + 1) & ~is_covered
        front, back = (
            _enlarged(smooth_fill(pixels, (side & beside).astype(np.float32)), size)
            for side in (self.depth > rim, self.depth < -rim)
        )
        depth = blurred(self.depth, rim / 2)
        within_rim, inside = (
            _enlarged(np.clip(depth - least + 1, 0, 2) * np.float32(127.5), size)
            for least in (rim, 0)
        )
        front = apply_masks(Image.composite(self.image, front, within_rim), regions, style)
        painted.paste(Image.composite(front, back, inside), mask=covered)
        return replace(self, image=painted)

    @property
    def working_size(self) -> tuple[int, int]:
        return self.depth.shape[1], self.depth.shape[0]

    @property
    def rim(self) -> float:
        return _RIM * max(self.working_size)

    @cached_property
    def _layers(self) -> tuple[Image.Image, Image.Image]:
        """Its colours and its opacity."""
        edge = find_edge(resized(np.asarray(self.image), self.working_size), self.depth)
        colours, purity, opacity = (
            _enlarged(levels, self.image.size)
            for levels in (edge.colours, edge.purity * 255, edge.opacity * 255)
        )
        return Image.composite(self.image, colours, purity), opacity


def cut_out(image: Image.Image, subject: Sequence[Region]) -> CutOut:
    """The subject's outline is moved to the edges that the picture's colours show."""
    zoom = min(1.0, _WORKING_SIDE / max(image.size))
    size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
    return CutOut(image, subject, _depth_inside(subject, image.size, size))


def _depth_inside(
    subject: Sequence[Region], full_size: tuple[int, int], size: tuple[int, int]
) -> Floats:
    """Each pixel's distance from the outline, negative outside it."""
    across, down = 2 * size[0] / full_size[0], 2 * size[1] / full_size[1]
    doubled = (size[0] * 2, size[1] * 2)
    inside = coverage(doubled, [region.scaled(across, down) for region in subject]).view(np.uint8)
    inwards, outwards = (
        cv2.distanceTransform(side, cv2.DIST_L2, 5) for side in (inside, 1 - inside)
    )
    return resized(np.clip(inwards - outwards, -1e4, 1e4) / 2, size)


def _enlarged(levels: Floats, size: tuple[int, int]) -> Image.Image:
    whole = levels.round().clip(0, 255).astype(np.uint8)
    return Image.fromarray(cv2.resize(whole, size, interpolation=cv2.INTER_LINEAR))
