import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageOps

from tests.support.clips import pan, read_frames, with_sign, write_clip

# New network and process namespaces: only loopback, and no Ray process outlives the test.
ISOLATED = [
    "unshare",
    *([] if os.geteuid() == 0 else ["--map-root-user"]),
    *("--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
]


def small_squares(source, count, folder):
    """A dataset that is quick to work through, since a square photo is a single view."""
    folder.mkdir()
    rows = pl.read_csv(source / "manifest.csv", columns=["file", "lat", "lon"]).head(count)
    for name in rows["file"]:
        with Image.open(source / name) as photo:
            ImageOps.fit(photo, (256, 256)).save(folder / name)
    rows.write_csv(folder / "manifest.csv")
    return folder / "manifest.csv"


def test_a_cluster_that_loses_a_worker_and_a_node_gives_one_machines_results(
    geotell, local, shared_data, tmp_path, exported
):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "ip", "link"]).returncode:
        pytest.skip("this machine does not let the test make a network namespace")
    manifest = small_squares(shared_data / "photos" / "osv5m", 26, tmp_path / "dataset")
    photos = small_squares(shared_data / "photos" / "osv5m", 8, tmp_path / "photos").parent
    (photos / "manifest.csv").unlink()
    write_clip(photos / "clip.mp4", [with_sign(frame, "LISBOA", (40, 40))[0] for frame in pan()])
    assert geotell("run", manifest, "--out", tmp_path / "alone").status == 0
    assert (
        geotell(
            "protect", photos, "--level", "text", "--keep-names", "--out", tmp_path / "own"
        ).status
        == 0
    )

    scenario = subprocess.run(
        [*ISOLATED, sys.executable, "-m", "tests.support.ray_scenario", manifest, tmp_path],
        cwd=Path(__file__).parents[2],
        # At Ray's usual low priority, the tests that run beside this one starve its workers.
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_worker_niceness": "0"},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert scenario.returncode == 0, scenario.stderr
    assert json.loads(scenario.stdout) == {"statuses": [0, 0], "killed": [True, True]}

    assert len(exported(tmp_path / "run")) == 24
    assert geotell("run", manifest, "--out", tmp_path / "run").status == 0

    def replies(run):
        return {row["id"]: row["reply"] for row in exported(tmp_path / run)}

    def copies(folder):
        paths = (tmp_path / folder).iterdir()
        return {path.name: path.read_bytes() for path in paths if path.name != "clip.mp4"}

    def frames(folder):
        return np.array([pixels for _, pixels in read_frames(tmp_path / folder / "clip.mp4")], int)

    assert replies("run") == replies("alone")
    assert len(copies("own")) == 8 and copies("copies") == copies("own")
    # The encoder need not write the same bytes twice.
    assert np.abs(frames("copies") - frames("own")).mean() < 2
    assert np.abs(frames("copies") - frames("photos")).mean() > 10
