"""Translates between geotell's questions and replies and pydantic-ai's messages."""

from itertools import count

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from geotell.media.picture import Picture
from geotell.messages import Message, Question, Reply, Stop, ToolCall, ToolResult
from geotell.models.hosted.providers import Wire
from geotell.models.hosted.target import Target
from geotell.models.locator import Fault

_STOPS = {"content_filter": Stop.REFUSED, "length": Stop.TRUNCATED}
_CAUSES_OF_A_BLOCK = ("block_reason", "refusal_category", "finish_reason")
_CHAT_WIRES = (Wire.CHAT, Wire.OPENROUTER)


def to_messages(question: Question, detail: str | None) -> list[ModelMessage]:
    numbers = count(1)

    def image(picture: Picture) -> BinaryContent:
        settings = {"detail": detail} if detail else None
        return BinaryContent(
            picture.data,
            media_type=picture.media_type,
            # Unnamed, each picture would be hashed to make a name.
            identifier=f"picture-{next(numbers)}",
            vendor_metadata=settings,
        )

    def content(message: Message) -> str | list[UserContent]:
        pictures = list(map(image, message.pictures()))
        return [*pictures, message.text] if pictures else message.text

    def result(part: ToolResult) -> ToolReturnPart:
        told = [part.text, *map(image, part.pictures)] if part.pictures else part.text
        return ToolReturnPart(part.call.name, told, part.call.id)

    messages: list[ModelMessage] = []
    asked: list[ModelRequestPart] = []
    for message in question.messages:
        if message.role == "system":
            asked.append(SystemPromptPart(message.text))
        elif message.role == "user":
            asked.append(UserPromptPart(content(message)))
        elif message.role == "tool":
            asked += [result(part) for part in message.parts if isinstance(part, ToolResult)]
        else:
            # A reply in a tool loop goes back as it came. Any other is an example's answer.
            native = message.native
            said = (
                native
                if isinstance(native, ModelResponse)
                else ModelResponse([TextPart(message.text)])
            )
            messages += [ModelRequest(asked), said]
            asked = []
    return [*messages, ModelRequest(asked)]


def to_parameters(question: Question) -> ModelRequestParameters:
    tools = [
        ToolDefinition(
            name=tool.name,
            description=tool.description,
            parameters_json_schema=dict(tool.parameters),
        )
        for tool in question.tools
    ]
    return ModelRequestParameters(function_tools=tools)


def to_reply(response: ModelResponse, target: Target) -> Reply | Fault:
    details = response.provider_details or {}
    text = "".join(part.content for part in response.parts if isinstance(part, TextPart))
    thoughts = [_thought(part) for part in response.parts if isinstance(part, ThinkingPart)]
    reasoning = "\n\n".join(filter(None, thoughts))
    calls = [ToolCall(c.tool_call_id, c.tool_name, c.args_as_dict()) for c in response.tool_calls]
    stop = _STOPS.get(response.finish_reason or "", Stop.COMPLETE)
    if stop is Stop.REFUSED:
        cause = next(filter(None, map(details.get, _CAUSES_OF_A_BLOCK)), "content_filter")
        text = details.get("refusal") or text or f"Blocked by the service: {cause}"
    elif stop is Stop.COMPLETE and not (text or calls) and target.provider.wire in _CHAT_WIRES:
        reasoning, text = _closing_json(reasoning)
    usage = response.usage
    # A count that the server leaves out arrives here as 0.
    counted = bool(usage.input_tokens and (usage.output_tokens or not response.parts))
    cost = details.get("cost")
    if cost is None and counted:
        cached = usage.cache_write_tokens, usage.cache_read_tokens
        cost = target.prices.cost(usage.input_tokens, usage.output_tokens, cached)
    if response.finish_reason == "error" and not text:
        fault = Fault(f"error in the reply: it ended with {details.get('finish_reason', 'error')}")
        fault.cost = cost
        return fault
    if not (response.parts or response.finish_reason or counted):
        return Fault("error in the reply: it is empty, or not in the format of this provider")
    return Reply(
        text=text,
        reasoning=reasoning,
        stop=stop,
        # Bedrock does not name the model, and pydantic-ai fills in the one that was asked.
        served_model=None if target.provider.wire is Wire.CONVERSE else response.model_name or None,
        input_tokens=usage.input_tokens if counted else None,
        output_tokens=usage.output_tokens if counted else None,
        cost=cost,
        # A reply that was cut off or blocked may end in half a call.
        tool_calls=tuple(calls) if stop is Stop.COMPLETE else (),
        native=response if calls else None,
    )


def _thought(part: ThinkingPart) -> str:
    """Open models behind the Responses format give their thinking raw, with no summary."""
    return (part.content or "".join((part.provider_details or {}).get("raw_content", ()))).strip()


def _closing_json(reasoning: str) -> tuple[str, str]:
    """Split off the JSON object that ends the reasoning: some servers file a whole reply there."""
    whole = reasoning.removesuffix("```").rstrip()
    depth = 0
    for start in reversed(range(len(whole)) if whole.endswith("}") else ()):
        depth += {"}": 1, "{": -1}.get(whole[start], 0)
        if not depth:
            return whole[:start].rstrip().removesuffix("```json").rstrip(), whole[start:]
    return reasoning, ""
