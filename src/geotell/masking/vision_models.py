"""Fetches and feeds the two models that find things and outline them."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from geotell.models.local.pretrained import best_device, processor_dtype
from geotell.support.errors import GeotellError, require_extra

_FILES = ("config.json", "model.safetensors")
_IMAGENET_MEAN = np.array((0.485, 0.456, 0.406), np.float32)
_IMAGENET_SPREAD = np.array((0.229, 0.224, 0.225), np.float32)

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Weights:
    repo: str
    megabytes: int

    def files(self) -> tuple[Path, Path]:
        """The configuration and the tensors, from the disk if they are there."""
        require_vision_models()
        with suppress(OSError):
            return self._download(offline=True)
        _log.info(
            "Fetching %s (%d MB) from the Hugging Face Hub. This happens once, and sends no photo.",
            self.repo,
            self.megabytes,
        )
        try:
            return self._download(offline=False)
        except Exception as error:  # The hub's client raises its own kinds, and httpx's.
            raise GeotellError(
                f"Cannot fetch {self.repo} from the Hugging Face Hub. Check the connection. "
                f"({' '.join(str(error).split())[:300]})"
            ) from error

    def _download(self, offline: bool) -> tuple[Path, Path]:
        from huggingface_hub import hf_hub_download

        config, tensors = (
            Path(hf_hub_download(self.repo, name, local_files_only=offline)) for name in _FILES
        )
        return config, tensors


def require_vision_models() -> None:
    require_extra("local", "Finding people, pets and vehicles", "torch", "transformers")


def ready_to_run(model: Any) -> Any:
    import torch

    return model.eval().requires_grad_(False).to(best_device(), memory_format=torch.channels_last)


def fast_precision() -> Any:
    """A context in which a model's large products run in bfloat16, where that is faster."""
    import torch

    is_faster = best_device().type == "cpu" and processor_dtype() == torch.bfloat16
    return torch.autocast("cpu", torch.bfloat16, enabled=is_faster)


def model_input(image: Image.Image, size: tuple[int, int]) -> Any:
    """A batch of one RGB picture, resized and normalised as both models were trained."""
    import torch

    resized = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)
    pixels = (np.asarray(resized, np.float32) / 255 - _IMAGENET_MEAN) / _IMAGENET_SPREAD
    return torch.from_numpy(pixels)[None].permute(0, 3, 1, 2).to(best_device())
