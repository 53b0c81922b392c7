"""Lifts a subject out of its photo, with soft edges that carry none of the old background."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from geotell.defences.backdrop import Backdrop, draw_backdrop
from geotell.defences.edges import find_edge
from geotell.defences.masks import apply_masks, coverage
from geotell.defences.smooth_fill import Floats, resized
from geotell.defences.styles import MaskStyle
from geotell.detection.grounds import core_of, within_rims
from geotell.detection.regions import Region
from geotell.detection.writing import detect_for_blending
from geotell.media.photo.decode import cropped

_WORKING_SIDE = 1600
_CONTEXT = 0.06
"""How far round the subject writing is looked for, as a share of the picture's longer side."""
_LEAST_KEPT = {"text": 0.25, "sign": 0.8}
"""Of a region. With less, only its margin touches the subject, which a mask would bite into."""


@dataclass(frozen=True)
class CutOut:
    colours: Image.Image
    opacity: Image.Image

    @property
    def share(self) -> float:
        """How much of the picture it takes, from 0 to 1."""
        return float(np.asarray(self.opacity).mean() / 255)

    def over(self, backdrop: Backdrop) -> Image.Image:
        picture = draw_backdrop(backdrop, self.colours, self.opacity)
        picture.paste(self.colours, mask=self.opacity)
        return picture

    def writing(self, original: Image.Image) -> list[Region]:
        """What is written on it, or on a piece of the background that was taken for part of it.

        The original is searched, since the ends of a sign's lines do not look like writing alone.
        """
        if (box := self.opacity.getbbox()) is None:
            return []
        reach = round(_CONTEXT * max(original.size))
        left, top = (max(0, edge - reach) for edge in box[:2])
        right, bottom = map(min, (box[2] + reach, box[3] + reach), original.size)
        found = detect_for_blending(cropped(original, (left, top, right, bottom)))
        return self.showing([region.moved(left, top) for region in found])

    def showing(self, regions: Sequence[Region]) -> list[Region]:
        """A sign is drawn in to its face, since here it is a thing that the subject has."""
        return within_rims(r for r in regions if self._share_kept(r) > _LEAST_KEPT.get(r.kind, 0))

    def masked(self, regions: Sequence[Region], style: MaskStyle) -> "CutOut":
        """Masked over the backdrop instead, a region would smear the one into the other."""
        return CutOut(apply_masks(self.colours, regions, style), self.opacity)

    def _share_kept(self, region: Region) -> float:
        region = core_of(region) if region.kind == "text" else region
        rows, columns = _bounds(region)
        opacity = np.asarray(self.opacity)[rows, columns]
        if not opacity.any():
            return 0.0
        inside = coverage(opacity.shape[::-1], [region.moved(-columns.start, -rows.start)])
        return float(opacity[inside].sum() / 255 / max(1, inside.sum()))


def cut_out(image: Image.Image, subject: Sequence[Region]) -> CutOut:
    """Moves the subject's outline to the edges that the picture's colours show."""
    zoom = min(1.0, _WORKING_SIDE / max(image.size))
    size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
    edge = find_edge(resized(np.asarray(image), size), _depth_inside(subject, image.size, size))
    colours, purity, opacity = (
        _enlarged(levels, image.size)
        for levels in (edge.colours, edge.purity * 255, edge.opacity * 255)
    )
    return CutOut(Image.composite(image, colours, purity), opacity)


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


def _bounds(region: Region) -> tuple[slice, slice]:
    left, top, right, bottom = (max(0, round(edge)) for edge in region.box)
    return slice(top, bottom), slice(left, right)
