"""The CPU time of the page's preview after an edit, against the same photo's first preview.

It removes and keeps the first people and things, and draws a stroke with each tool.
"""

import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.harness import SHARED_DATA, Row
from geotell.support.progress import silent
from geotell.web.copies import Copier
from geotell.web.files import Gesture, OpenFiles, Settings

PHOTOS = "people/000000000370.jpg", "people-large/bar.jpg"
THINGS = 3
MOST_SECONDS = 1


def measure(quick: bool) -> list[Row]:
    return [row(SHARED_DATA / name) for name in PHOTOS[: 1 if quick else None]]


def gestures_on(things, size):
    for thing in things[:THINGS]:
        left, top, right, bottom = thing["box"]
        for action in ("remove", "keep"):
            yield Gesture(action, "click", [((left + right) / 2, (top + bottom) / 2)])
    for action in ("keep", "remove"):
        yield Gesture(action, "stroke", [(0, size[1] / 2), size], radius=max(size) / 40)


def row(path: Path) -> Row:
    def timed(settings):
        started = time.process_time()
        return copier.draft(file, settings, silent), time.process_time() - started

    files = OpenFiles(Path())
    file = files.get(files.add_photo(path.read_bytes(), path.name, silent)["key"])
    copier, settings, edits = Copier(files), Settings(), []
    draft, first = timed(settings)
    for gesture in gestures_on(draft["things"], file.audit.size):
        settings = replace(settings, gestures=(*settings.gestures, gesture))
        edits.append(timed(settings)[1])
    return Row(
        f"The preview after each of {len(edits)} edits of {path.name}",
        f"{median(edits):.2f} s, at worst {max(edits):.2f} s",
        f"The first preview: {first:.1f} s",
        f"{median(edits) / first:.2f}×",
        f"Within {MOST_SECONDS} s",
        max(edits) <= MOST_SECONDS,
    )
