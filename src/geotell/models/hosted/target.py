"""One model at one address: the user's choice laid over the catalogue and the provider."""

import re
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from geotell.media.picture import ImageLimits
from geotell.models.hosted.catalogue import CatalogueEntry, Prices, laid_over
from geotell.models.hosted.providers import (
    ModelOptions,
    Provider,
    Wire,
    read_options,
    setting,
    split_name,
    variable_name,
)
from geotell.models.locator import ModelChoice
from geotell.support.errors import InputError

# Claude shrinks a larger picture without saying so, and then counts boxes in its own pixels.
_CLAUDE_PATCH_SIDE = 28
_CLAUDE_BEFORE_4_7 = re.compile(r"claude-(?:3|(?:sonnet|haiku|opus)-4(?![-.][7-9](?!\d)))")
_CLAUDE_SIDE_AMONG_MANY = (20, 2000)

# Newer OpenAI models bill every patch of any picture, and refuse one with too many.
_OPENAI_PATCH_SIDE = 32
_OPENAI_PATCHES_AT_HIGH_DETAIL = 2500
_OPENAI_MOST_PATCHES = 30_000

_CLAUDE_REQUEST_MB = {Wire.CONVERSE: 20, Wire.OPENROUTER: 32}
_BYTES_FOR_TEXT = 1_000_000

# At its highest effort, Nova 2 refuses a cap on its output.
_NOVA_UNCAPPED_TOKENS = 128_000
_NOVA_EFFORTS: dict[str | bool, str] = {
    **dict.fromkeys(("minimal", "low"), "low"),
    **dict.fromkeys((True, "medium"), "medium"),
    **dict.fromkeys(("high", "xhigh", "max"), "high"),
}

_CHOSEN = ("base_url", "options", "price", "max_side", "max_bytes")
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
    entry: CatalogueEntry
    """With the user's choices laid over it."""
    options: ModelOptions
    prices: Prices
    region: str | None

    @property
    def name(self) -> str:
        return f"{self.provider.name}:{self.model_id}"

    @property
    def is_nova_2(self) -> bool:
        return self.provider.wire is Wire.CONVERSE and "amazon.nova-2" in self.model_id

    @property
    def nova_effort(self) -> str | None:
        return _NOVA_EFFORTS.get(self.options.thinking or False) if self.is_nova_2 else None

    @property
    def most_output_tokens(self) -> int:
        return _NOVA_UNCAPPED_TOKENS if self.nova_effort == "high" else self.options.max_tokens

    @property
    def max_request_bytes(self) -> int | None:
        of_claude = "claude-" in self.model_id and _CLAUDE_REQUEST_MB.get(self.provider.wire)
        megabytes = of_claude or self.provider.max_request_mb
        return megabytes and megabytes * 1_000_000

    @property
    def limits(self) -> ImageLimits:
        usual, max_side, whole = self.provider.limits, self.entry.max_side, self.max_request_bytes
        limits = replace(
            usual,
            max_side=max_side or usual.max_side,
            max_bytes=self.entry.max_bytes or usual.max_bytes,
            max_total_bytes=whole and (whole - _BYTES_FOR_TEXT) * 3 // 4,
        )
        if "claude-" in self.model_id and self.provider.wire is not Wire.RESPONSES:
            patches, a_side = (1568, 56) if _CLAUDE_BEFORE_4_7.search(self.model_id) else (4784, 92)
            return replace(
                limits,
                patch_side=_CLAUDE_PATCH_SIDE,
                max_patches=patches,
                max_patches_a_side=a_side,
                max_side_among_many=_CLAUDE_SIDE_AMONG_MANY,
            )
        if self.provider.wire is Wire.RESPONSES:
            is_sized = max_side or self.options.detail == "original"
            patches = _OPENAI_MOST_PATCHES if is_sized else _OPENAI_PATCHES_AT_HIGH_DETAIL
            return replace(limits, patch_side=_OPENAI_PATCH_SIDE, max_patches=patches)
        return limits

    @property
    def key_variable(self) -> str:
        """The variable that holds the key, or that should."""
        usual = self.provider.key_variables
        return self.entry.api_key_env or next(filter(setting, usual), usual[0])

    def key(self) -> str | None:
        """Return the key, or None if none is needed. A missing one raises an `InputError`."""
        if key := setting(self.key_variable):
            if not re.fullmatch(r"[!-~]+", key):
                raise InputError(
                    f"{self.key_variable} has a space or another character that no key has. "
                    "Copy the key again."
                )
            return key
        others = () if self.entry.api_key_env else self.provider.sdk_credential_variables
        if (self.provider.needs_key or self.entry.api_key_env) and not any(map(setting, others)):
            variables = " or ".join((self.key_variable, *others[:2]))
            raise InputError(f"{self.name} needs a key. Set {variables}.")
        return None

    def without_keys(self, text: str) -> str:
        """Take keys out of an error's words."""
        for secret in self._secrets():
            text = text.replace(secret, "[key]")
        return _STARRED_KEY.sub("[key]", text)

    def without_whole_keys(self, text: str) -> str:
        """Take keys out of a model's words. A dummy key such as `none` or `1234` stays."""
        for secret in self._secrets():
            if len(secret) >= _SHORTEST_REAL_KEY or secret.startswith("sk-"):
                text = text.replace(secret, "[key]")
        return text

    def _secrets(self) -> list[str]:
        values = map(setting, (self.key_variable, *_SECRET_VARIABLES))
        return [secret for secret in values if len(secret) >= _SHORTEST_SECRET]


def resolve(choice: ModelChoice, entry: CatalogueEntry) -> Target:
    provider, model_id = split_name(choice.name)
    try:
        key_variable = variable_name(choice.api_key_env)
    except ValueError as error:
        raise InputError(f"{choice.name}: api_key_env: {error}.") from None
    changes = {key: getattr(choice, key) for key in _CHOSEN} | {"api_key_env": key_variable}
    entry = laid_over(entry, {key: value for key, value in changes.items() if value})
    options, region = read_options(choice.name, provider, entry.options), None
    if provider.wire is Wire.CONVERSE:
        usual = _PROFILE_REGIONS.get(model_id.partition(".")[0], _DEFAULT_REGION)
        region = options.region or setting("AWS_REGION") or setting("AWS_DEFAULT_REGION") or usual
    address = _base_url(choice.name, entry.base_url, provider, region)
    prices = Prices(choice.name, entry, region)
    return Target(provider, model_id, address, entry, options, prices, region)


def _base_url(name: str, chosen: str | None, provider: Provider, region: str | None) -> str:
    address = chosen or setting(provider.base_url_variable)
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
