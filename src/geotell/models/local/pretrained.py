"""Loading of transformers models: once a process, from the disk if they are there."""

import gc
import hashlib
import logging
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from operator import call
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from geotell.models.locator import Fault
from geotell.support.errors import InputError, require_extra
from geotell.support.files import expand_home

Loaded = TypeVar("Loaded")


class OutOfMemory(Fault):
    """A batch was too large for the device."""


class Pinned(NamedTuple):
    """The revision of a model for which geotell ships place vectors."""

    revision: str
    gigabytes: float
    scale: float
    """What it multiplies a similarity by, which its vision half does not store."""


ADAPTER_CONFIG = "adapter_config.json"
PINNED = {
    "google/siglip2-base-patch16-224": Pinned(
        "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2", 1.5, 112.6689
    ),
    "google/siglip2-large-patch16-256": Pinned(
        "787800c8990e6f058423089178e718139608408c", 3.5, 108.0497
    ),
}
CONTRASTIVE = "AutoModelForZeroShotImageClassification"
GENERATIVE = "AutoModelForImageTextToText"

_KINDS = {
    CONTRASTIVE: ("clip:", "a CLIP-like model that matches pictures with texts"),
    GENERATIVE: ("hf:", "a model that writes text about a picture"),
}
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")

_log = logging.getLogger(__name__)
_loading = threading.RLock()
_loaded: dict[tuple[object, str], Any] = {}


def require_local_extra(model_name: str) -> None:
    require_extra("local", f"The model '{model_name}'", "torch", "transformers")


def once(
    load: Callable[..., Loaded], repo: str, *arguments: object, variant: object = None
) -> Loaded:
    """Call `load(repo, *arguments)` once for each repo and variant, and keep the result."""
    key = (load, variant), repo
    if (found := _loaded.get(key)) is None:
        with _loading:
            found = _loaded[key] = _loaded.get(key) or load(repo, *arguments)
    return cast(Loaded, found)


def unload(repo: str | None = None) -> None:
    """Free the memory of one model, or of all. Its next use loads it again."""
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


def default_batch_size() -> int:
    """Choose the photos in a batch. A CPU gets at least one for each core."""
    import torch

    return max(8, torch.get_num_threads()) if best_device().type == "cpu" else 32


def cpu_dtype() -> Any:
    """Choose bfloat16 where the CPU has instructions for it. Emulated, it is slower."""
    import torch

    native = torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def load_model(repo: str, class_name: str, dtype: object) -> Any:
    """Load the weights, frozen, onto the best device."""

    def load(from_pretrained: Callable[..., Any]) -> Any:
        model, report = from_pretrained(dtype=dtype, output_loading_info=True)
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"It lacks {len(missing)} of its weights, such as {missing[0]}.")
        return model.to(best_device()).requires_grad_(False)

    return load_part(class_name, repo, load, announce=True)


def load_config(repo: str, wanted: str = GENERATIVE) -> Any:
    """Load the configuration, and refuse a model of another kind."""
    import transformers

    config = load_part("AutoConfig", repo)
    kinds = [kind for kind in _KINDS if type(config) in getattr(transformers, kind)._model_mapping]
    if wanted not in kinds:
        (prefix, takes), kind = _KINDS[wanted], config.model_type
        hint = f" Name it as {_KINDS[kinds[0]][0]}{repo}." if kinds else ""
        raise InputError(f"'{repo}' is of the type {kind}, and {prefix} takes {takes}.{hint}")
    return config


def load_processor(repo: str, kind: str = GENERATIVE) -> Any:
    """Load the tokenizer and the image processor, which need no weights."""
    if not (expand_home(repo) / ADAPTER_CONFIG).is_file():
        load_config(repo, kind)
    return load_part("AutoProcessor", repo, _load_processor)


