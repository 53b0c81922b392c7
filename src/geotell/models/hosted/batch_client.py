"""Submits and reads the batch jobs of OpenAI, Anthropic and Gemini. Each call is one try."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic_ai import exceptions as errors
from pydantic_ai.models._batch_codec import BatchJobError
from pydantic_ai.models.batch import (
    Batch,
    BatchRequest,
    BatchResult,
    EncodedBatchRequest,
)

from geotell.messages import Prompt, Question, Reply
from geotell.models.faults import Fault, FinalFault, RetryableFault
from geotell.models.hosted import faults
from geotell.models.hosted.connection import Connection
from geotell.models.hosted.costs import BATCH_SHARE_OF_PRICE
from geotell.models.hosted.messages import to_messages, to_reply
from geotell.models.hosted.providers import Wire

# Under every service's limit. A job is held in memory several times over while it is sent.
MOST_BYTES = 100_000_000
_ANY_QUESTION = Question(Prompt("", "?"))


@dataclass(frozen=True)
class Ended:
    """A job that has stopped, well or badly."""

    answers: Mapping[str, Reply | Fault]
    otherwise: Fault
    """What became of a request that has no answer."""


class UnknownJob(FinalFault):
    """The account has no such job, or no longer has its results."""


class BatchClient:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._model = connection.model
        self.most_requests = self._model.batch_max_requests or 1
        self.most_bytes = min(self._model.batch_max_bytes or MOST_BYTES, MOST_BYTES)

    async def encode(self, request_id: str, question: Question) -> EncodedBatchRequest:
        with self._as_faults():
            return await self._model.batch_encode(self._request(request_id, question))

    def size(self, request: EncodedBatchRequest) -> int:
        return self._model.batch_request_size(request)

    async def submit(self, requests: Sequence[EncodedBatchRequest]) -> str:
        """The job's id. After any fault but a final one, the job may exist all the same."""
        with self._as_faults():
            return (await self._model.batch_create(requests)).id

    async def collect(self, job_id: str) -> Ended | None:
        """None while the job is still running."""
        known = Batch(
            id=job_id,
            model_name=self._model.model_name,
            provider_name=self._model.system,
            group=(await self.encode("any", _ANY_QUESTION)).group,
            status="in_progress",
            created_at=datetime.now(UTC),
            request_count=0,
        )
        with self._as_faults():
            try:
                job = await self._model.batch_status(known)
                if job.status != "ended":
                    return None
                results = await self._model.batch_results(job)
            except BatchJobError as error:
                failure = self._connection.explain(error)
                return Ended({}, failure if isinstance(failure, Fault) else Fault(failure.text))
            except errors.ModelNotFoundError:
                raise UnknownJob(
                    f"The service does not know the batch job {job_id}. "
                    "Use a key of the account that submitted it."
                ) from None
        answers = {result.custom_id: self._decode(result) for result in results}
        return Ended(answers, Fault("The batch job ended with no result for this request."))

    async def jobs_since(self, moment: float, size: int) -> list[str]:
        """The account's jobs, made after `moment`, that may be this model's and of this size."""
        found = []
        listing = _LISTINGS[self._connection.target.provider.wire]
        try:
            async for job in listing(self._model):
                if job.created < moment:
                    break
                if job.size in (0, size) and job.model in ("", self._model.model_name):
                    found.append(job.id)
        except Exception as error:
            cause = faults.quoted(str(error), self._connection.target)
            raise RetryableFault(f"The batch jobs cannot be listed: {cause}") from None
        return found

    def _request(self, request_id: str, question: Question) -> BatchRequest:
        return BatchRequest(
            custom_id=request_id,
            messages=to_messages(question, self._connection.target.options.detail),
            model_settings=self._connection.settings,
        )

    def _decode(self, result: BatchResult) -> Reply | Fault:
        try:
            request = self._request(result.custom_id, _ANY_QUESTION)
            answer = to_reply(self._model.batch_decode(result, request), self._connection.target)
        except Exception as error:
            answer = self._connection.explain(error)
        cost = answer.cost and answer.cost * BATCH_SHARE_OF_PRICE
        if isinstance(answer, Reply):
            return replace(answer, cost=cost)
        self._connection.gives_up_summaries(answer)
        answer.cost = cost
        return answer

    @contextmanager
    def _as_faults(self) -> Iterator[None]:
        try:
            yield
        except Fault:
            raise
        except Exception as error:
            answer = self._connection.explain(error)
            raise (answer if isinstance(answer, Fault) else Fault(answer.text)) from None


@dataclass(frozen=True)
class _Listed:
    """A size of 0 or an empty model is one that the service does not give."""

    id: str
    created: float
    size: int = 0
    model: str = ""


async def _openai_jobs(model: Any) -> AsyncIterator[_Listed]:
    async for job in model.client.batches.list():
        yield _Listed(job.id, job.created_at, job.request_counts.total if job.request_counts else 0)


async def _anthropic_jobs(model: Any) -> AsyncIterator[_Listed]:
    async for job in model.client.messages.batches.list():
        size = sum(job.request_counts.model_dump().values())
        yield _Listed(job.id, job.created_at.timestamp(), size)


async def _gemini_jobs(model: Any) -> AsyncIterator[_Listed]:
    jobs = [job async for job in await model.client.aio.batches.list()]
    for job in sorted(jobs, key=lambda job: job.create_time, reverse=True):
        name = (job.model or "").removeprefix("models/")
        yield _Listed(job.name, job.create_time.timestamp(), model=name)


# Each yields the newest job first.
_LISTINGS: dict[Wire, Callable[[Any], AsyncIterator[_Listed]]] = {
    Wire.RESPONSES: _openai_jobs,
    Wire.ANTHROPIC: _anthropic_jobs,
    Wire.GEMINI: _gemini_jobs,
}
