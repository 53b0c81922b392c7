"""The errors that geotell raises on purpose. Each message is written for the user to read."""

import re
import shlex
from importlib.util import find_spec

CPU_TORCH = "pip install torch --index-url https://download.pytorch.org/whl/cpu"


class GeotellError(Exception):
    """The work stopped, for the reason given."""


class InputError(GeotellError):
    """A file, name or option cannot be used as it is."""


class PhotoError(InputError):
    """One photo is missing, broken, too large or of a kind that cannot be read."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say what to install when an optional dependency is absent."""
    if any(find_spec(module) is None for module in modules):
        from importlib.metadata import requires

        # The extra's own packages install the same way for a clone, a wheel or a git URL.
        parts = (line.partition(";") for line in requires("geotell") or ())
        packages = [name.strip() for name, _, when in parts if extra in re.findall(r"\w+", when)]
        first = f"Without an NVIDIA GPU, first run: {CPU_TORCH} (plain pip adds 2.6 GB of CUDA). "
        needs_torch = find_spec("torch") is None and any(p.startswith("torch") for p in packages)
        raise InputError(
            f"{purpose} needs the '{extra}' extra. {first if needs_torch else ''}"
            f"To install it, run: pip install {shlex.join(packages)}"
        )
