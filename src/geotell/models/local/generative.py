"""A local model that writes its reply: `hf:REPO`."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from geotell.media.picture import ImageLimits
from geotell.messages import Question, Reply, Stop
from geotell.models.faults import Fault
from geotell.models.local.pretrained import (
    GENERATIVE,
    best_device,
    load_pretrained,
    once,
    processor_dtype,
    require_local_extra,
)
from geotell.models.locator import Profile
from geotell.replies.boxes import BOX_FORMATS
from geotell.support.checking import input_errors
from geotell.support.errors import InputError

# Some models take a token for every 28 by 28 pixels, however many there are.
_LIMITS = ImageLimits(max_side=2048)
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

    def __init__(self, repo: str, options: Mapping[str, Any] | None = None) -> None:
        name = f"hf:{repo}"
        require_local_extra(name)
        self.repo = repo
        with input_errors(name):
            self.options = GenerationOptions.model_validate(dict(options or {}))
        self.profile = Profile(
            name,
            identity={"repo": repo, **self.options.model_dump()},
            limits=_LIMITS,
            box_format=self.options.box_format,
        )

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [self._ask(question) for question in questions]

    def _ask(self, question: Question) -> Reply:
        import torch

        model, processor = once(_load, self.repo)
        temperature = self.options.temperature
        sampling = {"temperature": temperature} if temperature else {}
        with _writing, torch.inference_mode():
            try:
                inputs = self._inputs(processor, question).to(model.device, model.dtype)
                if sampling:
                    torch.manual_seed(question.seed)
                (tokens,) = model.generate(
                    **inputs,
                    max_new_tokens=self.options.max_tokens,
                    do_sample=bool(sampling),
                    **sampling,
                ).tolist()
            except (RuntimeError, ValueError) as error:  # Too long, too thin, or out of memory.
                raise Fault(f"{self.profile.name} could not answer: {error}") from error
            asked = inputs["input_ids"].shape[1]
            written = tokens[1:] if model.config.is_encoder_decoder else tokens[asked:]
            text = processor.decode(written, skip_special_tokens=True).strip()
        ends = model.generation_config.eos_token_id
        ended = written[-1] in (ends if isinstance(ends, list) else [ends])
        return Reply(
            text,
            stop=Stop.COMPLETE if ended else Stop.TRUNCATED,
            input_tokens=asked,
            output_tokens=len(written),
            cost=0.0,
        )

    def _inputs(self, processor: Any, question: Question) -> Any:
        from geotell.media.photo.decode import image_of

        images = [image_of(question.picture)] if question.picture else []
        # Many chat templates have no system role, so its words lead the user's.
        words = f"{question.prompt.system}\n\n{question.prompt.user}".strip()
        content = [*({"type": "image"} for _ in images), {"type": "text", "text": words}]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True, tokenize=False
        )
        start = processor.tokenizer.bos_token
        settings = {"add_special_tokens": not (start and text.startswith(start))}
        if hasattr(processor.image_processor, "do_image_splitting"):
            settings["do_image_splitting"] = self.options.split_image
        return processor(text=[text], images=images or None, return_tensors="pt", **settings)


def _load(repo: str) -> tuple[Any, Any]:
    dtype = processor_dtype() if best_device().type == "cpu" else "auto"
    model, processor = load_pretrained(repo, GENERATIVE, dtype)
    if not getattr(processor, "chat_template", None):
        raise InputError(f"'{repo}' has no chat template. hf: takes an instruction-tuned model.")
    return model, processor
