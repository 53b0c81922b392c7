"""Files as each release wrote them. A new format adds files here, and never changes these."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from geotell.datasets import manifests
from geotell.datasets.opening import open_dataset
from geotell.geo.point import Point
from geotell.runs.store import database
from tests.released import scenario

HERE = Path(__file__).parent


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("version", range(1, database.FORMAT_VERSION + 1))
def test_a_released_run_opens_whole(geotell, tmp_path, version):
    with closing(sqlite3.connect(tmp_path / database.FILE_NAME)) as db:
        db.executescript((HERE / f"run_{version}.sql").read_text())
    assert geotell("export", tmp_path, "--out", tmp_path / "now.jsonl").status == 0
    released = records(HERE / f"run_{version}.jsonl")
    for then, now in zip(released, records(tmp_path / "now.jsonl"), strict=True):
        assert scenario.as_exported_now(then).items() <= now.items()
    setups = json.loads(geotell("score", tmp_path, "--json").out)["setups"]
    assert sum(sum(setup["outcomes"].values()) for setup in setups) == len(released)
    assert geotell("cues", tmp_path).status == geotell("reparse", tmp_path).status == 0
    assert geotell("report", tmp_path, "--out", tmp_path / "report.html").status == 0


@pytest.mark.parametrize("version", range(1, manifests.FORMAT_VERSION + 1))
def test_a_released_dataset_opens_whole(version):
    folder = HERE / f"dataset_{version}"
    (row,) = csv.DictReader((folder / "manifest.csv").read_text().splitlines())
    dataset = open_dataset(folder)
    (sample,) = dataset.samples
    assert sample.position == Point(float(row.pop("lat")), float(row.pop("lon")))
    named = {name: getattr(sample, name) for name in ("id", "file", "city", "country")}
    assert named | dict(sample.extra) == row
    saved = json.loads((folder / "manifest.settings.json").read_text())
    assert dataset.settings["build"] == saved["build"]
