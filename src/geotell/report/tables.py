"""A table of text, and how figures are written in it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor

from geotell.analysis.comparisons import Change
from geotell.analysis.intervals import Interval

NOTHING = "–"

_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class TextColumn:
    heading: str
    group: str = ""
    """A heading shared with its neighbours."""

    @property
    def in_full(self) -> str:
        """For a format with one row of headings."""
        if self.heading[:1].isdigit():
            return self.group.replace(" km", f" {self.heading} km")
        heading = "out of" if self.heading == "of" else self.heading
        return f"{self.group}: {heading}" if self.group else heading


@dataclass(frozen=True)
class TextRow:
    label: str
    cells: Sequence[Cell]
    section: str = ""
    """A heading shared with the rows next to it."""


@dataclass(frozen=True)
class TextTable:
    title: str
    label: str
    columns: Sequence[TextColumn]
    rows: Sequence[TextRow]
    notes: Sequence[str] = ()

    def groups(self) -> list[tuple[str, int]]:
        """Each upper heading, and how many columns it spans."""
        spans: list[tuple[str, int]] = []
        for column in self.columns:
            joins = spans and column.group and spans[-1][0] == column.group
            spans.append((column.group, spans.pop()[1] + 1 if joins else 1))
        return spans

    def sectioned(self) -> Iterator[tuple[str, TextRow]]:
        """Each row, with the heading of its section if it is the first there."""
        for before, row in zip([None, *self.rows], self.rows, strict=False):
            yield ("" if before and before.section == row.section else row.section), row


def one_line(text: str) -> str:
    return " ".join(visible(text).split())


def visible(text: str) -> str:
    """A control character is written as its code, so that two names never come to look alike."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0]).strip("'"), text)


def columns(group: str, *headings: object) -> list[TextColumn]:
    return [TextColumn(str(heading), group) for heading in headings]


def count(number: int) -> Cell:
    return Cell(f"{number:,}")


def points(estimate: Interval) -> Cell:
    return Cell(f"{estimate.value:.0f}", f"{floor(estimate.low)}–{ceil(estimate.high)}")


def kilometres(estimate: Interval | None) -> Cell:
    if estimate is None:
        return Cell(NOTHING)
    low, high = estimate.low, estimate.high
    ends = f"{floor(low)}–{ceil(high)}" if low >= 10 else f"{km_text(low)}–{km_text(high)}"
    return Cell(km_text(estimate.value), ends)


def km_text(km: float) -> str:
    return f"{km:.0f}" if km >= 999.95 else f"{km:.1f}" if km >= 0.095 or km == 0 else f"{km:.2f}"


def percent(share: Interval | None) -> Cell:
    if share is None:
        return Cell(NOTHING)
    low, high = 100 * share.low, 100 * share.high
    # The ends are rounded outwards, so that they always hold the rounded figure.
    steps = 1 if high - low >= 3 else 10
    low, high = floor(low * steps + 1e-9) / steps, ceil(high * steps - 1e-9) / steps
    return Cell(f"{100 * share.value:.1f}", f"{low:g}–{high:g}")


def fraction(estimate: Interval | None) -> Cell:
    if estimate is None:
        return Cell(NOTHING)
    return Cell(f"{estimate.value:.2f}", f"{estimate.low:.2f}–{estimate.high:.2f}")


def change_in_points(change: Change) -> Cell:
    return _change(change, lambda value: f"{value:+.0f}", lambda value: f"{value:+.0f}")


def change_in_percent(change: Change) -> Cell:
    decimals = 0 if change.high - change.low >= 0.04 else 1
    return _change(
        change, lambda value: f"{100 * value:+.1f}", lambda value: f"{100 * value:+.{decimals}f}"
    )


def _change(change: Change, value: Callable[[float], str], end: Callable[[float], str]) -> Cell:
    def signed(text: str) -> str:
        return text[1:] if float(text) == 0 else text.replace("-", "−")

    mark = "*" if change.significant else ""
    return Cell(
        signed(value(change.value)) + mark, f"{signed(end(change.low))}, {signed(end(change.high))}"
    )


def p_value(p: float) -> Cell:
    return Cell("<0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}")


def p_text(p: float) -> str:
    return f"p = {p_value(p).text}".replace("= <", "< ")


def dollars(amount: float | None) -> Cell:
    if amount is None:
        return Cell("unknown")
    if amount == 0:
        return Cell("$0")
    if amount < 0.00001:
        return Cell("<$0.00001")
    return Cell(f"${amount:,.{2 if amount >= 1 else 4 if amount >= 0.001 else 5}f}")
