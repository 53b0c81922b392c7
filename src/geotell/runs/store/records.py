"""The records that a run stores: setups, attempts and batch orders."""

import json
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import category

from geotell.cues.types import Evidence
from geotell.messages import Reply, Transcript
from geotell.replies.reply import Reading
from geotell.support.errors import InputError

_LONGEST_NAME = 300

AttemptKey = tuple[str, str, int]
"""A setup's name, a sample's id and a repeat."""


@dataclass(frozen=True)
class Setup:
    """A locator with a prompt, tools and a defence: one row of the results table."""

    name: str
    model: str
    prompt: str = ""
    """Empty where no prompt is read, or none is known."""
    defence: str = "none"
    tools: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Everything else that can change an answer, as JSON values."""
    locator: str = ""
    """What the table calls the model. Setups that share it are compared with each other."""
    shots: int = 0
    frames: int | None = None
    """How many frames of a video it asks for, where that was chosen."""

    def __post_init__(self) -> None:
        if not self.locator:
            bare = self.name.removesuffix(f" {{{self.tools}}}").removesuffix(f" [{self.prompt}]")
            object.__setattr__(self, "locator", bare.removesuffix(f" +{self.defence}"))

    @property
    def is_imported(self) -> bool:
        return "imported" in self.settings

    def differences(self, other: "Setup") -> list[str]:
        """Name the settings that could make the two setups' answers differ."""
        # A model's weights are known only once they are on the disk.
        both_know = "weights" in self.settings and "weights" in other.settings
        found = _differences(self._identity(), other._identity())
        return [name for name in found if both_know or name != "weights"]

    def _identity(self) -> dict[str, Any]:
        named = ("model", "defence", "tools", "shots", "frames")
        return {**json.loads(json.dumps(self.settings)), **{n: getattr(self, n) for n in named}}


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for name in sorted(old.keys() | new.keys()):
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            yield from (f"{name}.{inner}" for inner in _differences(before, after))
        elif before != after:
            yield name


def check_name(name: object, subject: str) -> None:
    """Check a name that a user gives to a row of the table."""
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f"{subject} needs a name.")
    if len(name) > _LONGEST_NAME or any(category(letter) in ("Cc", "Cs") for letter in name):
        raise InputError(
            f"{subject} needs a name of at most {_LONGEST_NAME} characters, on one line and "
            "with no control characters."
        )


@dataclass(frozen=True, slots=True)
class LoggedCall:
    """A tool call that a model made."""

    name: str
    arguments: Mapping[str, Any]
    result: str
    pictures: int = 0
    credits: Sequence[str] = ()
    ran: bool = True
    """False if it was refused, and `result` says why."""


@dataclass(frozen=True, slots=True)
class PhotoStamp:
    """A hash of a sample's files. Their size and time spare hashing unchanged ones again."""

    digest: str
    size: int
    changed_ns: int


@dataclass(frozen=True, slots=True)
class SentMedia:
    """A description of the pictures that a model was sent."""

    stamp: PhotoStamp
    width: int
    height: int
    masked_share: float | None = None
    similarity: float | None = None
    frames: int | None = None
    """How many frames of a video, or pictures of one place. None is one photo."""
    altered: str | None = None
    """How a provider's limit forced a lossless picture to change."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """The result of one setup on one sample: a reply, an error, or a guess read elsewhere."""

    reply: Reply | None = None
    error: str | None = None
    seconds: float | None = None
    shown: SentMedia | None = None
    tool_log: Sequence[LoggedCall] = ()
    transcript: Transcript | None = None
    guess: Reading | None = None
    km: float | None = None
    """The error of a guess whose position is unknown."""


@dataclass(frozen=True, slots=True)
class Details:
    """The texts of a stored attempt."""

    reply: str
    reasoning: str
    error: str | None
    tool_log: Sequence[LoggedCall]
    cue_evidence: Sequence[Evidence]


@dataclass(frozen=True)
class DatasetRecord:
    """The dataset that a run was last given."""

    source: Path
    size: int
    settings: Mapping[str, Any]
    seeds: Sequence[int] = ()
    """The seeds with which `--limit` drew samples from it."""


@dataclass(frozen=True)
class OrderLine:
    """One request of a batch job."""

    setup: str
    sample_id: str
    shown: SentMedia
    ceiling: float
    repeat: int = 0
    messages: Sequence[Mapping[str, Any]] = ()
    """The transcript so far. Format 1 kept none."""

    @property
    def key(self) -> AttemptKey:
        return self.setup, self.sample_id, self.repeat


@dataclass
class Order:
    """A batch job, recorded from just before it is submitted until its results are stored."""

    model: str
    lines: list[OrderLine] = field(default_factory=list)
    token: str = field(default_factory=lambda: secrets.token_hex(8))
    """The prefix of its requests' ids, which identifies the job if `job_id` was lost."""
    placed: float = field(default_factory=time.time)
    job_id: str | None = None
    paid: bool = False
    input_file: str | None = None
    """The service's name for the upload, which holds the photos."""
    missing: list[int] = field(default_factory=list)
    """The lines that its results lacked when they were fetched. Each was paid at its ceiling."""

    @property
    def ceiling(self) -> float:
        return sum(line.ceiling for line in self.lines)
