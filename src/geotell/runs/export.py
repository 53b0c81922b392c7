"""Writes a run for others: its attempts as one table, or a pack that holds no local path."""

import io
import json
import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from geotell import __version__
from geotell.analysis.columns import SAMPLE_COLUMNS
from geotell.analysis.samples import HAS_RESULT, true_places
from geotell.datasets.manifests import with_own_pictures
from geotell.datasets.sample import Dataset
from geotell.runs.scoring import attempts_to_score
from geotell.runs.store import packs
from geotell.runs.store.database import explained, temporary_database
from geotell.runs.store.photos import stamp_of
from geotell.runs.store.reader import Run, as_path
from geotell.runs.store.records import Details
from geotell.runs.store.writer import RunWriter
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing
from geotell.tables.formats import as_csv

_ROWS_AT_A_TIME = 5_000
_TEXT_COLUMNS = ("reply", "reasoning", "error", "tool_log", "cue_evidence")
_JSON_COLUMNS = ("tool_log", "cue_evidence")
_FIRST_COLUMNS = (
    *("id", "setup", "model", "prompt", "defence", "outcome", "lat", "lon"),
    *("true_lat", "true_lon", "km", "geoscore", "cues"),
)
# No column of the dataset may take these names, of which a pack adds the first three.
_RESERVED = ("stop", "finished", "transcript", "attempt", "cue_classifier", *_TEXT_COLUMNS)

_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
_NOT_IN_A_WORD = r"(?:(?<![\w./\\])|(?<=file://))"
_WHOLE_PATH = re.compile(rf"\A{_ROOT}(?:[^\\/\n:|]+[\\/])+(?=[^\\/]+[\\/]?\Z)")
_PATH_IN_TEXT = re.compile(rf"{_NOT_IN_A_WORD}{_ROOT}(?:[^\s\\/\"'<>|]+[\\/])+")
_TEXTS_WITH_PATHS = {
    "setups": ("name", "model", "locator", "defence", "first_name"),
    "samples": ("file",),
    "attempts": ("served_model",),
    "texts": ("error",),
    "artifacts": ("kind",),
}
_JSON_WITH_PATHS = {"meta": "value", "setups": "settings", "samples": "extra", "texts": "tool_log"}
_PICTURE_COLUMNS = pl.Schema(
    {"id": pl.String(), "sha256": pl.String(), "media_type": pl.String()}
    | {"width": pl.Int64(), "height": pl.Int64(), "data": pl.Binary()}
)
_ANOTHER_MODEL = "The service answered with another model than the one asked."
_CARD = Path(__file__).with_name("pack_card.md")
_WITH_PHOTOS = "The dataset's files, unchanged and under their makers' licences"


def export(run_folder: Path | str, out: Path | str, *, setups: Iterable[str] | str = ()) -> int:
    """Write a run's attempts as CSV, JSON Lines, Parquet or GeoJSON, by the ending of `out`.

    Return how many. `setups` keeps to those rows of the table. Only JSON Lines has transcripts.
    """
    out = as_path(out)
    write = _WRITERS.get(out.suffix.lower())
    if write is None:
        raise InputError(f"Cannot tell what to write in {out}. End it with {', '.join(_WRITERS)}.")
    with Run.open(run_folder, setups=setups) as run:
        sources = (run.dataset.source, run.photos.source) if out.exists() else ()
        if any(map(out.samefile, filter(Path.exists, sources))):
            raise InputError(f"{out} is the run's dataset. Choose another --out.")
        attempts = attempts_to_score(run)
        try:
            with replacing(out) as scratch:
                write(run, attempts, scratch)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(out)) from error
    return attempts.height


def _truth(run: Run, taken: Iterable[str]) -> pl.DataFrame:
    """Return each sample's true place and file, and the dataset's own columns."""
    samples = run.samples()
    places = true_places(samples, locate=True)
    country = pl.col("true_country").fill_null(places["country_name"])
    continent = places["truth_continent"].alias("true_continent")
    truth = samples.select("id", "true_city", country, continent, "file")
    taken = {*taken, *truth.columns}
    for column in samples.drop(SAMPLE_COLUMNS.names()):
        while column.name in taken:
            column = column.alias(f"dataset_{column.name}")
        taken.add(column.name)
        truth = truth.hstack([column])
    return truth


