"""What a run keeps of a defence for each sample, so that every model sees the same pictures."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

from geotell.defences.built_in import BuiltInDefence
from geotell.defences.custom import AnyDefence, ObjectDefence
from geotell.masking import DETECTOR_VERSION
from geotell.masking.regions import Region
from geotell.runs.sample_media import MadePictures, SampleFiles
from geotell.runs.store.reader import Run

_FIRST_DETECTOR = 1


def note_kind(defence: AnyDefence, box_model: str | None, files: SampleFiles) -> str | None:
    """Defences with one finder share its regions, which makes `random` a fair control."""
    if isinstance(defence, ObjectDefence):
        settings = json.dumps(defence.settings, sort_keys=True).encode()
        maker = f"made by {defence.name} {hashlib.sha256(settings).hexdigest()[:8]}"
    elif not isinstance(defence, BuiltInDefence):
        maker = f"made by {defence.name}"
    elif defence.finder:
        maker = f"{defence.finder} by {box_model}" if defence.needs_boxes else defence.finder
    else:
        return None
    # The store drops a sample's notes with it, if their kind begins with this word.
    return f"regions {maker} in {files.frames} frames" if files.has_video else f"regions {maker}"


def regions_note(regions: Sequence[Sequence[Region]], of_text: bool) -> dict[str, Any]:
    shapes = [
        [(region.kind, [(float(x), float(y)) for x, y in region.polygon]) for region in found]
        for found in regions
    ]
    return {"regions": shapes, "detector": DETECTOR_VERSION if of_text else None}


def regions_in(note: Any) -> list[list[Region]]:
    """For each of the sample's pictures. Format 1 kept those of one photo, as a bare list."""
    return [
        [Region(kind, tuple(map(tuple, polygon))) for kind, polygon in shapes]
        for shapes in ([note] if isinstance(note, list) else note["regions"])
    ]


def detector_of(note: Any) -> int:
    """The version that found these text masks."""
    return _FIRST_DETECTOR if isinstance(note, list) else int(note["detector"])


def made_pictures(run: Run, note: Any) -> MadePictures | None:
    """None if the pictures went with a setup that was removed."""
    kept = [picture for digest in note["pictures"] if (picture := run.picture(digest))]
    is_whole = len(kept) == len(note["pictures"])
    return MadePictures(tuple(kept), note["similarity"]) if is_whole else None


def sample_seed(seed: int, sample_id: str, repeat: int = 0) -> int:
    """The same for a sample whatever the order of the work and whichever machine does it."""
    name = f"{seed} {sample_id}\0{repeat}" if repeat else f"{seed} {sample_id}"
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())
