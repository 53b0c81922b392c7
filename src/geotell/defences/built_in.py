"""The table of named defences, and how a name such as `text:blend+jpeg:30` is read.

NumPy and OpenCV are imported when a defence is used, since a run with none should not wait.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from PIL import Image

from geotell.geo.point import Point
from geotell.masking.options import Level, MaskOptions, MaskStyle, NamedBackdrop
from geotell.masking.regions import Regions
from geotell.support.errors import InputError, PhotoError

BOXED_CUES = ("landmark", "traffic_signage", "transit_nodes", "vehicles")
"""The cue types that a vision model is asked to put boxes round."""
NO_SUBJECT = "It has no subject, so `protect` would make no copy of it."

_CONTROL = "random"
_FILLED = MaskOptions(Level.TEXT, MaskStyle.FILL)


@dataclass(frozen=True, slots=True)
class _Effect:
    """A function in `effects`, which needs no regions, with its strength."""

    name: str
    strength: float = 0
    limits: tuple[float, float] | None = None
    """The strengths that a user may give."""


@dataclass(frozen=True, slots=True)
class Defended:
    """A changed photo, and the price of the change."""

    image: Image.Image
    masked_share: float
    """The part of the picture that was painted over or cut away."""
    similarity: float
    """SSIM to the original, where 1 is unchanged."""


@dataclass(frozen=True, slots=True)
class BuiltInDefence:
    """Paints its finder's regions, if it has a finder, and then applies its effects in turn."""

    name: str
    finder: str | None = None
    """Who chooses the regions. Defences with one finder share them, as a fair control must."""
    options: MaskOptions = _FILLED
    is_protect: bool = False
    """Whether it stands for a level of `protect`, whose very file the model is then shown."""
    is_control: bool = False
    """Whether as much is masked, but in places chosen by chance."""
    effects: tuple[_Effect, ...] = ()

    @property
    def needs_boxes(self) -> bool:
        return self.finder is not None and self.finder.startswith("cue:")

    @property
    def is_random(self) -> bool:
        return self.is_control or any(effect.name == "noise" for effect in self.effects)

    @property
    def paints_masks(self) -> bool:
        return self.finder is not None and self.options.level is Level.TEXT

    def defend(self, image: Image.Image) -> Image.Image:
        """As a user's own defence does. A run calls `find` and `apply`, and stores the regions."""
        return self.apply(image, self.find(image), seed=0).image

    def find(self, image: Image.Image, truth: Point | None = None) -> Regions:
        if self.needs_boxes:
            raise InputError(f"{self.name} masks the boxes that a run's --box-model draws.")
        if self.finder == "scene":
            from geotell.masking.scene import SceneSearch

            return Regions(tuple(SceneSearch(image, truth).find()))
        from geotell.masking.pipeline import Finder, find

        return find(Finder(image), self.options) if self.finder else Regions()

    def apply(
        self, image: Image.Image, regions: Regions, seed: int, painted: Image.Image | None = None
    ) -> Defended:
        """The same regions and seed give the same pixels. `painted` is `protect`'s copy."""
        import numpy as np

        from geotell.defences import effects
        from geotell.masking.pipeline import paint, shown_share, window_of

        seed %= 2**64
        if self.is_control:
            random = np.random.default_rng(seed)
            regions = Regions(tuple(effects.random_regions(image.size, regions.masks, random)))
        if self is STUDIO_SUBJECT:
            regions = effects.with_outline_traced(image.size, regions)
        elif self.finder == "subject" and not regions.outline:
            raise PhotoError(NO_SUBJECT)
        changed = painted or paint(image, regions, self.options)
        window = window_of(image.size, regions, self.options)
        shown = shown_share(image.size, regions, self.options)
        for effect in self.effects:
            window = effects.middle_of(window) if effect.name == "crop" else window
            shown *= {"crop": effects.CROPPED_SIDE**2, "blank": 0}.get(effect.name, 1)
        changed = self.with_effects(changed, seed)
        return Defended(changed, 1 - shown, effects.cost_of(image, changed, window))

    def with_effects(self, image: Image.Image, seed: int) -> Image.Image:
        from geotell.defences import effects

        for effect in self.effects:
            image = getattr(effects, effect.name)(image, effect.strength, seed)
        return image


