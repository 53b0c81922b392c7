"""Changes to a photo that are meant to hide its place, and what each costs the picture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from geotell.defences.masks import apply_masks, masked_share
from geotell.defences.styles import MaskStyle
from geotell.detection.regions import Region
from geotell.support.errors import InputError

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


@dataclass(frozen=True, slots=True)
class Defence:
    """One way to change a photo."""

    name: str
    finder: str | None = None
    """Who chooses the regions to mask: `text`, `scene` or `cue:TYPE`. None if none are needed."""

    @property
    def needs_boxes(self) -> bool:
        return self.finder is not None and self.finder.startswith("cue:")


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
    # These bring in OpenCV, which a run with no defence should not wait for.
    from geotell.defences.random_masks import random_regions
    from geotell.defences.similarity import similarity

    random = np.random.default_rng(seed % 2**64)
    if defence.name == "none":
        return Defended(image, 0.0, 1.0)
    if defence.name == "crop":
        kept, in_place = _crop(image)
        lost = 1 - kept.width * kept.height / (image.width * image.height)
        return Defended(kept, lost, similarity(image, in_place))
    share = 0.0
    if defence.name == "downscale":
        changed = image.copy()
        changed.thumbnail((DOWNSCALED_SIDE, DOWNSCALED_SIDE), Image.Resampling.LANCZOS)
    elif defence.name == "noise":
        changed = _add_noise(image, random)
    else:
        if defence.name.startswith(_CONTROL):
            regions = random_regions(image.size, regions, random)
        style = MaskStyle.BLUR if defence.name.endswith("text-blur") else MaskStyle.FILL
        changed, share = apply_masks(image, regions, style), masked_share(image.size, regions)
    return Defended(changed, share, similarity(image, changed))


def _parse(name: str) -> Defence:
    matched = name.removeprefix(f"{_CONTROL}:")
    if matched not in _FINDERS:
        kind = "cue type that can be masked" if matched.startswith("cue") else "defence"
        known = ", ".join([*_FINDERS, _CONTROL])
        raise InputError(f"'{matched}' is not a {kind}. The defences are: {known}.")
    if matched != name and _FINDERS[matched] is None:
        raise InputError(f"'{name}' has no area to match, because '{matched}' masks nothing.")
    return Defence(name, _FINDERS[matched])


def _crop(image: Image.Image) -> tuple[Image.Image, Image.Image]:
    """The middle, alone and in its place: what is cut away is priced as if it were painted over."""
    width, height = (max(1, round(side * CROPPED_SIDE)) for side in image.size)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    kept = image.crop((left, top, left + width, top + height))
    in_place = apply_masks(image, [Region.from_box("crop", 0, 0, *image.size)])
    in_place.paste(kept, (left, top))
    return kept, in_place


def _add_noise(image: Image.Image, random: np.random.Generator) -> Image.Image:
    pixels = np.asarray(image.convert("RGB"))
    noisy = random.standard_normal(pixels.shape, dtype=np.float32)
    noisy *= NOISE_LEVELS
    noisy += pixels
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
