"""Sends one request through pydantic-ai, and gives back a reply or raises a fault."""

import asyncio
import logging
import warnings
from dataclasses import replace
from typing import Any

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request

from geotell.messages import Question, Reply
from geotell.models.hosted import faults
from geotell.models.hosted.catalogue import CatalogueEntry, Prices
from geotell.models.hosted.messages import to_messages, to_parameters, to_reply
from geotell.models.hosted.sdks import model_settings, open_model, shortfall
from geotell.models.hosted.target import Target
from geotell.models.hosted.transport import Exchange, HttpClient, current_exchange
from geotell.models.locator import Fault, FinalFault, OtherModel, RetryableFault, same_model

_log = logging.getLogger(__name__)


class Connection:
    def __init__(self, target: Target) -> None:
        self.target = target
        self._options = target.options
        self._http = HttpClient(target.options.timeout)
        try:
            self.model = open_model(target, self._http)
        except Exception as error:
            raise FinalFault(faults.quoted(str(error), target)) from None
        # Retirement is announced in geotell's own words, once.
        warnings.filterwarnings("ignore", category=errors.DeprecatedModelWarning)
        warnings.filterwarnings("ignore", "The model '.*' is deprecated", DeprecationWarning)
        notice = self.model.profile.get("deprecation")
        if notice and not target.entry.retires:
            advice = f" Its successor is {notice.replacement}." if notice.replacement else ""
            _log.warning("%s: marked for retirement.%s", target.name, advice)
        if difference := shortfall(target, self.model.profile):
            _log.warning("%s %s.", target.name, difference)

    @property
    def settings(self) -> Any:
        return model_settings(self.target, self._options, self.model.profile)

    async def ask(self, question: Question, ceiling: float | None) -> Reply | Fault:
        """Send a question. A fault that may have been billed for an unknown sum costs `ceiling`."""
        with_summary = self._options.reasoning_summary
        answer = await self._send(question, ceiling)
        if with_summary and self.gives_up_summaries(answer):
            return await self._send(question, ceiling)
        return answer

    async def close(self) -> None:
        await self._http.aclose()

    def gives_up_summaries(self, answer: Reply | Fault) -> bool:
        """Stop asking for reasoning summaries if `answer` says that the account may have none."""
        if not isinstance(answer, faults.SummaryDenied):
            return False
        if self._options.reasoning_summary:
            _log.warning(
                "%s: OpenAI gives reasoning summaries only to verified organisations. "
                "Going on without them.",
                self.target.name,
            )
            self._options = replace(self._options, reasoning_summary=False)
        return True

    def explain(self, error: Exception) -> Reply | Fault:
        """Say what an exception from an SDK means."""
        if isinstance(error, errors.ModelConnectionError) and not hasattr(error, "status_code"):
            return self._lost(error)
        if isinstance(error, errors.ModelAPIError):
            return faults.judge(faults.read_failure(error), self.target)
        cause = faults.quoted(f"{type(error).__name__}: {error}", self.target)
        if isinstance(error, errors.UserError) or type(error).__module__.startswith("botocore"):
            return FinalFault(f"The request cannot be made. ({cause})")
        return Fault(f"The reply cannot be read. ({cause})")

    def concluded(self, answer: Reply | Fault, exchange: Exchange) -> Reply | Fault:
        """Correct the SDK's answer by what the exchange saw, and check which model gave it."""
        if isinstance(failure := exchange.verdict, faults.Failure):
            answer = faults.judge(failure, self.target)
            answer = amended(answer, cost=faults.billed(failure, self.target))
        elif failure:
            answer = failure
        answer = amended(answer, body=exchange.body)
        if isinstance(answer, Fault) or same_model(self.target.name, answer.served_model):
            return answer
        if answer.served_model in self.target.entry.aliases:
            return replace(answer, served_model=self.target.model_id)
        return self._other_model(answer)

    async def _send(self, question: Question, ceiling: float | None) -> Reply | Fault:
        exchange = Exchange(self.target)
        token = current_exchange.set(exchange)
        may_be_billed = True
        try:
            async with asyncio.timeout(self._options.timeout):
                response = await model_request(
                    self.model,
                    to_messages(question, self._options.detail),
                    model_settings=self.settings,
                    model_request_parameters=to_parameters(question),
                    instrument=False,
                )
            answer = to_reply(response, self.target)
        except TimeoutError:
            answer = RetryableFault(f"no reply in {self._options.timeout:g} s")
        except Exception as error:
            # An SDK that meets a body it does not expect can raise anything.
            answer, may_be_billed = self.explain(error), _may_be_billed(error)
        finally:
            current_exchange.reset(token)
        answer = self.concluded(answer, exchange)
        if isinstance(exchange.verdict, faults.Failure):
            may_be_billed = not 300 <= (exchange.verdict.status or 500) < 500
        if isinstance(answer, Fault) and answer.cost is None and may_be_billed:
            answer.cost = ceiling
        return answer

    def _other_model(self, reply: Reply) -> OtherModel:
        served, target = faults.quoted(str(reply.served_model), self.target), self.target
        name = f"{target.provider.name}:{served}"
        prices = Prices(name, CatalogueEntry())
        cost = reply.cost and prices.cost(reply.input_tokens or 0, reply.output_tokens or 0)
        return OtherModel(
            f"The service answered with {served}, so the reply is not scored as {target.name}'s. "
            f"To measure that model, ask for {name}. If they are one model, put "
            f'models."{target.name}".aliases = ["{served}"] in a --catalogue file.',
            replace(reply, cost=cost or reply.cost),
        )

    def _lost(self, error: errors.ModelConnectionError) -> Fault:
        cause = faults.quoted(str(_root_cause(error)) or error.message, self.target)
        if error.phase == "connect" and not self._http.was_answered:
            return FinalFault(
                f"Nothing answers at {self.target.base_url}. "
                f"Check the address, the server and the network. ({cause})"
            )
        return RetryableFault(f"connection lost: {cause}")


def amended(answer: Reply | Fault, **changes: Any) -> Reply | Fault:
    """Set the `cost` or `body` of a reply or a fault."""
    if isinstance(answer, Reply):
        return replace(answer, **changes)
    vars(answer).update(changes)
    return answer


def _may_be_billed(error: Exception) -> bool:
    """Tell whether the model may have done its work, though no reply came to say what it cost."""
    if isinstance(error, errors.ModelHTTPError):
        return error.in_stream or error.status_code in faults.BILLABLE_STATUSES
    if isinstance(error, errors.ModelConnectionError):
        return error.phase not in ("pool", "connect", "write")
    return not isinstance(error, errors.UserError)


def _root_cause(error: BaseException) -> BaseException:
    while error.__cause__ is not None and str(error.__cause__):
        error = error.__cause__
    return error
