"""Reads a pack, which is a run as Parquet and JSON, back into a run's tables."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from geotell.runs.store.database import FILE_NAME, get_meta, set_meta
from geotell.support.errors import InputError

PACK_FORMAT = 1
INDEX = "run.json"
ATTEMPTS, SAMPLES, PICTURES = "attempts.parquet", "samples.parquet", "pictures.parquet"
INDEXED_TABLES = ("meta", "setups", "versions", "payments", "artifacts")
NESTED = ("value", "settings")
"""The columns of those tables that hold JSON."""
GUESSED = {name: f"guessed_{name}" for name in ("continent", "country", "region", "city", "street")}
"""What exports and packs call the place names in a reply."""
_NO_CELLS = ("key", "extra", "photo_digest", "photo_size", "photo_changed_ns")


def is_pack(folder: Path) -> bool:
    return (folder / INDEX).is_file() and not (folder / FILE_NAME).exists()


def load_pack(db: sqlite3.Connection, folder: Path) -> None:
    """Fill an empty run with what the pack holds."""
    from polars.exceptions import PolarsError

    misfits = (AttributeError, FileNotFoundError, LookupError, TypeError, ValueError)
    try:
        with db:
            _load(db, folder)
    except (*misfits, sqlite3.IntegrityError, sqlite3.ProgrammingError, PolarsError) as error:
        raise InputError(f"{folder} is a damaged pack, or is not geotell's: {error}") from None


def _load(db: sqlite3.Connection, folder: Path) -> None:
    import polars as pl

    read = partial(pl.read_parquet, glob=False)
    index = json.loads((folder / INDEX).read_bytes())
    if index["format"] > PACK_FORMAT:
        raise InputError(f"{folder} was packed by a newer geotell. Upgrade geotell to open it.")
    for table in INDEXED_TABLES:
        for row in index[table]:
            _insert(db, table, row, [row | {n: json.dumps(row[n]) for n in NESTED if n in row}])
    if index["with_photos"]:
        source = str(folder.absolute() / SAMPLES)
        set_meta(db, "dataset", get_meta(db, "dataset") | {"source": source})

    samples, pictures = read(folder / SAMPLES), read(folder / PICTURES)
    own = [name for name in get_meta(db, "extra_columns", []) if name in samples]
    extras = [
        json.dumps({name: row[name] for name in own if row[name] is not None})
        for row in samples.iter_rows(named=True)
    ]
    photos = pictures.select("id", photo_digest="sha256")
    samples = samples.drop(name for name in own if name in _NO_CELLS)
    samples = samples.with_row_index("key", 1).with_columns(
        extra=pl.Series(extras, dtype=pl.String)
    )
    samples = samples.join(photos, on="id", how="left", maintain_order="left")

    setups = dict(db.execute("SELECT name, key FROM setups").fetchall())
    attempts = read(folder / ATTEMPTS).with_row_index("attempt", 1)
    attempts = attempts.with_columns(
        pl.col("setup").replace_strict(setups, return_dtype=pl.Int64),
        pl.col("cues").list.join(","),
        pl.col("geoscore").fill_null(0),
        key="attempt",
        sample=pl.col("id").replace_strict(samples["id"], samples["key"]),
        messages="transcript",
        **GUESSED,
    )
    for table, frame in {
        "samples": samples,
        "attempts": attempts,
        "texts": attempts,
        "transcripts": attempts.drop_nulls("messages"),
        "pictures": pictures.drop_nulls("data"),
    }.items():
        _insert(db, table, frame.columns, frame.iter_rows(named=True))


def _insert(
    db: sqlite3.Connection, table: str, given: Iterable[str], rows: Iterable[Mapping[str, Any]]
) -> None:
    """Insert the columns that the table has, so that no name from the pack reaches the SQL."""
    known = [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]
    names = [name for name in known if name in given]
    db.executemany(f"INSERT INTO {table} ({', '.join(names)}) VALUES (:{', :'.join(names)})", rows)
