"""How much each patch of a view pushes a contrastive model's embedding in one direction.

Masking each patch in turn would take 196 passes a view. This takes one: in each of the later
layers it multiplies a token's gradient by the token's difference from that of a blank picture,
which estimates what blanking the patch would do. Any one layer alone is noisier than their sum.
"""

import threading
from collections.abc import Sequence
from math import isqrt
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from geotell.models.local.encoder import Encoder, Vectors
from geotell.support.errors import InputError

_SQUARE_GRID_TOWERS = ("clip_vision_model", "siglip_vision_model")


class Trace(NamedTuple):
    """One view's pass through the model, kept for one backward pass."""

    tokens: Sequence[Any]
    """The input of each layer that is scored."""
    vector: Any


class Attribution:
    """Patch scores from one encoder. It hooks into the model, so make one only. Thread-safe."""

    def __init__(self, repo: str, encoder: Encoder, blank: tuple[int, int, int]) -> None:
        if encoder.vision_config.model_type not in _SQUARE_GRID_TOWERS:
            raise InputError(f"'{repo}' cannot guide masks: that takes a CLIP or a SigLIP model.")
        self._encoder = encoder
        self._seen = threading.local()
        layers = getattr(encoder.model, "vision_model", encoder.model).encoder.layers
        for layer in layers[len(layers) // 2 : -1]:
            layer.register_forward_pre_hook(self._keep_tokens)
        (trace,) = self.trace([Image.new("RGB", (encoder.side, encoder.side), blank)])
        self._blank = _stacked(trace.tokens)

    def trace(self, views: Sequence[Image.Image]) -> list[Trace]:
        inputs = [self._encoder.inputs_for([view]) for view in views]
        return list(self._encoder.pool.map(self._trace, inputs))

    def patch_scores(self, traces: Sequence[Trace], direction: Vectors) -> list[Vectors]:
        """Return a square array for each view, positive where a patch adds to `direction`."""
        return list(self._encoder.pool.map(lambda trace: self._scores(trace, direction), traces))

    def _keep_tokens(self, _: Any, arguments: tuple[Any, ...]) -> None:
        if torch.is_grad_enabled():
            self._seen.tokens.append(arguments[0].requires_grad_())

    def _trace(self, inputs: Any) -> Trace:
        tokens = self._seen.tokens = []
        with torch.enable_grad():
            (vector,) = self._encoder.picture_vectors(inputs)
        return Trace(tokens, vector)

    def _scores(self, trace: Trace, direction: Vectors) -> Vectors:
        weights = torch.from_numpy(direction).to(trace.vector)
        gradients = torch.autograd.grad(trace.vector, trace.tokens, weights)
        scores = (_stacked(gradients) * (_stacked(trace.tokens) - self._blank)).sum((0, 2))
        side = isqrt(len(scores))
        # CLIP has a class token before the patches.
        return np.asarray(scores[-side * side :].reshape(side, side).cpu())


def _stacked(layers: Sequence[Any]) -> Any:
    return torch.cat(list(layers)).detach().float()


def embeddings_of(traces: Sequence[Trace]) -> Vectors:
    return np.array([trace.vector.detach().cpu().numpy() for trace in traces])
