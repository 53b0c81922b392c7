"""Submits and reads the batch jobs of OpenAI, Anthropic and Gemini. Each call is one try."""

import json
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, cast

from pydantic import ValidationError
from pydantic_ai import exceptions as errors
from pydantic_ai.models._batch_codec import BatchJobError
from pydantic_ai.models.batch import Batch, BatchRequest, BatchResult, EncodedBatchRequest

from geotell.messages import Prompt, Question, Reply
from geotell.models.hosted.connection import Connection
from geotell.models.hosted.providers import Wire
from geotell.models.hosted.transport import Exchange
from geotell.models.locator import Fault, FinalFault, RetryableFault
from geotell.models.rate_limiter import BATCH_SHARE_OF_PRICE

_QUEUE_FULL = "token_limit_exceeded"
_OVERLOADED = 529
_ANY_QUESTION = Question(Prompt("", "?"))

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ended:
    """A job that has stopped, well or badly."""

    answers: Mapping[str, Reply | Fault]
    otherwise: Fault
    """What became of a request that has no answer."""
    is_short: bool = False
    """Whether the results that arrived are fewer than the job's requests."""
    input_file: str | None = None


class SubmissionLost(Fault):
    """Submitting a job failed without a clear refusal, so the job may exist."""


class QueueFull(Fault):
    """The account has too many tokens waiting. None of the job's requests ran."""


class UnknownJob(FinalFault):
    """The account has no such job, or no longer has its results."""


class BatchClient(Connection):
    model: Any

    async def encode(self, request_id: str, question: Question) -> EncodedBatchRequest:
        try:
            request = BatchRequest(custom_id=request_id, **self._request(question))
            return cast(EncodedBatchRequest, await self.model.batch_encode(request))
        except Exception as error:
            raise self._fault(error) from None

    async def submit(self, requests: Sequence[EncodedBatchRequest]) -> tuple[str, str | None]:
        """Make a job. Return its id, and the name of its uploaded file."""
        try:
            job = await self.model.batch_create(requests)
        except Exception as error:
            fault = self._fault(error)
            if _QUEUE_FULL in str(fault):
                raise QueueFull(str(fault)) from None
            status = getattr(error, "status_code", None)
            refused = status is not None and (400 <= status < 500 or status == _OVERLOADED)
            if (refused and status != 408) or (isinstance(fault, FinalFault) and not status):
                raise fault from None
            raise SubmissionLost(str(fault)) from None
        return job.id, _input_file(job)

    async def delete(self, input_file: str) -> None:
        """Delete an uploaded file, whose photos the service would keep, OpenAI for 30 days."""
        try:
            if self.target.wire is Wire.GEMINI:
                await self.model.client.aio.files.delete(name=input_file)
            else:
                await self.model.client.files.delete(input_file)
        except Exception as error:
            # pydantic-ai has already deleted that of a job which this process both made and read.
            if getattr(error, "status_code", getattr(error, "code", None)) not in (403, 404):
                _log.warning(
                    "The uploaded file %s holds your photos, and could not be deleted. (%s)",
                    *(input_file, self.target.quote(error)),
                )

    async def collect(self, job_id: str, size: int) -> Ended | None:
        """Return the job's results, or None while it is running."""
        known = Batch(
            id=job_id,
            model_name=self.model.model_name,
            provider_name=self.model.system,
            group=(await self.encode("any", _ANY_QUESTION)).group,
            status="in_progress",
            created_at=datetime.now(UTC),
            request_count=size,
        )
        try:
            job = await self.model.batch_status(known)
            if job.status != "ended":
                return None
            for failure in (job.provider_details or {}).get("errors", ()):
                if failure.get("code") == _QUEUE_FULL:
                    cause = self.target.quote(failure.get("message"))
                    return Ended({}, QueueFull(cause), input_file=_input_file(job))
            results = await self.model.batch_results(job)
        except (ValidationError, json.JSONDecodeError):
            raise RetryableFault("The batch job's results arrived cut off.") from None
        except BatchJobError as error:
            return Ended({}, self._fault(error))
        except errors.ModelNotFoundError:
            raise UnknownJob(
                f"The service does not know the batch job {job_id}. "
                "Use a key of the account that submitted it."
            ) from None
        except Exception as error:
            raise self._fault(error) from None
        answers = {result.custom_id: self._decode(result) for result in results}
        lacking = Fault("The batch job's results lack this request.")
        return Ended(answers, lacking, len(answers) < job.request_count, _input_file(job))

    async def jobs_since(self, moment: float, size: int) -> list[str]:
        """List the jobs, made after `moment`, that may be this model's and of this size."""
        found = []
        try:
            async for job_id, created, count, model in _listed(self.target.wire, self.model.client):
                if created < moment:
                    break
                if count in (0, size) and model in ("", self.model.model_name):
                    found.append(job_id)
        except Exception as error:
            cause = self.target.quote(error)
            raise RetryableFault(f"The batch jobs cannot be listed: {cause}") from None
        return found

    def _decode(self, result: BatchResult) -> Reply | Fault:
        exchange = Exchange(self.target)
        try:
            if result.status == "succeeded":
                result = replace(result, body=_tidied(result.body or "", exchange))
            request = BatchRequest(custom_id=result.custom_id, **self._request(_ANY_QUESTION))
            answer = self._reply(self.model.batch_decode(result, request))
        except Exception as error:
            answer = self._explain(error)
        answer = self._concluded(answer, exchange)
        answer.cost = answer.cost and answer.cost * BATCH_SHARE_OF_PRICE
        return answer

    def _fault(self, error: Exception) -> Fault:
        answer = self._explain(error)
        return answer if isinstance(answer, Fault) else Fault(answer.text)


def _tidied(body: str, exchange: Exchange) -> str:
    """Read a result as the response that it stands for. Anthropic wraps that in another object."""
    is_wrapped = exchange.target.wire is Wire.ANTHROPIC
    exchange.add((json.dumps(json.loads(body)["message"]) if is_wrapped else body).encode())
    tidied = exchange.for_sdk(200, {}).decode()
    return f'{{"type": "succeeded", "message": {tidied}}}' if is_wrapped else tidied


def _input_file(job: Batch) -> str | None:
    details = job.provider_details or {}
    return details.get("input_file_id") or details.get("input_file")


async def _listed(wire: Wire, client: Any) -> AsyncIterator[tuple[str, float, int, str]]:
    """Yield each job's id, time, size and model, newest first. 0 or "" is one that is not given."""
    if wire is Wire.RESPONSES:
        async for job in client.batches.list():
            yield job.id, job.created_at, job.request_counts.total if job.request_counts else 0, ""
    elif wire is Wire.ANTHROPIC:
        async for job in client.messages.batches.list():
            size = sum(job.request_counts.model_dump().values())
            yield job.id, job.created_at.timestamp(), size, ""
    else:
        jobs = [job async for job in await client.aio.batches.list()]
        for job in sorted(jobs, key=lambda job: job.create_time, reverse=True):
            model = (job.model or "").removeprefix("models/")
            yield job.name, job.create_time.timestamp(), 0, model
