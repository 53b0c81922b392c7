"""Sends one question through pydantic-ai, and turns what comes back into a reply or a fault."""

import asyncio
import logging
import warnings
from copy import deepcopy
from dataclasses import replace
from itertools import count
from typing import Any

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as sdk
from pydantic_ai.direct import model_request
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from geotell.media.picture import Picture
from geotell.messages import Question, Reply, Stop, ToolCall, ToolResult
from geotell.models.hosted import faults
from geotell.models.hosted.catalogue import CatalogueEntry, Prices
from geotell.models.hosted.providers import Wire
from geotell.models.hosted.sdks import open_model, thinking_mismatch
from geotell.models.hosted.target import Target
from geotell.models.hosted.transport import Exchange, HttpClient, current_exchange
from geotell.models.locator import Fault, FinalFault, OtherModel, RetryableFault, same_model

_STOPS = {"content_filter": Stop.REFUSED, "length": Stop.TRUNCATED}
_CAUSES_OF_A_BLOCK = ("block_reason", "refusal_category", "finish_reason")

_log = logging.getLogger(__name__)


class Connection:
    def __init__(self, target: Target) -> None:
        self.target, self._options = target, target.options
        self._http = HttpClient(target.options.timeout)
        try:
            self.model, self._settings = open_model(target, self._options, self._http)
        except Exception as error:
            raise FinalFault(target.quote(error)) from None
        # Retirement is announced in geotell's own words, once.
        warnings.filterwarnings("ignore", category=errors.DeprecatedModelWarning)
        warnings.filterwarnings("ignore", "The model '.*' is deprecated", DeprecationWarning)
        notice = self.model.profile.get("deprecation")
        if notice and not target.entry.retires:
            advice = f" Its successor is {notice.replacement}." if notice.replacement else ""
            _log.warning("%s: marked for retirement.%s", target.name, advice)
        if difference := thinking_mismatch(target, self.model.profile):
            _log.warning("%s %s.", target.name, difference)

    async def ask(self, question: Question, ceiling: float | None) -> Reply | Fault:
        """Send a question. A fault that may have been billed for an unknown sum costs `ceiling`."""
        with_summary = self._options.reasoning_summary
        exchange, may_be_billed = Exchange(self.target), True
        token = current_exchange.set(exchange)
        try:
            async with asyncio.timeout(self._options.timeout):
                request = self._request(question)
                response = await model_request(self.model, **request, instrument=False)
            answer = self._reply(response)
        except TimeoutError:
            answer = RetryableFault(f"no reply in {self._options.timeout:g} s")
        except Exception as error:
            # An SDK that meets a body it does not expect can raise anything.
            answer, may_be_billed = self._explain(error), _may_be_billed(error)
        finally:
            current_exchange.reset(token)
        answer = self._concluded(answer, exchange)
        if with_summary and isinstance(answer, faults.SummaryDenied):
            return await self.ask(question, ceiling)
        if isinstance(exchange.verdict, faults.Failure):
            may_be_billed = not 300 <= (exchange.verdict.status or 500) < 500
        if isinstance(answer, Fault) and answer.cost is None and may_be_billed:
            answer.cost = ceiling
        return answer

    async def close(self) -> None:
        await self._http.aclose()

    def _request(self, question: Question) -> dict[str, Any]:
        """Return the arguments of pydantic-ai's request for a question."""
        tools = [
            ToolDefinition(
                name=spec.name,
                description=spec.description,
                parameters_json_schema=dict(spec.parameters),
            )
            for spec in question.tools
        ]
        return {
            "messages": _to_messages(question, self._options.detail),
            "model_settings": deepcopy(self._settings),
            "model_request_parameters": ModelRequestParameters(function_tools=tools),
        }

    def _reply(self, response: sdk.ModelResponse) -> Reply | Fault:
        details, parts, wire = response.provider_details or {}, response.parts, self.target.wire
        text = "".join(part.content for part in parts if isinstance(part, sdk.TextPart))
        thoughts = [_thought(part) for part in parts if isinstance(part, sdk.ThinkingPart)]
        reasoning, called = "\n\n".join(filter(None, thoughts)), response.tool_calls
        calls = [ToolCall(c.tool_call_id, c.tool_name, c.args_as_dict()) for c in called]
        stop = _STOPS.get(response.finish_reason or "", Stop.COMPLETE)
        if stop is Stop.REFUSED:
            cause = next(filter(None, map(details.get, _CAUSES_OF_A_BLOCK)), "content_filter")
            text = details.get("refusal") or text or f"Blocked by the service: {cause}"
        elif stop is Stop.COMPLETE and not (text or calls) and wire in (Wire.CHAT, Wire.OPENROUTER):
            reasoning, text = _closing_json(reasoning)
        usage, cost = response.usage, details.get("cost")
        # A count that the server leaves out arrives here as 0.
        counted = bool(usage.input_tokens and (usage.output_tokens or not parts))
        if cost is None and counted:
            cached = usage.cache_write_tokens, usage.cache_read_tokens
            cost = self.target.prices.cost(usage.input_tokens, usage.output_tokens, cached)
        if response.finish_reason == "error" and not text:
            ending = details.get("finish_reason", "error")
            fault = Fault(f"error in the reply: it ended with {ending}")
            fault.cost = cost
            return fault
        if not (parts or response.finish_reason or counted):
            return Fault("error in the reply: it is empty, or not in the format of this provider")
        return Reply(
            text=text,
            reasoning=reasoning,
            stop=stop,
            # Bedrock does not name the model, and pydantic-ai fills in the one that was asked.
            served_model=None if wire is Wire.CONVERSE else response.model_name or None,
            input_tokens=usage.input_tokens if counted else None,
            output_tokens=usage.output_tokens if counted else None,
            cost=cost,
            # A reply that was cut off or blocked may end in half a call.
            tool_calls=tuple(calls) if stop is Stop.COMPLETE else (),
            native=response if calls else None,
        )

    def _explain(self, error: Exception) -> Reply | Fault:
        """Say what an exception from an SDK means."""
        if isinstance(error, errors.ModelConnectionError) and not hasattr(error, "status_code"):
            root: BaseException = error
            while root.__cause__ is not None and str(root.__cause__):
                root = root.__cause__
            cause = self.target.quote(str(root) or error.message)
            if error.phase == "connect" and not self._http.was_answered:
                advice = "Check the address, the server and the network."
                return FinalFault(f"Nothing answers at {self.target.base_url}. {advice} ({cause})")
            return RetryableFault(f"connection lost: {cause}")
        if isinstance(error, errors.ModelAPIError):
            return faults.judge(faults.read_failure(error), self.target)
        cause = self.target.quote(f"{type(error).__name__}: {error}")
        if isinstance(error, errors.UserError) or type(error).__module__.startswith("botocore"):
            return FinalFault(f"The request cannot be made. ({cause})")
        return Fault(f"The reply cannot be read. ({cause})")

    def _concluded(self, answer: Reply | Fault, exchange: Exchange) -> Reply | Fault:
        """Replace the SDK's answer with any failure that it missed, and check the served model."""
        target = self.target
        if isinstance(failure := exchange.verdict, faults.Failure):
            answer = faults.judge(failure, target)
            answer.cost = faults.billed(failure, target)
        elif failure:
            answer = failure
        answer.body = exchange.body
        if isinstance(answer, faults.SummaryDenied) and self._options.reasoning_summary:
            _log.warning(
                "%s: OpenAI gives reasoning summaries only to verified organisations. "
                "Going on without them.",
                target.name,
            )
            self._options = replace(self._options, reasoning_summary=False)
            _, self._settings = open_model(target, self._options, self._http)
        if isinstance(answer, Fault) or same_model(target.name, answer.served_model):
            return answer
        if answer.served_model in target.entry.aliases:
            return replace(answer, served_model=target.model_id)
        name = f"{target.provider.name}:{(served := target.quote(answer.served_model))}"
        tokens = answer.input_tokens or 0, answer.output_tokens or 0
        answer.cost = answer.cost and (Prices(name, CatalogueEntry()).cost(*tokens) or answer.cost)
        return OtherModel(
            f"The service answered with {served}, so the reply is not scored as {target.name}'s. "
            f"To measure that model, ask for {name}. If they are one model, put "
            f'models."{target.name}".aliases = ["{served}"] in a --catalogue file.',
            answer,
        )


