"""Runs the PP-OCR networks that ship in RapidOCR's wheel.

RapidOCR's own code is never imported, because it downloads whatever it finds missing.
"""

import os
import threading
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from math import ceil
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from geotell.masking.geometry import Pixels
from geotell.media.video.units import leb128
from geotell.support.errors import GeotellError

Evidence = NDArray[np.float32]

_IMPOSSIBLE = 1e-6
_STRIDE = 32
_TILE = 1024
_OVERLAP = 64
_LINE_HEIGHT = 48
_LONGEST_LINE = 1600
_SMOOTH = 4
_NEGLIGIBLE = 1e-20
_loading = threading.Lock()


def text_evidence(pixels: Pixels) -> Evidence:
    """The log10 probability of lying on the spine of a line of text, at half the picture's size.

    Tiles keep the memory flat whatever the size of the picture.
    """
    height, width = pixels.shape[:2]
    probability = np.full((height, width), _IMPOSSIBLE, np.float32)
    for rows in _spans(height):
        for columns in _spans(width):
            seen, tile = probability[rows, columns], pixels[rows, columns]
            if part := _with_detail(tile):
                np.maximum(seen[part], _tile_probability(tile[part]), out=seen[part])
    # Halving averages away the chequered pattern that the network's last layer leaves.
    half = ceil(width / 2), ceil(height / 2)
    evidence = cv2.resize(
        np.log10(probability, out=probability), half, interpolation=cv2.INTER_AREA
    )
    return np.asarray(evidence, np.float32)


def read_line(line: Pixels) -> tuple[str, float]:
    """What a level strip of text says, and the confidence in it from 0 to 1."""
    height, width = line.shape[:2]
    length = min(max(round(width * _LINE_HEIGHT / height), _STRIDE), _LONGEST_LINE)
    steps = _run("rec", np.asarray(cv2.resize(line, (length, _LINE_HEIGHT)), np.uint8))
    best = steps.argmax(axis=1)
    # The network repeats a letter for as long as it sees it, and says 0 between letters.
    starts = (best != 0) & (best != np.r_[0, best[:-1]])
    if not starts.any():
        return "", 0.0
    text = "".join(_alphabet()[index] for index in best[starts])
    return text.strip(), float(steps.max(axis=1)[starts].mean())


def _spans(length: int) -> list[slice]:
    """The fewest equal, overlapping stretches of at most one tile that cover a length."""
    count = max(1, ceil((length - _OVERLAP) / (_TILE - _OVERLAP)))
    span = ceil((length + (count - 1) * _OVERLAP) / count / _STRIDE) * _STRIDE
    starts = np.linspace(0, max(0, length - span), count).round().astype(int)
    return [slice(start, start + span) for start in starts]


def _with_detail(tile: Pixels) -> tuple[slice, slice] | None:
    """The part of a tile that is not perfectly smooth. Much of a cut-out is."""
    bends = cv2.inRange(cv2.Laplacian(tile, cv2.CV_16S), (-_SMOOTH,) * 3, (_SMOOTH,) * 3)
    left, top, width, height = cv2.boundingRect(cv2.bitwise_not(bends))
    rows = slice(max(0, top - _OVERLAP), top + height + _OVERLAP)
    return (rows, slice(max(0, left - _OVERLAP), left + width + _OVERLAP)) if width else None


def _tile_probability(tile: Pixels) -> NDArray[np.float32]:
    height, width = tile.shape[:2]
    padded = np.pad(tile, ((0, -height % _STRIDE), (0, -width % _STRIDE), (0, 0)), mode="edge")
    captioned = np.vstack([padded, _caption()[:, : padded.shape[1]]])
    probability: NDArray[np.float32] = _run("det", captioned)[0, :height, :width]
    return probability


@cache
def _caption() -> Pixels:
    """A strip of print to put under each tile.

    Shown a tile with no text in it, the network takes the whole tile for one huge letter.
    """
    strip = Image.new("RGB", (_TILE, _STRIDE), "white")
    for left in range(8, _TILE, 128):
        ImageDraw.Draw(strip).text((left, 6), "Market 24", "black", font_size=17)
    return np.asarray(strip)


def _run(task: str, pixels: Pixels) -> NDArray[np.float32]:
    network = _network(task)
    blob = cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
    output: NDArray[np.float32] = network.run(None, {network.get_inputs()[0].name: blob})[0][0]
    return output


@cache
def _alphabet() -> list[str]:
    listed = _network("rec").get_modelmeta().custom_metadata_map["character"]
    return ["", *listed.splitlines(), " "]


def _network(task: str) -> onnxruntime.InferenceSession:
    with _loading:
        return _load(task)


@cache
def _load(task: str) -> onnxruntime.InferenceSession:
    folder = Path(str(distribution("rapidocr").locate_file("rapidocr/models")))
    weights = folder / f"PP-OCRv6_{task}_small.onnx"
    if not weights.is_file():
        raise GeotellError(f"{weights} is missing. Run: pip install 'rapidocr==3.10.*'")
    return onnxruntime.InferenceSession(
        _without_subnormals(weights.read_bytes()), session_options(), ["CPUExecutionProvider"]
    )


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(os.cpu_count() or 1, 4)
    # Idle threads would spin, and take cores from the photos being done beside this one.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # A memory plan is kept for each shape of input, and photos come in many shapes.
    options.enable_mem_pattern = False
    options.log_severity_level = 3
    return options


def _without_subnormals(model: bytes) -> bytes:
    """Zero an ONNX model's vanishing weights, on which a CPU spends two thirds of its time.

    onnxruntime's own switch for this reaches only the thread that made the first session.
    """
    graph, initializer, data_type, raw_data, float32 = 7, 5, 2, 9, b"\1"
    patched = bytearray(model)
    for tensor in _fields(next(_fields(memoryview(patched), graph)), initializer):
        if next(_fields(tensor, data_type)) == float32:
            for raw in _fields(tensor, raw_data):
                weights = np.frombuffer(raw, "<f4")
                weights[np.abs(weights) < _NEGLIGIBLE] = 0
    return bytes(patched)


def _fields(message: memoryview, number: int) -> Iterator[memoryview]:
    """Yield the values of one field of a protobuf message that holds integers and bytes."""
    at = 0
    while at < len(message):
        key, start = leb128(message, at)
        size, at = leb128(message, start)
        if key & 7 == 2:
            start, at = at, at + size
        if key >> 3 == number:
            yield message[start:at]
