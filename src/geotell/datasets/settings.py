"""The file beside a manifest that records how the dataset was made."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geotell.support.errors import InputError
from geotell.support.files import replacing

FORMAT_VERSION = 1


def settings_path(manifest: Path) -> Path:
    return manifest.with_suffix(".settings.json")


def read_settings(manifest: Path) -> dict[str, Any]:
    """Empty for a manifest that geotell did not write."""
    path = settings_path(manifest)
    if not path.is_file():
        return {}
    try:
        settings = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend or delete it.") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("version"), int):
        raise InputError(f"{path} has no version, so geotell did not write it. Rename it.")
    if settings["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {settings['version']}, and this geotell reads up to "
            f"{FORMAT_VERSION}. Upgrade geotell."
        )
    return settings


def write_settings(manifest: Path, settings: Mapping[str, Any]) -> None:
    text = json.dumps({**settings, "version": FORMAT_VERSION}, indent=2, ensure_ascii=False)
    with replacing(settings_path(manifest)) as scratch:
        scratch.write_text(text + "\n", "utf-8")
