"""Writes a run's attempts, one a row, for other tools."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import polars as pl

from geotell.runs.store.reader import Run
from geotell.support.errors import InputError
from geotell.support.files import replacing

_ROWS_AT_A_TIME = 20_000
_TEXT_COLUMNS = ("reply", "reasoning", "error", "tool_log", "cue_evidence")
_JSON_COLUMNS = ("tool_log", "cue_evidence")
_FIRST_COLUMNS = (
    *("id", "setup", "model", "prompt", "defence", "outcome", "lat", "lon"),
    *("true_lat", "true_lon", "km", "geoscore", "cues"),
)


def export(run_folder: Path | str, out: Path | str) -> int:
    """The ending of `out` chooses CSV, JSON Lines, Parquet or GeoJSON. Returns the row count."""
    out = Path(out)
    write = _WRITERS.get(out.suffix.lower())
    if write is None:
        raise InputError(f"Cannot tell what to write in {out}. End it with {', '.join(_WRITERS)}.")
    with Run.open(run_folder) as run:
        if out.exists() and run.dataset.source.exists() and out.samefile(run.dataset.source):
            raise InputError(f"{out} is the run's dataset. Choose another --out.")
        attempts = run.attempts()
        with replacing(out) as scratch:
            write(_parts(run, attempts), scratch)
    return attempts.height


def _parts(run: Run, attempts: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """A few rows at a time, since the replies of a large run do not fit in memory."""
    truth = run.samples().select("id", "true_city", "true_country")
    attempts = attempts.join(truth, on="id", maintain_order="left")
    classifier = pl.when(pl.col("cues").is_not_null()).then(pl.lit(run.cue_classifier, pl.String))
    for start in range(0, max(attempts.height, 1), _ROWS_AT_A_TIME):
        part = attempts.slice(start, _ROWS_AT_A_TIME)
        details = run.details(part["attempt"])
        texts = [
            (
                *(found.reply, found.reasoning, found.error),
                json.dumps([asdict(call) for call in found.tool_log]),
                json.dumps([asdict(evidence) for evidence in found.cue_evidence]),
            )
            for found in details.values()
        ]
        yield part.select(
            *_FIRST_COLUMNS, pl.exclude("attempt", *_FIRST_COLUMNS), cue_classifier=classifier
        ).hstack(pl.DataFrame(texts, dict.fromkeys(_TEXT_COLUMNS, pl.String), orient="row"))


def _write_csv(parts: Iterator[pl.DataFrame], path: Path) -> None:
    # A spreadsheet takes a leading apostrophe to mean text, so no cell starts a formula.
    text = pl.col(pl.String)
    defused = text.str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")
    with path.open("wb") as file:
        for number, part in enumerate(parts):
            flat = part.with_columns(pl.col("cues").list.join(" ")).with_columns(defused)
            flat.write_csv(file, include_header=number == 0)


def _records(parts: Iterator[pl.DataFrame]) -> Iterator[dict[str, object]]:
    for part in parts:
        for row in part.iter_rows(named=True):
            decoded = {name: json.loads(row[name]) for name in _JSON_COLUMNS}
            yield row | decoded | {"cues": row["cues"] or []}


def _write_json_lines(parts: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in _records(parts))


def _write_parquet(parts: Iterator[pl.DataFrame], path: Path) -> None:
    pl.concat(parts).write_parquet(path)


def _write_geojson(parts: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for number, row in enumerate(_records(parts)):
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
