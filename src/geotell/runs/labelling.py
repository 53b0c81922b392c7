"""Labels the reasoning in a run with the cue types, offline or by a judge model."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from geotell.cues import offline
from geotell.cues.judge import judge_prompt, read_judgement
from geotell.cues.text import reasoning_text
from geotell.messages import Question, Stop
from geotell.models.budget import Budget, require_price
from geotell.models.channel import Channel, Pace
from geotell.models.faults import Fault, FinalFault
from geotell.models.registry import Model
from geotell.runs.named_models import NamedModel, open_named
from geotell.runs.store.writer import RunWriter, writing
from geotell.support.errors import InputError
from geotell.support.event_loops import run_async
from geotell.support.progress import Progress, silent

JUDGE = "judge"
_TEXTS_AT_A_TIME = 500
_HAS_REASONING = (
    "FROM texts JOIN attempts ON attempt = attempts.key"
    " WHERE outcome IN ('answered', 'no_answer', 'truncated')"
)


@dataclass(frozen=True)
class Labelling:
    """How labelling ended."""

    classifier: str
    labelled: int
    unreadable: int = 0
    """Texts that the judge refused, or answered in a form that cannot be read."""
    missing: int = 0
    """Texts still to be judged. The same call again does them."""
    problem: str | None = None
    spent: float = 0.0


def label_cues(
    run_folder: Path | str,
    judge: Model | None = None,
    *,
    max_cost: float | None = None,
    base_url: str | None = None,
    catalogue: Path | None = None,
    concurrency: int = Pace.concurrency,
    rpm: float | None = None,
    progress: Progress = silent,
) -> Labelling:
    """The labels replace any earlier ones. A judge's replies are kept, and paid for once."""
    if judge is None:
        with writing(run_folder) as writer:
            return _label_offline(writer, progress)
    named = open_named(judge, Pace(concurrency, rpm), base_url, catalogue, progress)
    if not named.locator.profile.reads_prompt:
        raise InputError(f"{named.name} reads no prompt, so it cannot be the judge.")
    if max_cost is not None:
        require_price(named.locator)
    named.check()
    with writing(run_folder) as writer:
        budget = Budget(max_cost, writer.spent(JUDGE), partial(writer.pay, JUDGE))
        return run_async(_label_by_judge(writer, named, budget, progress))


def _keys(writer: RunWriter) -> list[int]:
    return [key for (key,) in writer.db.execute(f"SELECT attempt {_HAS_REASONING}")]


def _texts(writer: RunWriter, keys: list[int]) -> Iterator[tuple[int, str]]:
    for start in range(0, len(keys), _TEXTS_AT_A_TIME):
        for key, details in writer.details(keys[start : start + _TEXTS_AT_A_TIME]).items():
            yield key, reasoning_text(details.reply, details.reasoning)


def _label_offline(writer: RunWriter, progress: Progress) -> Labelling:
    writer.start_labelling(offline.NAME)
    keys = _keys(writer)
    texts = _texts(writer, keys)
    done = labelled = 0
    while batch := list(islice(texts, _TEXTS_AT_A_TIME)):
        labels = [(key, offline.classify(text)) for key, text in batch if text.strip()]
        writer.label(labels)
        done, labelled = done + len(batch), labelled + len(labels)
        progress("labelling cues", done, len(keys))
    return Labelling(offline.NAME, labelled)


async def _label_by_judge(
    writer: RunWriter, judge: NamedModel, budget: Budget, progress: Progress
) -> Labelling:
    classifier = f"judge {judge.name}"
    writer.start_labelling(classifier)
    channel = Channel(judge.locator, judge.pace, budget)
    keys = [key for key, text in _texts(writer, _keys(writer)) if text.strip()]
    labelled = unreadable = 0
    last_fault = None

    def keep(key: int, text: str, verdict: str) -> None:
        nonlocal labelled, unreadable
        evidence = read_judgement(verdict, text)
        if evidence is None:
            unreadable += 1
        else:
            writer.label([(key, evidence)])
            labelled += 1

    async def ask(item: tuple[int, str]) -> None:
        nonlocal last_fault
        key, text = item
        try:
            reply, _ = await channel.ask(Question(judge_prompt(text)))
        except FinalFault:
            raise
        except Fault as fault:
            last_fault = str(fault)
        else:
            verdict = "" if reply.stop is Stop.REFUSED else reply.text
            writer.set_note(JUDGE, _request_name(judge, text), verdict)
            keep(key, text, verdict)
        channel.on_change()

    # Kept replies first, so that a stop cannot hide labels that were already paid for.
    unasked = []
    for key, text in _texts(writer, keys):
        if (verdict := writer.note(JUDGE, _request_name(judge, text))) is None:
            unasked.append(key)
        else:
            keep(key, text, verdict)

    channel.on_change = lambda: progress(classifier, labelled + unreadable, len(keys), channel.note)
    try:
        await channel.each(_texts(writer, unasked), ask)
    finally:
        await channel.close()
    missing = len(keys) - labelled - unreadable
    problem = channel.stopped or last_fault
    return Labelling(classifier, labelled, unreadable, missing, problem, budget.spent)


def _request_name(judge: NamedModel, text: str) -> str:
    profile = judge.locator.profile
    request = [profile.name, profile.identity, asdict(judge_prompt(text))]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
