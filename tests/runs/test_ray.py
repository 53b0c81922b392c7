import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# New network and process namespaces: only loopback, and no Ray process outlives the test.
ISOLATED = [
    "unshare",
    *([] if os.geteuid() == 0 else ["--map-root-user"]),
    *("--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
]


def test_a_cluster_that_loses_a_worker_and_a_node_gives_one_machines_results(
    geotell, shared_data, tmp_path, exported
):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "ip", "link"]).returncode:
        pytest.skip("this machine does not let the test make a network namespace")
    manifest = shared_data / "photos" / "osv5m" / "manifest.csv"
    photos = tmp_path / "photos"
    photos.mkdir()
    for photo in sorted(manifest.parent.glob("*.jpg"))[:8]:
        shutil.copy(photo, photos)
    # First, so that the model is downloaded while there is a network.
    assert geotell("run", manifest, "--limit", 44, "--out", tmp_path / "alone").status == 0
    assert geotell("protect", photos, "--keep-names", "--out", tmp_path / "own").status == 0

    scenario = subprocess.run(
        [*ISOLATED, sys.executable, "-m", "tests.support.ray_scenario", manifest, tmp_path],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"RAY_USAGE_STATS_ENABLED": "0"},
        capture_output=True,
        text=True,
        timeout=500,
    )
    assert scenario.returncode == 0, scenario.stderr
    assert json.loads(scenario.stdout) == {"statuses": [0, 0], "killed": [True, True]}

    assert len(exported(tmp_path / "run")) == 40
    assert geotell("run", manifest, "--limit", 44, "--out", tmp_path / "run").status == 0

    def replies(run):
        return {row["id"]: row["reply"] for row in exported(tmp_path / run)}

    def copies(folder):
        return {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}

    assert replies("run") == replies("alone")
    assert len(copies("own")) == 8 and copies("copies") == copies("own")
