"""The copy of a photo or a video, and the result of protecting one file."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from geotell.masking.options import Level
from geotell.masking.regions import Region, whole_box
from geotell.media.photo.formats import SUFFIXES, Format
from geotell.media.video.formats import MEDIA_TYPES, VIDEO_SUFFIXES, Container
from geotell.support.checking import AsGiven
from geotell.support.errors import PhotoError

if TYPE_CHECKING:
    from geotell.audit.guesses import Guess

NO_SUBJECT = "no person or pet was found in it, so its scene cannot be hidden"


class NoSubjectError(PhotoError):
    """The subject level found nothing to keep."""


@dataclass(frozen=True)
class Copy:
    """A new photo or video that has been read again and found clean."""

    content: bytes | Path = field(repr=False)
    """Its bytes or, once it is written, its path, so that many copies do not fill the memory."""
    format: Format | Container
    size: tuple[int, int]
    regions: Sequence[Region] = ()
    """The masks of all frames, in the pixels of the upright original."""
    masked_share: float = 0.0
    """The part of the picture that is masked, averaged over the frames."""
    masks_opaque: bool | None = None
    """None without masks, and False for blur and pixelation."""
    notes: Sequence[str] = ()
    """How it differs from the original, apart from masks, and which tags it kept."""

    # Of the subject level.
    kept_share: float | None = None
    """The part of the picture that is still the original's."""
    window: tuple[int, int, int, int] | None = None
    """The part of the upright original that a photo's copy shows."""
    outline: AsGiven[Image.Image | None] = field(default=None, repr=False, compare=False)
    """The opacity of what was kept, over the whole photo. None once the copy is written."""

    # Of a video.
    frames: int | None = None
    seconds: float | None = None
    has_sound: bool = False
    mask_seconds: Sequence[tuple[float, float]] = ()
    """When each of `regions` shows."""
    no_subject_seconds: Sequence[tuple[float, float]] = ()
    """The stretches that show the backdrop alone."""

    @property
    def data(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self.content.read_bytes()

    @property
    def suffixes(self) -> Sequence[str]:
        """The endings that suit its name, the usual one first."""
        kind = self.format
        return SUFFIXES[kind] if isinstance(kind, Format) else VIDEO_SUFFIXES[kind]

    @property
    def suffix(self) -> str:
        return self.suffixes[0]

    @property
    def media_type(self) -> str:
        kind = self.format
        return f"image/{kind.lower()}" if isinstance(kind, Format) else MEDIA_TYPES[kind]

    def written_in(self, folder: Path) -> Path:
        """Return its file, first writing it in a scratch folder if it is in memory."""
        if isinstance(self.content, Path):
            return self.content
        (path := folder / "photo").write_bytes(self.content)
        if path.read_bytes() != self.content:
            raise OSError("it did not read back as it was written")
        return path

    def to_json(self) -> dict[str, Any]:
        fields = {
            "format": self.format,
            "width": self.size[0],
            "height": self.size[1],
            "masks": [
                {"kind": mask.kind, "box": whole_box(mask)} | ({"seconds": when} if when else {})
                for mask, when in zip_longest(self.regions, self.mask_seconds)
            ],
            "masked_share": self.masked_share,
            "masks_opaque": self.masks_opaque,
            "kept_share": self.kept_share,
            "crop": self.window,
            "notes": list(self.notes),
        }
        if self.seconds is None:
            return fields
        return fields | {
            "seconds": round(self.seconds, 3),
            "frames": self.frames,
            "sound": self.has_sound,
            "no_subject_seconds": list(self.no_subject_seconds),
        }


@dataclass(frozen=True)
class Protected:
    """The result for one file: a `copy`, or else the `reason` that there is none."""

    path: Path
    copy: Copy | None = None
    level: Level | None = None
    """The level that made the copy."""
    output: Path | None = None
    reason: str | None = None
    before: "Guess | None" = None
    after: "Guess | None" = None
    """A model's guesses at the original and at the copy, if one was asked."""
    made_earlier: bool = False
    """Whether the folder held this very copy already."""
    removed: Sequence[Path] = ()
    """The earlier copies of this file that were deleted or replaced."""

    @classmethod
    def failed(cls, path: Path, error: Exception) -> "Protected":
        if isinstance(error, OSError):
            return cls(path, reason=f"the copy cannot be written: {error.strerror or error}")
        return cls(path, reason=str(error))

    def moved_to(self, output: Path) -> "Protected":
        """Return the result with its copy at `output`, and no longer in memory."""
        copy = self.copy and replace(self.copy, content=output.absolute(), outline=None)
        return replace(self, copy=copy, output=output)

    @property
    def data(self) -> bytes:
        if self.copy is None:
            raise PhotoError(self.reason)
        return self.copy.data

    @property
    def is_still_placed(self) -> bool:
        """Whether the model put the copy within 25 km of the truth."""
        return self.after is not None and self.after.closeness in ("street", "city")

    @property
    def is_done(self) -> bool:
        """Whether there is a copy, and any model that was named saw it and did not place it."""
        failed = any(guess and guess.error for guess in (self.before, self.after))
        return self.copy is not None and not failed and not self.is_still_placed

    def to_json(self) -> dict[str, Any]:
        fields = {
            "path": str(self.path),
            "output": self.output and str(self.output),
            "clean": self.copy is not None,
            "level": self.level,
            "removed": [str(path) for path in self.removed],
        }
        if self.copy is None:
            return fields | {"reason": self.reason}
        return fields | {
            "made_earlier": self.made_earlier,
            **self.copy.to_json(),
            "before": self.before and self.before.to_json(),
            "after": self.after and self.after.to_json(),
        }
