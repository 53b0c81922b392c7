"""Run the object detector (DETR) and the segmenter (SAM 2) on onnxruntime.

geotell ships their graphs, from `scripts/make_onnx_graphs.py`. The weights are the publisher's.
"""

import logging
import lzma
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image

from geotell.masking.geometry import Floats, Mask, bounds_of, closed, fitted, resized, union
from geotell.masking.regions import Box
from geotell.masking.subject.refinement import large_patches, merged, tidied
from geotell.masking.text.ocr import session_options
from geotell.support.errors import GeotellError

WEIGHTS_FILE = "model.safetensors"
FULL_SIDE, QUICK_SIDE = 1024, 512
"""The sizes of SAM's input. The smaller takes a fifth of the time, and gives rougher outlines."""

GRID_SIDE = 1024
"""The longer side of every mask."""

_DETR_SHORT_SIDE, _DETR_LEAST_SIDE, _DETR_WIDEST = 640, 32, 5 / 3
_LEAST_SCORE = 0.5
_IMAGENET_MEAN = np.array((0.485, 0.456, 0.406), np.float32)
_IMAGENET_SPREAD = np.array((0.229, 0.224, 0.225), np.float32)
_BOX_LABELS, _POINT_LABELS = (2, 3), (1,)
_OVERSHOOT, _LEAST_OVERSHOOT = 0.08, 12
"""How far a thing may reach out of its box: a share of the box, and pixels of a mask."""
_SURE, _EDGE, _PERHAPS = 8.0, -0.25, -2.5
_LIKELY = -1.0
"""The least logit of a crack in a video, where slivers of the scene would add up."""
_BEYOND_DISPUTE = 1.5
"""Logits. What the whole thing holds so surely stays, whatever the other answers say."""
_NARROW = 24
_NEARLY_WHOLE = 0.8
_SCORE_STEP = 0.05
_CLEAR, _STABLE = 0.45, 0.7
"""The least score and the least stability of a clear part."""
_MAIN_PART = 0.1
_UNSURE, _SURE_ENOUGH = 0.4, 0.6
"""The stability below which a box is tried again, and that which a closer box must give."""
_MEMORY_SLOTS = (6, 0)
"""SAM's temporal encodings for a frame that it was prompted on, and for the nearest frame."""
_RUN_OFTEN = (f"sam-encoder-{QUICK_SIDE}", "sam-tracker", "sam-memory")
"""These need little memory, and giving it back after each run costs a tenth of their time."""

_GRAPHS = files("geotell.masking.subject") / "graphs"
_loading: dict[str, threading.Lock] = {}
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Weights:
    repo: str
    revision: str
    megabytes: int

    def path(self) -> Path:
        """Return the file, downloading it on first use."""
        from huggingface_hub import hf_hub_download

        with suppress(OSError):
            return Path(
                hf_hub_download(
                    self.repo, WEIGHTS_FILE, revision=self.revision, local_files_only=True
                )
            )
        _log.info(
            "Fetching %s (%d MB) from the Hugging Face Hub. This happens once, and sends no photo.",
            self.repo,
            self.megabytes,
        )
        try:
            return Path(hf_hub_download(self.repo, WEIGHTS_FILE, revision=self.revision))
        except Exception as error:  # The hub's client raises its own kinds, and httpx's.
            raise GeotellError(
                f"Cannot fetch {self.repo} from the Hugging Face Hub. Check the connection. "
                f"({' '.join(str(error).split())[:300]})"
            ) from error


DETR = Weights("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", 167)
SAM = Weights("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", 156)


@dataclass(frozen=True, slots=True)
class Network:
    """A graph with its weights. It loads once a process, and any thread may run it."""

    name: str
    weights: Weights

    def load(self) -> onnxruntime.InferenceSession:
        with _loading.setdefault(self.name, threading.Lock()):
            return _session(self)

    def run(self, *inputs: NDArray[Any]) -> list[NDArray[np.float32]]:
        session = self.load()
        names = [given.name for given in session.get_inputs()]
        options = onnxruntime.RunOptions()
        if self.name not in _RUN_OFTEN:
            # The memory arena would otherwise hold on to a gigabyte of attention maps.
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        outputs = session.run(None, dict(zip(names, inputs, strict=True)), options)
        return [output.copy() for output in outputs]


