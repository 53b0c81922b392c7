"""One model at one address: the user's choice laid over the catalogue and the provider."""

import os
import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from geotell.media.picture import ImageLimits
from geotell.models.hosted.catalogue import CatalogueEntry, PriceList
from geotell.models.hosted.options import ModelOptions, merged, read_options, variable_name
from geotell.models.hosted.providers import Provider, Wire, split_name
from geotell.models.hosted.thinking import NOVA_UNCAPPED_TOKENS, nova_effort
from geotell.models.locator import ModelChoice, Price
from geotell.support.errors import InputError

# Claude shrinks a larger picture without saying so, and then counts boxes in its own pixels.
_CLAUDE_PATCH_SIDE = 28
_CLAUDE_BEFORE_4_7 = re.compile(r"claude-(?:3|(?:sonnet|haiku|opus)-4(?![-.][7-9](?!\d)))")
_CLAUDE_SIDE_AMONG_MANY = (20, 2000)

# Newer OpenAI models bill every patch of any picture, and refuse one with too many.
_OPENAI_PATCH_SIDE = 32
_OPENAI_PATCHES_AT_HIGH_DETAIL = 2500
_OPENAI_MOST_PATCHES = 30_000


def picture_limits(
    provider: Provider,
    model_id: str,
    options: ModelOptions,
    max_side: int | None,
    max_bytes: int | None,
) -> ImageLimits:
    """`max_side` and `max_bytes` are the user's or the catalogue's."""
    usual = provider.limits
    limits = replace(
        usual, max_side=max_side or usual.max_side, max_bytes=max_bytes or usual.max_bytes
    )
    if "claude-" in model_id and provider.wire is not Wire.RESPONSES:
        patches, a_side = (1568, 56) if _CLAUDE_BEFORE_4_7.search(model_id) else (4784, 92)
        return replace(
            limits,
            patch_side=_CLAUDE_PATCH_SIDE,
            max_patches=patches,
            max_patches_a_side=a_side,
            max_side_among_many=_CLAUDE_SIDE_AMONG_MANY,
        )
    if provider.wire is Wire.RESPONSES:
        is_sized = max_side or options.detail == "original"
        patches = _OPENAI_MOST_PATCHES if is_sized else _OPENAI_PATCHES_AT_HIGH_DETAIL
        return replace(limits, patch_side=_OPENAI_PATCH_SIDE, max_patches=patches)
    return limits


_DEFAULT_REGION = "us-east-1"
# An inference profile answers only in its own part of the world.
_PROFILE_REGIONS = {"eu": "eu-central-1", "apac": "ap-southeast-2", "jp": "ap-northeast-1"}
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SHORTEST_SECRET = 4
_SHORTEST_REAL_KEY = 8
# Services quote a rejected key with its middle starred out.
_STARRED_KEY = re.compile(r"[\w-]{0,40}\*{4,}[\w-]{0,40}")
# People paste an endpoint's whole address, and each SDK adds its own ending.
_SDK_ENDING = {
    Wire.RESPONSES: r"/responses$",
    Wire.CHAT: r"/chat/completions$",
    Wire.OPENROUTER: r"/chat/completions$",
    Wire.ANTHROPIC: r"/v1(/messages)?$",
    Wire.GEMINI: r"/v1(beta)?$",
    Wire.CONVERSE: r"/v1$",
}


