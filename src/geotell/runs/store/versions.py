"""The versions of the software that can change an answer."""

import platform
from contextlib import suppress
from importlib import metadata

from geotell import __version__

_LIBRARIES = (
    *("pydantic-ai-slim", "openai", "anthropic", "google-genai", "boto3"),
    *("torch", "transformers", "peft"),
    *("pillow", "av", "rapidocr", "onnxruntime"),
)


def installed_versions(*, with_libraries: bool) -> dict[str, str]:
    versions = {"geotell": __version__, "python": platform.python_version()}
    for name in _LIBRARIES if with_libraries else ():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
