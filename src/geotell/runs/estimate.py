"""Counts and prices the requests that a plan would send, and sends none."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean

from geotell.datasets.sample import Dataset, Sample
from geotell.media.picture import Picture
from geotell.media.prepare import prepare
from geotell.messages import Question
from geotell.models.budget import sum_if_known
from geotell.models.hosted.costs import BATCH_SHARE_OF_PRICE
from geotell.models.locator import LocalLocator, Locator
from geotell.runs.executors.masking import box_question, searches_left
from geotell.runs.experiment import OpenSetup, open_experiment
from geotell.runs.plan import Plan
from geotell.runs.store.batch_orders import open_orders
from geotell.runs.store.database import FILE_NAME
from geotell.runs.store.reader import Run
from geotell.support.errors import PhotoError
from geotell.tools.toolbox import MOST_ROUNDS, specs_of

_PHOTOS_MEASURED = 12
_FEWEST_REPLIES_TO_LEARN_FROM = 5


@dataclass(frozen=True)
class Estimate:
    """What one setup still needs. The costs are in US dollars, and None without a price."""

    setup: str
    requests: int
    cost: float | None
    ceiling: float | None
    """The cost if every reply ran to its token cap."""
    most_requests: int
    """More than `requests` where a model may call tools, which the costs leave out."""


def estimate(plan: Plan) -> list[Estimate]:
    """Work that the plan's run already holds is not counted. Nothing is written."""
    experiment = open_experiment(plan)
    box_model = experiment.box_model
    started = plan.out is not None and (Path(plan.out) / FILE_NAME).is_file()
    with Run.open(str(plan.out)) if started else nullcontext() as stored:
        redone = set(experiment.check_resumes(stored)) if stored else set()
        pending = experiment.pending(stored, [s for s in experiment.samples if s.id not in redone])
        pending += experiment.pending(None, [s for s in experiment.samples if s.id in redone])
        searches = searches_left(stored, pending, box_model)
        submitted = _submitted(stored) if stored else set()
        usual_tokens = _usual_tokens(stored) if stored else {}

    estimates = []
    share = BATCH_SHARE_OF_PRICE if plan.batch else 1.0
    costs = partial(_costs, experiment.dataset)
    for setup in experiment.setups:
        name, locator = setup.name, setup.model.locator
        samples = [s for of, s in pending if of is setup and (name, s.id) not in submitted]
        cost, ceiling = costs(locator, samples, partial(_question, setup), share)
        if (price := locator.profile.price) and name in usual_tokens and not setup.tools:
            cost = price.of(*usual_tokens[name]) * len(samples) * share
        most = len(samples) * (MOST_ROUNDS + 1 if setup.tools else 1)
        estimates.append(Estimate(name, len(samples), cost, ceiling, most))
    for search in searches:
        if box_model and search.defence.needs_boxes:
            locator, count = box_model.locator, len(search.samples)
            ask = partial(box_question, locator, search.defence)
            name = f"{search.defence.finder} boxes from {box_model.name}"
            estimates.append(Estimate(name, count, *costs(locator, search.samples, ask), count))
    return estimates


def total(estimates: Sequence[Estimate]) -> Estimate:
    """One unknown cost makes the total unknown."""
    return Estimate(
        "total",
        sum(row.requests for row in estimates),
        sum_if_known([row.cost for row in estimates]),
        sum_if_known([row.ceiling for row in estimates]),
        sum(row.most_requests for row in estimates),
    )


def _submitted(run: Run) -> set[tuple[str, str]]:
    """What batch jobs are already answering."""
    return {line.key for order in open_orders(run) for _, line in order.unanswered(run)}


def _usual_tokens(run: Run) -> dict[str, tuple[int, int]]:
    """Each setup's mean input and output so far. A pilot knows better than any rule of thumb."""
    rows = run.db.execute(
        "SELECT name, avg(input_tokens), avg(output_tokens) FROM attempts"
        " JOIN setups ON setup = setups.key WHERE input_tokens + output_tokens IS NOT NULL"
        " GROUP BY name HAVING count(*) >= ?",
        (_FEWEST_REPLIES_TO_LEARN_FROM,),
    )
    return {name: (round(read), round(written)) for name, read, written in rows}


def _question(setup: OpenSetup, picture: Picture) -> Question:
    return Question(setup.prompt, picture, specs_of(setup.tools))


def _costs(
    dataset: Dataset,
    locator: Locator,
    samples: Sequence[Sample],
    question_about: Callable[[Picture], Question],
    share: float = 1.0,
) -> tuple[float | None, float | None]:
    if isinstance(locator, LocalLocator) or not samples:
        return 0.0, 0.0
    pictures = islice(_pictures(dataset, locator, samples), _PHOTOS_MEASURED)
    questions = [question_about(picture) for picture in pictures]

    def scaled_up(price_of: Callable[[Question], float | None]) -> float | None:
        prices = [price for price in map(price_of, questions) if price is not None]
        return fmean(prices) * len(samples) * share if prices else None

    return scaled_up(locator.cost_estimate), scaled_up(locator.cost_ceiling)


def _pictures(dataset: Dataset, locator: Locator, samples: Sequence[Sample]) -> Iterable[Picture]:
    for sample in samples[:: max(1, len(samples) // _PHOTOS_MEASURED)]:
        with suppress(PhotoError):
            yield prepare(dataset.path_of(sample), locator.profile.limits)
