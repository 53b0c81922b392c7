"""The memory and the time that a job needs, worked out from the model's shape alone."""

import os
import timeit
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch

from geotell.models.local.pretrained import best_device, cpu_dtype

_PROGRAM_BYTES = 1.0e9
_BYTES_FOR_A_TRAINED_WEIGHT = 16
"""The weight, its gradient and Adam's two moments, in float32."""
_BYTES_FOR_A_LOGIT = 12
_LOGIT_ROWS = 4096
"""The most tokens whose logits TRL holds at a time."""
_BYTES_FOR_A_UNIT = 130
"""For each hidden unit of each token in each layer, with LoRA's float32 inputs counted."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_BEYOND_PRODUCTS = 2
"""A pass takes this many times as long as its matrix products."""
_SECONDS_TO_CALL_A_LAYER = 0.002


class Work(NamedTuple):
    """The pictures and tokens that go through the model in a step, or in one scoring."""

    pictures: float
    read: float = 0
    """Tokens that go forward only."""
    trained: float = 0
    written: float = 0
    """Passes that each add a token to a batch of replies."""
    held: int = 0
    """The most tokens that are trained on at a time."""


def text_layers(model: Any) -> dict[str, Any]:
    """Return the linear layers of the language model, which are what LoRA adapts."""
    inside = set(model.get_decoder().modules()) - {model.get_output_embeddings()}
    return {
        name: layer
        for name, layer in model.named_modules()
        if layer in inside and isinstance(layer, torch.nn.Linear)
    }


def words_at_once() -> int:
    """Choose how many words of the vocabulary TRL computes logits for at a time.

    Its own number suits a GPU. A CPU is several times as fast on a block that fits its cache.
    """
    return 1024 if best_device().type == "cpu" else 32768


def memory_for(model: Any, rank: int, tokens: int) -> tuple[int, bool]:
    """Return the bytes to train on `tokens` at a time, and whether to checkpoint activations.

    That saves memory and takes a third longer, so it is used only when memory is short.
    """
    text = model.config.get_text_config()
    weights = model.num_parameters() * _dtype_of(model).itemsize
    trained = rank * sum(sum(layer.weight.shape) for layer in text_layers(model).values())
    logits = min(tokens, _LOGIT_ROWS) * min(text.vocab_size, words_at_once()) * _BYTES_FOR_A_LOGIT
    fixed = _PROGRAM_BYTES + weights + trained * _BYTES_FOR_A_TRAINED_WEIGHT + logits
    units, layers, kept = tokens * text.hidden_size, text.num_hidden_layers, _BYTES_FOR_A_UNIT
    if (plain := int(fixed + units * kept * layers)) <= memory_available() / 2:
        return plain, False
    return int(fixed + units * (kept + 4 * layers)), True


def seconds_needed(model: Any, inputs: Any, works: list[tuple[Work, int]]) -> float:
    """Estimate the time of each (work, repeats) pair from two matrix products on this device."""
    weight = torch.ones(4096, 4096, device=best_device(), dtype=_dtype_of(model))

    def seconds_a_weight(rows: int) -> float:
        times = timeit.repeat(lambda: (weight[:rows] @ weight.T).sum().item(), number=1, repeat=3)
        return float(min(times) / weight.numel())

    total = Work(*np.sum([np.multiply(work, times) for work, times in works], axis=0))
    text = model.get_decoder().num_parameters()
    vision = model.base_model.num_parameters() - text
    side = getattr(getattr(model.config, "vision_config", None), "patch_size", 16)
    patches = inputs["pixel_values"].numel() / (3 * side**2) if "pixel_values" in inputs else 0
    # With the weights frozen, a backward pass costs about as much as a forward one.
    passes = text * (total.read + 2 * total.trained) + vision * patches * total.pictures
    calls = _SECONDS_TO_CALL_A_LAYER * model.config.get_text_config().num_hidden_layers
    writing = total.written * (text * seconds_a_weight(8) + calls)
    return float(_BEYOND_PRODUCTS * passes * seconds_a_weight(256) / 256 + writing)


def _dtype_of(model: Any) -> Any:
    return cpu_dtype() if best_device().type == "cpu" else model.config.dtype or torch.float32


def memory_available() -> int:
    """Return the bytes for one process: a GPU's memory, or an even share of the machine's."""
    if best_device().type not in ("cpu", "mps"):
        return int(torch.accelerator.get_memory_info()[1])
    total = int(psutil.virtual_memory().total)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
