"""Loads a transformers model once a process, from the disk if it is there, and explains failure."""

import gc
import logging
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import Any, TypeVar

from geotell.support.errors import GeotellError, InputError, require_extra

Loaded = TypeVar("Loaded")
Source = Mapping[str, bool]

ADAPTER_CONFIG = "adapter_config.json"

_DISK = {"local_files_only": True, "trust_remote_code": False}
_HUB = _DISK | {"local_files_only": False}
_GIGABYTES = {
    "google/siglip2-base-patch16-224": 1.5,
    "google/siglip-base-patch16-224": 0.8,
    "google/siglip2-large-patch16-256": 3.5,
}

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")

_log = logging.getLogger(__name__)
_loading = threading.RLock()
_loaded: dict[tuple[object, str], Any] = {}


@dataclass(frozen=True, slots=True)
class ModelKind:
    """A family of models, by the names that transformers gives its class and its table."""

    auto_class: str
    mapping: str
    prefix: str
    description: str


CONTRASTIVE = ModelKind(
    "AutoModelForZeroShotImageClassification",
    "MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING",
    "clip",
    "a CLIP-like model that matches pictures with texts",
)
GENERATIVE = ModelKind(
    "AutoModelForImageTextToText",
    "MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING",
    "hf",
    "a model that writes text about a picture",
)


def require_local_extra(model_name: str) -> None:
    require_extra("local", f"The model '{model_name}'", "torch", "transformers")


def once(load: Callable[..., Loaded], repo: str, *arguments: object) -> Loaded:
    """`load(repo, *arguments)` the first time, and the same object from then on."""
    found: Loaded | None = _loaded.get((load, repo))
    if found is None:
        with _loading:
            if (load, repo) not in _loaded:
                _loaded[load, repo] = load(repo, *arguments)
            found = _loaded[load, repo]
    return found


def unload(repo: str | None = None) -> None:
    """Frees the memory of one model, or of all. Its next use loads it again."""
    with _loading:
        keys = [key for key in _loaded if repo in (None, key[1])]
        for key in keys:
            del _loaded[key]
    if keys and (torch := sys.modules.get("torch")):
        gc.collect()
        if best_device().type != "cpu":
            torch.accelerator.empty_cache()


def best_device() -> Any:
    import torch

    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def processor_dtype() -> Any:
    """bfloat16 where the processor has instructions for it. Emulated, it is slower than float32."""
    import torch

    native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def load_pretrained(repo: str, kind: ModelKind, dtype: object) -> tuple[Any, Any]:
    """The model, ready for inference on the best device, and its processor."""
    return _from_disk_or_hub(repo, partial(_load, kind=kind, dtype=dtype))


def load_processor(repo: str, kind: ModelKind = GENERATIVE) -> Any:
    """The processor alone, which needs no weights."""
    return _from_disk_or_hub(repo, partial(_load_processor, kind=kind))


def load_config(repo: str, kind: ModelKind = GENERATIVE) -> Any:
    return _from_disk_or_hub(repo, partial(_load_config, kind=kind))


def _from_disk_or_hub(repo: str, load: Callable[[str, Source], Loaded]) -> Loaded:
    # A shell leaves the tilde of `clip:~/models` as it is.
    repo = expanduser(repo)  # noqa: PTH111
    with quiet_transformers():
        try:
            if Path(repo).is_dir():
                return load(repo, _DISK)
            if not _HUB_NAME.fullmatch(repo):
                raise ValueError("It is neither a folder nor a name such as OWNER/MODEL.")
            with suppress(OSError, TypeError):  # Absent or half downloaded.
                return load(repo, _DISK)
            size = f" ({_GIGABYTES[repo]} GB)" if repo in _GIGABYTES else ""
            _log.info("Fetching %s%s from the Hugging Face Hub. This happens once.", repo, size)
            return load(repo, _HUB)
        except GeotellError:
            raise
        except Exception as error:  # Each file format and the hub raise their own kinds.
            raise InputError(f"Cannot load the model '{repo}'. {_cause(repo, error)}") from error


def _load(repo: str, source: Source, *, kind: ModelKind, dtype: object) -> tuple[Any, Any]:
    import transformers

    processor = _load_processor(repo, source, kind=kind)
    model, report = getattr(transformers, kind.auto_class).from_pretrained(
        repo, dtype=dtype, output_loading_info=True, **source
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"It lacks {len(missing)} of its weights, such as {missing[0]}.")
    return model.to(best_device()).requires_grad_(False), processor


def _load_config(repo: str, source: Source, *, kind: ModelKind) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(repo, **source)
    _check_kind(repo, config, kind)
    return config


def _load_processor(repo: str, source: Source, *, kind: ModelKind) -> Any:
    import transformers

    if not (Path(repo) / ADAPTER_CONFIG).is_file():
        _load_config(repo, source, kind=kind)
    try:
        processor = transformers.AutoProcessor.from_pretrained(repo, **source)
    except ImportError:
        processor = transformers.AutoProcessor.from_pretrained(
            repo, video_processor=_unused_video_processor(), **source
        )
        # The tokenizer is handed every option too, and could not be saved with this one.
        processor.tokenizer.init_kwargs.pop("video_processor", None)
    # Given no vocabulary, transformers makes up a tokenizer that knows only its special tokens.
    tokenizer = getattr(processor, "tokenizer", None)
    if tokenizer is None or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise OSError("Its tokenizer or its image processor is missing.")
    return processor


def _unused_video_processor() -> Any:
    """A real one needs torchvision. geotell shows a video as pictures, so it is never called."""
    from transformers.processing_utils import transformers_module
    from transformers.video_processing_utils import VideoProcessorMixin

    # A processor looks this class up by name, and without torchvision the name is not listed.
    transformers_module.VideoProcessorMixin = VideoProcessorMixin
    return VideoProcessorMixin(fps=None, num_frames=None)


def _check_kind(repo: str, config: Any, wanted: ModelKind) -> None:
    import transformers

    kinds = [
        kind
        for kind in (CONTRASTIVE, GENERATIVE)
        if type(config) in getattr(transformers, kind.mapping)
    ]
    if wanted not in kinds:
        hint = f" Name it as {kinds[0].prefix}:{repo}." if kinds else ""
        raise InputError(
            f"'{repo}' is of the type {config.model_type}, and {wanted.prefix}: "
            f"takes {wanted.description}.{hint}"
        )


def _cause(repo: str, error: Exception) -> str:
    said = " ".join(str(error).split())
    if "trust_remote_code" in said:
        return "It needs code from its own repository, which geotell never runs."
    if "torchvision" in said.lower():
        return "It needs torchvision, which geotell does not install: pip install torchvision"
    if isinstance(error, OSError) and not Path(repo).is_dir():
        return (
            "It is neither a folder nor a model that could be fetched from the Hugging Face Hub. "
            f"Check the name, the connection and, for a gated model, HF_TOKEN. ({said[:300]})"
        )
    return said[:500]


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides notes meant for a model's authors and the bar for reading weights, not downloads."""
    from transformers.utils import logging as library

    verbosity = library.get_verbosity()
    library.set_verbosity_error()
    hook = library.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        library.set_tqdm_hook(hook)
        library.set_verbosity(verbosity)
