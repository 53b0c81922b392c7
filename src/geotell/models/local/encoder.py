"""The embedding of texts and square pictures by a CLIP-like model.

Rounding in a matrix product depends on its shape and on how it is split between threads. So on a
CPU each core takes one picture of a batch at a time: an embedding is then the same whatever else
is asked and however many cores there are. A GPU takes the batch whole.
"""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn import functional

from geotell.models.local import pretrained
from geotell.models.local.pretrained import CONTRASTIVE, PINNED, load_model, load_part

Vectors = NDArray[np.float32]

_USUAL_SCALE = 100.0
_USUAL_SIDE = 256
_FUSED_ACTIVATIONS = {"gelu": "none", "gelu_pytorch_tanh": "tanh"}
"""oneDNN's name for the way that each of transformers' GELUs is computed."""


class Encoder:
    """A model that gives vectors of length 1. It is thread-safe.

    Of a pinned model it loads only the vision half, unless `with_text` is set.
    """

    def __init__(self, repo: str, *, with_text: bool = False) -> None:
        self._on_cpu = pretrained.best_device().type == "cpu"
        dtype = torch.float32 if self._on_cpu else torch.float16
        if repo in PINNED and not with_text:
            self._image_processor = load_part("SiglipImageProcessorPil", repo)
            self.model = self._image_features = load_model(repo, "SiglipVisionModel", dtype)
            self.scale = PINNED[repo].scale
        else:
            processor = pretrained.load_processor(repo, CONTRASTIVE)
            self._image_processor, self._tokenizer = processor.image_processor, processor.tokenizer
            self.model = load_model(repo, CONTRASTIVE, dtype)
            self._image_features = self.model.get_image_features
            log_scale = getattr(self.model, "logit_scale", None)
            self.scale = _USUAL_SCALE if log_scale is None else float(log_scale.float().exp())
        if self._on_cpu and torch.backends.mkldnn.is_available():
            _pack_linear_layers(self.model, pretrained.cpu_dtype())
        self.vision_config = getattr(self.model.config, "vision_config", self.model.config)
        self.side: int = getattr(self.vision_config, "image_size", _USUAL_SIDE)
        self.fingerprint = f"{pretrained.weights_fingerprint(repo)} {dtype}"
        self.pool = _single_threaded_workers(torch.get_num_threads() if self._on_cpu else 1)
        self._tokenizing = threading.Lock()

    def embed_texts(self, texts: Sequence[str]) -> Generator[Vectors, None, None]:
        """Yield a batch at a time, in order. Closing it drops the batches not yet begun."""
        size = 8 if self._on_cpu else 256
        batches = [texts[start : start + size] for start in range(0, len(texts), size)]
        yield from self.pool.map(self._embed_texts, batches)

    def embed_pictures(self, pictures: Sequence[Image.Image]) -> Vectors:
        return self.embed_inputs(self.inputs_for(pictures))

    def inputs_for(self, pictures: Sequence[Image.Image]) -> Any:
        return self._image_processor(images=list(pictures), return_tensors="pt")

    def embed_inputs(self, inputs: Any) -> Vectors:
        def embed(rows: slice) -> Vectors:
            batch = type(inputs)({name: values[rows] for name, values in inputs.items()})
            with torch.no_grad(), pretrained.as_fault():
                return np.asarray(self.picture_vectors(batch).cpu())

        count = len(inputs["pixel_values"])
        parts = [slice(n, n + 1) for n in range(count)] if self._on_cpu else [slice(None)]
        return np.concatenate(list(self.pool.map(embed, parts)))

    def picture_vectors(self, inputs: Any) -> Any:
        """Return a tensor that a gradient can flow through. Call it from `pool`."""
        return _unit(self._image_features(**inputs.to(self.model.device, self.model.dtype)))

    def _embed_texts(self, texts: Sequence[str]) -> Vectors:
        config = self.model.config
        # SigLIP reads its answer off the last position, so it needs all of its padding.
        padded = config.model_type.startswith("siglip")
        with self._tokenizing:
            tokens = self._tokenizer(
                [text.lower() for text in texts],
                padding="max_length" if padded else "longest",
                max_length=config.text_config.max_position_embeddings,
                truncation=True,
                return_attention_mask=not padded,
                return_tensors="pt",
            )
        with torch.no_grad():
            features = self.model.get_text_features(**tokens.to(self.model.device))
        return np.asarray(_unit(features).cpu())


class _PackedLinear(torch.nn.Module):  # type: ignore[misc]
    """A linear layer with its weights laid out for oneDNN once, and GELU in the same pass."""

    def __init__(self, linear: Any, dtype: Any, gelu: str | None = None) -> None:
        super().__init__()
        self.linear = linear.to(dtype)
        self.gelu = gelu
        self.packed = None

    def forward(self, inputs: Any) -> Any:
        inputs = inputs.to(self.linear.weight.dtype)
        if inputs.requires_grad:  # The packed form has no gradient.
            outputs = self.linear(inputs)
            return functional.gelu(outputs, approximate=self.gelu) if self.gelu else outputs
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_linear_weight(self.linear.weight.data)
        return torch.ops.mkldnn._linear_pointwise(
            inputs, self.packed, self.linear.bias, "gelu" if self.gelu else "none", [], self.gelu
        )


def _pack_linear_layers(model: Any, dtype: Any) -> None:
    """Swap in packed layers wherever `model` has blocks laid out as CLIP's are.

    They are nearly all of the work, so they alone go to `dtype`. Keeping the running sum between
    layers in float32 halves the error at no cost in time.
    """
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


def _unit(features: Any) -> Any:
    return functional.normalize(features.pooler_output.float(), dim=-1)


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
