"""Tells one set of weights from another that goes by the same name, without loading them."""

import hashlib
import re
from pathlib import Path

_OTHER_WEIGHTS = (".bin", ".pt", ".pth")


def weights_fingerprint(repo: str) -> str | None:
    """The same for a hub model and for a copy of its folder. None until it is on this disk."""
    folder = Path(repo).expanduser()
    if not folder.is_dir():
        from huggingface_hub import try_to_load_from_cache

        try:
            config = try_to_load_from_cache(repo, "config.json")
        except ValueError:  # No hub's name. Loading it will say so.
            return None
        if not isinstance(config, str):
            return None
        folder = Path(config).parent
    files = sorted(path for path in folder.iterdir() if path.is_file())
    weights = [path for path in files if path.suffix == ".safetensors"]
    weights = weights or [path for path in files if path.suffix in _OTHER_WEIGHTS]
    if not weights:
        return None
    return hashlib.sha256(" ".join(map(_digest, weights)).encode()).hexdigest()[:16]


def _digest(path: Path) -> str:
    stored = path.resolve()
    # The hub's cache names each large file by its SHA-256.
    if stored.parent.name == "blobs" and re.fullmatch("[0-9a-f]{64}", stored.name):
        return stored.name
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
