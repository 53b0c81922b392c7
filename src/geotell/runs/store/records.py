"""What a run keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from geotell.cues.types import Evidence
from geotell.datasets.sample import Sample
from geotell.messages import Reply
from geotell.replies.reply import Reading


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


@dataclass(frozen=True, slots=True)
class LoggedCall:
    """A tool call that really ran."""

    name: str
    arguments: Mapping[str, Any]
    result: str
    pictures: int = 0
    credits: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class PhotoStamp:
    """Tells whether a photo has changed. The size and time spare reading most of them again."""

    digest: str
    size: int
    changed_ns: int


@dataclass(frozen=True, slots=True)
class SentMedia:
    """What was put before the model."""

    stamp: PhotoStamp
    width: int
    height: int
    masked_share: float | None = None
    similarity: float | None = None


Shown = SentMedia


@dataclass(frozen=True, slots=True)
class Attempt:
    """One setup on one sample. It holds a reply, an error, or a guess that was read elsewhere."""

    setup: str
    sample: Sample
    reply: Reply | None = None
    error: str | None = None
    guess: Reading | None = None
    seconds: float | None = None
    shown: SentMedia | None = None
    tool_log: Sequence[LoggedCall] = ()


@dataclass(frozen=True, slots=True)
class Details:
    """The texts of a stored attempt."""

    reply: str
    reasoning: str
    error: str | None
    tool_log: Sequence[LoggedCall]
    cue_evidence: Sequence[Evidence]


@dataclass(frozen=True)
class DatasetNote:
    """The dataset that a run was last given."""

    source: Path
    size: int
    settings: Mapping[str, Any]
    seeds: Sequence[int] = ()
    """The seeds with which `--limit` drew samples from it."""
