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
from geotell.cues.text import claims_map_check, reasoning_text
from geotell.cues.types import Evidence, cues_in
from geotell.geo.point import Point, distance_km, geoscore
from geotell.messages import MOST_TOKENS, Reply, Stop
from geotell.replies.outcome import Outcome
from geotell.replies.refusals import is_missing, is_service_error
from geotell.replies.reply import Reading, read_reply
from geotell.runs.store.database import REFUSED_IN_FORMAT_1, get_meta, set_meta, storable
from geotell.runs.store.packs import GUESSED
from geotell.runs.store.records import Attempt, LoggedCall

Columns = dict[str, Any]

ERROR, NO_ANSWER = Reading(Outcome.ERROR), Reading(Outcome.NO_ANSWER)
_MAP_TOOLS = ("imagery", "gazetteer")

_log = logging.getLogger(__name__)


@cache
def parser_version() -> str:
    """Name the installed parser and cue rules by their source, so that no change goes unnoticed."""
    package = Path(geotell.__file__).parent
    patterns = ("replies/*.py", "cues/*.py", "cues/*.toml")
    files = sorted(path for pattern in patterns for path in package.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    return f"{geotell.__version__}+{digest.hexdigest()[:12]}"


def scored(reading: Reading, truth: Point, km: float | None = None) -> Columns:
    """Return the columns that come of a reading. `km` stands in for a point that it lacks."""
    point = reading.point
    km = distance_km(point, truth) if point else km
    return {name: storable(getattr(reading, name)) for name in GUESSED} | {
        "outcome": reading.outcome.value,
        "lat": point.lat if point else None,
        "lon": point.lon if point else None,
        "km": km,
        "geoscore": 0.0 if km is None else geoscore(km),
        "radius_km": _amount(reading.radius_km),
        "placed_by_name": reading.placed_by_name,
        "narrated_check": False,
        "confidence": reading.confidence,
        "confidence_scale": reading.confidence_scale,
    }


def measured(attempt: Attempt, reply: Reply) -> Columns:
    """Return the columns that no second reading of the reply can change."""
    tokens = count(reply.input_tokens), count(reply.output_tokens)
    # A cost rests on its token counts, and is no more to be believed than they are.
    is_credible = tokens == (reply.input_tokens, reply.output_tokens)
    columns: Columns = {
        "served_model": storable(reply.served_model),
        "input_tokens": tokens[0],
        "output_tokens": tokens[1],
        "cost": _amount(reply.cost) if is_credible else None,
        "seconds": attempt.seconds,
        "tool_calls": sum(call.ran for call in attempt.tool_log),
    }
    if sent := attempt.shown:
        columns.update(sent_width=sent.width, sent_height=sent.height, frames=sent.frames or 1)
        columns |= {name: getattr(sent, name) for name in ("altered", "masked_share", "similarity")}
    return columns


def count(tokens: int | None) -> int | None:
    """Return a count of tokens, or None for one that no request could have."""
    return tokens if tokens is not None and 0 <= tokens <= MOST_TOKENS else None


def _amount(value: float | None) -> float | None:
    return value if value is not None and isfinite(value) and value >= 0 else None


def read_stored(db: sqlite3.Connection, condition: str = "TRUE") -> int:
    """Read the replies that meet an SQL condition, within the caller's transaction.

    Return how many changed outcome or point.
    """
    place_names, changed = bool(get_meta(db, "place_names")), 0
    settings = db.execute("SELECT key, settings FROM setups")
    imported = {key for key, stored in settings if "imported" in json.loads(stored)}
    for key, setup, text, reasoning, stop, calls, lat, lon, error, *before in db.execute(
        "SELECT attempt, setup, reply, reasoning, stop, tool_log, true_lat, true_lon, error,"
        " outcome, lat, lon FROM texts CROSS JOIN attempts ON attempt = attempts.key"
        f" CROSS JOIN samples ON sample = samples.key WHERE stop IS NOT NULL AND {condition}"
    ):
        reply, truth = Reply(text, reasoning, Stop(stop)), Point(lat, lon)
        row, cause = _read(reply, truth, logged_calls(calls), setup in imported, place_names)
        changes = " = ?, ".join(row)
        db.execute(f"UPDATE attempts SET {changes} = ? WHERE key = ?", (*row.values(), key))
        if cause != error:
            db.execute("UPDATE texts SET error = ? WHERE attempt = ?", (cause, key))
        changed += [row["outcome"], row["lat"], row["lon"]] != before
    return changed


def _read(
    reply: Reply, truth: Point, calls: Sequence[LoggedCall], is_imported: bool, place_names: bool
) -> tuple[Columns, str | None]:
    """Return the reply's `scored` columns, and what went wrong if anything did."""
    if is_imported and reply.stop is Stop.COMPLETE and is_missing(reply.text):
        return scored(ERROR, truth), "The imported file holds no reply."
    try:
        reading = read_reply(reply.text, stop=reply.stop, place_names=place_names)
        looked = any(call.ran and call.name in _MAP_TOOLS for call in calls)
        narrated = not looked and claims_map_check(f"{reply.reasoning}\n{reply.text}")
    except Exception as fault:
        _warn_once(kind := type(fault).__name__)
        return scored(NO_ANSWER, truth), f"geotell failed to read this reply ({kind})."
    has_position = reading.point is not None and not reading.placed_by_name
    if is_imported and not has_position and is_service_error(reply.text):
        return scored(ERROR, truth), reply.text
    return scored(reading, truth) | {"narrated_check": narrated}, None


@cache
def _warn_once(kind: str) -> None:
    _log.warning(
        "A fault in geotell (%s) kept it from reading a reply. Such replies are kept, "
        "and count as no_answer until a later version reads them.",
        kind,
    )


def read_all(db: sqlite3.Connection) -> int:
    """Read every reply and renew offline cue labels. Return how many attempts changed."""
    changed = read_stored(db)
    if str(get_meta(db, "cue_classifier")).startswith("offline"):
        from geotell.cues.offline import NAME, classify

        labelled = db.execute(
            "SELECT key, reply, reasoning FROM texts CROSS JOIN attempts ON attempt = key"
            " WHERE cues IS NOT NULL"
        )
        label(db, ((key, classify(reasoning_text(*texts))) for key, *texts in labelled))
        set_meta(db, "cue_classifier", NAME)
    set_meta(db, "parser", parser_version())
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
        for call in json.loads(stored or "[]")
    ]
