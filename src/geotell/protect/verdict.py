"""Whether the scene level's masks did their job, and on whose word."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

_TRY_SUBJECT = "If the photo is of people, pets or a thing, use --level subject."


class VerdictOutcome(StrEnum):
    REACHED = "reached"
    STILL_PLACED = "still_placed"
    NEVER_PLACED = "never_placed"
    NO_OTHER_CHECKER = "no_other_checker"
    POSITION_UNKNOWN = "position_unknown"
    NO_GUESS = "no_guess"


@dataclass(frozen=True)
class Verdict:
    guided_by: str
    checked_by: str
    beyond_km: float
    budget: float
    guide_put_off: bool
    """Whether masks within the budget moved the guide's own guess far enough."""
    km_before: float | None
    km_after: float | None
    """The checker's error on the saved copy."""
    truth_known: bool
    """If not, distances are from the checker's guess for the original."""
    independent: bool
    """Whether the checker is another model than the guide. Masks flatter their own guide."""

    @property
    def outcome(self) -> VerdictOutcome:
        if self._is_near(self.km_after) or not self.guide_put_off:
            return VerdictOutcome.STILL_PLACED
        if not self.independent:
            return VerdictOutcome.NO_OTHER_CHECKER
        if not self.truth_known:
            return VerdictOutcome.POSITION_UNKNOWN
        if not self._is_near(self.km_before):
            return VerdictOutcome.NEVER_PLACED
        return VerdictOutcome.NO_GUESS if self.km_after is None else VerdictOutcome.REACHED

    @property
    def reached(self) -> bool:
        return self.outcome is VerdictOutcome.REACHED

    def in_words(self) -> str:
        target = (
            f"Guided by {self.guided_by}, checked by {self.checked_by}, "
            f"aiming for not within {self.beyond_km:g} km."
        )
        if self.reached:
            return (
                f"{target} Met: {self.checked_by} placed the original, and for the copy it "
                f"{self._guess()}. A stronger model may still place it."
            )
        if self.outcome is VerdictOutcome.STILL_PLACED:
            advice = f"We advise against sharing this copy. {_TRY_SUBJECT}"
            return f"{target} Not met: {self._who_places_it()}. {advice}"
        return f"{target} Not shown: {self._why_not_shown()}. {_TRY_SUBJECT}"

    def to_json(self) -> dict[str, Any]:
        judged = {"reached": self.reached, "outcome": self.outcome, "verdict": self.in_words()}
        return vars(self) | judged

    def _is_near(self, km: float | None) -> bool:
        return km is not None and km <= self.beyond_km

    def _who_places_it(self) -> str:
        facts = []
        if not self.guide_put_off:
            facts.append(f"masking up to {self.budget:.0%} of the picture was not enough")
        if self._is_near(self.km_after):
            facts.append(f"{self.checked_by} still places the copy, and {self._guess()}")
        return "; ".join(facts)

    def _why_not_shown(self) -> str:
        return {
            VerdictOutcome.NO_OTHER_CHECKER: "nothing else checked, and masks flatter the model "
            "that they were fitted to. Name another with --check-with",
            VerdictOutcome.POSITION_UNKNOWN: "without the true place, there is no telling whether "
            f"{self.checked_by} ever placed the original. Give it with --at",
            VerdictOutcome.NEVER_PLACED: f"{self.checked_by} could not place the original either",
            VerdictOutcome.NO_GUESS: f"{self.checked_by} gave no guess for the copy",
        }[self.outcome]

    def _guess(self) -> str:
        origin = "the true place" if self.truth_known else "its guess for the original"
        return f"guessed {self.km_after:,.0f} km from {origin}"
