"""The options of `protect`, for the command, for Python and for the page."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, InstanceOf, model_validator

from geotell.masking.edits import Action, BoxEdit, OutlineEdit, read_outline
from geotell.masking.options import Backdrop, Level, MaskOptions, NamedBackdrop
from geotell.media.photo.formats import SUFFIXES, Format
from geotell.models.locator import Locator
from geotell.support.checking import AsGiven, OneOrMany, checked
from geotell.support.errors import InputError

_SMALLEST_SIDE = 16


def _backdrop(value: Any) -> Backdrop:
    if value is None or isinstance(value, NamedBackdrop):
        return value or NamedBackdrop.SOFT
    from geotell.masking.pipeline import read_backdrop

    return read_backdrop(value)


def _mask(value: object) -> object:
    return read_outline(value) if isinstance(value, str | Path) else value


def _truth(value: object) -> object:
    if value is None:
        return None
    from geotell.audit.guesses import read_truth

    return read_truth(value)


def format_named(value: object) -> Format | None:
    if value is None:
        return None
    suffix = "." + str(value).strip().lower().lstrip(".")
    for known, suffixes in SUFFIXES.items():
        if suffix in suffixes and known is not Format.HEIC:
            return known
    raise InputError(f"A copy can be jpg, png, webp, avif, tif, gif or bmp, and not '{value}'.")


@checked
class ProtectOptions(MaskOptions):
    """The options of `protect`, each named as on the command line."""

    backdrop: Annotated[AsGiven[Backdrop], BeforeValidator(_backdrop)] = NamedBackdrop.SOFT
    otherwise: Literal["text", "metadata"] | None = None
    """The level for a file with no subject, which gets no copy without it."""
    boxes: OneOrMany[InstanceOf[BoxEdit]] = ()
    mask: Annotated[InstanceOf[OutlineEdit] | None, BeforeValidator(_mask)] = None
    """One photo's outline, or its file, in place of the one that would be found."""
    save_mask: Annotated[Path, AfterValidator(Path.absolute)] | None = None
    mute: bool = False
    keep_sound: bool = False
    max_side: int | None = None
    """A larger photo is shrunk until its longer side has this many pixels."""
    keep_credit: bool = False
    """Keeps a photo's author and copyright notice."""
    format: Annotated[Format | None, BeforeValidator(format_named)] = None
    """Of a photo's copy. None is the original's."""

    checker: AsGiven[Locator | None] = None
    """A model that is shown the original and the copy."""
    at: Annotated[Any, BeforeValidator(_truth)] = None
    """The true position, in place of the file's own: a point, a map link or a town."""

    keep_names: bool = False
    overwrite: bool = False
    record: Path | None = None
    ray: str | None = None

    @property
    def drops_sound(self) -> bool:
        return self.mute or (self.level is Level.SUBJECT and not self.keep_sound)

    def fallback(self) -> Self | None:
        """Return the options for a file with no subject, if it is to get a copy."""
        if self.otherwise is None or self.mask:
            return None
        plain: dict[str, Any] = dict.fromkeys(("otherwise", "backdrop", "save_mask"))
        return replace(self, level=Level(self.otherwise), boxes=(), **plain)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.max_side is not None and self.max_side < _SMALLEST_SIDE:
            raise InputError(f"--max-side is a number of pixels, {_SMALLEST_SIDE} or more.")
        if self.backdrop is NamedBackdrop.TRANSPARENT and self.format in (Format.JPEG, Format.BMP):
            raise InputError(f"{self.format} has no transparency. Use png, webp, avif or tif.")
        if self.mute and self.keep_sound:
            raise InputError("--mute drops the sound and --keep-sound keeps it. Give one of them.")
        if self.save_mask and self.save_mask.suffix.lower() != ".png":
            raise InputError("--save-mask takes the name of a file that ends in .png.")
        actions = {box.action for box in self.boxes}
        for_a_subject = {
            "--backdrop": self.backdrop is not NamedBackdrop.SOFT,
            "--otherwise": self.otherwise,
            "--mask": self.mask,
            "--save-mask": self.save_mask,
            "A box to remove": Action.REMOVE in actions,
            "A box to keep, without --hide,": Action.KEEP in actions and not self.hide,
        }
        for name, is_given in for_a_subject.items():
            if is_given and self.level is not Level.SUBJECT:
                raise InputError(f"{name} belongs to --level subject.")
        return self
