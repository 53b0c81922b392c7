"""Reads a column of amounts, such as distances or costs, as people write them."""

import re
from collections.abc import Mapping
from math import isfinite

from geotell.support.errors import InputError
from geotell.tables.reader import Column, Row, Table

KILOMETRES_IN = {
    **dict.fromkeys(("km", "kms", "kilometres", "kilometers"), 1.0),
    **dict.fromkeys(("m", "metres", "meters"), 0.001),
    **dict.fromkeys(("mi", "miles"), 1.609344),
}
DOLLARS = {"usd": 1.0, "$": 1.0}

_AMOUNT = re.compile(r"(?:US)?\$? ?(\d*[.,]?\d[\d.,]*(?:e[-+]?\d+)?)\s*([a-z$]*)", re.IGNORECASE)
_GROUPING = re.compile(r"(?<=\d)[\s'’_](?=\d{3})")
_NOTHING = re.compile(r"[-–—?]*|n/?a|nan|none|null|inf|#n/a", re.IGNORECASE)
_LONGEST = 60
_MAYBE_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")


class Amounts:
    """One column. `units` gives the factor of each unit that a cell or the heading may name."""

    def __init__(
        self, table: Table, column: Column, units: Mapping[str, float], *, whole: bool = False
    ) -> None:
        self.column, self._units, self.whole = column, units, whole
        named = [word for word in re.split(r"[\W_]+", column.heading.lower()) if word in units]
        self._factor = units[named[-1]] if named else 1.0
        self._decimal_comma = not whole and self._has_decimal_commas(table)

    def read(self, row: Row) -> float | None:
        """None for an empty cell. Raises a `ValueError` that gives the cause."""
        cell = row[self.column]
        if _NOTHING.fullmatch(cell):
            return None
        digits, unit = _split(cell)
        if self._decimal_comma:
            digits = digits.replace(".", "").replace(",", ".")
        elif self.whole:
            digits = re.sub(r"\.(?=\d{3}\b)", "", digits)
        try:
            value = float(digits.replace(",", "")) * (self._units[unit] if unit else self._factor)
        except (ValueError, KeyError):
            value = float("nan")
        if not isfinite(value) or (self.whole and value % 1):
            raise ValueError(f"'{cell[:_LONGEST]}' under '{self.column.heading}' cannot be read")
        return value

    def _has_decimal_commas(self, table: Table) -> bool:
        """One cell that can be read in only one way settles the whole column."""
        doubtful = None
        for row in table:
            digits, _ = _split(row[self.column])
            if _MAYBE_GROUPED.fullmatch(digits):
                doubtful = doubtful or row
            elif "," in digits or "." in digits:
                return digits.count(",") == 1 and digits.rfind(",") > digits.rfind(".")
        if doubtful:
            raise InputError(
                f"{table.where(doubtful)}: the comma in '{doubtful[self.column]}' may mark "
                "thousands or decimals. Save the column with a decimal point and no grouping."
            )
        return False


def _split(cell: str) -> tuple[str, str]:
    found = len(cell) <= _LONGEST and _AMOUNT.fullmatch(_GROUPING.sub("", cell))
    return (found[1], found[2].lower()) if found else ("", "")
