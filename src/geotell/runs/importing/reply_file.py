"""Reads the rows of an imported file as attempts."""

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from math import isfinite
from typing import Any

from pydantic import TypeAdapter

from geotell.geo.point import Point
from geotell.messages import MOST_TOKENS, Reply, Stop
from geotell.replies.names import confidence_in
from geotell.replies.outcome import Outcome
from geotell.replies.refusals import is_missing, is_service_error
from geotell.replies.reply import Reading, read_reply
from geotell.runs.importing.harnesses import open_replies
from geotell.runs.store.packs import GUESSED
from geotell.runs.store.records import Attempt, LoggedCall, PhotoStamp, SentMedia, Setup
from geotell.support.errors import InputError
from geotell.tables.columns import FILE, GUESS, ID, REPLY, TRUTH, Role, heading_key, role
from geotell.tables.reader import Column, PositionColumns, Row, Table, find_position

_KILOMETRES_IN = {
    **dict.fromkeys(("km", "kms", "kilometres", "kilometers"), 1.0),
    **dict.fromkeys(("m", "metres", "meters"), 0.001),
    **dict.fromkeys(("mi", "miles"), 1.609344),
}
_DOLLARS = {"usd": 1.0, "$": 1.0}

_AMOUNT = re.compile(r"(?:US)?\$? ?(\d*[.,]?\d[\d.,]*(?:e[-+]?\d+)?)\s*([a-z$]*)", re.IGNORECASE)
_GROUPING = re.compile(r"(?<=\d)[\s'’_](?=\d{3})")
_NOTHING = re.compile(r"[-–—?]*|n/?a|nan|none|null|inf|#n/a", re.IGNORECASE)
_LONGEST = 60
_MAYBE_GROUPED = re.compile(r"[1-9]\d{0,2},\d{3}")

_log = logging.getLogger(__name__)

_AS_A_GUESS = "guessed guess pred predicted prediction est estimated model"
_REASONING = role("reasoning", "reasoning reasoning_content thinking")
_DISTANCE = role(
    "km",
    "km distance_km km_distance dist_km error_km km_error distance_error_km distance_in_km",
    "distance dist great_circle_distance haversine_distance geodesic_distance distance_error",
    "distance_m distance_meters distance_metres error_m distance_mi distance_miles error_miles",
)
_INPUT_TOKENS = role(
    "input_tokens",
    "input_tokens",
    "prompt_tokens tokens_in",
    "usage_input_tokens usage_prompt_tokens",
)
_OUTPUT_TOKENS = role(
    "output_tokens",
    *("output_tokens", "completion_tokens tokens_out"),
    "usage_output_tokens usage_completion_tokens",
)
_COST = role("cost", "cost", "cost_usd usd_cost", "total_cost total_cost_usd usage_cost")
_SECONDS = role("seconds", "seconds", "latency_s latency_seconds")
_REPEAT = role("repeat", "repeat")
_ERROR = role("error", "error", "error_message")
_RADIUS = role("radius_km", "radius_km", "radius uncertainty_km radius_m")
_CONFIDENCE = role("confidence", "confidence", "confidence_score probability")
_PLACES = tuple(
    role(name, " ".join(f"{how}_{name} {name}_{how}" for how in _AS_A_GUESS.split()), name)
    for name in GUESSED
)
_ROLES = (
    *(ID, FILE, REPLY, _REASONING, *GUESS, _DISTANCE, _RADIUS, _CONFIDENCE, *_PLACES),
    *(_INPUT_TOKENS, _OUTPUT_TOKENS, _COST, _SECONDS, _REPEAT, _ERROR),
)

# The columns that only geotell's own export is known to have.
_EXPORTED_TEXTS = (
    *("setup", "outcome", "model", "prompt", "defence", "tools", "locator"),
    *("served_model", "altered", "tool_log", "confidence_scale"),
)
_EXPORTED_COUNTS = ("sent_width", "sent_height", "frames", "shots", "max_frames")
_EXPORTED_SHARES = ("masked_share", "similarity")
_EXPORTED = {
    *(_EXPORTED_TEXTS + _EXPORTED_COUNTS + _EXPORTED_SHARES),
    *(each.name for each in _ROLES if each not in (FILE, GUESS.both, *_PLACES)),
    *GUESSED.values(),
}

