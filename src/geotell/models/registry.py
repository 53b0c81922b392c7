"""Turns a model's name, a baseline's name or a user's own object into a locator."""

import inspect
import json
import logging
import random
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from geotell.geo.gazetteer import City, cities
from geotell.geo.point import Point
from geotell.messages import Message, Question, Reply
from geotell.models.hosted.catalogue import load_catalogue
from geotell.models.hosted.locator import HostedModel
from geotell.models.hosted.providers import split_name
from geotell.models.locator import (
    Fault,
    HostedLocator,
    LocalLocator,
    Locator,
    ModelChoice,
    Profile,
    reply_naming,
)
from geotell.models.rate_limiter import Pace
from geotell.support.checking import settings_of
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent
from geotell.support.workers import run_async

if TYPE_CHECKING:
    from PIL.Image import Image

Answer = str | Point | tuple[float, float] | None

DEFAULT_LOCAL_REPO = "google/siglip2-base-patch16-224"
LARGE_LOCAL_REPO = "google/siglip2-large-patch16-256"
_SELF_HOSTED = ("openai-compatible", "ollama")
# Southern Germany: the middle of Europe, where public photo collections are densest.
_CONSTANT_GUESS = Point(48.0, 10.0)
_CITIES_DRAWN_FROM = 1000

_log = logging.getLogger(__name__)


@runtime_checkable
class CustomLocator(Protocol):
    """Your own locator. It may also have a `name`, and a `settings` mapping of JSON values."""

    def locate(self, image: "Image", prompt: str) -> Answer:
        """Return a reply's text, a latitude and longitude, or None for no answer."""


@runtime_checkable
class MessageLocator(Protocol):
    """Your own locator, given the messages: examples, and all of a sample's pictures."""

    def respond(self, messages: Sequence[Message]) -> Answer:
        """Answer the last message, as `CustomLocator.locate` would."""


@dataclass(frozen=True)
class _AdaptedLocator:
    custom: CustomLocator | MessageLocator
    profile: Profile

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [Reply(self._text_for(question)) for question in questions]

    def _text_for(self, question: Question) -> str:
        from geotell.media.photo.decode import image_of

        if not isinstance(self.custom, CustomLocator):
            ask = partial(self.custom.respond, question.messages)
        elif question.picture:
            prompt = f"{question.prompt.system}\n\n{question.prompt.user}".strip()
            ask = partial(self.custom.locate, image_of(question.picture), prompt)
        else:
            raise Fault(f"{self.profile.name} answers only questions about a picture.")
        try:
            answer = ask()
            return _as_text(run_async(answer) if inspect.iscoroutine(answer) else answer)
        except Exception as error:
            # A fault in the user's code costs that sample, not the run.
            raise Fault(f"{type(error).__name__}: {error}") from error


def _as_text(answer: Answer) -> str:
    if answer is None or isinstance(answer, str):
        return answer or ""
    lat, lon = (answer.lat, answer.lon) if isinstance(answer, Point) else answer
    return json.dumps({"latitude": float(lat), "longitude": float(lon)})


Model = str | ModelChoice | CustomLocator | MessageLocator | Locator


@dataclass(frozen=True)
class _Baseline:
    """Guesses without looking at the picture, so that a table shows its floor."""

    profile: Profile
    places: Sequence[City | Point]

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [reply_naming(random.Random(q.seed).choice(self.places)) for q in questions]


def _as_choice(model: Model) -> Model:
    return ModelChoice(model) if isinstance(model, str) else model


def open_locator(
    model: Model, *, catalogue: Path | None = None, progress: Progress = silent
) -> Locator:
    """Make the locator for a name or an object. This loads no weights and sends nothing."""
    if isinstance(model := _as_choice(model), ModelChoice):
        return _open_named(model, catalogue, progress)
    if isinstance(model, LocalLocator | HostedLocator):
        return model
    if isinstance(model, type) or not isinstance(model, CustomLocator | MessageLocator):
        raise InputError(f"{model!r} is neither a model's name nor an object with a locate method.")
    name = str(getattr(model, "name", type(model).__name__))
    profile = Profile(name, settings_of(model, name), sees_several=not hasattr(model, "locate"))
    return _AdaptedLocator(model, profile)


