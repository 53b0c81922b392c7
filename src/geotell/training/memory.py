"""How much memory a job needs, from the model's shape alone, and how much there is."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import torch
import transformers

from geotell.models.local.pretrained import best_device, processor_dtype

_PROGRAM_BYTES = 1.0e9
_BYTES_FOR_A_TRAINED_WEIGHT = 16
"""The weight, its gradient and Adam's two moments, in float32."""
_BYTES_FOR_A_LOGIT = 12
_KEPT_FOR_A_TOKEN_IN_A_LAYER = 130
"""Bytes for each hidden unit, with LoRA's float32 inputs counted."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def empty_model(config: Any) -> Any:
    """Has every shape and no weights."""
    with torch.device("meta"):
        return transformers.AutoModelForImageTextToText.from_config(config)


def text_layers(model: Any) -> dict[str, Any]:
    """The linear layers of the language model, which are what LoRA adapts."""
    inside = set(model.get_decoder().modules()) - {model.get_output_embeddings()}
    return {
        name: layer
        for name, layer in model.named_modules()
        if layer in inside and isinstance(layer, torch.nn.Linear)
    }


def bytes_needed(model: Any, rank: int, tokens: int, *, recomputes: bool) -> int:
    """For one process that holds `tokens` at a time."""
    text = model.config.get_text_config()
    on_processor = best_device().type == "cpu"
    dtype = processor_dtype() if on_processor else model.config.dtype or torch.float32
    weights = sum(weight.numel() for weight in model.parameters()) * dtype.itemsize
    trained = rank * sum(sum(layer.weight.shape) for layer in text_layers(model).values())
    layers = text.num_hidden_layers
    kept = _KEPT_FOR_A_TOKEN_IN_A_LAYER
    a_token = text.hidden_size * (kept + 4 * layers if recomputes else kept * layers)
    a_token += text.vocab_size * _BYTES_FOR_A_LOGIT
    return int(_PROGRAM_BYTES + weights + trained * _BYTES_FOR_A_TRAINED_WEIGHT + tokens * a_token)


def bytes_for_a_process() -> int:
    """A GPU's memory, or an even share of the machine's."""
    if best_device().type not in ("cpu", "mps"):
        return int(torch.accelerator.get_memory_info()[1])
    total = int(psutil.virtual_memory().total)
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(path).read_text()))
    return total // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
