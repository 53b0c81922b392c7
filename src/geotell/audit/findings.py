"""The things that a photo can give away."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from geotell.geo.point import Point
from geotell.masking.regions import Region, whole_box

_LONGEST_QUOTE = 100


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