def _may_be_billed(error: Exception) -> bool:
    """Tell whether the model may have done its work, though no reply came to say what it cost."""
    if isinstance(error, errors.ModelHTTPError):
        return error.in_stream or error.status_code in faults.BILLABLE_STATUSES
    if isinstance(error, errors.ModelConnectionError):
        return error.phase not in ("pool", "connect", "write")
    return not isinstance(error, errors.UserError)


def _to_messages(question: Question, detail: str | None) -> list[sdk.ModelMessage]:
    numbers = count(1)

    def image(picture: Picture) -> sdk.BinaryContent:
        return sdk.BinaryContent(
            picture.data,
            media_type=picture.media_type,
            # Unnamed, each picture would be hashed to make a name.
            identifier=f"picture-{next(numbers)}",
            vendor_metadata={"detail": detail} if detail else None,
        )

    messages: list[sdk.ModelMessage] = []
    asked: list[sdk.ModelRequestPart] = []
    for message in question.messages:
        text, said = message.text, message.native
        if message.role == "system":
            asked.append(sdk.SystemPromptPart(text))
        elif message.role == "user":
            pictures = list(map(image, message.pictures()))
            asked.append(sdk.UserPromptPart([*pictures, text] if pictures else text))
        elif message.role == "tool":
            for part in (part for part in message.parts if isinstance(part, ToolResult)):
                told = [part.text, *map(image, part.pictures)] if part.pictures else part.text
                asked.append(sdk.ToolReturnPart(part.call.name, told, part.call.id))
        else:
            # A reply in a tool loop goes back as it came. Any other is an example's answer.
            if not isinstance(said, sdk.ModelResponse):
                said = sdk.ModelResponse([sdk.TextPart(text)])
            messages += [sdk.ModelRequest(asked), said]
            asked = []
    return [*messages, sdk.ModelRequest(asked)]


def _thought(part: sdk.ThinkingPart) -> str:
    """Return a thought's summary, or else the raw text that open models give in its place."""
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
