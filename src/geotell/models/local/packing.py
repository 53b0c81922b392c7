"""Faster linear layers for a transformer that runs on a processor.

They are nearly all of the work, so they alone go to a lower precision. Keeping the running sum
between layers in float32 halves the error at no cost in time.
"""

from typing import Any

import torch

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
