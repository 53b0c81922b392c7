"""What the benchmarks share: a row of results, and the timing of a whole process."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
RELEASE = "a668431"
"""Version 0.2, which some targets are set against."""
GEOTELL = (sys.executable, "-m", "geotell")

# A child starts with its parent's peak memory, so a small process stands between the two.
_LAUNCHER = """
import json, os, sys, time
report, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
wall = time.perf_counter() - started
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
with open(report, "w") as file:
    json.dump([wall, usage.ru_utime + usage.ru_stime, megabytes], file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Row:
    """One measurement beside its peer's, in words that go straight into a table."""

    work: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None
    """None where there is no target."""


class Timing(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.peak_mb:.0f} MB"


def timed(
    command: Sequence[object], env: Mapping[str, str] | None = None, cwd: Path | None = None
) -> Timing:
    """Run a command to its end. If it fails, so does the benchmark."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        launch = [sys.executable, "-S", "-c", _LAUNCHER, str(report), *map(str, command)]
        finished = subprocess.run(launch, env=env, cwd=cwd, capture_output=True, text=True)
        if finished.returncode:
            output = (finished.stdout + finished.stderr)[-2000:]
            raise RuntimeError(f"{command[0]} ended with status {finished.returncode}:\n{output}")
        return Timing(*json.loads(report.read_text()))


def released(folder: Path) -> dict[str, str]:
    """Unpack the earlier release's source, and return an environment in which it is imported."""
    root = Path(__file__).resolve().parents[1]
    tar = subprocess.run(
        ["git", "-C", root, "archive", RELEASE, "src"], capture_output=True, check=True
    )
    subprocess.run(["tar", "-x", "-C", folder], input=tar.stdout, check=True)
    return os.environ | {"PYTHONPATH": str(folder / "src")}
