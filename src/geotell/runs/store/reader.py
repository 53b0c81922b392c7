"""Reads a run. This works at any time, also while another process is writing it."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotell.cues.types import Evidence
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point
from geotell.runs.store.database import connect, explained
from geotell.runs.store.records import DatasetNote, Details, LoggedCall, Setup

if TYPE_CHECKING:
    import polars as pl

_ROWS_AT_A_TIME = 20_000


class Run:
    """A folder that holds attempts, and all that is needed to score them again."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = db

    @staticmethod
    @contextmanager
    def open(folder: Path | str) -> Iterator["Run"]:
        folder = Path(folder)
        with closing(connect(folder)) as db, explained(folder):
            yield Run(folder, db)

    def meta(self, name: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
        return json.loads(row[0]) if row else default

    @property
    def dataset(self) -> DatasetNote:
        note = self.meta("dataset", {"source": "", "size": 0, "settings": {}})
        return DatasetNote(**note | {"source": Path(note["source"])})

    @property
    def cue_classifier(self) -> str | None:
        name: str | None = self.meta("cue_classifier")
        return name

    def setups(self) -> list[Setup]:
        rows = self.db.execute(
            "SELECT name, model, prompt, defence, tools, settings FROM setups ORDER BY key"
        )
        return [
            Setup(name, model, prompt, defence, tools, json.loads(settings))
            for name, model, prompt, defence, tools, settings in rows
        ]

    def samples(self) -> "pl.DataFrame":
        """`SAMPLE_COLUMNS`, then the manifest's other columns."""
        import polars as pl

        from geotell.analysis.columns import SAMPLE_COLUMNS

        frame = self._frame("samples ORDER BY key", {**SAMPLE_COLUMNS, "extra": pl.String})
        others = [name for name in self.meta("extra_columns", []) if name not in SAMPLE_COLUMNS]
        if not others:
            return frame.drop("extra")
        extra = frame["extra"].str.json_decode(pl.Struct(dict.fromkeys(others, pl.String)))
        return frame.drop("extra").hstack(extra.struct.unnest())

    def attempts(self) -> "pl.DataFrame":
        """`ATTEMPT_COLUMNS`, in the order of the setups and then of the samples."""
        import polars as pl

        from geotell.analysis.columns import ATTEMPT_COLUMNS

        def kinds(*names: str) -> dict[str, Any]:
            return {name: ATTEMPT_COLUMNS[name] for name in names}

        of_setup = kinds("model", "prompt", "defence", "tools")
        of_sample = kinds("id", "true_lat", "true_lon")
        own = kinds(*ATTEMPT_COLUMNS.keys() - of_setup - of_sample.keys() - {"attempt"})
        own |= {"key": pl.Int64, "setup": pl.Int64, "sample": pl.Int64, "cues": pl.String}
        own |= dict.fromkeys(("placed_by_name", "narrated_check"), pl.Int8)

        # Most runs leave many columns empty, and it is far quicker to count them than to read them.
        counts = self.db.execute(f"SELECT count({'), count('.join(own)}) FROM attempts").fetchone()
        empty = {name for name, count in zip(own, counts, strict=True) if any(counts) and not count}
        filled = {name: kind for name, kind in own.items() if name not in empty}
        attempts = self._frame("attempts ORDER BY setup, sample", filled).with_columns(
            pl.lit(None, own[name]).alias(name) for name in empty
        )
        setups = self._frame(
            "setups ORDER BY key", {"key": pl.Int64, "name": pl.String, **of_setup}
        )
        samples = self._frame("samples ORDER BY key", {"key": pl.Int64, **of_sample})
        for column, table in (("setup", setups), ("sample", samples)):
            # A join would copy every column of the attempts.
            rows = table["key"].search_sorted(attempts[column])
            attempts = attempts.hstack(table.drop("key")[rows])
        return attempts.with_columns(
            attempt="key", setup="name", cues=pl.col("cues").str.extract_all("[^,]+")
        ).select(pl.col(name).cast(kind) for name, kind in ATTEMPT_COLUMNS.items())

    def details(self, attempts: Iterable[int]) -> dict[int, Details]:
        """The texts of these attempts, by the key in the `attempt` column."""
        keys = [int(key) for key in attempts]
        rows = self.db.execute(
            "SELECT attempt, reply, reasoning, error, tool_log, cue_evidence FROM texts "
            "WHERE attempt IN (SELECT value FROM json_each(?))",
            (json.dumps(keys),),
        )
        return dict.fromkeys(keys, Details("", "", None, (), ())) | {
            key: Details(
                reply,
                reasoning,
                error,
                [LoggedCall(**call) for call in json.loads(calls or "[]")],
                [Evidence(**found) for found in json.loads(evidence or "[]")],
            )
            for key, reply, reasoning, error, calls, evidence in rows
        }

    def errors(self) -> list[tuple[str, str, str]]:
        """The setup, sample id and cause of each attempt that ended in an error."""
        return self.db.execute(
            "SELECT name, id, error FROM attempts JOIN texts ON attempt = attempts.key "
            "JOIN setups ON setup = setups.key JOIN samples ON sample = samples.key "
            "WHERE outcome = 'error' ORDER BY sample, setup"
        ).fetchall()

    def outcomes(self, setup: str) -> dict[str, str]:
        """The outcome of each sample that this setup has tried, by id."""
        rows = self.db.execute(
            "SELECT id, outcome FROM attempts JOIN samples ON sample = samples.key "
            "WHERE setup = (SELECT key FROM setups WHERE name = ?)",
            (setup,),
        )
        return dict(rows.fetchall())

    def spent(self, purpose: str) -> float:
        """All that was paid, including for requests that failed or were given up."""
        query = "SELECT total(cost) FROM payments WHERE purpose = ?"
        return float(self.db.execute(query, (purpose,)).fetchone()[0])

    def note(self, kind: str, name: str) -> Any:
        """Work that attempts and labels rest on: masks, a judge's replies, batch jobs."""
        query = "SELECT value FROM notes WHERE kind = ? AND name = ?"
        row = self.db.execute(query, (kind, name)).fetchone()
        return json.loads(row[0]) if row else None

    def note_names(self, kind: str) -> set[str]:
        rows = self.db.execute("SELECT name FROM notes WHERE kind = ?", (kind,))
        return {name for (name,) in rows}

    def photo_path(self, sample_id: str) -> Path | None:
        """Where the sample's image is, if it is still there."""
        query = "SELECT true_lat, true_lon, file FROM samples WHERE id = ?"
        lat, lon, file = self.db.execute(query, (sample_id,)).fetchone()
        path = self._photos.path_of(Sample(sample_id, Point(lat, lon), file))
        return path if path.is_file() else None

    @cached_property
    def _photos(self) -> Dataset:
        return Dataset(self.dataset.source, ())

    def _frame(self, source: str, columns: dict[str, Any]) -> "pl.DataFrame":
        import polars as pl

        cursor = self.db.execute(f"SELECT {', '.join(columns)} FROM {source}")
        parts = [pl.DataFrame(schema=columns)]
        while rows := cursor.fetchmany(_ROWS_AT_A_TIME):
            parts.append(pl.DataFrame(list(zip(*rows, strict=True)), columns, orient="col"))
        return pl.concat(parts)
