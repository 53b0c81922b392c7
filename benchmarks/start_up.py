"""`geotell --help` beside `inspect --help`."""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.harness import GEOTELL, Row, timed
from benchmarks.inspect_peer import VERSION, inspect_command, keyless_environment

MODEL_LIBRARIES = {
    *("anthropic", "boto3", "google", "openai", "pydantic_ai"),
    *("onnxruntime", "rapidocr", "torch", "transformers"),
}


def measure(quick: bool) -> list[Row]:
    rounds = 3 if quick else 9
    commands = [[*GEOTELL, "--help"], [inspect_command(), "--help"]]
    with tempfile.TemporaryDirectory() as scratch:
        environment = keyless_environment(Path(scratch))
        imported, _ = (_imports(command, environment) for command in commands)
        turns = [[timed(command, environment) for command in commands] for _ in range(rounds)]
    ours, peer = (sorted(timings)[rounds // 2] for timings in zip(*turns, strict=True))
    libraries, faster = sorted(imported & MODEL_LIBRARIES), peer.wall / ours.wall
    return [
        Row(
            "`geotell --help`",
            f"{ours}; imports {', '.join(libraries) or 'no model library'}",
            f"`inspect --help` {VERSION}: {peer}",
            f"{faster:.1f}× faster",
            "3× faster, no model library",
            faster >= 3 and not libraries,
        )
    ]


def _imports(command: list[object], environment: dict[str, str]) -> set[str]:
    """The top-level packages that a command imports. This also warms the file cache."""
    traced = environment | {"PYTHONPROFILEIMPORTTIME": "1"}
    trace = subprocess.run(
        list(map(str, command)), env=traced, capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip().split(".")[0] for line in trace.stderr.splitlines()}
