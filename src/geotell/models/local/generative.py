"""A local model that writes its reply: `hf:REPO`."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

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
from geotell.support.errors import InputError

# Some models take a token for every 28 by 28 pixels, however many there are.
_LIMITS = ImageLimits(max_side=2048)
# A model keeps state while it writes, and torch has one random generator a process.
_writing = threading.Lock()


@dataclass(frozen=True, slots=True)
class Options:
    """What a user may set for an `hf:` model."""

    max_tokens: int = 512
    temperature: float = 0.0
    split_image: bool = False
    """SmolVLM and its kin can also look at up to 16 tiles, each as slow as the whole picture."""
    box_format: str | None = None

    @classmethod
    def read(cls, given: Mapping[str, Any], model_name: str) -> "Options":
        known = [field.name for field in fields(cls)]
        if unknown := sorted(set(given) - set(known)):
            raise InputError(
                f"{model_name} has no option '{unknown[0]}'. Choose from: {', '.join(known)}."
            )
        read = cls(**given)
        checks = {
            "max_tokens must be a whole number above 0": (
                type(read.max_tokens) is int and read.max_tokens > 0
            ),
            "temperature must be a number from 0 up": (
                type(read.temperature) in (int, float) and read.temperature >= 0
            ),
            "split_image must be true or false": isinstance(read.split_image, bool),
            f"box_format must be one of: {', '.join(BOX_FORMATS)}": (
                read.box_format in (None, *BOX_FORMATS)
            ),
        }
        for rule, holds in checks.items():
            if not holds:
                raise InputError(f"{model_name}: {rule}.")
        return read


class GenerativeLocator:
    """Takes one question at a time, so that no reply depends on its neighbours."""

    def __init__(self, repo: str, options: Mapping[str, Any] | None = None) -> None:
        name = f"hf:{repo}"
        require_local_extra(name)
        self.repo = repo
        self.options = Options.read(options or {}, name)
        self.profile = Profile(
            name,
            identity={"repo": repo, **asdict(self.options)},
            limits=_LIMITS,
            box_format=self.options.box_format,
        )

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [self._ask(question) for question in questions]

    def _ask(self, question: Question) -> Reply:
        import torch

        model, processor = once(_load, self.repo)
        temperature = float(self.options.temperature)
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
