"""Time the page's preview after an edit, against the first preview of the same photo.

    python benchmarks/page_edits.py PHOTO ...

On each photo it removes and keeps the first people and things, and draws a stroke with each tool.
Times are CPU seconds. The target is a second for an edit.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from geotell.support.progress import silent
from geotell.web.copies import Copier
from geotell.web.files import OpenFiles
from geotell.web.settings import Gesture, Settings

THINGS = 3


def gestures_on(things, size):
    for thing in things[:THINGS]:
        left, top, right, bottom = thing["box"]
        for action in ("remove", "keep"):
            yield Gesture(action, "click", [((left + right) / 2, (top + bottom) / 2)])
    for action in ("keep", "remove"):
        yield Gesture(action, "stroke", [(0, size[1] / 2), size], radius=max(size) / 40)


def measure(path):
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
    print(
        f"{path.name}: first {first:.1f} s; {len(edits)} edits: median {median(edits):.2f} s "
        f"({median(edits) / first:.0%} of the first), slowest {max(edits):.2f} s"
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        measure(Path(name))
