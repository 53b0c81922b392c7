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
_LOGIT_TILE = 4096, 32768
"""The most tokens, and words of the vocabulary, whose logits TRL holds at a time."""
_BYTES_FOR_A_UNIT = 130
"""For each hidden unit of each token in each layer, with LoRA's float32 inputs counted."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_BEYOND_PRODUCTS = 1.5
"""A pass takes this many times as long as its matrix products."""
_SECONDS_TO_CALL_A_LAYER = 0.001


class Work(NamedTuple):
    """What goes through the model."""

    pictures: float
    read: float = 0
    """Tokens that go forward only."""
    trained: float = 0
    written: float = 0
    """Passes that each add a token to a batch of replies."""
    held: int = 0
    """The most tokens that are trained on at a time."""


class Memory(NamedTuple):
    """Bytes for one process."""

    needed: int
    available: int
    recomputes: bool
    """Whether to do each layer's work twice, which saves memory and takes a third longer."""


def text_layers(model: Any) -> dict[str, Any]:
    """The linear layers of the language model, which are what LoRA adapts."""
    inside = set(model.get_decoder().modules()) - {model.get_output_embeddings()}
    return {
        name: layer
        for name, layer in model.named_modules()
        if layer in inside and isinstance(layer, torch.nn.Linear)
    }


def memory_for(model: Any, rank: int, tokens: int) -> Memory:
    """Work out the memory of a process that holds `tokens` at a time."""
    text = model.config.get_text_config()
    weights = count_weights(model) * _dtype_of(model).itemsize
    trained = rank * sum(sum(layer.weight.shape) for layer in text_layers(model).values())
    logits = min(tokens, _LOGIT_TILE[0]) * min(text.vocab_size, _LOGIT_TILE[1]) * _BYTES_FOR_A_LOGIT
    fixed = _PROGRAM_BYTES + weights + trained * _BYTES_FOR_A_TRAINED_WEIGHT + logits
    units, layers, kept = tokens * text.hidden_size, text.num_hidden_layers, _BYTES_FOR_A_UNIT
    plain, available = int(fixed + units * kept * layers), _bytes_for_a_process()
    if plain <= available / 2:
        return Memory(plain, available, recomputes=False)
    return Memory(int(fixed + units * (kept + 4 * layers)), available, recomputes=True)


def seconds_needed(model: Any, inputs: Any, works: list[tuple[Work, float]]) -> float:
    """Scale the time of two matrix products on this device. Each work is done so many times."""
    weight = torch.ones(4096, 4096, device=best_device(), dtype=_dtype_of(model))

    def seconds_a_weight(rows: int) -> float:
        times = timeit.repeat(lambda: (weight[:rows] @ weight.T).sum().item(), number=1, repeat=3)
        return float(min(times) / weight.numel())

    total = Work(*np.sum([np.multiply(work, times) for work, times in works], axis=0))
    text = count_weights(model.get_decoder())
    vision = count_weights(model.base_model) - text
    side = getattr(getattr(model.config, "vision_config", None), "patch_size", 16)
    patches = inputs["pixel_values"].numel() / (3 * side**2) if "pixel_values" in inputs else 0
    # With the weights frozen, a backward pass costs about as much as a forward one.
    passes = text * (total.read + 2 * total.trained) + vision * patches * total.pictures
    calls = _SECONDS_TO_CALL_A_LAYER * model.config.get_text_config().num_hidden_layers
    writing = total.written * (text * seconds_a_weight(8) + calls)
    return float(_BEYOND_PRODUCTS * passes * seconds_a_weight(256) / 256 + writing)


def count_weights(module: Any) -> int:
    return sum(weight.numel() for weight in module.parameters())


def _dtype_of(model: Any) -> Any:
    return cpu_dtype() if best_device().type == "cpu" else model.config.dtype or torch.float32


def _bytes_for_a_process() -> int:
    """A GPU's memory, or an even share of the machine's."""
    if best_device().type not in ("cpu", "mps"):
        return int(torch.accelerator.get_memory_info()[1])
    total = int(psutil.virtual_memory().total)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
