"""Changes to a photo that are meant to hide its place, and what each costs the picture."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from PIL import Image

from geotell.defences.styles import MaskStyle
from geotell.geo.point import Point
from geotell.masking.regions import Region
from geotell.models.locator import Locator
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
    "subject": "subject",
    "cue:language_and_text": "text",
    **{f"cue:{cue}": f"cue:{cue}" for cue in BOXED_CUES},
}


@dataclass(frozen=True, slots=True)
class BuiltInDefence:
    """One way to change a photo."""

    name: str
    finder: str | None = None
    """Who chooses the regions: `text`, `scene`, `subject` or `cue:TYPE`, if any are needed."""

    @property
    def needs_boxes(self) -> bool:
        return self.finder is not None and self.finder.startswith("cue:")

    @property
    def is_random(self) -> bool:
        return self.name == "noise" or self.name.startswith(_CONTROL)

    @property
    def masks(self) -> bool:
        """Whether it paints over its finder's regions, and so changes nothing without any."""
        return self.finder not in (None, "subject")


NO_DEFENCE = BuiltInDefence("none")


@dataclass(frozen=True, slots=True)
class Defended:
    """A changed photo, and the price of the change."""

    image: Image.Image
    masked_share: float
    """The part of the picture that was painted over or cut away."""
    similarity: float
    """SSIM to the original, where 1 is unchanged."""


def is_built_in(name: str) -> bool:
    return name == _CONTROL or name.removeprefix(f"{_CONTROL}:") in _FINDERS


def parse_defences(names: Iterable[str]) -> list[BuiltInDefence]:
    """The defences named, once each. A bare `random` is one control for each masking defence."""
    wanted = [name.strip().lower() for name in names]
    masking = [name for name in wanted if BuiltInDefence(name, _FINDERS.get(name)).masks]
    defences: list[BuiltInDefence] = []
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


def find_regions(
    image: Image.Image, defence: BuiltInDefence, truth: Point, scene_guide: Locator | None = None
) -> Sequence[Region]:
    """For every finder but the cue types, whose boxes a vision model draws."""
    if defence.finder == "text":
        from geotell.masking.writing import detect

        return detect(image)
    if defence.finder == "subject":
        from geotell.defences.cut_out import cut_out
        from geotell.defences.subject_writing import writing_on
        from geotell.masking.subjects import find_subject

        subject = find_subject(image)
        return [*subject, *writing_on(cut_out(image, subject))]
    from geotell.defences.scene.finding import find_scene_regions

    return find_scene_regions(image, truth, guide=scene_guide).regions


def defend(
    image: Image.Image, defence: BuiltInDefence, regions: Sequence[Region], seed: int
) -> Defended:
    """Apply a defence, given the regions from its finder. The same seed gives the same pixels."""
    # These bring in NumPy and OpenCV, which a run with no defence should not wait for.
    import numpy as np

    from geotell.defences.masks import apply_masks, masked_share
    from geotell.defences.random_masks import random_regions
    from geotell.defences.similarity import similarity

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
    elif defence.name == "subject":
        from geotell.defences.cut_out import cut_out

        subject = cut_out(image, [region for region in regions if region.kind == "subject"])
        writing = [region for region in regions if region.kind != "subject"]
        subject = subject.masked(writing, MaskStyle.BLEND)
        changed, share = subject.over(None), 1 - subject.share
    elif defence.name == "noise":
        changed = _add_noise(image, seed)
    else:
        if defence.name.startswith(_CONTROL):
            regions = random_regions(image.size, regions, np.random.default_rng(seed % 2**64))
        style = MaskStyle.BLUR if defence.name.endswith("text-blur") else MaskStyle.FILL
        changed, share = apply_masks(image, regions, style), masked_share(image.size, regions)
    return Defended(changed, share, similarity(image, changed))


def _parse(name: str) -> BuiltInDefence:
    matched = name.removeprefix(f"{_CONTROL}:")
    if matched not in _FINDERS:
        kind = "cue type that can be masked" if matched.startswith("cue") else "defence"
        known = ", ".join([*_FINDERS, _CONTROL, "files:DIR"])
        raise InputError(f"'{matched}' is not a {kind}. The defences are: {known}.")
    if matched != name and not BuiltInDefence(matched, _FINDERS[matched]).masks:
        raise InputError(f"'{name}' has no area to match, because '{matched}' paints no masks.")
    return BuiltInDefence(name, _FINDERS[matched])


def _crop(image: Image.Image) -> tuple[Image.Image, Image.Image]:
    """The middle, alone and in its place: what is cut away is priced as if it were painted over."""
    from geotell.defences.masks import apply_masks

    width, height = (max(1, round(side * CROPPED_SIDE)) for side in image.size)
    left, top = (image.width - width) // 2, (image.height - height) // 2
    kept = image.crop((left, top, left + width, top + height))
    in_place = apply_masks(image, [Region.from_box("crop", 0, 0, *image.size)])
    in_place.paste(kept, (left, top))
    return kept, in_place


def _add_noise(image: Image.Image, seed: int) -> Image.Image:
    import numpy as np

    pixels = np.asarray(image.convert("RGB"))
    noisy = np.random.default_rng(seed % 2**64).standard_normal(pixels.shape, dtype=np.float32)
    noisy *= NOISE_LEVELS
    noisy += pixels
    return Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))
