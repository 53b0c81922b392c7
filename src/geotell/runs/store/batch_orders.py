"""The run's record of each batch job, kept from just before it is submitted until it is stored."""

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from pydantic import TypeAdapter

from geotell.replies.outcome import Outcome
from geotell.runs.store.reader import Run
from geotell.runs.store.records import SentMedia
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import InputError

_KIND = "batch"


@dataclass(frozen=True)
class OrderLine:
    """One request of a job."""

    setup: str
    sample_id: str
    shown: SentMedia
    ceiling: float
    repeat: int = 0
    messages: Sequence[Mapping[str, Any]] = ()
    """The transcript so far. Format 1 kept none."""

    @property
    def key(self) -> tuple[str, str, int]:
        return self.setup, self.sample_id, self.repeat


@dataclass(frozen=True)
class Order:
    model: str
    lines: Sequence[OrderLine] = ()
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    """Starts the id of each request, by which a job is recognised when its own id was lost."""
    placed: float = field(default_factory=time.time)
    job_id: str | None = None
    paid: bool = False
    input_file: str | None = None
    """The service's name for the upload, which holds the photos."""
    missing: Sequence[int] = ()
    """The lines that its results lacked when they were fetched. Each was paid at its ceiling."""

    @property
    def ceiling(self) -> float:
        return sum(line.ceiling for line in self.lines)

    def request_id(self, index: int) -> str:
        return f"{self.token}-{index}"

    def unanswered(self, run: Run) -> Iterator[tuple[int, OrderLine]]:
        """The numbered lines whose photo the run still uses, and that have no result yet."""
        asked = {(line.setup, line.repeat) for line in self.lines}
        outcomes, digests = {pair: run.outcomes(*pair) for pair in asked}, run.photo_digests()
        for index, line in enumerate(self.lines):
            outcome = outcomes[line.setup, line.repeat].get(line.sample_id, Outcome.ERROR)
            if outcome == Outcome.ERROR and digests.get(line.sample_id) == line.shown.stamp.digest:
                yield index, line

    def keep(self, writer: RunWriter) -> None:
        writer.set_artifact(_KIND, self.token, asdict(self))

    def drop(self, writer: RunWriter) -> None:
        writer.set_artifact(_KIND, self.token, None)


_ORDER = TypeAdapter(Order)


def open_orders(run: Run) -> list[Order]:
    tokens = sorted(run.artifact_names(_KIND))
    return [_ORDER.validate_python(run.artifact(_KIND, token)) for token in tokens]


def being_answered(run: Run) -> set[tuple[str, str, int]]:
    """Return the setup, sample id and repeat of each attempt that a job is already making."""
    return {line.key for order in open_orders(run) for _, line in order.unanswered(run)}


def refuse_to_pay_twice(run: Run, models: Sequence[str]) -> None:
    """Refuse a command without --batch that would ask what a job is already answering."""
    for order in open_orders(run):
        if order.model in models and (order.missing or not order.paid):
            raise InputError(
                f"{run.folder} has a batch job of {order.model} that is not collected yet. "
                "Add --batch to collect it."
            )
