"""Reads a run. This works at any time, also while another process is writing it."""

import json
import logging
import os
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from geotell.cues.text import reasoning_text
from geotell.cues.types import Evidence
from geotell.datasets.image_files import file_of
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point
from geotell.media.picture import Picture
from geotell.runs.store.database import connect, explained, get_meta, temporary_database
from geotell.runs.store.packs import is_pack, load_pack
from geotell.runs.store.photos import find_moved, photos_at
from geotell.runs.store.records import AttemptKey, DatasetRecord, Details, Order, OrderLine, Setup
from geotell.runs.store.rows import logged_calls, parser_version, read_all
from geotell.support.checking import as_list
from geotell.support.errors import InputError

if TYPE_CHECKING:
    import polars as pl

BATCH = "batch"
"""The kind of artifact that holds an `Order`."""
IN_LIST = "IN (SELECT value FROM json_each(?))"
_WITH_NAMES = "JOIN setups ON setup = setups.key JOIN samples ON sample = samples.key"
NAMED_ATTEMPTS = f"attempts {_WITH_NAMES} LEFT JOIN texts ON texts.attempt = attempts.key"
"""The attempts with their texts, their setup's `name` and their sample's `id`."""
_MAY_REASON = "outcome IN ('answered', 'no_answer', 'truncated')"
_SAMPLES_LOOKED_FOR = 20
_ROWS_AT_A_TIME = 20_000
_SLOW_TO_READ = 20_000

_log = logging.getLogger(__name__)


