"""Runs a model on 2,000 and on 20,000 tiny pictures, in each form that datasets are published in.

The model only receives each picture, so that reading and preparing them is all the work.
"""

import io
import json
import random
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import polars as pl
from PIL import Image

from benchmarks.harness import Row, timed

SIZES = (2_000, 20_000)
LIMIT = 100
MOST_GROWTH = 1.25
RUN = """
import sys, geotell

class Model:
    def locate(self, image, prompt):
        return 1.0, 2.0

limit = int(sys.argv[3]) or None
assert not geotell.run(geotell.Plan(sys.argv[1], Model(), sys.argv[2], limit=limit)).errors
"""


def samples(count):
    chance = random.Random(0)
    for number in range(count):
        Image.frombytes("RGB", (64, 64), chance.randbytes(12_288)).save(
            file := io.BytesIO(), "JPEG"
        )
        yield (
            number,
            file.getvalue(),
            {"lat": chance.uniform(-60, 70), "lon": chance.uniform(0, 99)},
        )


def parquet(folder, count):
    rows = [{"image": {"bytes": jpeg, "path": f"{n}.jpg"}, **at} for n, jpeg, at in samples(count)]
    pl.DataFrame(rows).write_parquet(folder / "test.parquet", row_group_size=100)


def webdataset(folder, count):
    with tarfile.open(folder / "test.tar", "w") as tar:
        for number, jpeg, at in samples(count):
            for suffix, content in (("jpg", jpeg), ("json", json.dumps(at).encode())):
                header = tarfile.TarInfo(f"{number}.{suffix}")
                header.size = len(content)
                tar.addfile(header, io.BytesIO(content))


def table_and_zip(folder, count):
    rows = []
    with zipfile.ZipFile(folder / "images.zip", "w") as zipped:
        for number, jpeg, at in samples(count):
            zipped.writestr(f"{number}.jpg", jpeg)
            rows.append({"id": number, **at})
    pl.DataFrame(rows).write_csv(folder / "test.csv")


def measure(quick: bool) -> list[Row]:
    rows, sizes = [], [size // 10 if quick else size for size in SIZES]
    for write in (parquet, webdataset, table_and_zip):
        whole = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as scratch:
                (folder := Path(scratch, "data")).mkdir()
                write(folder, size)
                command = [sys.executable, "-c", RUN, folder]
                whole.append(timed([*command, Path(scratch, "whole"), 0]))
                limited = timed([*command, Path(scratch, "limited"), LIMIT])
        growth = whole[1].peak_mb / whole[0].peak_mb
        rows.append(
            Row(
                f"Run on {sizes[1]:,} pictures in {write.__name__.replace('_', ' ')}",
                str(whole[1]),
                f"a tenth: {whole[0]}; --limit {LIMIT}: {limited}",
                f"{growth:.2f}× the memory",
                f"flat: under {MOST_GROWTH}× for 10× the pictures",
                growth < MOST_GROWTH,
            )
        )
    return rows
