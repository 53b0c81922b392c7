"""The errors that geotell raises on purpose. Each message is written for the user to read."""

from importlib.util import find_spec


class GeotellError(Exception):
    """The work stopped, for the reason given."""


class InputError(GeotellError):
    """A file, name or option cannot be used as it is."""


class PhotoError(InputError):
    """One photo is missing, broken, too large or of a kind that cannot be read."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say what to install when an optional dependency is absent."""
    if any(find_spec(module) is None for module in modules):
        raise InputError(
            f"{purpose} needs the '{extra}' extra. "
            f"In geotell's folder, run: pip install '.[{extra}]'"
        )
