"""The record in a folder from `geotell train`. Reading it loads no model."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter

from geotell.models.local.pretrained import weights_fingerprint
from geotell.models.prompts import PROMPTS
from geotell.support.checking import input_errors
from geotell.support.errors import InputError
from geotell.support.files import expand_home

RECORD_FILE = "training.json"
FORMAT_VERSION = 1
ROUNDING_KM = 7.9
"""The furthest that rounding moves a recorded position."""

Position = tuple[float, float]
Facts = dict[str, Any]
Content = TypeVar("Content")


def _coarse(positions: Iterable[Position]) -> list[Position]:
    """Round to a tenth of a degree: enough to warn of a score within 25 km, and no address."""
    return sorted({(round(lat, 1), round(lon, 1)) for lat, lon in positions})


CoarsePositions = Annotated[list[Position], AfterValidator(_coarse)]


@dataclass(frozen=True)
class TrainingStage:
    """One job. A model that was trained further has several."""

    method: Literal["sft", "rl", "head"]
    data: Facts
    settings: Facts
    results: Facts = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)


class TrainingRecord(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    version: int = FORMAT_VERSION
    base: str
    base_weights: str | None
    """Their fingerprint, since what was learned fits no others."""
    stages: list[TrainingStage]
    positions: CoarsePositions
    """Where the photos of all the stages were taken."""
    prompts: list[str] = []
    max_side: int | None = None
    max_tokens: int | None = None
    """Enough for the replies that it learned."""

    def run_options(self, folder: Path | str) -> str:
        """Return the options that `geotell run` needs for this model."""
        kind = "clip" if self.stages[-1].method == "head" else "hf"
        # Of a prompt's file, only the name is kept.
        names = [name if name in PROMPTS else "PROMPT_FILE" for name in self.prompts]
        prompt = ["--prompt", names[0]] if names else []
        return shlex.join(["-m", f"{kind}:{folder}", *prompt])


def read_record(repo: str | Path) -> TrainingRecord | None:
    """Read a folder's record. None for a hub name, and for a folder that geotell did not train."""
    return read_versioned(expand_home(repo) / RECORD_FILE, TrainingRecord)


def read_versioned(path: Path, kind: type[Content]) -> Content | None:
    """Read and check a JSON file. None if it is absent, or has no version and so is not ours."""
    try:
        fields = json.loads(path.read_bytes())
    except OSError:
        return None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}).") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("version"), int):
        return None
    if fields["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {fields['version']}, and this geotell reads up to "
            f"{FORMAT_VERSION}. Upgrade geotell."
        )
    with input_errors(path):
        return TypeAdapter(kind).validate_python(fields)


def check_base_weights(folder: str | Path) -> None:
    """Refuse a folder whose base model has changed. Call it once that is on this disk."""
    record = read_record(folder)
    if record and record.base_weights not in (None, weights_fingerprint(record.base)):
        raise InputError(
            f"The weights of {record.base} have changed since {folder} was trained on them."
        )