@dataclass(frozen=True)
class Target:
    provider: Provider
    model_id: str
    base_url: str
    own_key_variable: str | None
    options: ModelOptions
    limits: ImageLimits
    prices: PriceList
    region: str | None
    image_tokens: int | None
    retirement_announced: bool

    @property
    def name(self) -> str:
        return f"{self.provider.name}:{self.model_id}"

    @property
    def price(self) -> Price | None:
        return self.prices.price(self.region)

    @property
    def most_output_tokens(self) -> int:
        is_uncapped = nova_effort(self.provider, self.model_id, self.options) == "high"
        return NOVA_UNCAPPED_TOKENS if is_uncapped else self.options.max_tokens

    @property
    def host(self) -> str:
        return urlsplit(self.base_url).netloc

    @property
    def key_variable(self) -> str:
        """The variable that holds the key, or that should."""
        usual = self.provider.key_variables
        return self.own_key_variable or next(filter(is_set, usual), usual[0])

    def key(self) -> str | None:
        """None where the server needs no key, or the SDK signs. Raises if one is missing."""
        if key := _value(self.key_variable):
            if not re.fullmatch(r"[!-~]+", key):
                raise InputError(
                    f"{self.key_variable} has a space or another character that no key has. "
                    "Copy the key again."
                )
            return key
        others = () if self.own_key_variable else self.provider.sdk_credential_variables
        if (self.provider.needs_key or self.own_key_variable) and not any(map(is_set, others)):
            variables = " or ".join((self.key_variable, *others[:2]))
            raise InputError(f"{self.name} needs a key. Set {variables}.")
        return None

    def without_keys(self, text: str) -> str:
        """For an error's words."""
        for secret in self._secrets():
            text = text.replace(secret, "[key]")
        return _STARRED_KEY.sub("[key]", text)

    def without_whole_keys(self, text: str) -> str:
        """For a model's words, in which a stand-in key such as `none` or `1234` is no key."""
        for secret in self._secrets():
            if len(secret) >= _SHORTEST_REAL_KEY or secret.startswith("sk-"):
                text = text.replace(secret, "[key]")
        return text

    def _secrets(self) -> list[str]:
        values = map(_value, (self.key_variable, *_SECRET_VARIABLES))
        return [secret for secret in values if len(secret) >= _SHORTEST_SECRET]


def resolve(choice: ModelChoice, entry: CatalogueEntry) -> Target:
    provider, model_id = split_name(choice.name)
    options = read_options(choice.name, provider, merged(entry.options, choice.options))
    try:
        key_variable = variable_name(choice.api_key_env) or entry.api_key_env
    except ValueError as error:
        raise InputError(f"{choice.name}: api_key_env: {error}.") from None
    region = aws_region(model_id, options.region) if provider.wire is Wire.CONVERSE else None
    largest = choice.max_side or entry.max_side, choice.max_bytes or entry.max_bytes
    return Target(
        provider,
        model_id,
        _base_url(choice.name, choice.base_url or entry.base_url, provider, region),
        key_variable,
        options,
        picture_limits(provider, model_id, options, *largest),
        PriceList(choice.price) if choice.price else entry.prices,
        region,
        entry.image_tokens,
        bool(entry.retires),
    )


def is_set(variable: str) -> bool:
    return bool(_value(variable))


def aws_region(model_id: str, chosen: str | None) -> str:
    usual = _PROFILE_REGIONS.get(model_id.partition(".")[0], _DEFAULT_REGION)
    return chosen or _value("AWS_REGION") or _value("AWS_DEFAULT_REGION") or usual


def _value(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def _base_url(name: str, chosen: str | None, provider: Provider, region: str | None) -> str:
    address = chosen or _value(provider.base_url_variable)
    if not address:
        if provider.base_url is None:
            raise InputError(
                f"{name} needs its server's address, as in --base-url http://localhost:8000/v1"
            )
        return provider.base_url.format(region=region)
    address = address.strip().rstrip("/")
    # The address is not quoted back, since it may hold a key.
    if re.search(r"[@?#]", address):
        raise InputError(
            f"{name}: the base URL cannot hold a password or a query. "
            f"Put the key in {provider.key_variables[0]}."
        )
    try:
        parts = urlsplit(address)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"\s", address):
        raise InputError(f"{name}: the base URL should look like http://localhost:8000/v1")
    if not parts.path and (provider.base_url is None or provider.base_url.endswith("/v1")):
        return f"{address}/v1"
    return re.sub(_SDK_ENDING[provider.wire], "", address)
