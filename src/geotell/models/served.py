"""Whether the model that a service says answered is the one that was asked."""

import re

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
