"""`geotell --help`, and `score` on a run of 100 attempts, beside `inspect --help`."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import GEOTELL, Row, timed
from benchmarks.inspect_peer import VERSION, inspect_command, keyless_environment

ATTEMPTS = 100
MODEL_LIBRARIES = {
    *("anthropic", "boto3", "google", "openai", "pydantic_ai"),
    *("onnxruntime", "rapidocr", "torch", "transformers"),
}


def measure(quick: bool) -> list[Row]:
    rounds = 3 if quick else 9
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        environment = keyless_environment(folder)
        commands = {
            "peer": [inspect_command(), "--help"],
            "`geotell --help`": [*GEOTELL, "--help"],
            f"`score`, {ATTEMPTS} attempts": [*GEOTELL, "score", _small_run(folder, environment)],
        }
        imported = {work: _imports(command, environment) for work, command in commands.items()}
        turns = [[timed(c, environment) for c in commands.values()] for _ in range(rounds)]
    peer, *medians = (sorted(timings)[rounds // 2] for timings in zip(*turns, strict=True))

    rows = []
    for work, ours in zip(list(commands)[1:], medians, strict=True):
        libraries = sorted(imported[work] & MODEL_LIBRARIES)
        faster = peer.wall / ours.wall
        rows.append(
            Row(
                work,
                f"{ours}; imports {', '.join(libraries) or 'no model library'}",
                f"`inspect --help` {VERSION}: {peer}",
                f"{faster:.1f}× faster",
                "3× faster, no model library",
                faster >= 3 and not libraries,
            )
        )
    return rows


def _small_run(folder: Path, environment: dict[str, str]) -> Path:
    random = np.random.default_rng(0)
    for name in ("truth", "guesses"):
        points = random.uniform((-50, -170), (60, 170), (ATTEMPTS, 2))
        rows = [f"{number},{lat:.5f},{lon:.5f}" for number, (lat, lon) in enumerate(points)]
        (folder / f"{name}.csv").write_text("\n".join(["id,lat,lon", *rows]) + "\n")
    arguments = ["import", "truth.csv", "guesses.csv", "--model", "random", "--out", "run"]
    timed([*GEOTELL, *arguments], environment, folder)
    return folder / "run"


def _imports(command: list[object], environment: dict[str, str]) -> set[str]:
    """The top-level packages that a command imports. This also warms the file cache."""
    traced = environment | {"PYTHONPROFILEIMPORTTIME": "1"}
    trace = subprocess.run(
        list(map(str, command)), env=traced, capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip().split(".")[0] for line in trace.stderr.splitlines()}
