"""The SQLite file of a run: its schema, how it is opened, and its failures in plain words.

The schema is the numbered steps that build it, and a released step never changes. A new run takes
every step, so that it cannot differ from one that was upgraded.
"""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from geotell.support.errors import GeotellError, InputError

FILE_NAME = "run.sqlite"
_BUSY_SECONDS = 60
_WRITE_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC", "SQLITE_IOERR_SHMSIZE")

_FORMAT_1 = """
CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE samples (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, file TEXT,
    true_lat REAL NOT NULL, true_lon REAL NOT NULL, true_city TEXT, true_country TEXT,
    extra TEXT NOT NULL, photo_digest TEXT, photo_size INTEGER, photo_changed_ns INTEGER
);
CREATE TABLE setups (
    key INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, model TEXT NOT NULL, prompt TEXT NOT NULL,
    defence TEXT NOT NULL, tools TEXT NOT NULL, settings TEXT NOT NULL
);
CREATE TABLE attempts (
    key INTEGER PRIMARY KEY, setup INTEGER NOT NULL REFERENCES setups,
    sample INTEGER NOT NULL REFERENCES samples, outcome TEXT NOT NULL,
    lat REAL, lon REAL, km REAL, geoscore REAL NOT NULL,
    continent TEXT, country TEXT, region TEXT, city TEXT, street TEXT, radius_km REAL,
    placed_by_name INTEGER NOT NULL, narrated_check INTEGER NOT NULL,
    served_model TEXT, input_tokens INTEGER, output_tokens INTEGER, cost REAL, seconds REAL,
    sent_width INTEGER, sent_height INTEGER, masked_share REAL, similarity REAL,
    tool_calls INTEGER NOT NULL, cues TEXT, finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (setup, sample)
);
CREATE TABLE texts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE,
    reply TEXT NOT NULL, reasoning TEXT NOT NULL, stop TEXT, error TEXT,
    tool_log TEXT, cue_evidence TEXT
);
CREATE TABLE payments (purpose TEXT NOT NULL, model TEXT NOT NULL, cost REAL NOT NULL);
CREATE TABLE notes (
    kind TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (kind, name)
);
"""

REFUSED_IN_FORMAT_1 = "Not run:"
"""Starts the result of a tool call that was refused, which format 1 counted like any other."""

_FORMAT_2 = f"""
CREATE TABLE transcripts (
    attempt INTEGER PRIMARY KEY REFERENCES attempts ON DELETE CASCADE, messages TEXT NOT NULL
);
CREATE TABLE pictures (
    sha256 TEXT PRIMARY KEY, media_type TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, data BLOB NOT NULL
);
CREATE TABLE versions (
    library TEXT NOT NULL, version TEXT NOT NULL, since TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    PRIMARY KEY (library, version)
);
-- Only one release wrote format 1.
INSERT INTO versions SELECT 'geotell', '0.1.0', finished FROM attempts ORDER BY key LIMIT 1;
-- SQLite cannot change a table's UNIQUE rule in place.
CREATE TABLE new_attempts (
    key INTEGER PRIMARY KEY, setup INTEGER NOT NULL REFERENCES setups,
    sample INTEGER NOT NULL REFERENCES samples, repeat INTEGER NOT NULL, outcome TEXT NOT NULL,
    lat REAL, lon REAL, km REAL, geoscore REAL NOT NULL,
    continent TEXT, country TEXT, region TEXT, city TEXT, street TEXT, radius_km REAL,
    placed_by_name INTEGER NOT NULL, narrated_check INTEGER NOT NULL,
    served_model TEXT, input_tokens INTEGER, output_tokens INTEGER, cost REAL, seconds REAL,
    sent_width INTEGER, sent_height INTEGER, frames INTEGER, altered TEXT,
    masked_share REAL, similarity REAL,
    tool_calls INTEGER NOT NULL, cues TEXT, finished TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    UNIQUE (setup, sample, repeat)
);
INSERT INTO new_attempts
SELECT key, setup, sample, 0 AS repeat, outcome, lat, lon, km, geoscore,
    continent, country, region, city, street, radius_km, placed_by_name, narrated_check,
    served_model, input_tokens, output_tokens, cost, seconds, sent_width, sent_height,
    CASE WHEN sent_width IS NOT NULL THEN 1 END AS frames, NULL AS altered,
    masked_share, similarity,
    CASE WHEN tool_calls THEN (
        SELECT count(*) FROM texts, json_each(tool_log) WHERE attempt = old.key
        AND json_extract(value, '$.result') NOT LIKE '{REFUSED_IN_FORMAT_1}%'
    ) ELSE 0 END AS tool_calls,
    cues, finished
FROM attempts AS old;
DROP TABLE attempts;
ALTER TABLE new_attempts RENAME TO attempts;
CREATE INDEX unread ON attempts (key) WHERE outcome = 'unread';
ALTER TABLE setups ADD COLUMN locator TEXT NOT NULL DEFAULT '';
ALTER TABLE setups ADD COLUMN shots INTEGER NOT NULL DEFAULT 0;
ALTER TABLE setups ADD COLUMN frames INTEGER;
ALTER TABLE setups ADD COLUMN first_name TEXT;
"""

