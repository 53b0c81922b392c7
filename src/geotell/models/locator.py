"""The interface of a locator, its faults, and how a user names a model."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Protocol, runtime_checkable

from pydantic import AfterValidator, NonNegativeFloat, PositiveFloat, PositiveInt

from geotell.geo.gazetteer import City
from geotell.geo.names import country_name
from geotell.geo.point import Point
from geotell.media.picture import ImageLimits
from geotell.messages import Question, Reply
from geotell.support.checking import checked
from geotell.support.errors import GeotellError

_VENDORS = ("openai", "anthropic", "google", "bedrock", "dashscope", "ark", "openrouter")
_PROVIDER = re.compile(rf"^({'|'.join(_VENDORS)}|openai-compatible|ollama|hf|clip):")
_BEDROCK_AFFIXES = re.compile(r"^([a-z-]+\.)?(anthropic|amazon|meta|mistral)\.|-v1:0$")
_VARIANT = re.compile(r"(@main|:(free|nitro|floor|online|thinking|exacto)|\.gguf)$")
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d\d-\d\d|\d\d-20\d\d|\d{8}|\d{6}|\d{4}|0\d\d)$")
_ALIASES = {"gpt-5.6": "gpt-5.6-sol"}
# Ark's endpoints and OpenRouter's router stand for whichever model is behind them.
_ROUTERS = re.compile(r"ep-.*|auto")


class Fault(GeotellError):
    """One request failed, and sending it again now would not help."""

    cost: float | None = None
    """What the service charged for the failure, if it said."""
    body: bytes | None = None
    """The HTTP 200 response that could not be used, with any key taken out."""


class RetryableFault(Fault):
    """A rate limit, overload, time-out or cut stream: worth another try after a wait."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FinalFault(Fault):
    """No request to this model can succeed until the user acts, as the message tells them."""


class OtherModel(FinalFault):
    """Another model answered than the one that was asked. Its reply is kept, and never scored."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        self._reply, self.cost, self.body = reply, reply.cost, reply.body

    @property
    def reply(self) -> Reply:
        return replace(self._reply, cost=self.cost)


def same_model(asked: str, served: str | None) -> bool:
    """Tell whether two ids name one model. `asked` may start with its provider.

    An alias and its dated snapshot are one model, and two different snapshots are not. A service
    that names no model contradicts nothing.
    """
    wanted, given = _plain(asked), _plain(served or "")
    if not given or _ROUTERS.fullmatch(wanted):
        return True
    if wanted.endswith("latest") and not re.search(r"\d", wanted):
        # It follows a family, as gemini-flash-latest does.
        return _parts(wanted)[0] == _parts(given)[0]
    undated, given_undated = _SNAPSHOT.sub("", wanted), _SNAPSHOT.sub("", given)
    pairs = (wanted, given), (wanted, given_undated), (undated, given)
    return any(_parts(one) == _parts(other) for one, other in pairs)


def is_another_model(asked: str, served: str | None) -> bool:
    """Tell whether a vendor answered with another model. One's own server may use any name."""
    return asked.partition(":")[0] in _VENDORS and not same_model(asked, served)


def _plain(name: str) -> str:
    name = _PROVIDER.sub("", name.strip().lower()).rpartition("/")[2]
    name = _VARIANT.sub("", _BEDROCK_AFFIXES.sub("", name))
    return _ALIASES.get(name, name)


def _parts(name: str) -> tuple[set[str], list[str]]:
    """Split an id into words and version numbers, since gateways put them in another order."""
    words = set(re.findall("[a-z]+", name)) - {"latest", "preview", "exp"}
    return words, re.findall("[0-9]+", re.sub(r"(?<=\d)[-.]0\b", "", name))


def reply_naming(place: City | Point) -> Reply:
    """Answer in the JSON that the prompts ask for, so that one parser reads every locator."""
    point = place.position if isinstance(place, City) else place
    answer: dict[str, object] = {"latitude": point.lat, "longitude": point.lon}
    if isinstance(place, City):
        answer |= {"city": place.name, "country": country_name(place.country)}
    return Reply(json.dumps(answer, ensure_ascii=False), cost=0.0)


@checked
class Price:
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat

    def __str__(self) -> str:
        return f"{self.input:g} / {self.output:g}"

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


def _variable_name(text: str | None) -> str | None:
    """Tidy a variable's name. What may be a key is a `ValueError`, so no message quotes it."""
    name = (text or "").strip().removeprefix("$")
    if name and name not in os.environ and not re.fullmatch(r"[A-Z_][A-Z_0-9]*", name):
        raise ValueError("give the name of a variable, such as MY_API_KEY, and not the key itself")
    return name or None


KeyVariable = Annotated[str | None, AfterValidator(_variable_name)]


@checked
class ModelChoice:
    """A model as the user named it, with whatever they set for it."""

    name: str
    label: str | None = None
    """The name in the table, for one model that is run in two ways."""
    base_url: str | None = None
    api_key_env: KeyVariable = None
    options: Mapping[str, Any] = field(default_factory=dict)
    price: Price | None = None
    max_side: PositiveInt | None = None
    max_bytes: PositiveInt | None = None
    concurrency: PositiveInt | None = None
    rpm: PositiveFloat | None = None


@dataclass(frozen=True)
class Profile:
    """What the rest of geotell needs to know about a locator. Making one loads no model."""

    name: str
    identity: Mapping[str, Any] = field(default_factory=dict)
    """Every setting that can change an answer, as JSON values. Stored in runs, so no keys."""
    limits: ImageLimits = field(default_factory=ImageLimits)
    destination: str | None = None
    """The host that pictures are sent to, or None if they stay in this process."""
    price: Price | None = None
    reads_prompt: bool = True
    sees_picture: bool = True
    box_format: str | None = None
    sees_several: bool = True
    """Whether it takes more than one picture in a question."""
    uses_seed: bool = False
    """Whether a question's seed can change its answer. A baseline's always counts."""


@runtime_checkable
class LocalLocator(Protocol):
    """A locator that runs in this process. It can be pickled, and loads weights on first use."""

    @property
    def profile(self) -> Profile: ...

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]: ...


@runtime_checkable
class HostedLocator(Protocol):
    """A locator behind HTTP, which sends one request a call. A `RateLimiter` does the retrying."""

    @property
    def profile(self) -> Profile: ...

    def check(self) -> None:
        """Raise `InputError` if a key or an address is missing. Sends nothing."""

    async def ask(self, question: Question) -> Reply:
        """Return the reply, or raise a `Fault`. A moderation error is a refused reply."""

    def cost_ceiling(self, question: Question) -> float | None:
        """Return the most that the question can cost, or None without a price."""

    def cost_estimate(self, question: Question) -> float | None:
        """Return what the question is likely to cost, or None without a price."""

    async def close(self) -> None: ...


Locator = LocalLocator | HostedLocator
