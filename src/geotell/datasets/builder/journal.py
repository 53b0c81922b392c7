"""What a build has learnt so far, written as it happens so that nothing is asked for twice."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from geotell.datasets.imagery.base import Capture
from geotell.geo.point import Point


class Loss(StrEnum):
    """Why a point has no picture."""

    NO_PICTURE = "no picture nearby"
    ALREADY_USED = "its picture belongs to another point"
    GONE = "the image is gone or a placeholder"
    BROKEN = "the image is broken"
    UNFINISHED = "not finished; run the command again"


@dataclass(frozen=True, slots=True)
class Saved:
    """A point's picture, on disk."""

    capture_id: str
    source_sha256: str


class Journal:
    """An append-only JSON Lines file. Any thread may write to it."""

    def __init__(self, path: Path) -> None:
        self.found: dict[str, list[Capture]] = {}
        """By target."""
        self.saved: dict[str, Saved] = {}
        """By target."""
        self.unusable: dict[str, Loss] = {}
        """By capture."""
        self.withheld_since: dict[str, float] = {}
        """By capture."""
        self._path = path
        self._lock = threading.Lock()
        for line in path.read_bytes().splitlines() if path.exists() else ():
            # A kill can leave half a line. That step is simply done again.
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                self._apply(json.loads(line))

    def note_found(self, target_id: str, captures: Sequence[Capture]) -> None:
        self._append({"target": target_id, "found": [asdict(capture) for capture in captures]})

    def note_saved(self, target_id: str, saved: Saved) -> None:
        self._append({"target": target_id, "saved": asdict(saved)})

    def note_unusable(self, capture_id: str, loss: Loss) -> None:
        self._append({"capture": capture_id, "unusable": loss.name})

    def note_withheld(self, capture_id: str, moment: float) -> None:
        self._append({"capture": capture_id, "withheld": moment})

    def _append(self, entry: dict[str, Any]) -> None:
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            # The line break comes first, to close any half line.
            file.write("\n" + json.dumps(entry))
            self._apply(entry)

    def _apply(self, entry: dict[str, Any]) -> None:
        if "found" in entry:
            self.found[entry["target"]] = [
                Capture(**fields | {"position": Point(**fields["position"])})
                for fields in entry["found"]
            ]
        elif "saved" in entry:
            self.saved[entry["target"]] = Saved(**entry["saved"])
        elif "withheld" in entry:
            self.withheld_since.setdefault(entry["capture"], entry["withheld"])
        else:
            self.unusable[entry["capture"]] = Loss[entry["unusable"]]
