"""The SQLite file of a run: how it is opened, and its failures in plain words."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from geotell.runs.store.migrations import FORMAT_VERSION, migrate, present_as_newest
from geotell.support.errors import GeotellError, InputError

FILE_NAME = "run.sqlite"
_BUSY_SECONDS = 60


def connect(folder: Path, *, writing: bool = False) -> sqlite3.Connection:
    """A writer brings the file to the newest format. A reader never changes it."""
    path = folder / FILE_NAME
    if not writing and not path.is_file():
        raise InputError(f"{folder} is not a run: it has no {FILE_NAME}.")
    # SQLite cannot start a write-ahead log on a read-only disk. With none there, the file is whole.
    is_frozen = not (writing or os.access(folder, os.W_OK) or any(folder.glob(f"{FILE_NAME}-*")))
    address = path.absolute().as_uri() + ("?immutable=1" if is_frozen and _logs(path) else "")
    with explained(folder):
        db = sqlite3.connect(address, timeout=_BUSY_SECONDS, check_same_thread=False, uri=True)
        try:
            (_prepare_to_write if writing else _prepare_to_read)(db, path)
        except BaseException:
            db.close()
            raise
    return db


def _logs(path: Path) -> bool:
    """Whether the file's header asks for a write-ahead log."""
    with path.open("rb") as file:
        return file.read(20)[18:] == b"\2\2"


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer geotell. Upgrade geotell to open it.")
    if version < 0 or (version == 0 and db.execute("SELECT 1 FROM sqlite_master").fetchone()):
        raise InputError(f"{path} is not a geotell run.")
    return version


def _prepare_to_write(db: sqlite3.Connection, path: Path) -> None:
    version = _version(db, path)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    if version < FORMAT_VERSION:
        db.execute("PRAGMA foreign_keys = OFF")
        migrate(db, version)
    db.execute("PRAGMA foreign_keys = ON")


def _prepare_to_read(db: sqlite3.Connection, path: Path) -> None:
    db.execute("PRAGMA temp_store = MEMORY")
    # One snapshot for every query, however the run grows meanwhile.
    db.execute("BEGIN")
    version = _version(db, path)
    if version == 0:
        raise InputError(f"{path.parent} holds nothing yet.")
    if version < FORMAT_VERSION:
        present_as_newest(db, version)
    db.execute("PRAGMA query_only = ON")


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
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
