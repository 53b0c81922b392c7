"""Turns attempts into rows of the `attempts` table, and reads stored replies again.

A run records which parser read its replies. No reading of another parser is ever scored.
"""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cache
from math import isfinite
from pathlib import Path
from typing import Any

import geotell
from geotell.cues.stages import claims_map_check
from geotell.cues.text import reasoning_text
from geotell.cues.types import Evidence, cues_in
from geotell.geo.point import Point, distance_km, geoscore
from geotell.messages import Reply, Stop
from geotell.replies.outcome import Outcome
from geotell.replies.refusals import is_missing, is_service_error
from geotell.replies.reply import Reading, read_reply
from geotell.runs.store.database import REFUSED_IN_FORMAT_1, get_meta, set_meta, storable
from geotell.runs.store.records import Attempt, LoggedCall

Values = tuple[Any, ...]

_log = logging.getLogger(__name__)

READ_COLUMNS = (
    *("outcome", "lat", "lon", "km", "geoscore", "continent", "country", "region", "city"),
    *("street", "radius_km", "placed_by_name", "narrated_check", "confidence", "confidence_scale"),
)
"""What comes of reading a reply, and can be read again."""
MEASURED_COLUMNS = (
    *("repeat", "served_model", "input_tokens", "output_tokens", "cost", "seconds", "tool_calls"),
    *("sent_width", "sent_height", "frames", "altered", "masked_share", "similarity"),
)

_UPDATE_READING = f"UPDATE attempts SET {' = ?, '.join(READ_COLUMNS)} = ? WHERE key = ?"

MOST_TOKENS = 10**9
_NO_REPLY_IN_FILE = "The imported file holds no reply."
_NO_REPLY = Reply("")
_MAP_TOOLS = ("imagery", "gazetteer")


