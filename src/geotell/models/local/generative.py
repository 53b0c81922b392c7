"""A local model that writes its reply, `hf:REPO`, and the use of its chat template.

An adapter is never merged: in 16 bits, rounding would undo much of what a short job learned.
"""

import json
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from geotell.media.photo.decode import image_of
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Message, Prompt, Question, Reply, Stop, ToolCall, ToolResult, ToolSpec
from geotell.models.local import pretrained
from geotell.models.local.pretrained import ADAPTER_CONFIG, as_fault, best_device, load_processor
from geotell.models.local.trained import check_base_weights, read_record
from geotell.models.locator import Profile
from geotell.replies.boxes import BOX_FORMATS
from geotell.replies.marks import is_mark
from geotell.support.checking import checked
from geotell.support.errors import InputError, require_extra

# Some models take a token for every 28 by 28 pixels, however many there are.
_USUAL_SIDE = 2048
# Some models keep state while they write.
_writing = threading.Lock()
# The form that most templates ask for, read where transformers knows no other for the model.
_TAGGED_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)
_PROBE = Question(
    Prompt("", "?"), tools=(ToolSpec("probe_tool", "?", {"type": "object", "properties": {}}),)
)


@checked
class GenerationOptions:
    """What a user may set for an `hf:` model."""

    max_tokens: Annotated[int, Field(gt=0, strict=True)] = 512
    temperature: Annotated[float, Field(ge=0, strict=True)] = 0.0
    split_image: Annotated[bool, Field(strict=True)] = False
    """SmolVLM and its kin can also look at up to 16 tiles, each as slow as the whole picture."""
    box_format: Annotated[str, Field(pattern=f"^({'|'.join(BOX_FORMATS)})$")] | None = None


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
    """Load an adapter's own processor if it has one, or else its base model's."""
    has_own = any(Path(repo).expanduser().glob("*processor_config.json"))
    processor = load_processor(repo if has_own else base_of(repo))
    if not getattr(processor, "chat_template", None):
        raise InputError(f"'{repo}' has no chat template. hf: takes an instruction-tuned model.")
    return processor


def load_chat_model(repo: str, *, trainable: bool = False) -> Any:
    base = base_of(repo)
    if base != repo:
        require_extra("train", f"The adapter '{repo}'", "peft")
    dtype = pretrained.cpu_dtype() if best_device().type == "cpu" else "auto"
    model = pretrained.load_model(base, pretrained.GENERATIVE, dtype)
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


def default_batch_size() -> int:
    return 8 if best_device().type == "cpu" else 32


class GenerativeLocator:
    """A locator that gives the prompt to a local vision-language model."""

    batch_size = staticmethod(default_batch_size)

    def __init__(
        self, repo: str, options: Mapping[str, Any] | None = None, max_side: int | None = None
    ) -> None:
        name = f"hf:{repo}"
        pretrained.require_local_extra(name)
        self.repo = repo
        self.training = read_record(repo)
        if self.training and self.training.stages[-1].method == "head":
            raise InputError(f"{repo} holds a head. Name it as clip:{repo}.")
        max_side = max_side or (self.training.max_side if self.training else None)
        try:
            self.options = GenerationOptions(**options or {})
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        samples = self.options.temperature > 0
        self.profile = Profile(
            name,
            identity={"repo": repo, **asdict(self.options), **({"top_k": 0} if samples else {})},
            limits=ImageLimits(max_side or _USUAL_SIDE),
            box_format=self.options.box_format,
            uses_seed=samples,
        )

    @property
    def takes_tools(self) -> bool:
        """Whether its chat template tells it of them. This fetches the template, and no weights."""
        return template_takes_tools(load_chat_processor(self.repo))

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return self.prepare(questions)()

    def prepare(self, questions: Sequence[Question]) -> Callable[[], list[Reply]]:
        processor = pretrained.once(load_chat_processor, self.repo)
        model = pretrained.once(load_chat_model, self.repo)
        return Writer(model, processor, self.options).prepare(questions)


@dataclass(frozen=True)
class Writer:
    """A loaded model that writes a batch of replies, each as it would alone but for rounding."""

    model: Any
    processor: Any
    options: GenerationOptions

    def prepare(self, questions: Sequence[Question]) -> Callable[[], list[Reply]]:
        """Decode and tokenize the questions, and return the call that runs the model on them."""
        with as_fault():
            texts, pictures = zip(*(_render(self.processor, q) for q in questions), strict=True)
            start = self.processor.tokenizer.bos_token
            settings = {"add_special_tokens": not (start and texts[0].startswith(start))}
            if hasattr(self.processor.image_processor, "do_image_splitting"):
                settings["do_image_splitting"] = self.options.split_image
            inputs = self.processor(
                text=list(texts),
                images=[list(map(image_of, own)) for own in pictures] if any(pictures) else None,
                padding=len(texts) > 1,
                padding_side="left",
                return_tensors="pt",
                **settings,
            )
        # A repetition penalty counts padding too, so it repeats a token that the row already has.
        ids = inputs["input_ids"]
        inputs["input_ids"] = ids.where(inputs["attention_mask"].bool(), ids[:, -1:])
        return partial(self._write, questions, texts, inputs)

    def _write(
        self, questions: Sequence[Question], texts: Sequence[str], inputs: Any
    ) -> list[Reply]:
        model, temperature = self.model, self.options.temperature
        sampler = [_sampler([q.seed for q in questions], temperature)] if temperature else []
        with _writing, as_fault():
            rows = model.generate(
                **inputs.to(model.device, model.dtype),
                max_new_tokens=self.options.max_tokens,
                do_sample=False,
                use_cache=True,
                logits_processor=sampler,
            )
        start = 1 if model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        counts = inputs["attention_mask"].sum(dim=1).tolist()
        return list(map(self._reply, questions, texts, counts, rows[:, start:].tolist()))

    def _reply(self, question: Question, asked: str, count: int, written: list[int]) -> Reply:
        ends = self.model.generation_config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        length = next((n for n, token in enumerate(written, 1) if token in ends), None)
        written = written[:length]
        reply = Reply(
            _text_of(self.processor, asked, written),
            stop=Stop.COMPLETE if length else Stop.TRUNCATED,
            input_tokens=count,
            output_tokens=len(written),
            cost=0.0,
        )
        if not (question.tools and length):
            return reply
        return _with_tool_calls(reply, self.processor, self.model.config, question, asked, written)


