"""How often `audit` reads a place name into writing that names no place."""

import geotell
from benchmarks.harness import SHARED_DATA, Row

FOLDERS = ("scenetext", "people", "photos/osv5m", "photos/im2gps", "photos/global-streetscapes")


def measure(quick: bool) -> list[Row]:
    """Lists each name with the words that it came from. Whether it is false takes a reader."""
    audit = geotell.audit([SHARED_DATA / folder for folder in FOLDERS[: 1 if quick else None]])
    photos = [photo for photo in audit.photos if not photo.path.name.endswith(".mask.png")]
    seen = [(photo, finding) for photo in photos for finding in photo.findings if finding.region]
    lines = sum(bool(finding.region.text) for _, finding in seen if finding.kind == "text")
    names = [
        Row(f"Place name in {photo.path.name}", f"{finding.region.text!r} as {finding.detail}")
        for photo, finding in seen
        if finding.kind == "place_name"
    ]
    summary = f"{len(names)} in {lines} lines of text"
    return [Row(f"Place names read in {len(photos)} photos", summary), *names]