_FORMAT_3 = """
ALTER TABLE attempts ADD COLUMN confidence REAL;
ALTER TABLE attempts ADD COLUMN confidence_scale REAL;
ALTER TABLE notes RENAME TO artifacts;
CREATE TABLE responses (
    setup INTEGER NOT NULL REFERENCES setups ON DELETE CASCADE,
    sample INTEGER NOT NULL REFERENCES samples ON DELETE CASCADE, repeat INTEGER NOT NULL,
    received TEXT NOT NULL, body BLOB NOT NULL, UNIQUE (sample, setup, repeat, received)
);
"""

_STEPS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT_VERSION = len(_STEPS)


def _migrate(db: sqlite3.Connection) -> None:
    """Take all the missing steps, or none."""
    if steps := "".join(_STEPS[db.execute("PRAGMA user_version").fetchone()[0] :]):
        # With foreign keys on, a rebuilt table would take its texts along.
        db.executescript(
            "PRAGMA foreign_keys = OFF;"
            f"BEGIN IMMEDIATE; {steps} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )
    db.execute("PRAGMA foreign_keys = ON")


def connect(folder: Path, *, writing: bool = False) -> sqlite3.Connection:
    """Open a run's file. A writer brings it to the newest format, and a reader never changes it."""
    path = folder / FILE_NAME
    if not writing and not path.is_file():
        raise InputError(f"{folder} is not a run: it has no {FILE_NAME}.")
    address = path.absolute().as_uri()
    if not (writing or os.access(folder, os.W_OK) or any(folder.glob(f"{FILE_NAME}-*"))):
        # SQLite cannot start the write-ahead log that a header asks for on a read-only disk.
        # With no log there, the file is whole.
        with path.open("rb") as file:
            address += "?immutable=1" if file.read(20)[18:] == b"\2\2" else ""
    with explained(folder), ExitStack() as on_failure:
        db = sqlite3.connect(address, timeout=_BUSY_SECONDS, check_same_thread=False, uri=True)
        on_failure.callback(db.close)
        if not writing:
            # The transaction gives every query one snapshot, however the run grows meanwhile.
            db.executescript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY; BEGIN")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer geotell. Upgrade geotell to open it.")
        if version < 0 or (version == 0 and db.execute("SELECT 1 FROM sqlite_master").fetchone()):
            raise InputError(f"{path} is not a geotell run.")
        if writing:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            _migrate(db)
        elif version == 0:
            raise InputError(f"{folder} holds nothing yet.")
        on_failure.pop_all()
    return db


def temporary_database(copy_of: sqlite3.Connection | None = None) -> sqlite3.Connection:
    """Make a run in the newest format that no other process sees, and that goes when closed."""
    db = sqlite3.connect("", check_same_thread=False)
    if copy_of:
        copy_of.backup(db)
    _migrate(db)
    return db


def get_meta(db: sqlite3.Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else default


def set_meta(db: sqlite3.Connection, name: str, value: object) -> None:
    """Store a JSON value, within the caller's transaction."""
    db.execute("REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))


def insert(db: sqlite3.Connection, table: str, row: Mapping[str, Any], verb: str = "INSERT") -> int:
    """Add a row, within the caller's transaction, and return its key."""
    query = f"{verb} INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
    return db.execute(query, tuple(row.values())).lastrowid or 0


@contextmanager
def explained(folder: Path, *, reading: bool = False) -> Iterator[None]:
    """Turn SQLite's errors into messages. A failed write is no fault of a run that is only read."""
    try:
        yield
    except sqlite3.OperationalError as error:
        if reading and error.sqlite_errorname in _WRITE_FAULTS:
            raise
        raise GeotellError(
            f"Cannot use the run in {folder}: {error}. What it had stored is intact. "
            "Fix the cause, such as a full disk, and run the same command again."
        ) from error
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise
        raise InputError(f"{folder / FILE_NAME} is damaged or is not a run: {error}.") from error


def storable(text: str | None) -> str | None:
    """Replace any half of a surrogate pair, which JSON can hold and SQLite refuses."""
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()
