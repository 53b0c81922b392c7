"""A local model that writes its reply: `hf:REPO`.

An adapter is never merged: in 16 bits, rounding would undo much of what a short job learned.
"""

import json
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Question, Reply, Stop
from geotell.models.local.chat import render, template_takes_tools, text_of, with_tool_calls
from geotell.models.local.pretrained import (
    ADAPTER_CONFIG,
    GENERATIVE,
    best_device,
    load_pretrained,
    load_processor,
    once,
    processor_dtype,
    require_local_extra,
)
from geotell.models.local.trained import check_base_weights, read_record
from geotell.models.locator import Fault, Profile
from geotell.replies.boxes import BOX_FORMATS
from geotell.support.checking import input_errors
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


# Some models take a token for every 28 by 28 pixels, however many there are.
_USUAL_SIDE = 2048
# A model keeps state while it writes, and torch has one random generator a process.
_writing = threading.Lock()


class GenerationOptions(BaseModel):
    """What a user may set for an `hf:` model."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    max_tokens: int = Field(default=512, gt=0)
    temperature: float = Field(default=0.0, ge=0)
    split_image: bool = False
    """SmolVLM and its kin can also look at up to 16 tiles, each as slow as the whole picture."""
    box_format: str | None = Field(default=None, pattern=f"^({'|'.join(BOX_FORMATS)})$")


class GenerativeLocator:
    """Takes one question at a time, so that no reply depends on its neighbours."""

    def __init__(
        self, repo: str, options: Mapping[str, Any] | None = None, max_side: int | None = None
    ) -> None:
        name = f"hf:{repo}"
        require_local_extra(name)
        self.repo = repo
        self.training = read_record(repo)
        if self.training and self.training.stages[-1].method == "head":
            raise InputError(f"{repo} holds a head. Name it as clip:{repo}.")
        max_side = max_side or (self.training.max_side if self.training else None)
        with input_errors(name):
            self.options = GenerationOptions.model_validate(dict(options or {}))
        self.profile = Profile(
            name,
            identity={"repo": repo, **self.options.model_dump()},
            limits=ImageLimits(max_side or _USUAL_SIDE),
            box_format=self.options.box_format,
            uses_seed=self.options.temperature > 0,
        )

    @property
    def takes_tools(self) -> bool:
        """Whether its chat template tells it of them. This fetches the template, and no weights."""
        return template_takes_tools(load_chat_processor(self.repo))

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [self._ask(question) for question in questions]

    def _ask(self, question: Question) -> Reply:
        import torch
        from jinja2 import TemplateError

        model, processor = once(_load, self.repo)
        sampling = {"temperature": self.options.temperature} if self.profile.uses_seed else {}
        with _writing, torch.inference_mode():
            try:
                asked, pictures = render(processor, question)
                inputs = self._inputs(processor, asked, pictures).to(model.device, model.dtype)
                if sampling:
                    torch.manual_seed(question.seed)
                (tokens,) = model.generate(
                    **inputs,
                    max_new_tokens=self.options.max_tokens,
                    do_sample=bool(sampling),
                    **sampling,
                ).tolist()
            except (RuntimeError, ValueError, TemplateError) as error:
                # Too long, too thin, or out of memory.
                raise Fault(f"{self.profile.name} could not answer: {error}") from error
            count = inputs["input_ids"].shape[1]
            written = tokens[1:] if model.config.is_encoder_decoder else tokens[count:]
            ends = model.generation_config.eos_token_id
            ended = written[-1] in (ends if isinstance(ends, list) else [ends])
            reply = Reply(
                text_of(processor, asked, written),
                stop=Stop.COMPLETE if ended else Stop.TRUNCATED,
                input_tokens=count,
                output_tokens=len(written),
                cost=0.0,
            )
            if question.tools and ended:
                return with_tool_calls(reply, processor, model.config, question, asked, written)
        return reply

    def _inputs(self, processor: Any, text: str, pictures: Sequence[Picture]) -> Any:
        from geotell.media.photo.decode import image_of

        start = processor.tokenizer.bos_token
        settings = {"add_special_tokens": not (start and text.startswith(start))}
        if hasattr(processor.image_processor, "do_image_splitting"):
            settings["do_image_splitting"] = self.options.split_image
        images = list(map(image_of, pictures)) or None
        return processor(text=[text], images=images, return_tensors="pt", **settings)


def _load(repo: str) -> tuple[Any, Any]:
    processor = load_chat_processor(repo)
    return load_chat_model(repo), processor