def _sampler(seeds: Sequence[int], temperature: float) -> Callable[[Any, Any], Any]:
    """Sample each row from its own seed, by adding Gumbel noise before the greedy choice.

    transformers' sampling has one random generator a process, and obeys a checkpoint's `top_k`,
    which some set to 1.
    """
    import torch

    generators = [torch.Generator(best_device()).manual_seed(seed) for seed in seeds]

    def add_noise(_: Any, logits: Any) -> Any:
        draws = [torch.empty_like(logits[0]).exponential_(generator=g) for g in generators]
        return logits / temperature - torch.stack(draws).clamp_min(1e-20).log()

    return add_noise


def template_takes_tools(processor: Any) -> bool:
    return _PROBE.tools[0].name in _render(processor, _PROBE)[0]


def _render(processor: Any, question: Question) -> tuple[str, list[Picture]]:
    """The model's prompt, and the pictures for its places in it."""
    messages = question.messages
    tools = [{"type": "function", "function": asdict(tool)} for tool in question.tools]
    text = processor.apply_chat_template(
        chat_of(messages), tools=tools or None, add_generation_prompt=True, tokenize=False
    )
    return text, [picture for message in messages for picture in message.pictures()]


def chat_of(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Convert messages to the shape that chat templates take, with placeholders for pictures."""
    chat: list[dict[str, Any]] = []
    lead = ""
    for message in messages:
        if message.role == "system":
            # Many templates have no system role, so its words lead the user's first.
            lead = f"{message.text}\n\n"
        elif message.role == "user":
            chat.append(_from_user(message.pictures(), f"{lead}{message.text}".strip()))
            lead = ""
        else:
            chat += _from_tools(message) if message.role == "tool" else [_from_assistant(message)]
    return chat


def _from_user(pictures: Iterable[Picture], words: str) -> dict[str, Any]:
    return {"role": "user", "content": [*({"type": "image"} for _ in pictures), *_text(words)]}


def _from_assistant(message: Message) -> dict[str, Any]:
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": {**c.arguments}}}
        for c in message.parts
        if isinstance(c, ToolCall)
    ]
    said = {"role": "assistant", "content": _text(message.text)}
    return said | {"tool_calls": calls} if calls else said


def _from_tools(message: Message) -> list[dict[str, Any]]:
    """Most templates drop a picture from a tool's result, so the user hands those over."""
    chat = [
        {"role": "tool", "tool_call_id": r.call.id, "name": r.call.name, "content": _text(r.text)}
        for r in message.parts
        if isinstance(r, ToolResult)
    ]
    pictures = list(message.pictures())
    return [*chat, _from_user(pictures, "The tools' pictures.")] if pictures else chat


def _text(words: str) -> list[dict[str, str]]:
    return [{"type": "text", "text": words}]


def _text_of(processor: Any, asked: str, written: Sequence[int]) -> str:
    """Decode a reply without its special tokens, but for those that mark thinking or an answer."""
    added = processor.tokenizer.added_tokens_decoder
    kept = [
        n for n in written if not (n in added and added[n].special) or is_mark(added[n].content)
    ]
    text: str = processor.decode(kept, skip_special_tokens=False).strip()
    # A template may open the model's thinking for it.
    return f"<think>{text}" if asked.rstrip().endswith("<think>") else text


def _with_tool_calls(
    reply: Reply, processor: Any, config: Any, question: Question, asked: str, written: list[int]
) -> Reply:
    """Move the tool calls out of a reply's text. One that cannot be read stays there."""
    from transformers.cli.serving.utils import get_response_template

    with suppress(ValueError, KeyError, TypeError, RecursionError):
        if template := get_response_template(processor, config):
            parsed = processor.tokenizer.parse_response(written, template, prefix=asked)
            found = [call["function"] for call in parsed.get("tool_calls") or ()]
            text, thought = parsed.get("content") or "", parsed.get("reasoning_content") or ""
        else:
            whole = processor.decode(written, skip_special_tokens=False)
            found = [json.loads(call) for call in _TAGGED_CALL.findall(whole)]
            text, thought = _TAGGED_CALL.sub("", reply.text), ""
        numbered = enumerate(found, 1)
        calls = tuple(_call(f"call{len(question.turns) + 1}x{n:03}", c) for n, c in numbered)
        if calls:
            return replace(reply, text=text.strip(), reasoning=thought.strip(), tool_calls=calls)
    return reply


def _call(call_id: str, written: Mapping[str, Any]) -> ToolCall:
    name, arguments = written["name"], written.get("arguments") or {}
    return ToolCall(
        call_id, str(name), dict(json.loads(arguments) if isinstance(arguments, str) else arguments)
    )
