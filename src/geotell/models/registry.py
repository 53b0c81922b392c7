"""Turns a model's name, a baseline's name or a user's own object into a locator."""

import inspect
import json
import logging
import random
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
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
from geotell.support.errors import InputError
from geotell.support.event_loops import run_async
from geotell.support.progress import Progress, silent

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

    @property
    def profile(self) -> Profile:
        return Profile(
            str(getattr(self.custom, "name", type(self.custom).__name__)),
            identity=dict(getattr(self.custom, "settings", {})),
            sees_several=not hasattr(self.custom, "locate"),
        )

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


def open_locator(
    model: Model, *, catalogue: Path | None = None, progress: Progress = silent
) -> Locator:
    """Make the locator for a name or an object. This loads no weights and sends nothing."""
    if isinstance(model, str):
        model = ModelChoice(model)
    if isinstance(model, ModelChoice):
        return _open_named(model, catalogue, progress)
    if isinstance(model, LocalLocator | HostedLocator):
        return model
    if isinstance(model, CustomLocator | MessageLocator):
        return _AdaptedLocator(model)
    raise InputError(f"{model!r} is neither a model's name nor an object with a locate method.")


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
    hosted = {
        index: model
        for index, model in enumerate(ModelChoice(m) if isinstance(m, str) else m for m in models)
        if base_url and isinstance(model, ModelChoice) and is_hosted(model) and not model.base_url
    }
    if not hosted:
        return list(models)
    listed = load_catalogue(catalogue)
    accounts = {
        index: (split_name(m.name)[0].name, m.api_key_env or listed.entry(m.name).api_key_env)
        for index, m in hosted.items()
    }
    meant = set(accounts.values())
    if len(meant) > 1:
        meant = {accounts[i] for i, m in hosted.items() if not listed.entry(m.name).base_url}
        for provider in _SELF_HOSTED:
            meant = {account for account in meant if account[0] == provider} or meant
        if len(meant) != 1:
            variables = dict.fromkeys(
                split_name(m.name)[0].base_url_variable for m in hosted.values()
            )
            raise InputError(
                "These models have different keys, which --base-url would send to one server. "
                f"Give each its own address: set {', '.join(variables)}, or its base_url in a "
                "run file or catalogue."
            )
        others = [model.name for index, model in hosted.items() if accounts[index] not in meant]
        _log.warning(
            "--base-url is not used for %s, so that no key goes to another provider's server.",
            ", ".join(others),
        )
    return [
        replace(hosted[index], base_url=base_url) if accounts.get(index) in meant else model
        for index, model in enumerate(models)
    ]


def writes_text(choice: ModelChoice) -> bool:
    return is_hosted(choice) or choice.name.startswith("hf:")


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
        from geotell.models.local.contrastive import ContrastiveLocator, HeadLocator
        from geotell.models.local.trained import read_record

        if kind == "clip" and (record := read_record(rest)):
            return HeadLocator(rest, record, choice.name)
        repo = rest if kind == "clip" else LARGE_LOCAL_REPO if rest else DEFAULT_LOCAL_REPO
        return ContrastiveLocator(repo, choice.name, progress)
    if kind == "hf":
        from geotell.models.local.generative import GenerativeLocator

        return GenerativeLocator(rest, choice.options, choice.max_side)
    if kind == "baseline":
        return _open_baseline(choice.name)
    return HostedModel(choice, load_catalogue(catalogue))


def _open_baseline(name: str) -> LocalLocator:
    blind = partial(Profile, name, reads_prompt=False, sees_picture=False)
    if name == "baseline:constant":
        return _Baseline(blind(asdict(_CONSTANT_GUESS)), [_CONSTANT_GUESS])
    if name == "baseline:random-city":
        largest = cities(min_population=100_000)[:_CITIES_DRAWN_FROM]
        return _Baseline(blind({"cities": _CITIES_DRAWN_FROM}), largest)
    raise InputError(f"There is no '{name}'. Choose baseline:constant or baseline:random-city.")
