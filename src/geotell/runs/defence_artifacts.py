"""What a run keeps of a defence for each sample, so that every model sees the same pictures."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from io import BytesIO
from itertools import zip_longest
from typing import Any

from PIL import Image

from geotell.defences.built_in import BuiltInDefence
from geotell.defences.custom import AnyDefence, ObjectDefence
from geotell.masking import DETECTOR_VERSION
from geotell.masking.regions import Region, Regions
from geotell.runs.sample_media import MadePictures, SampleFiles
from geotell.runs.store.reader import Run

_FIRST_DETECTOR = 1


def artifact_kind(
    defence: AnyDefence, box_model: str | None, files: SampleFiles, version: int = DETECTOR_VERSION
) -> str | None:
    """Defences with one finder share its regions, which makes `random` a fair control."""
    if isinstance(defence, ObjectDefence):
        settings = json.dumps(defence.settings, sort_keys=True).encode()
        maker = f"made by {defence.name} {hashlib.sha256(settings).hexdigest()[:8]}"
    elif not isinstance(defence, BuiltInDefence):
        maker = f"made by {defence.name}"
    elif defence.is_protect and files.has_video:
        maker = f"made by {defence.name} {version}"
    elif defence.finder:
        maker = f"{defence.finder} by {box_model}" if defence.needs_boxes else defence.finder
        # A copy made as `protect` makes it must never come from an earlier detector's regions.
        maker += f" {version}" if defence.is_protect else ""
    else:
        return None
    # The store drops a sample's artifacts with it, if their kind begins with this word.
    return f"regions {maker} in {files.frames} frames" if files.has_video else f"regions {maker}"


def regions_artifact(found: Sequence[Regions]) -> dict[str, Any]:
    """Return what a run stores of each of a sample's pictures, as JSON."""
    shapes = [
        [(mask.kind, [(float(x), float(y)) for x, y in mask.polygon]) for mask in regions.masks]
        for regions in found
    ]
    outlines = [regions.outline and _as_text(regions.outline) for regions in found]
    return {"regions": shapes, "outlines": outlines, "detector": DETECTOR_VERSION}


def regions_in(artifact: Any) -> list[Regions]:
    """Return the regions of each picture. Format 1 kept those of one photo, as a bare list."""
    stored: Any = {"regions": [artifact]} if isinstance(artifact, list) else artifact
    return [
        Regions(
            tuple(Region(kind, tuple(map(tuple, polygon))) for kind, polygon in shapes),
            Image.open(BytesIO(b64decode(outline)), formats=["PNG"]) if outline else None,
        )
        for shapes, outline in zip_longest(stored["regions"], stored.get("outlines", ()))
    ]


def _as_text(outline: Image.Image) -> str:
    outline.save(png := BytesIO(), "PNG")
    return b64encode(png.getvalue()).decode()


def detector_of(artifact: Any) -> int:
    """The version that found these text masks."""
    return _FIRST_DETECTOR if isinstance(artifact, list) else int(artifact["detector"])


def made_pictures(run: Run, artifact: Any) -> MadePictures | None:
    """None if the pictures went with a setup that was removed."""
    kept = [picture for digest in artifact["pictures"] if (picture := run.picture(digest))]
    is_whole = len(kept) == len(artifact["pictures"])
    return MadePictures(tuple(kept), artifact["similarity"]) if is_whole else None


def sample_seed(seed: int, sample_id: str, repeat: int = 0) -> int:
    """The same for a sample whatever the order of the work and whichever machine does it."""
    name = f"{seed} {sample_id}\0{repeat}" if repeat else f"{seed} {sample_id}"
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())
