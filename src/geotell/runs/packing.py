"""Writes a pack: a run as Parquet files with a dataset card, which holds no local path."""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from geotell import __version__
from geotell.runs.export import attempt_rows, write_parquet
from geotell.runs.store import packs
from geotell.runs.store.database import temporary_database
from geotell.runs.store.photos import stamp_of
from geotell.runs.store.reader import Run, as_path
from geotell.support.errors import InputError, PhotoError

_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
_WHOLE_PATH = re.compile(rf"\A{_ROOT}(?:[^\\/\n:|]+[\\/])+(?=[^\\/]+[\\/]?\Z)")
_PATH_IN_TEXT = re.compile(rf"(?<![\w./\\]){_ROOT}(?:[^\s\\/\"'<>|]+[\\/])+")
_TEXT_COLUMNS = {
    "setups": ("name", "model", "locator", "defence", "first_name"),
    "samples": ("file",),
    "attempts": ("served_model",),
    "texts": ("error",),
    "artifacts": ("kind",),
}
_JSON_COLUMNS = {"meta": "value", "setups": "settings", "samples": "extra", "texts": "tool_log"}
_PICTURE_COLUMNS = pl.Schema(
    {"id": pl.String(), "sha256": pl.String(), "bytes": pl.Int64(), "media_type": pl.String()}
    | {"width": pl.Int64(), "height": pl.Int64(), "data": pl.Binary()}
)
_CARD = """---
tags: [geolocation, evaluation, geotell]
configs:
{configs}
---

# Geolocation results

{attempts:,} attempts on {samples:,} samples, packed by geotell {version}. With that version,
`geotell score .` prints the results, and `geotell report . --out report.html` draws them.

| Setup | Attempts | Errors |
|---|--:|--:|
{setups}

| File | Holds |
|---|---|
| `attempts.parquet` | One attempt a row: the raw reply, the guess read from it, and its distance |
| `samples.parquet` | Each sample's true position, with the dataset's own columns |
| `pictures.parquet` | The SHA-256 of each sample's file, and of other pictures that were sent |
| `run.json` | Each setup's prompt and settings, and the versions of the libraries |

An `error` is missing data. A refusal or a non-answer is a miss, with a GeoScore of 0.

{photos}
"""
_WITH_PHOTOS = "`photos/` holds the dataset's files, unchanged and under their makers' licences."


def pack(
    run_folder: Path | str,
    out: Path | str,
    *,
    with_photos: bool = False,
    setups: Iterable[str] | str = (),
) -> int:
    """Write a run to a new folder that `score` and `report` read anywhere. Return its attempts.

    `with_photos` adds the dataset's files, the masks, and the pictures that the run keeps.
    """
    out = as_path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not empty. Choose a new folder for the pack.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        Run.open(run_folder, setups=setups) as original,
        closing(temporary_database(original.db)) as db,
        TemporaryDirectory(".part", f".{out.name}.", out.parent) as scratch,
    ):
        (folder := Path(scratch, "pack")).mkdir()
        run = Run(original.folder, db)
        _keep_only(db, [setup.name for setup in original.setups()], with_photos)
        run.photos = original.photos
        _add_photos(run, folder if with_photos else None)
        _hide_paths(run)
        count = _write(run, folder, with_photos)
        folder.replace(out)
    return count


def _keep_only(db: sqlite3.Connection, setups: list[str], with_photos: bool) -> None:
    others = "SELECT key FROM setups WHERE name NOT IN (SELECT value FROM json_each(?))"
    for table, column in (("attempts", "setup"), ("setups", "key")):
        db.execute(f"DELETE FROM {table} WHERE {column} IN ({others})", (json.dumps(setups),))
    db.execute("DELETE FROM payments")
    db.execute("DELETE FROM artifacts WHERE NOT ? OR kind NOT LIKE 'regions %'", (with_photos,))


