"""Embeds texts and square pictures with a CLIP-like model.

Rounding in a matrix product depends on its shape and on how it is split between threads. So on a
processor each picture is embedded alone, on one thread, and the cores work side by side: an
embedding is then the same whatever else is asked and however many cores there are.

They are nearly all of the work, so they alone go to a lower precision. Keeping the running sum
between layers in float32 halves the error at no cost in time.
"""

import hashlib
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from geotell.models.local.pretrained import (
    CONTRASTIVE,
    best_device,
    load_pretrained,
    processor_dtype,
)

_FUSED_ACTIVATIONS = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}
"""oneDNN's name for the way that each of transformers' GELUs is computed."""


class _PackedLinear(torch.nn.Module):  # type: ignore[misc]
    """Lays its weights out for oneDNN once, not at each call, and applies GELU in the same pass."""

    def __init__(self, linear: Any, dtype: Any, gelu: str | None = None) -> None:
        super().__init__()
        self.linear = linear.to(dtype)
        self.gelu = gelu
        self.packed = None

    def forward(self, inputs: Any) -> Any:
        inputs = inputs.to(self.linear.weight.dtype)
        if inputs.requires_grad:  # The packed form has no gradient.
            outputs = self.linear(inputs)
            if self.gelu is None:
                return outputs
            return torch.nn.functional.gelu(outputs, approximate=self.gelu)
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.linear.weight.data)
        return torch.ops.mkldnn._linear_pointwise(
            inputs, self.packed, self.linear.bias, "gelu" if self.gelu else "none", [], self.gelu
        )


def pack_linear_layers(model: Any, dtype: Any) -> None:
    """Swap in packed layers wherever `model` has blocks laid out as CLIP's are."""
    for block in list(model.modules()):
        if hasattr(block, "activation_fn") and hasattr(block, "fc1") and hasattr(block, "config"):
            gelu = _FUSED_ACTIVATIONS.get(block.config.hidden_act)
            block.fc1 = _PackedLinear(block.fc1, dtype, gelu)
            block.fc2 = _PackedLinear(block.fc2, dtype)
            if gelu:
                block.activation_fn = torch.nn.Identity()
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            if hasattr(block, "q_proj") and type(getattr(block, name, None)) is torch.nn.Linear:
                setattr(block, name, _PackedLinear(getattr(block, name), dtype))


Vectors = NDArray[np.float32]

_TEXTS_AT_ONCE_ON_PROCESSOR = 8
_TEXTS_AT_ONCE_ON_GPU = 256
_USUAL_SCALE = 100.0
_USUAL_SIDE = 256
_SAMPLE_OF_WEIGHTS = 251


class Encoder:
    """Thread-safe. Every vector that it gives has length 1."""

    def __init__(self, repo: str) -> None:
        self._on_processor = best_device().type == "cpu"
        dtype = torch.float32 if self._on_processor else torch.float16
        self.model, self._processor = load_pretrained(repo, CONTRASTIVE, dtype)
        if self._on_processor and torch.backends.mkldnn.is_available():
            pack_linear_layers(self.model, processor_dtype())
        self.threads: int = torch.get_num_threads()
        self.pool = _single_threaded_workers(self.threads if self._on_processor else 1)
        self.side: int = getattr(self.model.config.vision_config, "image_size", _USUAL_SIDE)
        log_scale = getattr(self.model, "logit_scale", None)
        self.scale = _USUAL_SCALE if log_scale is None else float(log_scale.float().exp())
        """What the model was trained to multiply a similarity by."""
        self.fingerprint = _fingerprint(self.model, self._processor.tokenizer)
        self._tokenizing = threading.Lock()

    def embed_texts(self, texts: Sequence[str]) -> Generator[Vectors, None, None]:
        """A batch at a time, in order. Closing it drops the batches not yet begun."""
        size = _TEXTS_AT_ONCE_ON_PROCESSOR if self._on_processor else _TEXTS_AT_ONCE_ON_GPU
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        yield from self.pool.map(self._embed_texts, batches)

    def embed_pictures(self, pictures: Sequence[Image.Image]) -> Vectors:
        size = 1 if self._on_processor else len(pictures)
        batches = [
            self.inputs_for(pictures[start : start + size])
            for start in range(0, len(pictures), size)
        ]
        return np.concatenate(list(self.pool.map(self._embed_pictures, batches)))

    def inputs_for(self, pictures: Sequence[Image.Image]) -> Any:
        return self._processor.image_processor(images=list(pictures), return_tensors="pt")

    def picture_vectors(self, inputs: Any) -> Any:
        """A tensor that a gradient can flow through. Call it from `pool`."""
        inputs = inputs.to(self.model.device, self.model.dtype)
        return _unit(self.model.get_image_features(**inputs))

    def _embed_pictures(self, inputs: Any) -> Vectors:
        with torch.no_grad():
            return np.asarray(self.picture_vectors(inputs).cpu())

    def _embed_texts(self, texts: Sequence[str]) -> Vectors:
        config = self.model.config
        # SigLIP reads its answer off the last position, so it needs all of its padding.
        padded = config.model_type.startswith("siglip")
        with self._tokenizing:
            tokens = self._processor.tokenizer(
                [text.lower() for text in texts],
                padding="max_length" if padded else "longest",
                max_length=config.text_config.max_position_embeddings,
                truncation=True,
                return_attention_mask=not padded,
                return_tensors="pt",
            )
        with torch.no_grad():
            return np.asarray(
                _unit(self.model.get_text_features(**tokens.to(self.model.device))).cpu()
            )


def _fingerprint(model: Any, tokenizer: Any) -> str:
    """Tells apart two versions of a model under one name, from a sample of every weight."""
    digest = hashlib.sha256(f"{model.config.model_type} {model.dtype} {len(tokenizer)}".encode())
    for weight in model.parameters():
        sample = weight.flatten()[:: max(1, weight.numel() // _SAMPLE_OF_WEIGHTS)]
        digest.update(sample.float().cpu().numpy().tobytes())
    return digest.hexdigest()


def _unit(features: Any) -> Any:
    return torch.nn.functional.normalize(features.pooler_output.float(), dim=-1)


def _single_threaded_workers(count: int) -> ThreadPoolExecutor:
    usual = torch.get_num_threads()
    all_started = threading.Barrier(count)

    def keep_to_one_thread(_: int) -> None:
        torch.get_num_threads()  # A thread's first call would undo the setting below.
        torch.set_num_threads(1)
        all_started.wait()

    pool = ThreadPoolExecutor(count, thread_name_prefix="geotell-encoder")
    list(pool.map(keep_to_one_thread, range(count)))
    # The setting is each thread's own, but the last one made is also the default for new threads.
    torch.set_num_threads(usual)
    return pool
