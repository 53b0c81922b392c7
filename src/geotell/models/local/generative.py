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
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from geotell.media.photo.decode import image_of
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Message, Prompt, Question, Reply, Stop, ToolCall, ToolResult, ToolSpec
from geotell.models.local import pretrained
from geotell.models.local.pretrained import ADAPTER_CONFIG, as_fault, best_device, load_processor
from geotell.models.local.trained import check_base_weights, read_record
from geotell.models.locator import Profile
from geotell.replies.boxes import BOX_FORMATS
from geotell.replies.marks import is_mark
from geotell.support.checking import checked, input_errors
from geotell.support.errors import InputError, require_extra
from geotell.support.files import expand_home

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
    """Name the model under an adapter's folder. Any other model is its own base."""
    path = expand_home(repo) / ADAPTER_CONFIG
    if not path.is_file():
        return repo
    try:
        return str(json.loads(path.read_bytes())["base_model_name_or_path"])
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} does not name a base model.") from None


def load_chat_processor(repo: str) -> Any:
    """Load an adapter's own processor if it has one, or else its base model's."""
    has_own = any(expand_home(repo).glob("*processor_config.json"))
    processor = load_processor(repo if has_own else base_of(repo))
    if not getattr(processor, "chat_template", None):
        raise InputError(f"'{repo}' has no chat template. hf: takes an instruction-tuned model.")
    return processor


def load_chat_model(repo: str, *, trainable: bool = False) -> Any:
    base = base_of(repo)
    dtype = pretrained.cpu_dtype() if best_device().type == "cpu" else "auto"
    if base == repo:
        return pretrained.load_model(repo, pretrained.GENERATIVE, dtype)
    require_extra("train", f"The adapter '{repo}'", "peft")
    from peft import PeftModel

    model = pretrained.load_model(base, pretrained.GENERATIVE, dtype)
    check_base_weights(repo)
    folder = expand_home(repo)
    if not (folder / "adapter_model.safetensors").is_file():
        raise InputError(f"Cannot load the adapter '{repo}': it has no adapter_model.safetensors.")
    try:
        return PeftModel.from_pretrained(model, folder, is_trainable=trainable)
    except Exception as error:  # safetensors, PEFT and torch each raise their own kinds.
        raise InputError(f"Cannot load the adapter '{repo}'. {str(error)[:500]}") from error


class GenerativeLocator:
    """A locator that gives the prompt to a local vision-language model."""

    batch_size = staticmethod(pretrained.default_batch_size)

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
        with input_errors(name):
            self.options = TypeAdapter(GenerationOptions).validate_python(options or {})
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
        """Whether its chat template has a place for tools. This fetches no weights."""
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
            self._text_of(asked, written),
            stop=Stop.COMPLETE if length else Stop.TRUNCATED,
            input_tokens=count,
            output_tokens=len(written),
            cost=0.0,
        )
        if question.tools and length:
            # A call that cannot be read stays in the text.
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                return self._with_tool_calls(reply, len(question.turns) + 1, asked, written)
        return reply

    def _text_of(self, asked: str, written: Sequence[int]) -> str:
        """Decode a reply without special tokens, except those that mark thinking or an answer."""
        added = self.processor.tokenizer.added_tokens_decoder
        hidden = {n for n, token in added.items() if token.special and not is_mark(token.content)}
        text: str = self.processor.decode([n for n in written if n not in hidden]).strip()
        # A template may open the model's thinking for it.
        return f"<think>{text}" if asked.rstrip().endswith("<think>") else text

    def _with_tool_calls(self, reply: Reply, turn: int, asked: str, written: list[int]) -> Reply:
        """Move the tool calls out of a reply's text."""
        from transformers.cli.serving.utils import get_response_template

        if template := get_response_template(self.processor, self.model.config):
            parsed = self.processor.tokenizer.parse_response(written, template, prefix=asked)
            found = [call["function"] for call in parsed.get("tool_calls") or ()]
            text, thought = parsed.get("content") or "", parsed.get("reasoning_content") or ""
        else:
            found = list(map(json.loads, _TAGGED_CALL.findall(self.processor.decode(written))))
            text, thought = _TAGGED_CALL.sub("", reply.text), ""
        calls = tuple(_read_call(f"call{turn}x{n:03}", call) for n, call in enumerate(found, 1))
        said = replace(reply, text=text.strip(), reasoning=thought.strip(), tool_calls=calls)
        return said if calls else reply


def _read_call(call_id: str, written: Mapping[str, Any]) -> ToolCall:
    name, given = str(written["name"]), written.get("arguments") or {}
    return ToolCall(call_id, name, dict(json.loads(given) if isinstance(given, str) else given))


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
    """Return the prompt as the model reads it, and the pictures for its placeholders."""
    messages, tools = question.messages, tools_of(question.tools) or None
    text = processor.apply_chat_template(
        chat_of(messages), tools=tools, add_generation_prompt=True, tokenize=False
    )
    return text, [picture for message in messages for picture in message.pictures()]


def tools_of(specs: Iterable[ToolSpec]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": asdict(spec)} for spec in specs]


def chat_of(messages: Iterable[Message]) -> list[dict[str, Any]]:
    """Convert messages to the shape that chat templates take, with placeholders for pictures."""
    chat: list[dict[str, Any]] = []
    lead = ""
    for message in messages:
        pictures = len(list(message.pictures()))
        if message.role == "system":
            # Many templates have no system role, so its words lead the user's first.
            lead = f"{message.text}\n\n"
        elif message.role == "user":
            chat.append(_turn("user", f"{lead}{message.text}".strip(), pictures))
            lead = ""
        elif message.role == "assistant":
            calls = [_call_in_chat(part) for part in message.parts if isinstance(part, ToolCall)]
            chat.append(_turn("assistant", message.text) | ({"tool_calls": calls} if calls else {}))
        else:
            ran = [part for part in message.parts if isinstance(part, ToolResult)]
            chat += [_turn("tool", r.text, tool_call_id=r.call.id, name=r.call.name) for r in ran]
            # Most templates drop the pictures of a tool's result.
            chat += [_turn("user", "The tools' pictures.", pictures)] if pictures else []
    return chat


def _turn(role: str, words: str, pictures: int = 0, **more: str) -> dict[str, Any]:
    content = [*({"type": "image"} for _ in range(pictures)), {"type": "text", "text": words}]
    return {"role": role, **more, "content": content}


def _call_in_chat(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": dict(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}