class Run:
    """A folder that holds attempts, and all that is needed to score them again."""

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = db
        self._chosen: list[str] = []
        self._wanted = "TRUE"
        """The condition on `attempts` for the chosen setups."""

    @staticmethod
    @contextmanager
    def open(
        folder: Path | str, *, setups: Iterable[str] | str = (), dataset: Path | str | None = None
    ) -> Iterator["Run"]:
        """Read a run or a pack, always as the current parser reads it, and change nothing in it.

        `setups` keeps to those rows of the table. `dataset` is where the photos are now.
        """
        folder = as_path(folder)
        with ExitStack() as stack:
            with explained(folder):
                run = Run(folder, _open_current(folder, stack))
            stack.enter_context(explained(folder, reading=True))
            run.choose(setups)
            if dataset is not None:
                samples = [sample for sample, _ in run._some_samples()]
                run.photos = photos_at(as_path(dataset), samples, run.dataset.source)
            yield run

    def rows(self, query: str, *values: object) -> list[Any]:
        return self.db.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        """Return the first column of a query's first row, or None if it has no row."""
        return next(self.db.execute(query, values), [None])[0]

    def choose(self, setups: Iterable[str] | str) -> list[str]:
        """Keep to these setups and their attempts from now on. No names means all of them."""
        keys = dict(self.rows("SELECT name, key FROM setups ORDER BY key"))
        self._chosen = [str(name) for name in as_list(setups)]
        if unknown := [name for name in self._chosen if name not in keys]:
            names = ", ".join(f"'{name}'" for name in keys) or "none"
            raise InputError(f"{self.folder} has no setup '{unknown[0]}'. It has: {names}.")
        listed = ", ".join(str(keys[name]) for name in self._chosen)
        self._wanted = f"setup IN ({listed})" if listed else "TRUE"
        return self._chosen

    def meta(self, name: str, default: Any = None) -> Any:
        return get_meta(self.db, name, default)

    @property
    def dataset(self) -> DatasetRecord:
        stored = self.meta("dataset", {"source": "", "size": 0, "settings": {}})
        return DatasetRecord(**stored | {"source": Path(stored["source"])})

    @property
    def cue_classifier(self) -> str | None:
        return self.meta("cue_classifier") or None

    def setups(self) -> list[Setup]:
        """Return the rows of the table, in the order in which they were added."""
        return [s for s in self._setups().values() if not self._chosen or s.name in self._chosen]

    def _setups(self) -> dict[int, Setup]:
        rows = self.db.execute(
            "SELECT key, name, model, prompt, defence, tools, settings, locator, shots, frames"
            " FROM setups ORDER BY key"
        )
        return {
            key: Setup(name, model, prompt, defence, tools, json.loads(settings), *later)
            for key, name, model, prompt, defence, tools, settings, *later in rows
        }

    def stored_as(self, setup: Setup) -> Setup | None:
        """Find the setup of this name, or else one with its settings that once had the name."""
        stored = self._setups()
        query = "SELECT key FROM setups WHERE ?1 IN (name, first_name) ORDER BY name != ?1, key"
        found = (stored[key] for (key,) in self.rows(query, setup.name))
        return next((s for s in found if s.name == setup.name or not s.differences(setup)), None)

    def versions(self) -> dict[str, list[str]]:
        """Return the versions of geotell and the libraries that it ran with, the oldest first."""
        found = defaultdict(list)
        query = "SELECT library, version FROM versions ORDER BY since, rowid"
        for library, version in self.db.execute(query):
            found[library].append(version)
        return dict(found)

    def samples(self) -> "pl.DataFrame":
        """Return each sample's id, file and truth, then the manifest's other columns."""
        import polars as pl

        from geotell.analysis.columns import SAMPLE_COLUMNS

        frame = self._frame("samples ORDER BY key", {**SAMPLE_COLUMNS, "extra": pl.String})
        others = [name for name in self.meta("extra_columns", []) if name not in SAMPLE_COLUMNS]
        if not others:
            return frame.drop("extra")
        extra = frame["extra"].str.json_decode(pl.Struct(dict.fromkeys(others, pl.String)))
        return frame.drop("extra").hstack(extra.struct.unnest())

    def attempts(self) -> "pl.DataFrame":
        """Return one row for each attempt, in the order of the setups, samples and repeats."""
        import polars as pl

        from geotell.analysis.columns import ATTEMPT_COLUMNS

        def kinds(*names: str) -> dict[str, Any]:
            return {name: ATTEMPT_COLUMNS[name] for name in names}

        of_setup = kinds("model", "prompt", "defence", "tools", "locator", "shots", "max_frames")
        of_sample = kinds("id", "true_lat", "true_lon")
        own = kinds(*ATTEMPT_COLUMNS.keys() - of_setup - of_sample.keys() - {"attempt"})
        own |= {"key": pl.Int64, "setup": pl.Int64, "sample": pl.Int64, "cues": pl.String}
        own |= dict.fromkeys(("placed_by_name", "narrated_check"), pl.Int8)

        # Most runs leave many columns empty, and it is far quicker to count them than to read them.
        source = f"attempts WHERE {self._wanted} AND outcome != 'unread'"
        counts = self.db.execute(f"SELECT count({'), count('.join(own)}) FROM {source}").fetchone()
        empty = {name for name, count in zip(own, counts, strict=True) if any(counts) and not count}
        filled = {name: kind for name, kind in own.items() if name not in empty}
        attempts = self._frame(f"{source} ORDER BY setup, sample, repeat", filled).with_columns(
            pl.lit(None, own[name]).alias(name) for name in empty
        )
        setups = pl.DataFrame(
            [vars(s) | {"key": key, "max_frames": s.frames} for key, s in self._setups().items()],
            {"key": pl.Int64, "name": pl.String, **of_setup},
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
        """Return the texts of these attempts, by the key in the `attempt` column."""
        keys = [int(key) for key in attempts]
        columns = "attempt, reply, reasoning, error, tool_log, cue_evidence"
        rows = self.rows(f"SELECT {columns} FROM texts WHERE attempt {IN_LIST}", json.dumps(keys))
        details = dict.fromkeys(keys, Details("", "", None, (), ()))
        for key, reply, reasoning, error, calls, cues in rows:
            evidence = [Evidence(**found) for found in json.loads(cues or "[]")]
            details[key] = Details(reply, reasoning, error, logged_calls(calls), evidence)
        return details

    def transcripts(self, attempts: Iterable[int]) -> dict[int, list[dict[str, Any]]]:
        """Return the messages of these attempts. Imported ones and those of format 1 have none."""
        query = f"SELECT attempt, messages FROM transcripts WHERE attempt {IN_LIST}"
        rows = self.rows(query, json.dumps([int(key) for key in attempts]))
        return {key: json.loads(messages) for key, messages in rows}

    def transcript_of(self, setup: str, sample_id: str) -> list[dict[str, Any]]:
        """Return the messages of the first of a setup's repeats on the sample that has any."""
        source = f"attempts {_WITH_NAMES} JOIN transcripts ON attempt = attempts.key"
        query = f"SELECT messages FROM {source} WHERE name = ? AND id = ? ORDER BY repeat"
        return list(json.loads(self.value(query, setup, sample_id) or "[]"))

    def responses(self, setup: str, sample_id: str) -> list[bytes]:
        """Return the raw bodies that a service sent for a setup and sample, the oldest first."""
        query = f"SELECT body FROM responses {_WITH_NAMES} WHERE name = ? AND id = ?"
        rows = self.rows(f"{query} ORDER BY responses.rowid", setup, sample_id)
        return [zlib.decompress(body) for (body,) in rows]

    def picture(self, sha256: str) -> Picture | None:
        """Return a transcript's picture, if it is one that cannot be made from the dataset."""
        query = "SELECT data, media_type, width, height FROM pictures WHERE sha256 = ?"
        return next((Picture(*row) for row in self.rows(query, sha256)), None)

    def reasonings(self, *, only_unlabelled: bool = False) -> Iterator[tuple[int, str, str]]:
        """Yield the key, setup and prose of each attempt that gives reasons for its answer."""
        names = {key: setup.name for key, setup in self._setups().items()}
        query = (
            "SELECT attempt, setup, reply, reasoning FROM texts CROSS JOIN attempts"
            f" ON attempt = key WHERE attempt > ? AND {self._wanted} AND {_MAY_REASON}"
            f" {'AND cues IS NULL' * only_unlabelled} ORDER BY attempt LIMIT 500"
        )
        # No query stays open, since the caller writes between rows.
        key = 0
        while rows := self.rows(query, key):
            for key, setup, reply, reasoning in rows:
                if (prose := reasoning_text(reply, reasoning)).strip():
                    yield key, names[setup], prose

    def count_replies(self) -> int:
        """Count the attempts that `reasonings` looks through."""
        query = f"SELECT count(*) FROM attempts WHERE {self._wanted} AND {_MAY_REASON}"
        return int(self.value(query))

    def unlabelled(self) -> dict[str, int]:
        """Count, by setup, the attempts whose reasons have no cue labels yet."""
        return dict(Counter(setup for _, setup, _ in self.reasonings(only_unlabelled=True)))

    def errors(self) -> list[tuple[str, str, str]]:
        """Return the setup, sample id and cause of each attempt that ended in an error."""
        query = f"SELECT name, id, error FROM {NAMED_ATTEMPTS} WHERE outcome = 'error'"
        return self.rows(f"{query} AND {self._wanted} ORDER BY sample, setup, repeat")

    def tried(self, *setups: str) -> dict[AttemptKey, bool]:
        """Tell, for each attempt of these setups, whether it has a result and not an error."""
        query = f"SELECT name, id, repeat, outcome FROM {NAMED_ATTEMPTS} WHERE name {IN_LIST}"
        rows = self.db.execute(query, [json.dumps(setups)])
        return {row[:3]: row[3] != "error" for row in rows}

    def has_results(self, setup: str) -> bool:
        """Tell whether the setup has more than errors, or is waiting for a batch job."""
        query = f"SELECT 1 FROM {NAMED_ATTEMPTS} WHERE name = ? AND outcome != 'error'"
        ordered = (line.setup for order in self.orders() for line in order.lines)
        return bool(self.value(query, setup)) or setup in ordered

    def answers(self, setup: str, condition: str = "TRUE") -> Iterator[tuple[Any, ...]]:
        """Yield the id, repeat, outcome, reply, lat, lon and km of a setup's attempts."""
        query = f"SELECT id, repeat, outcome, reply, lat, lon, km FROM {NAMED_ATTEMPTS}"
        return self.db.execute(f"{query} WHERE name = ? AND {condition}", [setup])

    def usual_tokens(self, setup: str, fewest: int) -> tuple[int, int] | None:
        """Return a setup's mean input and output, if at least `fewest` attempts have counts."""
        query = f"SELECT count(*), avg(input_tokens), avg(output_tokens) FROM {NAMED_ATTEMPTS}"
        counted = "name = ? AND input_tokens + output_tokens IS NOT NULL"
        ((count, read, written),) = self.rows(f"{query} WHERE {counted}", setup)
        return (round(read), round(written)) if count >= fewest else None

    def served_models(self, setup: str) -> set[str]:
        """Return the models that the service says have answered for this setup."""
        query = f"SELECT DISTINCT served_model FROM {NAMED_ATTEMPTS} WHERE name = ?"
        return {name for (name,) in self.rows(query, setup) if name}

    def spent(self, purpose: str) -> float:
        """Sum all that was paid, including for requests that failed or were given up."""
        return float(self.value("SELECT total(cost) FROM payments WHERE purpose = ?", purpose))

    def artifact(self, kind: str, name: str) -> Any:
        """Return work that is done once and kept: masks, a judge's reply, an open batch job."""
        query = "SELECT value FROM artifacts WHERE kind = ? AND name = ?"
        return json.loads(self.value(query, kind, name) or "null")

    def artifact_names(self, kind: str) -> set[str]:
        return {name for (name,) in self.rows("SELECT name FROM artifacts WHERE kind = ?", kind)}

    def orders(self) -> list[Order]:
        """Return the batch jobs that are not collected yet."""
        tokens = sorted(self.artifact_names(BATCH))
        return [TypeAdapter(Order).validate_python(self.artifact(BATCH, t)) for t in tokens]

    def unanswered(self, order: Order) -> dict[int, OrderLine]:
        """Return, by number, an order's lines that lack a result and whose photo is unchanged."""
        tried, digests = self.tried(*{line.setup for line in order.lines}), self.photo_digests()
        return {
            number: line
            for number, line in enumerate(order.lines)
            if not tried.get(line.key) and digests.get(line.sample_id) == line.shown.stamp.digest
        }

    def photo_digests(self) -> dict[str, str | None]:
        """Return the SHA-256 of each sample's file by its id, or None until it has been used."""
        return dict(self.rows("SELECT id, photo_digest FROM samples"))

    def photo_digest(self, sample_id: str) -> str | None:
        return self.value("SELECT photo_digest FROM samples WHERE id = ?", sample_id) or None

    def sample(self, sample_id: str) -> Sample:
        for sample in self.stored_samples("id = ?", sample_id):
            return sample
        raise InputError(f"{self.folder} has no sample '{sample_id}'.")

    def stored_samples(self, condition: str = "TRUE", *values: object) -> Iterator[Sample]:
        """Yield the samples that meet an SQL condition."""
        for sample_id, lat, lon, file, city, country, extra in self.db.execute(
            "SELECT id, true_lat, true_lon, file, true_city, true_country, extra FROM samples"
            f" WHERE {condition} ORDER BY key",
            values,
        ):
            yield Sample(sample_id, Point(lat, lon), file, city, country, json.loads(extra))

    def photo_path(self, sample_id: str) -> Path | None:
        """Return where the sample's photo or video is, if it can still be found."""
        path = self.photos.path_of(self.sample(sample_id))
        return path if file_of(path) else None

    @cached_property
    def photos(self) -> Dataset:
        """The dataset that has the samples' files, also after it has moved with the run."""
        return find_moved(self.dataset.source, self.folder, self._some_samples())

    def _some_samples(self) -> list[tuple[Sample, int | None]]:
        """Return a few samples, each with the size of its files where that is known."""
        query = "SELECT id, photo_size FROM samples ORDER BY photo_size IS NULL, key LIMIT ?"
        return [(self.sample(id_), size) for id_, size in self.rows(query, _SAMPLES_LOOKED_FOR)]

    def _frame(self, source: str, columns: dict[str, Any]) -> "pl.DataFrame":
        import polars as pl

        cursor = self.db.execute(f"SELECT {', '.join(columns)} FROM {source}")
        parts = [pl.DataFrame(schema=columns)]
        while rows := cursor.fetchmany(_ROWS_AT_A_TIME):
            parts.append(pl.DataFrame(list(zip(*rows, strict=True)), columns, orient="col"))
        return pl.concat(parts)


def _open_current(folder: Path, stack: ExitStack) -> sqlite3.Connection:
    """Open a run or a pack. What another version wrote is brought up to date in a private copy."""
    if is_pack(folder):
        load_pack(db := stack.enter_context(closing(temporary_database())), folder)
    else:
        db = stack.enter_context(closing(connect(folder)))
    if get_meta(db, "parser") == parser_version():
        return db
    if db.execute("SELECT count(*) FROM attempts").fetchone()[0] > _SLOW_TO_READ:
        _log.info(
            "Reading the replies of %s with this version's parser. To do that once and for all, "
            "run `geotell reparse` on it.",
            folder,
        )
    with closing(db):
        copy = stack.enter_context(closing(temporary_database(db)))
    with copy:
        read_all(copy)
    return copy


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A path was expected, not {type(given).__name__}.")
    return Path(given)
