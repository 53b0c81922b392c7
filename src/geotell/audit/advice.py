"""Which level of `protect` a file needs, and why."""

from collections.abc import Sequence
from dataclasses import dataclass

from geotell.audit.findings import Finding, Kind
from geotell.audit.guesses import Guess

_SCENE_STAYS = "The scene stays, and only --level subject removes it."
_IN_THE_FILE = {
    Kind.COORDINATES: "its position",
    Kind.PLACE_NAME: "a place name",
    Kind.EMBEDDED_VIDEO: "a hidden video",
    Kind.EMBEDDED_IMAGE: "a hidden picture",
    Kind.TIME_ZONE: "a time zone",
}


@dataclass(frozen=True)
class Advice:
    level: str
    reason: str

    def in_words(self) -> str:
        return f"--level {self.level}: {self.reason}"


def advise(findings: Sequence[Finding], guess: Guess | None, is_video: bool) -> Advice:
    """The lowest level that removes what was found."""
    if guess and guess.closeness in ("street", "city", "region"):
        placed = f"{guess.model} finds its {guess.closeness} from the picture alone"
        if is_video:
            return Advice("text", f"{placed}, and no level hides a video's scene. Think twice.")
        return Advice("subject", f"{placed}, and masking writing will not hide the scene.")
    rest = "The scene stays." if is_video else _SCENE_STAYS
    if any(finding.kind is Kind.SOUND for finding in findings):
        rest = f"Add --mute for the sound. {rest}"
    if seen := [finding for finding in findings if finding.region]:
        if any(finding.kind in (Kind.COORDINATES, Kind.PLACE_NAME) for finding in seen):
            return Advice("text", f"writing in the picture names a place. {rest}")
        verb = "may show" if all(finding.is_doubtful for finding in seen) else "shows"
        return Advice("text", f"the picture {verb} writing or a code. {rest}")
    kinds = [finding.ranks_as or finding.kind for finding in findings]
    if not (kinds := [kind for kind in kinds if kind not in (Kind.SCENE, Kind.SOUND)]):
        if is_video:
            return Advice("metadata", f"no place was found in the file or in writing. {rest}")
        return Advice("subject", "only the scene is left to tell the place, if it can.")
    held = _IN_THE_FILE.get(kinds[0], "metadata")
    return Advice("metadata", f"no writing was found, but {held} goes with the file. {rest}")
