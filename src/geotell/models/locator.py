"""What every locator offers, and how a user names one."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from geotell.geo.gazetteer import City
from geotell.geo.names import find_country
from geotell.geo.point import Point
from geotell.media.picture import ImageLimits
from geotell.messages import Question, Reply
from geotell.support.errors import GeotellError


class Fault(GeotellError):
    """One request failed, and sending it again now would not help."""

    cost: float | None = None
    """What the service charged for the failure, if it said."""


class RetryableFault(Fault):
    """A rate limit, overload, time-out or cut stream: worth another try after a wait."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FinalFault(Fault):
    """No request to this model can succeed until the user acts, as the message tells them."""


_PROVIDER = re.compile(
    r"^(openai-compatible|openai|anthropic|google|bedrock|dashscope|ark|openrouter|ollama|hf|clip):"
)
_BEDROCK_PROFILE = re.compile(r"^(us|us-gov|eu|apac|au|ca|jp|global)\.(?=[a-z0-9]+\.)")
_ALIAS = re.compile(r"([-:]latest|@main|:(free|nitro|floor)|\.gguf)$")
_SNAPSHOT = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d\d-\d\d|\d\d-20\d\d|\d{8}|\d{6}|\d{4}|0\d\d)$")
_ARK_ENDPOINT = "ep-"


def same_model(asked: str, served: str | None) -> bool:
    """An alias and its dated snapshot are one model; two different snapshots are not.

    `asked` may start with its provider. A service that names no model contradicts nothing.
    """
    wanted, given = _plain(asked), _plain(served or "")
    if not given or wanted.startswith(_ARK_ENDPOINT):
        return True
    return wanted in (given, _SNAPSHOT.sub("", given)) or _SNAPSHOT.sub("", wanted) == given


def _plain(name: str) -> str:
    name = _PROVIDER.sub("", name.strip().lower()).rpartition("/")[2]
    return _ALIAS.sub("", _BEDROCK_PROFILE.sub("", name))


def reply_naming(place: City | Point) -> Reply:
    """JSON as the prompts ask for it, so that one parser reads every locator."""
    point = place.position if isinstance(place, City) else place
    answer: dict[str, object] = {"latitude": point.lat, "longitude": point.lon}
    if isinstance(place, City):
        country = find_country(place.country)
        answer |= {"city": place.name, "country": country.name if country else place.country}
    return Reply(json.dumps(answer, ensure_ascii=False), cost=0.0)


@dataclass(frozen=True, slots=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class ModelChoice:
    """A model as the user named it, with whatever they set for it."""

    name: str
    label: str | None = None
    """The name in the table, for one model that is run in two ways."""
    base_url: str | None = None
    api_key_env: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    price: Price | None = None
    max_side: int | None = None
    max_bytes: int | None = None
    concurrency: int | None = None
    rpm: float | None = None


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
    """Answers in this process. It can be pickled, and loads its weights on first use."""

    @property
    def profile(self) -> Profile: ...

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]: ...


@runtime_checkable
class HostedLocator(Protocol):
    """Answers over HTTP, with one request a call. `models.channel` does the retrying."""

    @property
    def profile(self) -> Profile: ...

    def check(self) -> None:
        """Raises `InputError` if a key or an address is missing. Sends nothing."""
        ...

    async def ask(self, question: Question) -> Reply:
        """Raises a `Fault`. A moderation error is no fault: it is a reply that was refused."""
        ...

    def cost_ceiling(self, question: Question) -> float | None:
        """The most that the question can cost, or None without a price."""
        ...

    def cost_estimate(self, question: Question) -> float | None:
        """What the question is likely to cost, or None without a price."""
        ...

    async def close(self) -> None: ...


Locator = LocalLocator | HostedLocator
