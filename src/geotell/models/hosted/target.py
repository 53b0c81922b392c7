"""One model at one address: the user's choice laid over the catalogue and the provider."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

from geotell.media.picture import ImageLimits
from geotell.models.hosted.catalogue import Catalogue, Prices, laid_over
from geotell.models.hosted.providers import Wire, read_options, setting, split_name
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

_CHOSEN = ("base_url", "options", "price", "max_side", "max_bytes", "api_key_env")
_URL = "http://localhost:8000/v1"
_USUAL_REGION = "us-east-1"
# An inference profile answers only in its own part of the world.
_PROFILE_REGIONS = {"eu": "eu-central-1", "apac": "ap-southeast-2", "jp": "ap-northeast-1"}
_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
_SHORTEST_SECRET = 4
_SHORTEST_REAL_KEY = 8
_LONGEST_QUOTE = 400
MOST_SEARCHED = 20_000
"""How many characters of a service's error are looked at."""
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


class Target:
    """A model's address, key, options, prices and limits. Making one needs no key."""

    def __init__(self, choice: ModelChoice, catalogue: Catalogue) -> None:
        self.provider, self.model_id = provider, model_id = split_name(choice.name)
        self.name, self.wire = f"{provider.name}:{model_id}", provider.wire
        given = {key: value for key in _CHOSEN if (value := getattr(choice, key))}
        self.entry = laid_over(catalogue.entry(choice.name), given)
        self.options = options = read_options(choice.name, provider, self.entry.options)

        self.region: str | None = None
        if self.wire is Wire.CONVERSE:
            chosen = options.region or setting("AWS_REGION") or setting("AWS_DEFAULT_REGION")
            self.region = chosen or _PROFILE_REGIONS.get(model_id.partition(".")[0], _USUAL_REGION)
        self.base_url = self._address()
        self.prices = Prices(choice.name, self.entry, self.region)

        self.is_nova_2 = self.wire is Wire.CONVERSE and "amazon.nova-2" in model_id
        self.nova_effort = _NOVA_EFFORTS.get(options.thinking or False) if self.is_nova_2 else None
        is_uncapped = self.nova_effort == "high"
        self.most_output_tokens = _NOVA_UNCAPPED_TOKENS if is_uncapped else options.max_tokens
        of_claude = "claude-" in model_id and _CLAUDE_REQUEST_MB.get(self.wire)
        megabytes = of_claude or provider.max_request_mb
        self.max_request_bytes = megabytes and megabytes * 1_000_000

    def _address(self) -> str:
        usual = self.provider.base_url
        if not (address := self.entry.base_url or setting(self.provider.base_url_variable)):
            if usual is None:
                raise InputError(f"{self.name} needs its server's address, as in --base-url {_URL}")
            return usual.format(region=self.region)
        address = address.strip().rstrip("/")
        # The address is not quoted back, since it may hold a key.
        if re.search(r"[@?#]", address):
            raise InputError(
                f"{self.name}: the base URL cannot hold a password or a query. "
                f"Put the key in {self.provider.key_variables[0]}."
            )
        try:
            parts = urlsplit(address)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or re.search(r"\s", address):
            raise InputError(f"{self.name}: the base URL should look like {_URL}")
        if not parts.path and (usual is None or usual.endswith("/v1")):
            return f"{address}/v1"
        return re.sub(_SDK_ENDING[self.wire], "", address)

    @property
    def limits(self) -> ImageLimits:
        usual, max_side, whole = self.provider.limits, self.entry.max_side, self.max_request_bytes
        limits = replace(
            usual,
            max_side=max_side or usual.max_side,
            max_bytes=self.entry.max_bytes or usual.max_bytes,
            max_total_bytes=whole and (whole - _BYTES_FOR_TEXT) * 3 // 4,
        )
        if "claude-" in self.model_id and self.wire is not Wire.RESPONSES:
            patches, a_side = (1568, 56) if _CLAUDE_BEFORE_4_7.search(self.model_id) else (4784, 92)
            return replace(
                limits,
                patch_side=_CLAUDE_PATCH_SIDE,
                max_patches=patches,
                max_patches_a_side=a_side,
                max_side_among_many=_CLAUDE_SIDE_AMONG_MANY,
            )
        if self.wire is Wire.RESPONSES:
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

    def quote(self, error: object) -> str:
        """Put someone else's words on one short line, with no key or part of one in it."""
        text = self.without_keys(str(error)[:MOST_SEARCHED], _SHORTEST_SECRET)
        line = " ".join(_STARRED_KEY.sub("[key]", text).split())
        return line if len(line) <= _LONGEST_QUOTE else f"{line[:_LONGEST_QUOTE]}…"

    def without_keys(self, text: str, shortest: int = _SHORTEST_REAL_KEY) -> str:
        """Take keys out of a model's words. A dummy key such as `none` or `1234` stays."""
        for secret in map(setting, (self.key_variable, *_SECRET_VARIABLES)):
            if len(secret) >= (_SHORTEST_SECRET if secret.startswith("sk-") else shortest):
                text = text.replace(secret, "[key]")
        return text
