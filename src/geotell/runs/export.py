"""Writes a run's attempts, one a row, for other tools."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from geotell.analysis.columns import SAMPLE_COLUMNS
from geotell.analysis.places import true_places
from geotell.geo.names import countries
from geotell.runs.store.packs import GUESSED
from geotell.runs.store.reader import Run, as_path
from geotell.runs.store.records import LoggedCall
from geotell.support.errors import InputError
from geotell.support.files import replacing

_ROWS_AT_A_TIME = 5_000
_TEXT_COLUMNS = ("reply", "reasoning", "error", "tool_log", "cue_evidence")
_JSON_COLUMNS = ("tool_log", "cue_evidence")
_FIRST_COLUMNS = (
    *("id", "setup", "model", "prompt", "defence", "outcome", "lat", "lon"),
    *("true_lat", "true_lon", "km", "geoscore", "cues"),
)
# Newer columns go last, for programs that take a CSV's columns by their place.
_LAST_COLUMNS = (
    *("repeat", "frames", "altered", "locator", "shots", "max_frames"),
    *("confidence", "confidence_scale"),
)
# No column of the dataset may take these names, of which a pack adds the first three.
_RESERVED = ("stop", "finished", "transcript", "attempt", "cue_classifier", *_TEXT_COLUMNS)


def export(run_folder: Path | str, out: Path | str, *, setups: Iterable[str] | str = ()) -> int:
    """The ending of `out` chooses CSV, JSON Lines, Parquet or GeoJSON. Returns the row count.

    `setups` keeps to those rows of the table. Only JSON Lines holds the transcripts.
    """
    out = as_path(out)
    write = _WRITERS.get(out.suffix.lower())
    if write is None:
        raise InputError(f"Cannot tell what to write in {out}. End it with {', '.join(_WRITERS)}.")
    with Run.open(run_folder, setups=setups) as run:
        if out.exists() and any(map(out.samefile, _dataset_files(run))):
            raise InputError(f"{out} is the run's dataset. Choose another --out.")
        attempts = run.attempts()
        try:
            with replacing(out) as scratch:
                write(run, attempts, scratch)
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(out)) from error
    return attempts.height


def _dataset_files(run: Run) -> Iterator[Path]:
    return filter(Path.exists, (run.dataset.source, run.photos.source))


def _truth(run: Run, taken: Iterable[str]) -> pl.DataFrame:
    """Return each sample's true place and file, and the dataset's own columns."""
    samples = run.samples()
    places = true_places(samples, locate=True)
    names = {country.code: country.name for country in countries()}
    located = places["truth_country"].replace_strict(names, default=None, return_dtype=pl.String)
    truth = samples.select(
        *("id", "true_city", pl.col("true_country").fill_null(located)),
        *(places["truth_continent"].alias("true_continent"), "file"),
    )
    taken = {*taken, *truth.columns}
    for column in samples.drop(SAMPLE_COLUMNS.names()):
        while column.name in taken:
            column = column.alias(f"dataset_{column.name}")
        taken.add(column.name)
        truth = truth.hstack([column])
    return truth


def attempt_rows(run: Run, attempts: pl.DataFrame) -> Iterator[tuple[pl.Series, pl.DataFrame]]:
    """Yield keys and rows a few at a time, since a large run's replies do not fit in memory."""
    attempts = attempts.rename(GUESSED)
    truth = _truth(run, (*attempts.columns, *_RESERVED))
    last = (*_LAST_COLUMNS, *truth.columns[3:])
    classifier = pl.when(pl.col("cues").is_not_null()).then(pl.lit(run.cue_classifier, pl.String))
    for start in range(0, max(attempts.height, 1), _ROWS_AT_A_TIME):
        part = attempts.slice(start, _ROWS_AT_A_TIME).join(truth, on="id", maintain_order="left")
        details = run.details(part["attempt"])
        texts = [
            (
                *(found.reply, found.reasoning, found.error),
                json.dumps([_logged(call) for call in found.tool_log]),
                json.dumps([asdict(evidence) for evidence in found.cue_evidence]),
            )
            for found in details.values()
        ]
        middle = [name for name in part.columns if name not in ("attempt", *_FIRST_COLUMNS, *last)]
        rows = part.select(*_FIRST_COLUMNS, *middle, cue_classifier=classifier).hstack(
            pl.DataFrame(texts, dict.fromkeys(_TEXT_COLUMNS, pl.String), orient="row")
        )
        yield part["attempt"], rows.hstack([part[name] for name in last])


def _logged(call: LoggedCall) -> dict[str, Any]:
    return {name: value for name, value in asdict(call).items() if name != "ran" or not value}


def _write_csv(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    # A spreadsheet takes a leading apostrophe to mean text, so no cell starts a formula.
    text = pl.col(pl.String)
    defused = text.str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")
    with path.open("wb") as file:
        for number, (_, part) in enumerate(attempt_rows(run, attempts)):
            flat = part.with_columns(pl.col("cues").list.join(" ")).with_columns(defused)
            flat.columns = pl.DataFrame({"name": flat.columns}).select(defused)["name"].to_list()
            file.write(flat.write_csv(include_header=number == 0).encode())


def _records(part: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for row in part.iter_rows(named=True):
        decoded = {name: json.loads(row[name]) for name in _JSON_COLUMNS}
        yield row | decoded | {"cues": row["cues"] or []}


def _write_json_lines(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for keys, part in attempt_rows(run, attempts):
            transcripts = run.transcripts(keys)
            for key, row in zip(keys, _records(part), strict=True):
                file.write(json.dumps(row | {"transcript": transcripts.get(key)}) + "\n")


def write_parquet(parts: Iterable[pl.DataFrame], path: Path) -> None:
    # Through memory, since polars reports a full disk as a fault of its own.
    packed = io.BytesIO()
    pl.concat(parts).write_parquet(packed)
    path.write_bytes(packed.getbuffer())


def _write_parquet(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    write_parquet((part for _, part in attempt_rows(run, attempts)), path)


def _write_geojson(run: Run, attempts: pl.DataFrame, path: Path) -> None:
    rows = (row for _, part in attempt_rows(run, attempts) for row in _records(part))
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, row in enumerate(rows):
            truth, guess = [row["true_lon"], row["true_lat"]], [row["lon"], row["lat"]]
            geometry = (
                {"type": "Point", "coordinates": truth}
                if row["lat"] is None
                else {"type": "LineString", "coordinates": [truth, guess]}
            )
            feature = {"type": "Feature", "geometry": geometry, "properties": row}
            file.write(("," if number else "") + "\n" + json.dumps(feature))
        file.write("\n]}\n")


_WRITERS = {
    ".csv": _write_csv,
    ".jsonl": _write_json_lines,
    ".parquet": _write_parquet,
    ".geojson": _write_geojson,
}