NO_DEFENCE = BuiltInDefence("none")
_FINDING = {
    defence.name: defence
    for defence in (
        BuiltInDefence("text", "text"),
        BuiltInDefence("text:blend", "text:blend", MaskOptions(Level.TEXT), is_protect=True),
        BuiltInDefence("text-blur", "text", MaskOptions(Level.TEXT, MaskStyle.BLUR)),
        BuiltInDefence("subject", "subject", MaskOptions(), is_protect=True),
        BuiltInDefence("scene", "scene"),
        BuiltInDefence("cue:language_and_text", "text"),
        *(BuiltInDefence(f"cue:{cue}", f"cue:{cue}") for cue in BOXED_CUES),
    )
}
_EFFECTS = {
    effect.name: effect
    for effect in (
        _Effect("downscale", 128, (1, 100_000)),
        _Effect("noise", 25, (0, 1000)),
        _Effect("jpeg", 30, (1, 100)),
        _Effect("blur", 16, (1, 10_000)),
        _Effect("crop"),
        _Effect("blank"),
    )
}
STUDIO_SUBJECT = BuiltInDefence(
    "subject", "subject", MaskOptions(backdrop=NamedBackdrop.STUDIO, crop=False)
)
"""What `subject` was in runs whose regions hold no matte. It only redraws their pictures."""


def is_built_in(name: str) -> bool:
    try:
        return name == _CONTROL or bool(_parse(name))
    except InputError:
        return False


def parse_defences(names: Iterable[str]) -> list[BuiltInDefence]:
    """Return the defences named, once each. A bare `random` is a control for each that masks."""
    wanted = ["".join(name.lower().split()) for name in names]
    masking = [d.name for n in wanted if n != _CONTROL and (d := _parse(n)).paints_masks]
    controls = [f"{_CONTROL}:{name}" for name in masking if not name.startswith(_CONTROL)]
    if _CONTROL in wanted and not controls:
        raise InputError(
            "The defence 'random' masks as much as another defence does. "
            "Name that one too, such as 'text', or write 'random:text'."
        )
    spelt_out = (one for name in wanted for one in (controls if name == _CONTROL else [name]))
    return list(dict.fromkeys(map(_parse, spelt_out)))


def _parse(name: str) -> BuiltInDefence:
    if name == NO_DEFENCE.name:
        return NO_DEFENCE
    first, *rest = name.removeprefix(f"{_CONTROL}:").split("+")
    if first not in _FINDING:
        rest.insert(0, first)
    steps = [_effect(step) for step in rest]
    defence = replace(_FINDING.get(first, NO_DEFENCE), effects=tuple(e for _, e in steps))
    spelt = "+".join([first] * (first in _FINDING) + [spelling for spelling, _ in steps])
    if not name.startswith(f"{_CONTROL}:"):
        return replace(defence, name=spelt)
    if not defence.paints_masks:
        raise InputError(f"'{name}' has no area to match, because '{spelt}' paints no masks.")
    return replace(defence, name=f"{_CONTROL}:{spelt}", is_control=True, is_protect=False)


def _effect(step: str) -> tuple[str, _Effect]:
    """One step with its usual spelling, so that `jpeg:030` and `jpeg:30` are one row."""
    name, colon, given = step.partition(":")
    if step in _FINDING:
        raise InputError(f"'{step}' looks for regions in the original, so it must come first.")
    if (effect := _EFFECTS.get(name)) is None:
        kind = "cue type that can be masked" if name == "cue" else "defence"
        known = ", ".join(["none", *_FINDING, *_EFFECTS, _CONTROL, "files:DIR"])
        raise InputError(f"'{step}' is not a {kind}. The defences are: {known}.")
    if not colon:
        return name, effect
    if effect.limits is None:
        raise InputError(f"The defence '{name}' takes no strength.")
    low, high = effect.limits
    is_number = given.replace(".", "", name == "noise").isdecimal() and len(given) < 10
    if not (is_number and low <= float(given) <= high):
        raise InputError(f"'{step}': after '{name}:' comes a number from {low} to {high:,}.")
    return f"{name}:{float(given):g}", replace(effect, strength=float(given))
