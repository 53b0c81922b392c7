"""The things that a photo or a video can give away, and the result of an audit."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotell.geo.point import Point
from geotell.masking.options import Level
from geotell.masking.regions import Region, whole_box

if TYPE_CHECKING:
    from geotell.audit.guesses import Guess

_LONGEST_QUOTE = 100
_DESTINATION = re.compile(r"GPS ?dest|target", re.IGNORECASE)


class Kind(StrEnum):
    """Worst first."""

    COORDINATES = "coordinates"
    PLACE_NAME = "place_name"
    SCENE = "scene"
    EMBEDDED_VIDEO = "embedded_video"
    EMBEDDED_IMAGE = "embedded_image"
    CODE = "code"
    TEXT = "text"
    SOUND = "sound"
    TIME_ZONE = "time_zone"
    MAKER_NOTE = "maker_note"
    SIDECAR = "sidecar"
    TRAILING_DATA = "trailing_data"
    UNKNOWN_DATA = "unknown_data"
    CAPTION = "caption"
    METADATA = "metadata"

    @property
    def label(self) -> str:
        return self.replace("_", " ").capitalize()


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    where: str
    detail: str
    """In plain words. It may quote the file, so treat it as untrusted text."""
    point: Point | None = None
    region: Region | None = None
    ranks_as: Kind | None = None
    """For a finding that tells more, or less, than its kind usually does."""
    seconds: tuple[float, float] | None = None
    """In a video, from when to when it shows."""

    @property
    def rank(self) -> int:
        """0 is the worst."""
        return list(Kind).index(self.ranks_as or self.kind)

    @property
    def is_doubtful(self) -> bool:
        """Whether it is a shape in the picture that looks like text, but could not be read."""
        return self.kind is Kind.TEXT and self.region is not None and not self.region.text

    @property
    def may_be_truth(self) -> bool:
        """Whether its point may be the camera's. One in the picture or a destination is not."""
        is_elsewhere = self.region or _DESTINATION.search(self.where)
        return bool(self.point and not self.point.is_placeholder and not is_elsewhere)

    @property
    def place(self) -> str:
        """The words of `where`, with the box if it is in the picture."""
        box = ",".join(map(str, whole_box(self.region))) if self.region else ""
        return f"{self.where} {box}".rstrip()

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"kind": self.kind, "where": self.where, "detail": self.detail}
        if self.point:
            fields |= {"lat": self.point.lat, "lon": self.point.lon}
        if self.region:
            fields |= {"box": whole_box(self.region), "text": self.region.text}
        if self.seconds:
            fields["seconds"] = list(self.seconds)
        return fields


@dataclass(frozen=True)
class Advice:
    level: Level
    """The strongest level that gives a copy."""
    reason: str


@dataclass(frozen=True)
class PhotoAudit:
    """What one photo or video gives away."""

    path: Path
    findings: Sequence[Finding] = ()
    """Worst first."""
    size: tuple[int, int] | None = None
    """Upright. None if the picture could not be looked at."""
    regions: Sequence[Region] = ()
    """What the text level would mask."""
    truth: Point | None = None
    guess: "Guess | None" = None
    error: str | None = None
    """Why the audit of this file is incomplete."""
    seconds: float | None = None
    """A video's length."""
    has_subject: bool | None = None
    """Whether the subject level has someone to keep. A video is not searched for one."""

    def adding(self, findings: Iterable[Finding]) -> "PhotoAudit":
        """Return it with more findings. If it has no true position, the first of theirs serves."""
        joined = worst_first([*self.findings, *findings])
        positions = (finding.point for finding in joined if finding.may_be_truth)
        return replace(self, findings=joined, truth=self.truth or next(positions, None))

    @property
    def advice(self) -> Advice | None:
        """The level that hides the most, or None if the picture could not be looked at."""
        if self.size is None:
            return None
        if self.has_subject is not False:
            what = "the scene" if self.has_subject else "the scene and the sound"
            proviso = "" if self.has_subject else ", if a person or pet is in it"
            return Advice(
                Level.SUBJECT,
                f"--level subject, the default, hides the place{proviso}: it removes {what}. "
                "The other levels leave the scene, which a model can often place.",
            )
        has_text = any(finding.region for finding in self.findings)
        level, what = (Level.TEXT, "text and metadata") if has_text else (Level.METADATA,) * 2
        return Advice(
            level,
            "No level hides this place, since no person or pet was found to keep. If the place "
            "matters, do not share it, or keep one thing in it with --keep-box. "
            f"--level {level} removes only its {what}.",
        )

    def to_json(self) -> dict[str, Any]:
        width, height = self.size or (None, None)
        return {
            "path": str(self.path),
            "findings": [finding.to_json() for finding in self.findings],
            "width": width,
            "height": height,
            "scene": self.guess and self.guess.to_json(),
            "error": self.error,
            "has_subject": self.has_subject,
            "advice": self.advice and vars(self.advice),
        } | ({} if self.seconds is None else {"seconds": round(self.seconds, 3)})


@dataclass(frozen=True)
class Audit:
    photos: Sequence[PhotoAudit]
    """Worst first, with the videos, RAW files and lone sidecars that were met."""
    passed_over: Sequence[Path] = ()
    """Files that are none of those."""

    def to_json(self) -> dict[str, Any]:
        return {
            "photos": [photo.to_json() for photo in self.photos],
            "passed_over": [str(path) for path in self.passed_over],
        }


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.rank)


def without_repeats(findings: Iterable[Finding]) -> list[Finding]:
    """Join the findings that state one fact, naming each place that states it."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.kind, finding.detail, finding.region), []).append(finding)
    return [replace(same[0], where="; ".join(f.where for f in same)) for same in groups.values()]


def quoted(text: str) -> str:
    line = " ".join("".join(c if c.isprintable() else " " for c in text[:1000]).split())
    return f"“{line}”" if len(line) <= _LONGEST_QUOTE else f"“{line[:_LONGEST_QUOTE]}…”"