def _attempt_rows(run: Run, attempts: pl.DataFrame) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
    """Yield keys and rows a few at a time, since a large run's replies do not fit in memory."""
    # An error is missing data, which a mean in a notebook must not take for a miss.
    attempts = attempts.with_columns(pl.when(HAS_RESULT).then("geoscore")).rename(packs.GUESSED)
    truth = _truth(run, (*attempts.columns, *_RESERVED))
    last = truth.columns[3:]
    classifier = pl.when(pl.col("cues").is_not_null()).then(pl.lit(run.cue_classifier, pl.String))
    # Only `attempts_to_score` makes an error with no stored cause.
    error = pl.col("error").fill_null(pl.when(~HAS_RESULT).then(pl.lit(_ANOTHER_MODEL)))
    for start in range(0, max(attempts.height, 1), _ROWS_AT_A_TIME):
        part = attempts.slice(start, _ROWS_AT_A_TIME).join(truth, on="id", maintain_order="left")
        texts = list(map(_texts, run.details(part["attempt"]).values()))
        middle = [name for name in part.columns if name not in ("attempt", *_FIRST_COLUMNS, *last)]
        rows = part.select(*_FIRST_COLUMNS, *middle, cue_classifier=classifier).hstack(
            pl.DataFrame(texts, dict.fromkeys(_TEXT_COLUMNS, pl.String), orient="row")
        )
        yield part["attempt"], rows.with_columns(error).hstack([part[name] for name in last])


def _texts(found: Details) -> tuple[str | None, ...]:
    """Return the values of `_TEXT_COLUMNS`. A tool call has the field `ran` only if it is false."""
    calls = [{k: v for k, v in asdict(c).items() if k != "ran" or not v} for c in found.tool_log]
    evidence = [asdict(each) for each in found.cue_evidence]
    return found.reply, found.reasoning, found.error, json.dumps(calls), json.dumps(evidence)