def weights_fingerprint(repo: str) -> str | None:
    """Hash a model's weight files, on the hub or in a folder. None until they are on this disk."""
    folder = expand_home(repo)
    if not folder.is_dir():
        from huggingface_hub import try_to_load_from_cache

        try:
            config = try_to_load_from_cache(repo, "config.json", revision=_revision_of(repo))
        except ValueError:  # No hub's name. Loading it will say so.
            return None
        if not isinstance(config, str):
            return None
        folder = Path(config).parent
    files = sorted(path for path in folder.iterdir() if path.is_file())
    weights = [path for path in files if path.suffix == ".safetensors"]
    weights = weights or [path for path in files if path.suffix in (".bin", ".pt", ".pth")]
    if not weights:
        return None
    return hashlib.sha256(" ".join(map(_digest, weights)).encode()).hexdigest()[:16]


def _digest(path: Path) -> str:
    stored = path.resolve()
    # The hub's cache names each large file by its SHA-256.
    if stored.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", stored.name):
        return stored.name
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _revision_of(repo: str) -> str:
    return PINNED[repo].revision if repo in PINNED else "main"


def load_part(
    class_name: str, repo: str, load: Callable[[Any], Any] = call, *, announce: bool = False
) -> Any:
    """Load with the transformers class of that name, and reach the hub only if the disk fails.

    `load` is handed the class's `from_pretrained`, with the source filled in.
    """
    import transformers

    # A shell leaves the tilde of `clip:~/models` as it is.
    repo = str(expand_home(repo)) if repo.startswith("~") else repo
    source = {"revision": _revision_of(repo), "trust_remote_code": False}
    fetch = partial(getattr(transformers, class_name).from_pretrained, repo, **source)
    with quiet_transformers():
        try:
            if Path(repo).is_dir():
                return load(partial(fetch, local_files_only=True))
            if not _HUB_NAME.fullmatch(repo):
                raise ValueError("It is neither a folder nor a name such as OWNER/MODEL.")
            # Absent or half downloaded, which each kind of tokenizer reports with its own error.
            with suppress(Exception):
                return load(partial(fetch, local_files_only=True))
            if announce:
                size = f" ({PINNED[repo].gigabytes} GB)" if repo in PINNED else ""
                _log.info("Fetching %s%s from the Hugging Face Hub. This happens once.", repo, size)
            return load(fetch)
        except Exception as error:  # Each file format and the hub raise their own kinds.
            raise InputError(f"Cannot load the model '{repo}'. {_cause(repo, error)}") from error


def _load_processor(load: Callable[..., Any]) -> Any:
    try:
        processor = load()
    except ImportError:
        # Its video half needs torchvision, and is never called: videos come as pictures.
        from transformers.processing_utils import transformers_module
        from transformers.video_processing_utils import VideoProcessorMixin

        # A processor looks this class up by name, and without torchvision the name is not listed.
        transformers_module.VideoProcessorMixin = VideoProcessorMixin
        processor = load(video_processor=VideoProcessorMixin(fps=None, num_frames=None))
        # The tokenizer is handed every option too, and could not be saved with this one.
        processor.tokenizer.init_kwargs.pop("video_processor", None)
    # Given no vocabulary, transformers makes up a tokenizer that knows only its special tokens.
    tokenizer = getattr(processor, "tokenizer", None)
    if tokenizer is None or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise OSError("Its tokenizer or its image processor is missing.")
    return processor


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
def as_fault() -> Iterator[None]:
    """Raise a `Fault` for too long a question, too thin a picture, or a lack of memory."""
    from jinja2 import TemplateError

    try:
        yield
    except (RuntimeError, ValueError, TemplateError) as error:
        # Only CUDA has a class of error for it.
        kind = OutOfMemory if re.search("out of memory|can't allocate", str(error)) else Fault
        raise kind(f"The model could not answer: {error}") from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the libraries' warnings and their bar for reading weights. Download bars stay."""
    from transformers.utils import logging as library

    loggers = map(logging.getLogger, ("transformers", "trl", "accelerate", "datasets"))
    levels = {logger: logger.level for logger in loggers}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    hook = library.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        library.set_tqdm_hook(hook)
        for logger, level in levels.items():
            logger.setLevel(level)
