"""Loads a transformers model once a process, from the disk if it is there, and explains failure."""

import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path
from typing import Any, TypeVar

from geotell.support.errors import GeotellError, InputError, require_extra

Loaded = TypeVar("Loaded")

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
    if (load, repo) not in _loaded:
        with _loading:
            if (load, repo) not in _loaded:
                _loaded[load, repo] = load(repo, *arguments)
    found: Loaded = _loaded[load, repo]
    return found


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
    # A shell leaves the tilde of `clip:~/models` as it is.
    repo = expanduser(repo)  # noqa: PTH111
    with _quiet_transformers():
        try:
            if Path(repo).is_dir():
                return _load(repo, kind, dtype, offline=True)
            if not _HUB_NAME.fullmatch(repo):
                raise ValueError("It is neither a folder nor a name such as OWNER/MODEL.")
            with suppress(OSError, TypeError):  # Absent or half downloaded.
                return _load(repo, kind, dtype, offline=True)
            _log.info("Fetching %s from the Hugging Face Hub. This happens once.", repo)
            return _load(repo, kind, dtype, offline=False)
        except GeotellError:
            raise
        except Exception as error:  # Each file format and the hub raise their own kinds.
            raise InputError(f"Cannot load the model '{repo}'. {_cause(repo, error)}") from error


def _load(repo: str, kind: ModelKind, dtype: object, *, offline: bool) -> tuple[Any, Any]:
    import transformers

    source = {"local_files_only": offline, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(repo, **source)
    _check_kind(repo, config, kind)
    processor = transformers.AutoProcessor.from_pretrained(repo, **source)
    # Given no vocabulary, transformers makes up a tokenizer that knows only its special tokens.
    tokenizer = getattr(processor, "tokenizer", None)
    if tokenizer is None or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise OSError("Its tokenizer or its image processor is missing.")
    model, report = getattr(transformers, kind.auto_class).from_pretrained(
        repo, dtype=dtype, output_loading_info=True, **source
    )
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"It lacks {len(missing)} of its weights, such as {missing[0]}.")
    return model.to(best_device()).requires_grad_(False), processor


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
    if isinstance(error, OSError) and not Path(repo).is_dir():
        return (
            "It is neither a folder nor a model that could be fetched from the Hugging Face Hub. "
            f"Check the name, the connection and, for a gated model, HF_TOKEN. ({said[:300]})"
        )
    return said[:500]


@contextmanager
def _quiet_transformers() -> Iterator[None]:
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
