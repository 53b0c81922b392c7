"""Outlines the thing in a box, or under a point, with SAM 2."""

import json
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from geotell.masking.regions import Box
from geotell.masking.tracing import Mask, closed
from geotell.masking.vision_models import Weights, fast_precision, model_input, ready_to_run
from geotell.models.local.pretrained import best_device, once

SAM = Weights("facebook/sam2.1-hiera-tiny", 156)

_SIDE = 1024
_OVERSHOOT, _LEAST_OVERSHOOT = 0.08, 12
"""How far a thing may reach out of its box: a share of the box, and pixels of the model's input."""
_SURE, _EDGE, _PERHAPS = 8.0, -0.25, -2.5
_NARROW = 24
_BEYOND_DISPUTE = 1.5
"""Logits. What the whole thing holds so surely stays, whatever the others say."""
_NEARLY_WHOLE = 0.8
_SCORE_STEP = 0.05

_Logits = NDArray[np.float32]


class Outliner:
    """Looks at a picture once, which is slow, and then outlines each thing in it quickly."""

    def __init__(self, image: Image.Image) -> None:
        import torch

        self._model = once(_load, SAM.repo)
        self._grid = mask_size(image.size)
        self._scale = _SIDE / np.array(image.size, np.float32)
        with torch.inference_mode(), fast_precision():
            layers = self._model.get_image_embeddings(model_input(image, (_SIDE, _SIDE)))
        self._embeddings = [layer.float() for layer in layers]

    def in_box(self, box: Box) -> Mask:
        """The thing that best fills the box. Where that is in doubt, this takes in too much."""
        corners = np.reshape(box, (2, 2)) * self._scale
        logits, scores = self._alternatives(input_boxes=corners.reshape(1, 1, 4))
        # The first alternative is the whole thing. Others that are nearly whole get a say in it.
        areas = (logits > 0).sum(axis=(1, 2))
        weights = (areas >= _NEARLY_WHOLE * areas[0]) * np.exp(scores / _SCORE_STEP)
        agreed = np.average(logits.clip(-_SURE, _SURE), 0, weights).astype(np.float32)
        mask = self._on_grid(np.maximum(agreed, logits[0] - _BEYOND_DISPUTE))
        return self._cut_to(corners, mask)

    def closely_in_box(self, box: Box) -> Mask:
        """SAM's single answer. It has fewer scraps of background, and more holes."""
        corners = np.reshape(box, (2, 2)) * self._scale
        (logits,), _ = self._alternatives(several=False, input_boxes=corners.reshape(1, 1, 4))
        return self._cut_to(corners, self._enlarged(logits) > _EDGE)

    @property
    def features(self) -> _Logits:
        """What SAM sees in each cell of a coarse grid over the picture."""
        return np.asarray(self._embeddings[-1][0].permute(1, 2, 0).cpu().numpy())

    def _cut_to(self, corners: NDArray[Any], mask: Mask) -> Mask:
        overshoot = _OVERSHOOT * np.ptp(corners, axis=0) + _LEAST_OVERSHOOT
        edges = (corners + np.array([-overshoot, overshoot])) / _SIDE * self._grid
        left, top, right, bottom = edges.clip(0).round().astype(int).ravel()
        inside = np.zeros_like(mask)
        inside[top:bottom, left:right] = True
        return mask & inside

    def at_point(self, x: float, y: float) -> Mask:
        logits, scores = self._alternatives(input_points=((x, y) * self._scale).reshape(1, 1, 1, 2))
        return self._on_grid(logits[scores.argmax()])

    def _alternatives(
        self, several: bool = True, **prompt: NDArray[Any]
    ) -> tuple[_Logits, _Logits]:
        import torch

        tensors = {
            name: torch.tensor(values, dtype=torch.float32, device=best_device())
            for name, values in prompt.items()
        }
        with torch.inference_mode():
            found = self._model(
                image_embeddings=self._embeddings, multimask_output=several, **tensors
            )
        return found.pred_masks[0, 0].cpu().numpy(), found.iou_scores[0, 0].cpu().numpy()

    def _enlarged(self, logits: _Logits) -> _Logits:
        # Where SAM is unsure, its last layer leaves a chequered pattern.
        smooth = cv2.GaussianBlur(logits.clip(-_SURE, _SURE), (0, 0), 0.7)
        return np.asarray(cv2.resize(smooth, self._grid, interpolation=cv2.INTER_CUBIC), np.float32)

    def _on_grid(self, logits: _Logits) -> Mask:
        fine = self._enlarged(logits)
        mask = np.asarray(fine > _EDGE)
        # A narrow gap that SAM is not sure of is a crack in the thing, and not a view through it.
        return np.asarray(mask | (closed(mask, _NARROW) & (fine > _PERHAPS)))


def mask_size(size: tuple[int, int]) -> tuple[int, int]:
    """The size of every mask of a picture."""
    width, height = (max(1, round(side * _SIDE / max(size))) for side in size)
    return width, height


def _load(_: str) -> Any:
    config_file, tensor_file = SAM.files()
    import torch
    from safetensors.torch import load_file
    from transformers import Sam2Config, Sam2Model

    config = Sam2Config(**json.loads(config_file.read_bytes()))
    # Otherwise, when the single answer is in doubt, one of the alternatives stands in for it.
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    with torch.device("meta"):
        model = Sam2Model(config)
    # The file also holds the layers that follow a thing through a video.
    tensors = load_file(tensor_file)
    model.load_state_dict({name: tensors[name] for name in model.state_dict()}, assign=True)
    return ready_to_run(model)
