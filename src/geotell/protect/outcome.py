"""What became of one file that was to be protected."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from geotell.masking.regions import whole_box
from geotell.protect.copies import Copy
from geotell.protect.earlier_copies import Result
from geotell.replies.outcome import Outcome


@dataclass(frozen=True)
class ProtectedFile:
    """What became of one file. One that was not cleaned has a `reason` and no `output`."""

    path: Path
    output: Path | None = None
    result: Result | None = None
    reason: str | None = None
    made_earlier: bool = False
    """The folder held this copy already."""

    @property
    def is_checked(self) -> bool:
        """Cleaned, and put to the model if one was named."""
        if self.result is None:
            return False
        guesses = filter(None, (self.result.before, self.result.after))
        return all(guess.outcome is not Outcome.ERROR for guess in guesses)

    @property
    def is_done(self) -> bool:
        return self.is_checked

    def to_json(self) -> dict[str, Any]:
        fields = {"path": str(self.path), "output": self.output and str(self.output)}
        if self.result is None:
            return fields | {"clean": False, "reason": self.reason}
        copy, before, after = self.result.copy, self.result.before, self.result.after
        return fields | {
            "clean": True,
            "made_earlier": self.made_earlier,
            "format": copy.format,
            "width": copy.size[0],
            "height": copy.size[1],
            "masks": [{"kind": region.kind, "box": whole_box(region)} for region in copy.regions],
            "masked_share": copy.masked_share,
            "masks_opaque": copy.masks_opaque,
            "kept_share": copy.kept_share,
            "before": before and before.to_json(),
            "after": after and after.to_json(),
            "notes": list(copy.notes),
            **({} if isinstance(copy, Copy) else copy.to_json()),
        }
