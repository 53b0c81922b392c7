"""The SQLite file of a run: how it is opened, and its failures in plain words."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from geotell.runs.store.migrations import FORMAT_VERSION, migrate
from geotell.support.errors import GeotellError, InputError

FILE_NAME = "run.sqlite"
_BUSY_SECONDS = 60
_WRITE_FAULTS = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_FSYNC", "SQLITE_IOERR_SHMSIZE")


def connect(folder: Path, *, writing: bool = False) -> sqlite3.Connection:
    """Open a run's file. A writer brings it to the newest format, and a reader never changes it."""
    path = folder / FILE_NAME
    if not writing and not path.is_file():
        raise InputError(f"{folder} is not a run: it has no {FILE_NAME}.")
    # SQLite cannot start a write-ahead log on a read-only disk. With none there, the file is whole.
    is_frozen = not (writing or os.access(folder, os.W_OK) or any(folder.glob(f"{FILE_NAME}-*")))
    address = path.absolute().as_uri() + ("?immutable=1" if is_frozen and _logs(path) else "")
    with explained(folder):
        db = sqlite3.connect(address, timeout=_BUSY_SECONDS, check_same_thread=False, uri=True)
        try:
            _prepare(db, path, writing)
        except BaseException:
            db.close()
            raise
    return db


def _logs(path: Path) -> bool:
    """Whether the file's header asks for a write-ahead log."""
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\2\2"


def _prepare(db: sqlite3.Connection, path: Path, writing: bool) -> None:
    if not writing:
        db.execute("PRAGMA query_only = ON")
        db.execute("PRAGMA temp_store = MEMORY")
        # One snapshot for every query, however the run grows meanwhile.
        db.execute("BEGIN")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer geotell. Upgrade geotell to open it.")
    if version < 0 or (version == 0 and db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        raise InputError(f"{path} is not a geotell run.")
    if writing:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = NORMAL")
        migrate(db)
    elif version == 0:
        raise InputError(f"{path.parent} holds nothing yet.")


def temporary_database(copy_of: sqlite3.Connection | None = None) -> sqlite3.Connection:
    """Make a run in the newest format that no other process sees, and that goes when closed."""
    db = sqlite3.connect("", check_same_thread=False)
    if copy_of:
        copy_of.backup(db)
    migrate(db)
    return db


def get_meta(db: sqlite3.Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else default


def set_meta(db: sqlite3.Connection, name: str, value: object) -> None:
    """Store a JSON value, within the caller's transaction."""
    db.execute("REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))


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
            "Mend the cause, such as a full disk, and give the same command again."
        ) from error
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            raise
        raise InputError(f"{folder / FILE_NAME} is damaged or is not a run: {error}.") from error


def storable(text: str | None) -> str | None:
    """SQLite refuses half of a surrogate pair, which a reply's JSON can hold."""
    return text if text is None or text.isascii() else text.encode(errors="replace").decode()
