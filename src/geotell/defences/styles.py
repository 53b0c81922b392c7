"""The ways to paint a mask."""

from enum import StrEnum


class MaskStyle(StrEnum):
    BLEND = "blend"
    FILL = "fill"
    BLUR = "blur"
    PIXELATE = "pixelate"

    @property
    def is_opaque(self) -> bool:
        """Whether it ignores what it covers. Blurred or pixelated words can be guessed back."""
        return self in (MaskStyle.BLEND, MaskStyle.FILL)
