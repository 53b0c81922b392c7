"""Loads a model that writes text, alone or under a LoRA adapter.

An adapter is never merged: in 16 bits, rounding would undo much of what a short job learned.
"""

import json
from pathlib import Path
from typing import Any

from geotell.models.local.pretrained import (
    ADAPTER_CONFIG,
    GENERATIVE,
    best_device,
    load_pretrained,
    load_processor,
    processor_dtype,
)
from geotell.models.local.trained import check_base_weights
from geotell.support.errors import InputError, require_extra


def base_of(repo: str) -> str:
    """The model under an adapter's folder. Any other model is its own base."""
    path = Path(repo).expanduser() / ADAPTER_CONFIG
    if not path.is_file():
        return repo
    try:
        return str(json.loads(path.read_bytes())["base_model_name_or_path"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} does not name a base model.") from None


def load_chat_processor(repo: str) -> Any:
    """An adapter's own, if it has one."""
    has_own = any(Path(repo).expanduser().glob("*processor_config.json"))
    processor = load_processor(repo if has_own else base_of(repo))
    if not getattr(processor, "chat_template", None):
        raise InputError(f"'{repo}' has no chat template. hf: takes an instruction-tuned model.")
    return processor


def load_chat_model(repo: str, *, trainable: bool = False) -> Any:
    base = base_of(repo)
    if base != repo:
        require_extra("train", f"The adapter '{repo}'", "peft")
    dtype = processor_dtype() if best_device().type == "cpu" else "auto"
    model, _ = load_pretrained(base, GENERATIVE, dtype)
    if base == repo:
        return model
    from peft import PeftModel

    check_base_weights(repo)
    folder = Path(repo).expanduser()
    if not (folder / "adapter_model.safetensors").is_file():
        raise InputError(f"Cannot load the adapter '{repo}': it has no adapter_model.safetensors.")
    try:
        return PeftModel.from_pretrained(model, folder, is_trainable=trainable)
    except Exception as error:  # safetensors, PEFT and torch each raise their own kinds.
        raise InputError(f"Cannot load the adapter '{repo}'. {str(error)[:500]}") from error