@cache
def _parser_version() -> str:
    """Name the installed parser and cue rules by their source, so that no change goes unnoticed."""
    package = Path(geotell.__file__).parent
    patterns = ("replies/*.py", "cues/*.py", "cues/*.toml")
    files = sorted(path for pattern in patterns for path in package.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    return f"{geotell.__version__}+{digest.hexdigest()[:12]}"


def is_current(db: sqlite3.Connection) -> bool:
    return bool(get_meta(db, "parser") == _parser_version())


def _scored(reading: Reading, km: float | None = None, narrated_check: bool = False) -> Values:
    point = reading.point
    names = (reading.continent, reading.country, reading.region, reading.city, reading.street)
    return (
        reading.outcome.value,
        *((point.lat, point.lon) if point else (None, None)),
        *(km, 0.0 if km is None else geoscore(km)),
        *map(storable, names),
        *(_amount(reading.radius_km), reading.placed_by_name, narrated_check),
        *(reading.confidence, reading.confidence_scale),
    )


def needs_reading(attempt: Attempt) -> bool:
    return attempt.error is None and attempt.guess is None


def without_reading(attempt: Attempt) -> Values:
    """The values of `READ_COLUMNS`. A reply is marked `unread`, which hides it from readers."""
    if attempt.error is not None:
        return _ERROR
    if attempt.guess is not None:
        point = attempt.guess.point
        km = distance_km(point, attempt.sample.position) if point else attempt.km
        return _scored(attempt.guess, km)
    return _UNREAD if attempt.reply else _NO_ANSWER


class ReplyReader:
    """Reads replies into one run, within the caller's transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.place_names = bool(get_meta(db, "place_names"))
        self._has_warned = False

    def read(
        self, reply: Reply, truth: Point, calls: Sequence[LoggedCall], is_imported: bool
    ) -> tuple[Values, str | None]:
        """Return the values of `READ_COLUMNS`, and what went wrong if anything did."""
        if is_imported and reply.stop is Stop.COMPLETE and is_missing(reply.text):
            return _ERROR, _NO_REPLY_IN_FILE
        try:
            reading = read_reply(reply.text, stop=reply.stop, place_names=self.place_names)
            looked = any(call.ran and call.name in _MAP_TOOLS for call in calls)
            narrated = not looked and claims_map_check(f"{reply.reasoning}\n{reply.text}")
        except Exception as fault:
            if not self._has_warned:
                self._has_warned = True
                _log.warning(
                    "A fault in geotell (%s) kept it from reading a reply. Such replies are kept, "
                    "and count as no_answer until a later version reads them.",
                    type(fault).__name__,
                )
            return _NO_ANSWER, f"geotell failed to read this reply ({type(fault).__name__})."
        has_position = reading.point is not None and not reading.placed_by_name
        if is_imported and not has_position and is_service_error(reply.text):
            return _ERROR, storable(reply.text)
        km = distance_km(reading.point, truth) if reading.point else None
        return _scored(reading, km, narrated), None

    def read_stored(self, condition: str = "stop IS NOT NULL") -> int:
        """Read the replies that meet an SQL condition. Return how many changed outcome or point."""
        db, changed = self._db, 0
        settings = db.execute("SELECT key, settings FROM setups")
        imported = {key for key, stored in settings if "imported" in json.loads(stored)}
        for key, setup, text, reasoning, stop, calls, lat, lon, error, *before in db.execute(
            "SELECT attempt, setup, reply, reasoning, stop, tool_log, true_lat, true_lon, error,"
            " outcome, lat, lon FROM texts CROSS JOIN attempts ON attempt = attempts.key"
            f" CROSS JOIN samples ON sample = samples.key WHERE {condition}"
        ):
            reply, truth = Reply(text, reasoning, Stop(stop)), Point(lat, lon)
            reading, cause = self.read(reply, truth, logged_calls(calls), setup in imported)
            db.execute(_UPDATE_READING, (*reading, key))
            if cause != error:
                db.execute("UPDATE texts SET error = ? WHERE attempt = ?", (cause, key))
            changed += list(reading[:3]) != before
        return changed

    def read_all(self) -> int:
        """Read every reply and renew offline cue labels. Return how many attempts changed."""
        changed = self.read_stored()
        if str(get_meta(self._db, "cue_classifier")).startswith("offline"):
            from geotell.cues.offline import NAME, classify

            labelled = self._db.execute(
                "SELECT key, reply, reasoning FROM texts CROSS JOIN attempts ON attempt = key"
                " WHERE cues IS NOT NULL"
            )
            label(self._db, ((key, classify(reasoning_text(*texts))) for key, *texts in labelled))
            set_meta(self._db, "cue_classifier", NAME)
        set_meta(self._db, "parser", _parser_version())
        return changed


def label(db: sqlite3.Connection, labels: Iterable[tuple[int, Sequence[Evidence]]]) -> None:
    """Store the cue evidence of attempts, by their keys, within the caller's transaction."""
    for key, evidence in labels:
        found = json.dumps([asdict(item) for item in evidence])
        db.execute("UPDATE attempts SET cues = ? WHERE key = ?", (",".join(cues_in(evidence)), key))
        db.execute("UPDATE texts SET cue_evidence = ? WHERE attempt = ?", (found, key))


def logged_calls(stored: str | None) -> list[LoggedCall]:
    return [
        LoggedCall(**{"ran": not call["result"].startswith(REFUSED_IN_FORMAT_1)} | call)
        for call in (json.loads(stored) if stored else ())
    ]


def measured(attempt: Attempt) -> Values:
    """The values of `MEASURED_COLUMNS`."""
    reply, sent = attempt.reply or _NO_REPLY, attempt.shown
    reported = (reply.input_tokens, reply.output_tokens)
    tokens = tuple(map(count, reported))
    return (
        *(attempt.repeat, storable(reply.served_model), *tokens),
        # A cost rests on its token counts, and is no more to be believed than they are.
        _amount(reply.cost) if tokens == reported else None,
        *(attempt.seconds, sum(call.ran for call in attempt.tool_log)),
        *((sent.width, sent.height, sent.frames or 1, sent.altered) if sent else (None,) * 4),
        *((sent.masked_share, sent.similarity) if sent else (None, None)),
    )


def count(tokens: int | None) -> int | None:
    """A count that no request could have is unknown."""
    return tokens if tokens is not None and 0 <= tokens <= MOST_TOKENS else None


def _amount(value: float | None) -> float | None:
    return value if value is not None and isfinite(value) and value >= 0 else None


_NO_ANSWER = _scored(Reading(Outcome.NO_ANSWER))
_ERROR = _scored(Reading(Outcome.ERROR))
_UNREAD = ("unread", *_NO_ANSWER[1:])
