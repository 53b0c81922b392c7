"""Opens a table shaped like OSV-5M's test.csv, and one a quarter as long."""

import csv
import random
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Row, Timing, timed

OSV_5M_ROWS = 210_000
OTHER_COLUMNS = 27
ROUNDS = 5
OPEN = "import sys; from geotell.datasets.opening import open_dataset; open_dataset(sys.argv[1])"
# Noise and a growing heap allow a little over four times the cost for four times the rows.
MOST_GROWTH = 5


def write_table(path: Path, rows: int) -> None:
    chance = random.Random(0)
    others = [f"column_{number}" for number in range(OTHER_COLUMNS)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["id", "latitude", "longitude", "thumb_original_url", "country", "city", *others]
        )
        for number in range(rows):
            position = chance.uniform(-60, 70), chance.uniform(-180, 180)
            url = f"https://example.org/{chance.randbytes(100).hex()}"
            values = [chance.randrange(10**6) for _ in others]
            writer.writerow([10**14 + number, *position, url, "NA", "Windhoek", *values])


def opening(rows: int) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "test.csv"
        write_table(table, rows)
        return sorted(timed([sys.executable, "-c", OPEN, table]) for _ in range(ROUNDS))[
            ROUNDS // 2
        ]


def measure(quick: bool) -> list[Row]:
    rows = OSV_5M_ROWS // 10 if quick else OSV_5M_ROWS
    quarter, whole = opening(rows // 4), opening(rows)
    time, memory = whole.cpu / quarter.cpu, whole.peak_mb / quarter.peak_mb
    return [
        Row(
            f"Open a table of {rows:,} rows and {OTHER_COLUMNS + 6} columns, median of {ROUNDS}",
            str(whole),
            f"a quarter of the rows: {quarter}",
            f"{time:.1f}× the CPU time, {memory:.1f}× the memory",
            f"linear: under {MOST_GROWTH}× for 4× the rows",
            max(time, memory) < MOST_GROWTH,
        )
    ]