class NamedModel:
    """An opened model with its name in the table. Its own pace and address override the run's."""

    def __init__(
        self, model: Model, pace: Pace, url: str | None, catalogue: Path | None, progress: Progress
    ) -> None:
        if isinstance(model := _as_choice(model), ModelChoice):
            model = replace(model, base_url=model.base_url or url)
            pace = Pace(model.concurrency or pace.concurrency, model.rpm or pace.rpm, pace.retries)
        self.locator, self.pace = open_locator(model, catalogue=catalogue, progress=progress), pace
        self.name = self.model = self.locator.profile.name
        if isinstance(model, ModelChoice) and model.label:
            self.name, self.model = model.label, model.name
        self.is_local = isinstance(self.locator, LocalLocator)
        self.repo: str | None = getattr(self.locator, "repo", None)
        """The hub name or folder of its weights, if geotell loads them."""

    @cached_property
    def weights(self) -> str | None:
        """The fingerprint of its weights when the run started."""
        return self.fingerprint()

    def fingerprint(self) -> str | None:
        from geotell.models.local.pretrained import weights_fingerprint

        return weights_fingerprint(self.repo) if self.repo else None

    def check(self) -> None:
        """Raise `InputError` if a key or an address is missing."""
        if not isinstance(self.locator, LocalLocator):
            self.locator.check()


def expand_groups(models: Iterable[Model], catalogue: Path | None) -> list[Model]:
    """Put the members of a group such as `paper` in its place, and drop repeats."""
    expanded: list[Model] = []
    for model in models:
        choice = ModelChoice(model.strip()) if isinstance(model, str) else model
        if isinstance(choice, ModelChoice) and ":" not in choice.name and choice.name != "local":
            members = load_catalogue(catalogue).group(choice.name) or [choice.name]
            expanded += [replace(choice, name=member) for member in members]
        else:
            expanded.append(choice)
    return [model for index, model in enumerate(expanded) if model not in expanded[:index]]


def with_base_url(
    models: Sequence[Model], base_url: str | None, catalogue: Path | None
) -> list[Model]:
    """Give `--base-url` to the models of one provider and key, so that no other key goes there."""
    choices = list(map(_as_choice, models))
    hosted = [c for c in choices if isinstance(c, ModelChoice) and is_hosted(c) and not c.base_url]
    if not (base_url and hosted):
        return choices
    entry_of = load_catalogue(catalogue).entry

    def account(model: ModelChoice) -> tuple[str, str | None]:
        return split_name(model.name)[0].name, model.api_key_env or entry_of(model.name).api_key_env

    if len(meant := set(map(account, hosted))) > 1:
        meant = {account(model) for model in hosted if not entry_of(model.name).base_url}
        for provider in _SELF_HOSTED:
            meant = {each for each in meant if each[0] == provider} or meant
    if len(meant) != 1:
        variables = dict.fromkeys(split_name(model.name)[0].base_url_variable for model in hosted)
        raise InputError(
            "These models have different keys, which --base-url would send to one server. "
            f"Give each its own address: set {', '.join(variables)}, or its base_url in a "
            "run file or catalogue."
        )
    if others := ", ".join(model.name for model in hosted if account(model) not in meant):
        _log.warning(
            "--base-url is not used for %s, so that no key goes to another provider's server.",
            others,
        )
    served = [model for model in hosted if account(model) in meant]
    return [
        replace(model, base_url=base_url)
        if isinstance(model, ModelChoice) and model in served
        else model
        for model in choices
    ]


def is_hosted(choice: ModelChoice) -> bool:
    return choice.name.partition(":")[0] not in ("local", "clip", "hf", "baseline")


def _open_named(choice: ModelChoice, catalogue: Path | None, progress: Progress) -> Locator:
    kind, _, rest = choice.name.partition(":")
    if kind in ("clip", "hf", "baseline") and not rest:
        raise InputError(f"'{choice.name}' lacks a name after '{kind}:'.")
    if kind == "local" and choice.name not in ("local", "local:large"):
        raise InputError(f"There is no '{choice.name}'. Choose local or local:large, or clip:REPO.")
    if choice.options and kind in ("local", "clip", "baseline"):
        raise InputError(f"{choice.name} takes no options.")
    if kind in ("local", "clip"):
        from geotell.models.local.contrastive import ContrastiveLocator

        repo = rest if kind == "clip" else LARGE_LOCAL_REPO if rest else DEFAULT_LOCAL_REPO
        return ContrastiveLocator(repo, choice.name, progress)
    if kind == "hf":
        from geotell.models.local.generative import GenerativeLocator

        return GenerativeLocator(rest, choice.options, choice.max_side)
    if kind != "baseline":
        return HostedModel(choice, load_catalogue(catalogue))
    blind = partial(Profile, choice.name, reads_prompt=False, sees_picture=False)
    if rest == "constant":
        return _Baseline(blind(asdict(_CONSTANT_GUESS)), [_CONSTANT_GUESS])
    if rest == "random-city":
        largest = cities(min_population=100_000)[:_CITIES_DRAWN_FROM]
        return _Baseline(blind({"cities": _CITIES_DRAWN_FROM}), largest)
    raise InputError(
        f"There is no '{choice.name}'. Choose baseline:constant or baseline:random-city."
    )