def _add_photos(run: Run, folder: Path | None) -> None:
    """Hash the files that the run never read, and copy all of them if `folder` is given."""
    for number, sample in enumerate(list(run.stored_samples()), 1):
        if (used := run.photo_digest(sample.id)) and not folder:
            continue
        paths, stamp = run.photos.paths_of(sample), None
        with suppress(PhotoError):
            stamp = stamp_of(paths)
        if folder and (stamp is None or used not in (None, stamp.digest)):
            raise InputError(
                f"The photo of '{sample.id}' is missing from {run.photos.source}, or is not the "
                "one that the run used. Restore it, or leave out --with-photos."
            )
        names = [f"photos/{number}-{n}{path.suffix}" for n, path in enumerate(paths, 1)]
        for path, name in zip(paths, names, strict=True) if folder else ():
            assert folder
            (folder / name).parent.mkdir(exist_ok=True)
            with path.open("rb") as source, (folder / name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
        if stamp:
            run.db.execute(
                "UPDATE samples SET photo_digest = ?, photo_size = ?, file = ? WHERE id = ?",
                (stamp.digest, stamp.size, "|".join(names) if folder else sample.file, sample.id),
            )


def _hide_paths(run: Run) -> None:
    """Cut each absolute path down to its last name. Ids lose only the folder that they share."""
    # These are matched whole, since the pattern for a path in a text stops at a blank.
    near = (run.dataset.source, run.photos.source, run.folder.absolute(), Path.home() / "x")
    folders = {f"{above}{os.sep}" for path in near for above in path.parents if above.name}
    known = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    hide = partial(_hidden, re.compile(rf"(?<![\w./\\])(?:{known})(?:[^\s/\"']+/)*"))
    db = run.db
    db.create_function("hidden", 1, hide)
    db.create_function("hidden_json", 1, lambda text: text and json.dumps(hide(json.loads(text))))
    paths = [sample_id for sample_id in run.photo_digests() if re.match(_ROOT, sample_id)]
    shared = re.sub(r"[^\\/]*\Z", "", os.path.commonprefix(paths))  # noqa: RUF071
    for table, column in (("samples", "id"), ("artifacts", "name")) if shared else ():
        cut = f"{column} = substr({column}, length(?1) + 1) WHERE instr({column}, ?1) = 1"
        db.execute(f"UPDATE {table} SET {cut}", (shared,))
    try:
        for table, columns in _TEXT_COLUMNS.items():
            db.execute(f"UPDATE {table} SET {', '.join(f'{c} = hidden({c})' for c in columns)}")
    except sqlite3.IntegrityError:
        raise InputError(
            "Two setups differ only in a local path, which a pack leaves out. "
            "Give one another name with `geotell setups rename`."
        ) from None
    for table, column in _JSON_COLUMNS.items():
        db.execute(f"UPDATE {table} SET {column} = hidden_json({column})")
    db.execute("UPDATE texts SET reply = hidden(reply) WHERE error IS NOT NULL")


def _hidden(known: re.Pattern[str], value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _hidden(known, item) for name, item in value.items()}
    if isinstance(value, list):
        return [_hidden(known, item) for item in value]
    for pattern in (_WHOLE_PATH, known, _PATH_IN_TEXT) if isinstance(value, str) else ():
        value = pattern.sub("", value)
    return value


def _write(run: Run, folder: Path, with_photos: bool) -> int:
    attempts, samples = run.attempts(), run.samples()
    write_parquet(_with_the_rest(run, attempts), folder / packs.ATTEMPTS)
    write_parquet([samples], folder / packs.SAMPLES)
    pictures = run.db.execute(
        "SELECT id, photo_digest, photo_size, NULL, NULL, NULL, NULL FROM samples"
        " WHERE photo_digest IS NOT NULL UNION ALL SELECT NULL, sha256, length(data),"
        " media_type, width, height, CASE WHEN ? THEN data END FROM pictures",
        (with_photos,),
    ).fetchall()
    write_parquet([pl.DataFrame(pictures, _PICTURE_COLUMNS, orient="row")], folder / packs.PICTURES)

    index: dict[str, Any] = {"format": packs.PACK_FORMAT, "with_photos": with_photos}
    for table in packs.INDEXED_TABLES:
        rows = run.db.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in rows.description]
        index[table] = [dict(zip(names, row, strict=True)) for row in rows]
    (folder / packs.INDEX).write_text(json.dumps(index, indent=1))

    counts = attempts.group_by(
        pl.col("setup").str.replace_all(r"[\\|`*_<>\[\]&]", r"\$0"), maintain_order=True
    ).agg(pl.len(), (pl.col("outcome") == "error").sum())
    card = _CARD.format(
        configs="\n".join(
            f"- config_name: {Path(name).stem}\n  data_files: {name}"
            for name in (packs.ATTEMPTS, packs.SAMPLES, packs.PICTURES)
        ),
        attempts=attempts.height,
        samples=samples.height,
        version=__version__,
        setups="\n".join("| {} | {:,} | {:,} |".format(*row) for row in counts.iter_rows()),
        photos=_WITH_PHOTOS if with_photos else "The pictures themselves are not included.",
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
    return attempts.height


def _with_the_rest(run: Run, attempts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield the rows of an export, with what else it takes to load them again."""
    names = ("stop", "finished", "transcript")
    for keys, part in attempt_rows(run, attempts):
        rows = run.db.execute(
            "SELECT stop, finished, messages FROM json_each(?) AS wanted"
            " CROSS JOIN attempts ON attempts.key = value"
            " LEFT JOIN texts ON texts.attempt = value"
            " LEFT JOIN transcripts ON transcripts.attempt = value",
            (json.dumps(keys.to_list()),),
        ).fetchall()
        yield part.hstack(pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row"))
