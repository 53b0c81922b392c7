"""Sends one request through pydantic-ai, and gives back a reply or raises a fault."""

import asyncio
import logging
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelResponse
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage

from geotell.messages import Question, Reply, ToolCall
from geotell.models.hosted import costs, faults, thinking
from geotell.models.hosted.messages import to_messages, to_parameters, to_reply
from geotell.models.hosted.sdks import CONNECT_SECONDS, open_model
from geotell.models.hosted.settings import model_settings
from geotell.models.hosted.size_limit import Received, receiving
from geotell.models.hosted.target import Target
from geotell.models.locator import Fault, FinalFault, RetryableFault

os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

logger = logging.getLogger(__name__)


class Connection:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._options = target.options
        self._reached = False
        self._http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(target.options.timeout, connect=CONNECT_SECONDS),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            # A redirect would send the photo to a host that the user did not name.
            follow_redirects=False,
            event_hooks={"response": [self._keep]},
        )
        try:
            self.model = open_model(target, self._http)
        except Exception as error:
            raise FinalFault(faults.quoted(str(error), target)) from None
        # Retirement is announced in geotell's own words, once.
        warnings.filterwarnings("ignore", category=errors.DeprecatedModelWarning)
        warnings.filterwarnings("ignore", "The model '.*' is deprecated", DeprecationWarning)
        notice = self.model.profile.get("deprecation")
        if notice and not target.retirement_announced:
            advice = f" Its successor is {notice.replacement}." if notice.replacement else ""
            logger.warning("%s: marked for retirement.%s", target.name, advice)
        traits = self.model.profile
        if shortfall := thinking.shortfall(
            target.provider, target.model_id, target.options, traits
        ):
            logger.warning("%s %s.", target.name, shortfall)

    @property
    def settings(self) -> ModelSettings:
        return model_settings(self.target, self._options, self.model.profile)

    async def ask(self, question: Question) -> Reply:
        with_summary = self._options.reasoning_summary
        answer = await self._exchange(question)
        if with_summary and self.gives_up_summaries(answer):
            answer = await self._exchange(question)
        if isinstance(answer, Fault):
            raise answer
        return answer

    async def close(self) -> None:
        await self._http.aclose()

    def gives_up_summaries(self, answer: Reply | Fault) -> bool:
        """Stop asking for reasoning summaries if `answer` says that the account may have none."""
        if not isinstance(answer, faults.SummaryDenied):
            return False
        if self._options.reasoning_summary:
            logger.warning(
                "%s: OpenAI gives reasoning summaries only to verified organisations. "
                "Going on without them.",
                self.target.name,
            )
            self._options = self._options.model_copy(update={"reasoning_summary": False})
        return True

    def explain(self, error: Exception) -> Reply | Fault:
        """What an exception from an SDK means."""
        if isinstance(error, errors.ModelConnectionError) and not hasattr(error, "status_code"):
            return self._lost(error)
        if isinstance(error, errors.ModelAPIError):
            self._reached = True
            return faults.judge(faults.read_failure(error), self.target)
        cause = faults.quoted(f"{type(error).__name__}: {error}", self.target)
        if isinstance(error, errors.UserError) or type(error).__module__.startswith("botocore"):
            return FinalFault(f"The request cannot be made. ({cause})")
        return Fault(f"The reply cannot be read. ({cause})")

    def read(self, response: ModelResponse) -> Reply | Fault:
        """The reply, with no key in it, and with any count or cost that is absurd as unknown."""
        usage, details = response.usage, response.provider_details or {}
        counts = usage.input_tokens, usage.output_tokens, usage.cache_write_tokens
        if not faults.are_plausible_counts(*counts):
            response.usage = RequestUsage()
        if not faults.is_plausible_cost(details.get("cost")):
            details.pop("cost", None)
        answer = to_reply(response, self.target)
        return answer if isinstance(answer, Fault) else _without_keys(answer, self.target)

    async def _exchange(self, question: Question) -> Reply | Fault:
        received = Received(self.target.most_output_tokens)
        token = receiving.set(received)
        answer: Reply | Fault
        may_be_billed = True
        try:
            async with asyncio.timeout(self._options.timeout):
                answer = self.read(await self._request(question))
            self._reached = True
        except TimeoutError:
            answer = RetryableFault(f"no reply in {self._options.timeout:g} s")
        except Exception as error:
            # An SDK that meets a body it does not expect can raise anything.
            answer, may_be_billed = self.explain(error), _may_be_billed(error)
        finally:
            receiving.reset(token)
            received.stop_watching()
        if received.is_too_long:
            answer = Fault(f"The reply is over {received.limit / 1e6:.0f} MB, so it was not read.")
        # The SDKs drop an error that comes inside an HTTP 200.
        elif received.responses and (failure := faults.hidden_failure(received.responses[-1])):
            cost = faults.billed(failure, self.target.price)
            answer = faults.judge(failure, self.target)
            if isinstance(answer, Reply):
                return replace(answer, cost=cost)
            answer.cost, may_be_billed = cost, not 300 <= (failure.status or 500) < 500
        if isinstance(answer, Fault) and answer.cost is None and may_be_billed:
            answer.cost = costs.ceiling(self.target, question)
        return answer

    async def _request(self, question: Question) -> ModelResponse:
        messages = to_messages(question, self._options.detail)
        arguments: dict[str, Any] = {
            "model_settings": self.settings,
            "model_request_parameters": to_parameters(question),
            "instrument": False,
        }
        if not self._options.stream:
            return await model_request(self.model, messages, **arguments)
        async with model_request_stream(self.model, messages, **arguments) as stream:
            async for _ in stream:
                pass
            return stream.get()

    async def _keep(self, response: httpx2.Response) -> None:
        self._reached = True
        if (received := receiving.get()) is not None:
            received.watch(response)

    def _lost(self, error: errors.ModelConnectionError) -> Fault:
        cause = faults.quoted(str(_root_cause(error)) or error.message, self.target)
        if error.phase == "connect" and not self._reached:
            return FinalFault(
                f"Nothing answers at {self.target.base_url}. "
                f"Check the address, the server and the network. ({cause})"
            )
        return RetryableFault(f"connection lost: {cause}")


def _without_keys(reply: Reply, target: Target) -> Reply:
    """A proxy that is set up wrongly may answer with the request's headers."""

    def clean(value: Any) -> Any:
        match value:
            case str():
                return target.without_whole_keys(value)
            case Mapping():
                return {clean(key): clean(inner) for key, inner in value.items()}
            case list():
                return list(map(clean, value))
        return value

    calls = (ToolCall(*map(clean, (c.id, c.name, c.arguments))) for c in reply.tool_calls)
    words = {name: clean(getattr(reply, name)) for name in ("text", "reasoning", "served_model")}
    return replace(reply, **words, tool_calls=tuple(calls))


def _may_be_billed(error: Exception) -> bool:
    """Whether the model may have done its work, though no reply came to say what it cost."""
    if isinstance(error, errors.ModelHTTPError):
        return error.in_stream or error.status_code in faults.BILLABLE_STATUSES
    if isinstance(error, errors.ModelConnectionError):
        return error.phase not in ("pool", "connect", "write")
    return not isinstance(error, errors.UserError)


def _root_cause(error: BaseException) -> BaseException:
    while error.__cause__ is not None and str(error.__cause__):
        error = error.__cause__
    return error
