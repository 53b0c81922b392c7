"""Sends one request through pydantic-ai, and gives back a reply or raises a fault."""

import asyncio
import logging
import os
import warnings
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import httpx2
from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.messages import ModelResponse
from pydantic_ai.settings import ModelSettings

from geotell.messages import Question, Reply
from geotell.models.faults import Fault, FinalFault, RetryableFault
from geotell.models.hosted import costs, faults
from geotell.models.hosted.messages import to_messages, to_parameters, to_reply
from geotell.models.hosted.sdks import CONNECT_SECONDS, open_model
from geotell.models.hosted.settings import model_settings
from geotell.models.hosted.target import Target

os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")

logger = logging.getLogger(__name__)

# The SDKs drop an error that comes inside an HTTP 200, so each request keeps its raw response.
_received: ContextVar[list[httpx2.Response] | None] = ContextVar("received", default=None)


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

    @property
    def settings(self) -> ModelSettings:
        return model_settings(self.target.provider, self._options)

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

    async def _exchange(self, question: Question) -> Reply | Fault:
        received: list[httpx2.Response] = []
        token = _received.set(received)
        answer: Reply | Fault
        try:
            async with asyncio.timeout(self._options.timeout):
                answer = to_reply(await self._request(question), self.target)
            self._reached = True
        except TimeoutError:
            answer = RetryableFault(f"no reply in {self._options.timeout:g} s")
            answer.cost = costs.ceiling(self.target, question)
        except Exception as error:
            # An SDK that meets a body it does not expect can raise anything.
            answer = self.explain(error)
            if isinstance(answer, Fault) and _may_be_billed(error):
                answer.cost = costs.ceiling(self.target, question)
        finally:
            _received.reset(token)
        return self._overruled(answer, received[-1]) if received else answer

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
        if (received := _received.get()) is not None:
            received.append(response)

    def _overruled(self, answer: Reply | Fault, response: httpx2.Response) -> Reply | Fault:
        """The answer, unless the raw response shows a failure that the SDK misread."""
        failure = faults.hidden_failure(response)
        if failure is None:
            return answer
        judged = faults.judge(failure, self.target)
        cost = faults.billed(failure, self.target.price)
        if isinstance(judged, Reply):
            return replace(judged, cost=cost)
        judged.cost = cost
        return judged

    def _lost(self, error: errors.ModelConnectionError) -> Fault:
        cause = faults.quoted(str(_root_cause(error)) or error.message, self.target)
        if error.phase == "connect" and not self._reached:
            return FinalFault(
                f"Nothing answers at {self.target.base_url}. "
                f"Check the address, the server and the network. ({cause})"
            )
        return RetryableFault(f"connection lost: {cause}")


def _may_be_billed(error: Exception) -> bool:
    """Whether the model may have done its work, though no reply came to say what it cost."""
    if isinstance(error, errors.ModelHTTPError):
        return error.in_stream
    if isinstance(error, errors.ModelConnectionError):
        return error.phase not in ("pool", "connect", "write")
    return not isinstance(error, errors.UserError)


def _root_cause(error: BaseException) -> BaseException:
    while error.__cause__ is not None and str(error.__cause__):
        error = error.__cause__
    return error
