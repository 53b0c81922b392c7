"""Runs geotell on a head and a second node, losing first a worker and then the node.

It must be started in a network namespace of its own, which `tests/runs/test_ray.py` does.
"""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from geotell.runs.store.reader import Run
from geotell.support.errors import GeotellError

ADDRESS = "127.0.0.1:6379"
GEOTELL = [sys.executable, "-m", "geotell"]
QUIET = {"stdout": subprocess.DEVNULL}


def start_node(name, *flags):
    ray = [Path(sys.executable).with_name("ray"), "start", "--node-ip-address=127.0.0.1"]
    sizes = ["--num-cpus=1", "--object-store-memory=100000000", "--disable-usage-stats"]
    subprocess.run([*ray, *sizes, *flags], env=os.environ | {"NODE": name}, check=True, **QUIET)


def processes(title, node=""):
    """The namespace hides every process but this scenario's."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if title in (folder / "cmdline").read_text().split("\0")[0] and (
                not node or f"NODE={node}" in (folder / "environ").read_text()
            ):
                found.append(int(folder.name))
        except OSError:
            continue
    return found


def stored(folder):
    try:
        with Run.open(folder) as run:
            return len(run.tried("local"))
    except GeotellError:
        return 0


def kill_when(driver, ready, victims):
    while driver.poll() is None:
        if ready() and (pids := victims()):
            os.kill(pids[0], signal.SIGKILL)
            return True
        time.sleep(0.02)
    return False


def main(manifest, work):
    assert [name for _, name in socket.if_nameindex() if not name.startswith(("tunl", "sit"))] == [
        "lo"
    ]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ.update(RAY_AUTH_TOKEN=secrets.token_hex(), RAY_health_check_period_ms="1000")
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as sockets:
        start_node("head", "--head", "--include-dashboard=false", f"--temp-dir={sockets}")
        start_node("second", f"--address={ADDRESS}")

        run = [*GEOTELL, "run", manifest, "-m", "local", "--out", work / "run"]
        driver = subprocess.Popen([*run, "--limit", "24", "--ray", ADDRESS], **QUIET)
        killed_worker = kill_when(
            driver, lambda: stored(work / "run"), lambda: processes("ray::_do")
        )
        statuses = [driver.wait()]

        copies = work / "copies"
        protect = [
            *GEOTELL,
            "protect",
            work / "photos",
            "--level",
            "text",
            "--keep-names",
            "--out",
            copies,
        ]
        driver = subprocess.Popen([*protect, "--ray", ADDRESS], **QUIET)
        killed_node = kill_when(
            driver, lambda: any(copies.glob("*.jpg")), lambda: processes("raylet", "second")
        )
        statuses.append(driver.wait())
    print(json.dumps({"statuses": statuses, "killed": [killed_worker, killed_node]}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
