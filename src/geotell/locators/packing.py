"""Faster linear layers for a transformer that runs on a processor."""

from typing import Any

import torch

_FUSED_ACTIVATIONS = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}
"""oneDNN's name for the way that each of transformers' GELUs is computed."""


class _PackedLinear(torch.nn.Module):  # type: ignore[misc]
    """Lays its weights out for oneDNN once, not at each call, and applies GELU in the same pass."""

    def __init__(self, linear: Any, gelu: str | None = None) -> None:
        super().__init__()
        self.linear = linear
        self.gelu = gelu
        self.packed = None

    def forward(self, inputs: Any) -> Any:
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


def pack_linear_layers(model: Any) -> None:
    """Swap in packed layers wherever `model` has blocks laid out as CLIP's are."""
    for block in list(model.modules()):
        if hasattr(block, "activation_fn") and hasattr(block, "fc1") and hasattr(block, "config"):
            gelu = _FUSED_ACTIVATIONS.get(block.config.hidden_act)
            block.fc1, block.fc2 = _PackedLinear(block.fc1, gelu), _PackedLinear(block.fc2)
            if gelu:
                block.activation_fn = torch.nn.Identity()
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            if hasattr(block, "q_proj") and type(getattr(block, name, None)) is torch.nn.Linear:
                setattr(block, name, _PackedLinear(getattr(block, name)))