@cache
def _session(network: Network) -> onnxruntime.InferenceSession:
    tensors = np.memmap(network.weights.path(), mode="r")
    options = session_options()
    options.add_external_initializers_from_files_in_memory(
        [WEIGHTS_FILE], [tensors], [len(tensors)]
    )
    graph = lzma.decompress((_GRAPHS / f"{network.name}.onnx.xz").read_bytes())
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@dataclass(frozen=True, slots=True)
class Detection:
    label: str
    """One of COCO's 80 classes."""
    score: float
    box: Box


def detect_objects(image: Image.Image, short_side: int = _DETR_SHORT_SIDE) -> list[Detection]:
    """Return the people, animals and things in an RGB picture, the surest first."""
    scale = short_side * min(1 / min(image.size), _DETR_WIDEST / max(image.size))
    width, height = (max(_DETR_LEAST_SIDE, round(side * scale)) for side in image.size)
    scores, boxes = Network("detr", DETR).run(_as_input(image, (width, height)))
    centres, halves = boxes[:, :2], boxes[:, 2:] / 2
    edges = np.hstack([centres - halves, centres + halves]).clip(0, 1) * (image.size * 2)
    labels = (_GRAPHS / "detr-labels.txt").read_text("utf-8").splitlines()
    # The last class is "nothing".
    found = [
        Detection(labels[row.argmax()], float(row.max()), tuple(box))
        for row, box in zip(scores[:, :-1], edges.tolist(), strict=True)
        if row.max() >= _LEAST_SCORE
    ]
    return sorted(found, key=lambda detection: -detection.score)