def _write_csv(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        for number, (_, part) in enumerate(_attempt_rows(run, attempts)):
            flat = part.with_columns(pl.col("cues").list.join(" "))
            file.write(as_csv(flat, include_header=number == 0))


def _records(part: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for row in part.iter_rows(named=True):
        yield row | {n: json.loads(row[n]) for n in _JSON_COLUMNS} | {"cues": row["cues"] or []}


def _write_json_lines(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for keys, part in _attempt_rows(run, attempts):
            transcripts = run.transcripts(keys)
            for key, row in zip(keys, _records(part), strict=True):
                file.write(json.dumps(row | {"transcript": transcripts.get(key)}) + "\n")


def _write_parquet(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    _save(pl.concat(part for _, part in _attempt_rows(run, attempts)), path)


def _save(frame: pl.DataFrame, path: Path) -> None:
    # Through memory, since polars reports a full disk as a fault of its own.
    frame.write_parquet(packed := io.BytesIO())
    path.write_bytes(packed.getbuffer())


def _write_geojson(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    rows = (row for _, part in _attempt_rows(run, attempts) for row in _records(part))
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, row in enumerate(rows):
            truth, guess = [row["true_lon"], row["true_lat"]], [row["lon"], row["lat"]]
            geometry = {"type": "LineString", "coordinates": [truth, guess]}
            if row["lat"] is None:
                geometry = {"type": "Point", "coordinates": truth}
            feature = {"type": "Feature", "geometry": geometry, "properties": row}
            file.write(("," if number else "") + "\n" + json.dumps(feature))
        file.write("\n]}\n")


_WRITERS = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".geojson": _write_geojson,
}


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
    out = as_path(out).resolve()
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not empty. Choose a new folder for the pack.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with (
        Run.open(run_folder, setups=setups) as original,
        explained(out),
        closing(temporary_database(original.db)) as db,
        TemporaryDirectory(".part", f".{out.name}.", out.parent) as scratch,
    ):
        (folder := Path(scratch, "pack")).mkdir()
        run = RunWriter(original.folder, db)
        _keep_only(db, [setup.name for setup in original.setups()], with_photos)
        run.drop_unused_pictures()
        run.photos = original.photos
        _add_photos(run, folder if with_photos else None)
        _hide_paths(run)
        count = _write_pack(run, folder, with_photos)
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
    used, photos = run.photo_digests(), run.photos
    samples = [sample for sample in run.stored_samples() if folder or not used[sample.id]]
    if folder:
        samples = with_own_pictures(photos, samples, folder, "photos")
        photos = Dataset(folder / packs.SAMPLES, ())
    for sample in samples:
        digest = None
        with suppress(PhotoError):
            digest = stamp_of(photos.paths_of(sample)).digest
        if folder and not (digest and used[sample.id] in (None, digest)):
            raise InputError(
                f"The photo of '{sample.id}' is missing from {run.photos.source}, or is not the "
                "one that the run used. Restore it, or leave out --with-photos."
            )
        query = "UPDATE samples SET photo_digest = ?, file = ? WHERE id = ?"
        run.db.execute(query, (digest, sample.file, sample.id))


def _hide_paths(run: Run) -> None:
    """Cut each absolute path down to its last name. Ids lose only the folder that they share."""
    # These are matched whole, since the pattern for a path in a text stops at a blank.
    near = (run.dataset.source, run.photos.source, run.folder.absolute(), Path.home() / "x")
    folders = {f"{up}{os.sep}" for path in near if path.root for up in path.parents if up.name}
    known = "|".join(map(re.escape, sorted(folders, key=len, reverse=True))) or "(?!)"
    hide = partial(_hidden, re.compile(rf"{_NOT_IN_A_WORD}(?:{known})(?:[^\s/\"']+/)*"))
    db = run.db
    db.create_function("hidden", 1, hide)
    db.create_function("hidden_json", 1, lambda text: text and json.dumps(hide(json.loads(text))))
    paths = [sample_id for sample_id in run.photo_digests() if re.match(_ROOT, sample_id)]
    shared = re.sub(r"[^\\/]*\Z", "", os.path.commonprefix(paths))  # noqa: RUF071
    for table, column in (("samples", "id"), ("artifacts", "name")) if shared else ():
        cut = f"{column} = substr({column}, length(?1) + 1) WHERE instr({column}, ?1) = 1"
        db.execute(f"UPDATE {table} SET {cut}", (shared,))
    try:
        for table, columns in _TEXTS_WITH_PATHS.items():
            db.execute(f"UPDATE {table} SET {', '.join(f'{c} = hidden({c})' for c in columns)}")
    except sqlite3.IntegrityError:
        raise InputError(
            "Two setups differ only in a local path, which a pack leaves out. "
            "Give one another name with `geotell setups rename`."
        ) from None
    for table, column in _JSON_WITH_PATHS.items():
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


def _write_pack(run: Run, folder: Path, with_photos: bool) -> int:
    attempts, samples = attempts_to_score(run), run.samples()
    _save(pl.concat(_pack_rows(run, attempts)), folder / packs.ATTEMPTS)
    _save(samples, folder / packs.SAMPLES)
    pictures = run.db.execute(
        "SELECT id, photo_digest, NULL, NULL, NULL, NULL FROM samples"
        " WHERE photo_digest IS NOT NULL UNION ALL SELECT NULL, sha256,"
        " media_type, width, height, CASE WHEN ? THEN data END FROM pictures",
        (with_photos,),
    ).fetchall()
    _save(pl.DataFrame(pictures, _PICTURE_COLUMNS, orient="row"), folder / packs.PICTURES)

    index: dict[str, Any] = {"format": packs.PACK_FORMAT, "with_photos": with_photos}
    for table in packs.INDEXED_TABLES:
        rows = run.db.execute(f"SELECT * FROM {table}")
        names = [column[0] for column in rows.description]
        index[table] = [
            {n: json.loads(v) if n in packs.NESTED else v for n, v in zip(names, row, strict=True)}
            for row in rows
        ]
    (folder / packs.INDEX).write_text(json.dumps(index, indent=1))

    counts = attempts.group_by(
        pl.col("setup").str.replace_all(r"[\\|`*_<>\[\]&]", r"\$0"), maintain_order=True
    ).agg(pl.len(), (~HAS_RESULT).sum())
    card = _CARD.read_text("utf-8").format(
        attempts=attempts.height,
        samples=samples.height,
        version=__version__,
        setups="\n".join("| {} | {:,} | {:,} |".format(*row) for row in counts.iter_rows()),
        photos=_WITH_PHOTOS if with_photos else "Not included",
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
    return attempts.height


def _pack_rows(run: Run, attempts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield the rows of an export, with the further columns that loading a pack needs."""
    names = ("stop", "finished", "transcript")
    for keys, part in _attempt_rows(run, attempts):
        rows = run.db.execute(
            "SELECT stop, finished, messages FROM json_each(?) AS wanted"
            " CROSS JOIN attempts ON attempts.key = value"
            " LEFT JOIN texts ON texts.attempt = value"
            " LEFT JOIN transcripts ON transcripts.attempt = value",
            (json.dumps(keys.to_list()),),
        ).fetchall()
        yield part.hstack(pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row"))
