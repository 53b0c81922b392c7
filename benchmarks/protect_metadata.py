"""`protect --level metadata` on 500 JPEGs, beside mat2 and `exiftool -all=`."""

import shutil
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import GEOTELL, SHARED_DATA, Row, Timing, timed

TARGET = 3
ROUNDS = 7


def measure(quick: bool) -> list[Row]:
    count = 50 if quick else 500
    # Each takes a second or two, so one run is mostly noise.
    rounds = [_round(count) for _ in range(ROUNDS)]
    ours, exiftool, mat2 = (sorted(runs)[ROUNDS // 2] for runs in zip(*rounds, strict=True))
    work = f"`protect --level metadata`, {count} JPEGs, median of {ROUNDS}"
    ratio, lead = mat2.wall / ours.wall, exiftool.wall / ours.wall
    return [
        Row(work, str(ours), f"mat2: {mat2}", f"{ratio:.1f}×", f"{TARGET}×", ratio >= TARGET),
        Row(work, str(ours), f"`exiftool -all=`: {exiftool}", f"{lead:.2f}×", "1×", lead >= 1),
    ]


def _round(count: int) -> tuple[Timing, Timing, Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        photos = _fill(folder / "photos", count)
        protect = [*GEOTELL, "protect", folder / "photos", "--level", "metadata"]
        ours = timed([*protect, "--out", folder / "ours"])
        exiftool = timed(["exiftool", "-q", "-m", "-all=", "-o", f"{folder}/exiftool/", *photos])
        # mat2 writes beside its input, so it goes last.
        mat2 = timed(["mat2", *photos])
        for pattern in ("ours/*", "exiftool/*", "photos/*.cleaned.jpg"):
            if len(list(folder.glob(pattern))) != count:
                raise RuntimeError(f"{pattern} does not hold {count} copies")
    return ours, exiftool, mat2


def _fill(folder: Path, count: int) -> list[Path]:
    """Street views, Flickr photos and camera files, repeated until there are enough."""
    sources = [
        *sorted((SHARED_DATA / "metadata" / "exif-samples").glob("*.jpg")),
        *sorted((SHARED_DATA / "photos").rglob("*.jpg")),
    ]
    folder.mkdir()
    return [
        shutil.copyfile(source, folder / f"{number}.jpg")
        for number, source in enumerate(islice(cycle(sources), count))
    ]
