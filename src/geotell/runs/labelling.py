"""Labels the reasoning in a run with the cue types, offline or by a judge model."""

import hashlib
import json
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from geotell.cues import offline
from geotell.cues.judge import judge_prompt, read_judgement
from geotell.cues.types import Evidence
from geotell.messages import Question, Stop
from geotell.models.locator import Fault, FinalFault, LocalLocator
from geotell.models.rate_limiter import Budget, Pace, RateLimiter, require_price, sum_if_known
from geotell.models.registry import Model, NamedModel
from geotell.runs.store.reader import Run, as_path
from geotell.runs.store.writer import RunWriter, writing
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent
from geotell.support.workers import run_async

JUDGE = "judge"
_TEXTS_AT_A_TIME = 500

_log = logging.getLogger(__name__)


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


@dataclass(frozen=True)
class LabellingEstimate:
    """What labelling would ask of a judge. A cost of None is unknown."""

    classifier: str
    texts: int
    requests: int = 0
    """The texts that this judge has not seen yet."""
    cost: float | None = 0.0
    ceiling: float | None = 0.0
    """The cost if every reply ran to its token cap."""


def label_cues(
    run_folder: Path | str,
    judge: Model | None = None,
    *,
    max_cost: float | None = None,
    base_url: str | None = None,
    catalogue: Path | str | None = None,
    concurrency: int = Pace.concurrency,
    rpm: float | None = None,
    progress: Progress = silent,
    setups: Iterable[str] | str = (),
) -> Labelling:
    """Label a run's reasoning with the cue types, in place of any earlier labels.

    A judge's replies are kept, and paid for once. `setups` keeps to those rows of the table.
    """
    if judge is None:
        with writing(run_folder) as writer:
            writer.choose(setups)
            return _label_offline(writer, progress)
    named = _open_judge(judge, Pace(concurrency, rpm), base_url, catalogue, progress)
    if max_cost is not None:
        if not (isinstance(max_cost, int | float) and max_cost >= 0):
            raise InputError(f"--max-cost must be 0 or more, not {max_cost}.")
        require_price(named.locator)
    named.check()
    with writing(run_folder) as writer:
        writer.choose(setups)
        if price := named.locator.profile.price:
            writer.price_earlier(JUDGE, named.name, (), price)
        budget = Budget(max_cost, writer.spent(JUDGE), partial(writer.pay, JUDGE))
        return run_async(_label_by_judge(writer, named, budget, progress))


def estimate_labelling(
    run_folder: Path | str,
    judge: Model | None = None,
    *,
    base_url: str | None = None,
    catalogue: Path | str | None = None,
    setups: Iterable[str] | str = (),
) -> LabellingEstimate:
    """Estimate the requests and cost of `label_cues`, with no key and no change to the run."""
    with Run.open(run_folder, setups=setups) as run:
        if judge is None:
            return LabellingEstimate(offline.NAME, sum(1 for _ in run.reasonings()))
        named = _open_judge(judge, Pace(), base_url, catalogue, silent)
        hosted = None if isinstance(named.locator, LocalLocator) else named.locator
        seen = run.artifact_names(JUDGE)
        texts, costs, ceilings = 0, [], []
        for _, _, text in run.reasonings():
            texts += 1
            if (name := _request_name(named, text)) not in seen:
                seen.add(name)
                question = Question(judge_prompt(text))
                costs.append(hosted.cost_estimate(question) if hosted else 0.0)
                ceilings.append(hosted.cost_ceiling(question) if hosted else 0.0)
    cost, ceiling = sum_if_known(costs), sum_if_known(ceilings)
    return LabellingEstimate(f"{JUDGE} {named.name}", texts, len(costs), cost, ceiling)


def _open_judge(
    judge: Model, pace: Pace, base_url: str | None, catalogue: Path | str | None, progress: Progress
) -> NamedModel:
    named = NamedModel(judge, pace, base_url, as_path(catalogue) if catalogue else None, progress)
    if not named.locator.profile.reads_prompt:
        raise InputError(f"{named.name} reads no prompt, so it cannot be the judge.")
    return named


def _store(
    writer: RunWriter, classifier: str, labels: Sequence[tuple[int, Sequence[Evidence]]]
) -> None:
    """Store labels. The first ones from a new classifier remove all of the earlier one's."""
    if (earlier := writer.cue_classifier) != classifier:
        writer.start_labelling(classifier)
        if earlier:
            _log.info("The labels of %s replace those of %s in the whole run.", classifier, earlier)
    writer.label(labels)


def _label_offline(writer: RunWriter, progress: Progress) -> Labelling:
    texts, total, labelled = writer.reasonings(), writer.count_replies(), 0
    while batch := list(islice(texts, _TEXTS_AT_A_TIME)):
        _store(writer, offline.NAME, [(key, offline.classify(text)) for key, _, text in batch])
        labelled += len(batch)
        progress("labelling cues", labelled, total)
    if 0 < labelled < total:
        progress("labelling cues", total, total)
    return Labelling(offline.NAME, labelled)


async def _label_by_judge(
    writer: RunWriter, judge: NamedModel, budget: Budget, progress: Progress
) -> Labelling:
    classifier = f"{JUDGE} {judge.name}"
    labelled = unreadable = 0
    last_fault = None
    # Attempts with the same words share one request.
    unasked: dict[str, list[int]] = {}

    def keep(keys: Sequence[int], text: str, verdict: str) -> None:
        nonlocal labelled, unreadable
        if (evidence := read_judgement(verdict, text)) is None:
            unreadable += len(keys)
        else:
            _store(writer, classifier, [(key, evidence) for key in keys])
            labelled += len(keys)

    async def ask(limiter: RateLimiter, request: tuple[str, str]) -> None:
        nonlocal last_fault
        name, text = request
        try:
            reply, _ = await limiter.ask(Question(judge_prompt(text)))
        except FinalFault:
            raise
        except Fault as fault:
            last_fault = str(fault)
        else:
            verdict = "" if reply.stop is Stop.REFUSED else reply.text
            writer.set_artifact(JUDGE, name, verdict)
            if reply.cost is None:
                writer.pay_later(JUDGE, judge.name, reply)
            keep(unasked[name], text, verdict)

    # Kept replies first, so that a stop cannot hide labels that were already paid for.
    for key, _, text in writer.reasonings():
        if (verdict := writer.artifact(JUDGE, name := _request_name(judge, text))) is None:
            unasked.setdefault(name, []).append(key)
        else:
            keep([key], text, verdict)
    total = labelled + unreadable + sum(map(len, unasked.values()))

    def report(_: int, note: str) -> None:
        progress(classifier, labelled + unreadable, total, note)

    names = {keys[0]: name for name, keys in unasked.items()}
    requests = ((names[key], text) for key, _, text in writer.reasonings() if key in names)
    limiter = RateLimiter(judge.locator, judge.pace, budget, report)
    problem = await limiter.each(requests, ask) or last_fault
    missing = total - labelled - unreadable
    return Labelling(classifier, labelled, unreadable, missing, problem, budget.spent)


def _request_name(judge: NamedModel, text: str) -> str:
    """Hash a request. Stored replies are found by this, so changing it means paying again."""
    profile, prompt = judge.locator.profile, judge_prompt(text)
    words = {"name": prompt.name, "user": prompt.user, "system": prompt.system}
    request = [profile.name, profile.identity, words]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