class Segmenter:
    """Masks of the things in one picture. Encoding it is slow, and each mask after that quick."""

    def __init__(self, image: Image.Image, side: int = FULL_SIDE) -> None:
        self.size, self.grid = image.size, fitted(image.size, GRID_SIDE)
        self.zoom = GRID_SIDE / max(image.size)
        self._image, self._side = image, side
        self._answers: dict[Box, tuple[Mask, Mask]] = {}

    def load_ahead(self) -> None:
        """Start to load SAM, which takes one core a second or two."""
        SAM.path()
        loader = ThreadPoolExecutor(1)
        for part in ("encoder", "decoder"):
            loader.submit(Network(f"sam-{part}-{self._side}", SAM).load)
        loader.shutdown(wait=False)

    @cached_property
    def pixels(self) -> NDArray[np.uint8]:
        """The picture at the size of a mask."""
        return np.asarray(self._image.resize(self.grid, Image.Resampling.BILINEAR, reducing_gap=2))

    @property
    def features(self) -> Floats:
        """What the encoder sees in each cell of a coarse grid."""
        return self._embeddings[-1].squeeze(0).transpose(1, 2, 0)

    def in_box(self, box: Box) -> Mask:
        """Return the thing that best fills the box. In doubt, this takes in too much."""
        return self._answers_for(box)[0]

    def possibly_in_box(self, box: Box) -> Mask:
        """Return every pixel that SAM does not rule out as part of the thing."""
        logits, _ = self._decode(box, _BOX_LABELS)
        return self._enlarged(np.median(logits, axis=0)) > _PERHAPS

    def at_point(self, x: float, y: float) -> Mask:
        logits, scores = self._decode((x, y), _POINT_LABELS)
        return self._as_mask(logits[1 + scores[1:].argmax()])

    def clear_parts(self, column: int, row: int) -> list[Mask]:
        """Return what SAM clearly sees under a pixel of a mask, the surest first."""
        logits, scores = self._decode((column / self.zoom, row / self.zoom), _POINT_LABELS)
        return [
            self._enlarged(logits[n]) > _EDGE
            for n in 1 + np.argsort(-scores[1:])
            if scores[n] >= _CLEAR and _stability(logits[n]) > _STABLE
        ]

    def refined(self, boxes: Iterable[Box], *certain: Mask) -> Mask:
        """Return one mask of several things, settled between SAM's generous and close answers."""
        answers = [*map(self._answers_for, boxes), *((mask, mask) for mask in certain)]
        generous, close = map(union, zip(*answers, strict=True))
        whole = merged(tidied(generous, self.pixels), close, self.pixels, self.features)
        return tidied(whole, self.pixels)

    def memory_of(self, mask: Mask) -> Floats:
        """Return SAM's memory of a thing, by which `tracked` finds it in another frame."""
        square = resized(mask, (self._side, self._side))
        return Network("sam-memory", SAM).run(self._embeddings[-1], square)[0]

    def tracked(self, memories: Sequence[Floats]) -> tuple[Mask, float]:
        """Return the thing in one or two memories, and a score that is 0 if it is out of view.

        This works at the quick size only.
        """
        slots = np.array(_MEMORY_SLOTS[: len(memories)], np.int64)
        tracker = Network("sam-tracker", SAM)
        logits, scores = tracker.run(*self._embeddings, np.stack(memories), slots)
        return large_patches(self._uncracked(logits[scores.argmax()], _LIKELY)), float(scores.max())

    def box_mask(self, box: Box) -> Mask:
        left, top, right, bottom = (max(0, round(edge * self.zoom)) for edge in box)
        inside = np.zeros(self.grid[::-1], np.bool_)
        inside[top : bottom + 1, left : right + 1] = True
        return inside

    def _answers_for(self, box: Box) -> tuple[Mask, Mask]:
        """A generous mask, and SAM's single answer, which has fewer scraps and more holes."""
        if box not in self._answers:
            logits, scores = self._decode_box(box)
            single, others = logits[0], logits[1:].clip(-_SURE, _SURE)
            # The first alternative is the whole thing. Others that are nearly whole get a say.
            areas = (others > 0).sum(axis=(1, 2))
            weights = (areas >= _NEARLY_WHOLE * areas[0]) * np.exp(scores[1:] / _SCORE_STEP)
            agreed = np.maximum(np.average(others, 0, weights), logits[1] - _BEYOND_DISPUTE)
            corners = np.reshape(box, (2, 2))
            reach = _OVERSHOOT * np.ptp(corners, axis=0) + _LEAST_OVERSHOOT / self.zoom
            near = self.box_mask((*(corners[0] - reach), *(corners[1] + reach)))
            close = self._enlarged(single) > _EDGE
            self._answers[box] = self._as_mask(agreed.astype(np.float32), near), close & near
        return self._answers[box]

    def _decode_box(self, box: Box) -> list[Floats]:
        """A loose box leaves SAM unsure of the scene in it. Its answers then give closer boxes."""
        first = self._decode(box, _BOX_LABELS)
        answers, core = first[0][1:], np.median(first[0][1:], axis=0)
        if _stability(answers[0]) >= _UNSURE or core.max() <= 0:
            return first
        parts = (large_patches(self._enlarged(one) > 0, _MAIN_PART) for one in (core, *answers))
        boxes = (tuple(np.divide(bounds_of(part), self.zoom)) for part in parts if part.any())
        closer = [
            again
            for again in (self._decode(box, _BOX_LABELS) for box in boxes)
            if min(_stability(whole := again[0][1]), (whole[core > 0] > 0).mean()) > _SURE_ENOUGH
        ]
        return max(closer, key=lambda again: _stability(again[0][1]), default=first)

    def _as_mask(self, logits: Floats, near: Mask | bool = True) -> Mask:
        return tidied(self._uncracked(logits, _PERHAPS) & near, self.pixels)

    def _uncracked(self, logits: Floats, least: float) -> Mask:
        fine = self._enlarged(logits)
        mask = fine > _EDGE
        # A narrow gap that SAM is not sure of is a crack in the thing, and not a view through it.
        return mask | (closed(mask, _NARROW) & (fine > least))

    def _enlarged(self, logits: Floats) -> Floats:
        # Where SAM is unsure, its last layer leaves a chequered pattern.
        smooth = cv2.GaussianBlur(logits.clip(-_SURE, _SURE), (0, 0), 0.7)
        return np.asarray(cv2.resize(smooth, self.grid, interpolation=cv2.INTER_CUBIC), np.float32)

    def _decode(self, points: tuple[float, ...], labels: tuple[int, ...]) -> list[Floats]:
        scaled = (np.reshape(points, (-1, 2)) * self._side / self.size).astype(np.float32)
        decoder = Network(f"sam-decoder-{self._side}", SAM)
        return decoder.run(*self._embeddings, scaled, np.array(labels, np.int64))

    @cached_property
    def _embeddings(self) -> list[Floats]:
        encoder = Network(f"sam-encoder-{self._side}", SAM)
        return encoder.run(_as_input(self._image, (self._side, self._side)))


def _stability(logits: Floats) -> float:
    """Return the share of a mask that a stricter threshold leaves."""
    return float((logits > 1).sum() / max(1, (logits > -1).sum()))


def _as_input(image: Image.Image, size: tuple[int, int]) -> Floats:
    """A batch of one picture, resized and normalised as both models were trained."""
    small = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)
    pixels = (np.asarray(small, np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_SPREAD
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])
