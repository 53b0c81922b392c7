"""`geotell run` beside `inspect eval`, and beside itself at ten times the size.

Both send the same panoramas and prompt, 64 at a time, to a loopback server that takes 0.2 s a
reply. Each figure is for the whole process, and is the median of runs taken in turn.
"""

import io
import json
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import GEOTELL, Row, Timing, timed
from benchmarks.inspect_peer import TASK, VERSION, inspect_command, keyless_environment
from geotell.models.prompts import DEFAULT_PROMPT, load_prompt
from tests.support.model_servers import ModelServer, Say

AT_A_TIME = 64
REPLY = Say(delay=0.2)
PANORAMA_SIZE = (2560, 640)
PANORAMA_BYTES = 280_000


def measure(quick: bool) -> list[Row]:
    size, rounds = (100, 1) if quick else (500, 3)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        warm_up, usual, large = write_manifests(folder, [1, size, 10 * size])
        (folder / "task.py").write_text(TASK)
        (folder / "prompt.json").write_text(json.dumps(asdict(load_prompt(DEFAULT_PROMPT))))
        programs = [partial(_against_server, command) for command in (_ours, _inspect)]
        for program in programs:
            program(warm_up)
        turns = [[program(usual) for program in programs] for _ in range(rounds)]
        ours, peer = (sorted(timings)[rounds // 2] for timings in zip(*turns, strict=True))
        tenfold = programs[0](large)

    faster, slower = peer.wall / ours.wall, tenfold.wall / ours.wall
    growth = tenfold.peak_mb / ours.peak_mb
    return [
        Row(
            f"`run`, {size} panoramas, {AT_A_TIME} at a time",
            f"{ours} ({ours.cpu:.1f} CPU s)",
            f"Inspect {VERSION}: {peer} ({peer.cpu:.1f} CPU s)",
            f"{faster:.1f}× faster, {ours.peak_mb / peer.peak_mb:.2f}× the memory",
            "3.5× faster, less memory",
            faster >= 3.5 and ours.peak_mb < peer.peak_mb,
        ),
        Row(
            f"`run`, {10 * size:,} panoramas",
            str(tenfold),
            f"geotell at {size}: {ours}",
            f"{slower:.1f}× the time, {growth:.2f}× the memory",
            "at most 10× the time and 1.25× the memory",
            slower <= 10 and growth <= 1.25,
        ),
    ]


def write_manifests(folder: Path, sizes: list[int]) -> list[Path]:
    """Beyond the second size the files are hard links, to spare the disk."""
    distinct = sizes[1]
    scenery = _scenery()
    for number in range(max(sizes)):
        path = folder / f"{number}.jpg"
        if number < distinct:
            path.write_bytes(_encoded(np.roll(scenery, 5 * number, axis=1)))
        else:
            path.hardlink_to(folder / f"{number % distinct}.jpg")
    positions = np.random.default_rng(0).uniform((-50, -170), (60, 170), (max(sizes), 2))
    rows = [f"{number}.jpg,{lat:.5f},{lon:.5f}" for number, (lat, lon) in enumerate(positions)]
    manifests = [folder / f"{size}.csv" for size in sizes]
    for manifest, size in zip(manifests, sizes, strict=True):
        manifest.write_text("\n".join(["file,lat,lon", *rows[:size]]) + "\n")
    return manifests


def _scenery() -> np.ndarray:
    """Noise, made finer until it compresses like a street panorama."""
    width, height = PANORAMA_SIZE
    for rows in range(16, height, 2):
        noise = np.random.default_rng(0).integers(0, 256, (rows, rows * 4, 3), dtype=np.uint8)
        pixels = np.asarray(Image.fromarray(noise).resize((width, height)))
        if len(_encoded(pixels)) >= PANORAMA_BYTES:
            break
    return pixels


def _encoded(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def _against_server(command: Callable[[Path, str, str], list[object]], manifest: Path) -> Timing:
    folder = manifest.parent
    environment = keyless_environment(folder) | {"LOOPBACK_API_KEY": "none"}
    with ModelServer(REPLY, record=False) as server, tempfile.TemporaryDirectory() as out:
        timing = timed(command(manifest, server.base_url, out), environment, folder)
    if server.count != int(manifest.stem):
        raise RuntimeError(f"{manifest.stem} requests were due, and {server.count} came.")
    return timing


def _ours(manifest: Path, base_url: str, out: str) -> list[object]:
    return [
        *(*GEOTELL, "run", manifest, "-m", "openai-compatible:model", "--base-url", base_url),
        *("--concurrency", AT_A_TIME, "--out", out),
    ]


def _inspect(manifest: Path, base_url: str, out: str) -> list[object]:
    return [
        *(inspect_command(), "eval", "task.py", "-T", f"manifest={manifest}"),
        *("--model", "openai-api/loopback/model", "--model-base-url", base_url),
        *("--max-connections", AT_A_TIME, "--log-dir", out),
        *("--display", "none", "--no-log-images", "--no-log-realtime"),
    ]