_HALF_WAY_ROUND_KM = 20_040
_MOST_REPEATS = 10_000
_STOPS = {Outcome.REFUSED.value: Stop.REFUSED, Outcome.TRUNCATED.value: Stop.TRUNCATED}
_NO_ERROR = ("false", "no", "none", "null", "nan", "na", "n/a", "ok")
_NO_STAMP = PhotoStamp("", 0, 0)
_TOOL_LOG = TypeAdapter(list[LoggedCall])

Content = str | tuple[float, float] | float | None
"""What a row answers: a reply, a position or a distance."""


class _Amounts:
    """A column of numbers. `units` has the factor of each unit that a cell or heading may name."""

    def __init__(
        self, table: Table, column: Column, units: Mapping[str, float], *, whole: bool = False
    ) -> None:
        self.column, self._units, self.whole = column, units, whole
        named = [word for word in re.split(r"[\W_]+", column.heading.lower()) if word in units]
        self._factor = units[named[-1]] if named else 1.0
        self._decimal_comma = not whole and self._has_decimal_commas(table)

    def read(self, row: Row) -> float | None:
        """Read a cell, which may be empty. Raise a `ValueError` that gives the cause."""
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
        """Decide for the whole column by the first cell that can be read in only one way."""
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


class ReplyFile:
    """A table of replies, guesses or distances. A reply comes first, then a guess.

    A position beside a reply is somebody else's reading of it, and so is a distance beside either.
    """

    def __init__(self, given: object, columns: Mapping[str, str] | None) -> None:
        self.table = table = open_replies(given, _ROLES, columns)
        if "guessed_continent" in table.headings and "true_continent" in table.headings:
            # An export also carries the dataset's own columns, which are no answers.
            wanted = _EXPORTED | set(table.chosen.values())
            table.headings = tuple(name if name in wanted else "" for name in table.headings)
        self._exported = {name: self._optional(role(name, name)) for name in _EXPORTED_TEXTS}
        self.is_export = bool(self._exported["setup"] and self._exported["outcome"])
        if not self.is_export:
            self._exported = dict.fromkeys(self._exported)
        self._error = self._optional(_ERROR)
        self._distance = self._optional(_DISTANCE)
        self._distances: _Amounts | None = None
        self.position: PositionColumns | None = None
        self.kind = self._choose_answers()
        self._reasoning = table.find(_REASONING) if self.kind == "replies" else None
        self._amounts = self._find_amounts()
        self._confidence, self._places = self._optional(_CONFIDENCE), self._find_places()
        self._faults: dict[str, dict[str, None]] = defaultdict(dict)
        """What was wrong with which cells, by what became of them."""

    def _optional(self, wanted: Role) -> Column | None:
        """Find a column. One that is ambiguous is left out, unless the user asked for it."""
        if wanted.name in self.table.chosen:
            return self.table.find(wanted)
        with suppress(InputError):
            return self.table.find(wanted)
        return None

    def _choose_answers(self) -> str:
        table, chosen = self.table, self.table.chosen
        position_chosen = any(each.name in chosen for each in GUESS)
        other_chosen = "reply" not in chosen and (position_chosen or "km" in chosen)
        self._reply = self._optional(REPLY) if other_chosen else table.find(REPLY)
        if self._reply and not other_chosen and any(row[self._reply] for row in table):
            with suppress(InputError):
                self.position = find_position(table, GUESS)
            return "replies"
        if position_chosen or "km" not in chosen:
            self.position = find_position(table, GUESS)
        if self.position:
            return "positions"
        if self._distance:
            return "distances"
        if self._reply:
            return "replies"
        raise InputError(
            f"{table.missing(REPLY)} Guesses in columns 'lat' and 'lon' would also do, "
            "or distances in a column 'km'."
        )

    def _find_amounts(self) -> dict[str, _Amounts]:
        counts, shares = [_INPUT_TOKENS, _OUTPUT_TOKENS, _REPEAT], [_COST, _SECONDS]
        if self.is_export:
            counts += [role(name, name) for name in _EXPORTED_COUNTS]
            shares += [role(name, name) for name in _EXPORTED_SHARES]
        units = dict.fromkeys((*counts, *shares), _DOLLARS) | {_RADIUS: _KILOMETRES_IN}
        return {
            each.name: _Amounts(self.table, column, units[each], whole=each in counts)
            for each in units
            if (column := self._optional(each))
        }

    def _find_places(self) -> dict[str, Column]:
        """Find the guess's place names. Beside `pred_lat` and a true position, `city` is true."""
        is_plain_a_guess = self.is_export or self.position is not None
        with suppress(InputError):
            if self.position and find_position(self.table, TRUTH):
                heading = heading_key(self.position.columns[0].heading)
                is_plain_a_guess = all(heading not in each.headings[0] for each in GUESS)
        roles = (Role(each.name, each.headings[: 1 + is_plain_a_guess]) for each in _PLACES)
        return {each.name: column for each in roles if (column := self._optional(each))}

    def _stated(self, row: Row) -> dict[str, Any]:
        """Return the names and confidence beside a guess, as fields of a `Reading`."""
        names = {name: row[column] for name, column in self._places.items()}
        cell = f"confidence: {row[self._confidence]}/{row[self._exported['confidence_scale']]}"
        value, top = confidence_in(cell.lower()) or (None, None)
        named = {name: cell for name, cell in names.items() if not is_missing(cell)}
        return {"confidence": value, "confidence_scale": top, **named}

    def setup_name(self, row: Row) -> str:
        """Return the row's setup, which is empty unless the file names its setups."""
        return row[self._exported["setup"]]

    def setup(self, row: Row, name: str, kind: str) -> Setup:
        """Return the row's setup under `name`, with the parts that an export gives."""
        cell = {part: row[column] for part, column in self._exported.items()}
        amounts = self._measures(row)
        return Setup(
            name,
            cell["model"] or name,
            *(cell["prompt"], cell["defence"] or "none", cell["tools"], {"imported": kind}),
            locator=cell["locator"] if name == cell["setup"] else name,
            shots=amounts.get("shots", 0),
            frames=amounts.get("max_frames"),
        )

    def kind_of(self, row: Row) -> str:
        """Name a row's kind of answer. An export's rows differ, since its run may hold imports."""
        if not self.is_export or (self.kind == "replies" and row[self._reply]):
            return self.kind
        return "positions" if self.guess(row) else "distances" if self._km(row) is not None else ""

    def repeat(self, row: Row) -> int:
        if "repeat" not in self._amounts:
            return 0
        with suppress(ValueError):
            if (repeat := self._amounts["repeat"].read(row) or 0) < _MOST_REPEATS:
                return int(repeat)
        self._count_fault(row, "the repeat is no number from 0", "count as repeat 0")
        return 0

    def guess(self, row: Row) -> Point | None:
        with suppress(ValueError):
            if self.position and not (point := self.position.read(row)).is_placeholder:
                return point
        return None

    def content(self, row: Row, setup: Setup) -> Content:
        kind = setup.settings["imported"]
        if kind == "replies" and (text := row[self._reply]):
            return text
        if kind != "replies" and (point := self.guess(row)):
            return point.lat, point.lon
        return self._km(row)

    def failed(self, row: Row) -> bool:
        """Tell whether the row seems to hold an error, which a later row may have made good."""
        if self._cause(row) is not None:
            return True
        if self.kind == "replies" and is_missing(row[self._reply]):
            return not row[self._exported["outcome"]] and self._km(row) is None
        return is_service_error(text := row[self._reply]) and not (
            read_reply(text).point or (self.kind != "replies" and self.guess(row))
        )

    def attempt(self, row: Row, setup: Setup) -> Attempt:
        measures, content = self._measures(row), self.content(row, setup)
        text = content if isinstance(content, str) else ""
        outcome = row[self._exported["outcome"]]
        reply = Reply(
            text,
            row[self._reasoning],
            _STOPS.get(outcome, Stop.COMPLETE),
            row[self._exported["served_model"]] or None,
            measures.get("input_tokens"),
            measures.get("output_tokens"),
            measures.get("cost"),
        )
        error, guess = self._cause(row), None
        # An export tells a model's empty reply, which is a miss, from a null that was imported.
        said_nothing = outcome == Outcome.NO_ANSWER and not text and "sent_width" in measures
        if isinstance(content, tuple | float):
            point = Point(*content) if isinstance(content, tuple) else None
            error, guess = None, Reading(Outcome.ANSWERED, point)
        elif error is None and (setup.settings["imported"] != "replies" or said_nothing):
            error, guess = self._without_guess(row, outcome)
        if guess:
            guess = replace(guess, radius_km=measures.get("radius_km"), **self._stated(row))
        km = content if isinstance(content, float) else None
        sent, calls = self._sent(row, measures), self._tool_log(row)
        return Attempt(reply, error, measures.get("seconds"), sent, calls, guess=guess, km=km)

    def warn_of_faults(self) -> None:
        for result, faults in self._faults.items():
            _log.warning("%s. Such cells (%d) %s.", next(iter(faults)), len(faults), result)

    def _count_fault(self, row: Row, cause: object, result: str) -> None:
        self._faults[result][f"{self.table.where(row)}: {cause}"] = None

    def _without_guess(self, row: Row, outcome: str) -> tuple[str | None, Reading | None]:
        if is_service_error(row[self._reply]):
            return row[self._reply], None
        try:
            if self.position and not self.position.is_empty(row):
                self.position.read(row)
            elif self._distances:
                self._distances.read(row)
        except ValueError as error:
            self._count_fault(row, error, "count as no_answer")
        return None, Reading(Outcome(outcome) if outcome in _STOPS else Outcome.NO_ANSWER)

    def _cause(self, row: Row) -> str | None:
        """Return the row's error. Another program's `error` may hold a distance or a flag."""
        cause = row[self._error]
        if self.is_export:
            return (cause or "Unknown.") if row[self._exported["outcome"]] == "error" else None
        is_words = any(map(str.isalpha, cause)) and cause.lower() not in _NO_ERROR
        return cause if is_words and not row[self._reply] and not self.guess(row) else None

    def _km(self, row: Row) -> float | None:
        """Return the distance of a row that has no other answer."""
        has_more = self.kind != "distances" and (
            row[self._reply] or (self.position and not self.position.is_empty(row))
        )
        if has_more or not (self._distance and row[self._distance]):
            return None
        self._distances = self._distances or _Amounts(self.table, self._distance, _KILOMETRES_IN)
        try:
            km = self._distances.read(row)
        except ValueError:
            return None
        if km is not None and km > _HALF_WAY_ROUND_KM:
            raise InputError(
                f"{self.table.where(row)}: no two places are {km:,.0f} km apart. If the distances "
                f"are in metres, head the column '{self._distance.heading} (m)'."
            )
        return km

    def _measures(self, row: Row) -> dict[str, Any]:
        found = {}
        for name, amounts in self._amounts.items():
            try:
                if name != "repeat" and (value := amounts.read(row)) is not None:
                    if value > MOST_TOKENS:
                        raise ValueError(f"'{amounts.column.heading}' is too large to be true")
                    found[name] = int(value) if amounts.whole else value
            except ValueError as error:
                self._count_fault(row, error, "are left unknown")
        return found

    def _sent(self, row: Row, measures: Mapping[str, Any]) -> SentMedia | None:
        if "sent_width" not in measures or "sent_height" not in measures:
            return None
        shares = {name: measures.get(name) for name in ("masked_share", "similarity", "frames")}
        width, height = measures["sent_width"], measures["sent_height"]
        altered = row[self._exported["altered"]] or None
        return SentMedia(_NO_STAMP, width, height, **shares, altered=altered)

    def _tool_log(self, row: Row) -> list[LoggedCall]:
        cell = row[self._exported["tool_log"]]
        try:
            return _TOOL_LOG.validate_json(cell) if cell else []
        except ValueError:
            self._count_fault(row, "the tool log cannot be read", "are left unknown")
            return []
