"""Reads a run. This works at any time, also while another process is writing it."""

import json
import logging
import os
import sqlite3
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geotell.cues.text import reasoning_text
from geotell.cues.types import Evidence
from geotell.datasets.image_files import file_of
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point
from geotell.media.picture import Picture
from geotell.runs.store.database import connect, explained, get_meta, temporary_database
from geotell.runs.store.packs import is_pack, load_pack
from geotell.runs.store.photos import find_moved, photos_at
from geotell.runs.store.records import DatasetRecord, Details, Setup
from geotell.runs.store.rows import ReplyReader, is_current, logged_calls
from geotell.support.checking import as_list
from geotell.support.errors import InputError

if TYPE_CHECKING:
    import polars as pl

IN_LIST = "IN (SELECT value FROM json_each(?))"
OF_SETUP = "setup = (SELECT key FROM setups WHERE name = ?)"
_OF_SAMPLE = "sample = (SELECT key FROM samples WHERE id = ?)"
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
        with _current_database(folder) as db:
            run = Run(folder, db)
            run.choose(setups)
            if dataset is not None:
                samples = [sample for sample, _ in run._some_samples()]
                run.photos = photos_at(as_path(dataset), samples, run.dataset.source)
            yield run

    def choose(self, setups: Iterable[str] | str) -> list[str]:
        """Keep to these setups and their attempts from now on. No names means all of them."""
        keys = dict(self.db.execute("SELECT name, key FROM setups ORDER BY key").fetchall())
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
        name: str | None = self.meta("cue_classifier")
        return name

    def setups(self) -> list[Setup]:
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

    def stored_name(self, setup: Setup) -> str:
        """The name under which this run holds a setup, which `setups rename` may have changed."""
        renamed = self.db.execute(
            "SELECT key FROM setups WHERE first_name = ?1"
            " AND NOT EXISTS (SELECT 1 FROM setups WHERE name = ?1)",
            (setup.name,),
        ).fetchall()
        for stored in (self._setups()[key] for (key,) in renamed):
            if not stored.differences(setup):
                return stored.name
        return setup.name

    def versions(self) -> dict[str, list[str]]:
        """Return the versions of geotell and the libraries that it ran with, the oldest first."""
        found = defaultdict(list)
        query = "SELECT library, version FROM versions ORDER BY since, rowid"
        for library, version in self.db.execute(query):
            found[library].append(version)
        return dict(found)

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
        """`ATTEMPT_COLUMNS`, in the order of the setups, the samples and the repeats."""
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
        """The texts of these attempts, by the key in the `attempt` column."""
        keys = [int(key) for key in attempts]
        rows = self.db.execute(
            "SELECT attempt, reply, reasoning, error, tool_log, cue_evidence FROM texts "
            f"WHERE attempt {IN_LIST}",
            (json.dumps(keys),),
        )
        details = dict.fromkeys(keys, Details("", "", None, (), ()))
        for key, reply, reasoning, error, calls, cues in rows:
            evidence = [Evidence(**found) for found in json.loads(cues or "[]")]
            details[key] = Details(reply, reasoning, error, logged_calls(calls), evidence)
        return details

    def transcripts(self, attempts: Iterable[int]) -> dict[int, list[dict[str, Any]]]:
        """The messages of these attempts, as JSON values. Imported and format 1 ones have none."""
        query = f"SELECT attempt, messages FROM transcripts WHERE attempt {IN_LIST}"
        rows = self.db.execute(query, (json.dumps([int(key) for key in attempts]),))
        return {key: json.loads(messages) for key, messages in rows}

    def transcript_of(self, setup: str, sample_id: str) -> list[dict[str, Any]] | None:
        """Return the messages of the setup's first repeat on the sample that has one."""
        row = self.db.execute(
            "SELECT messages FROM attempts JOIN transcripts ON attempt = key"
            f" WHERE {OF_SETUP} AND {_OF_SAMPLE} ORDER BY repeat",
            (setup, sample_id),
        ).fetchone()
        return json.loads(row[0]) if row else None

    def responses(self, setup: str, sample_id: str) -> list[bytes]:
        """Return the raw bodies that a service sent for a setup and sample, the oldest first."""
        query = f"SELECT body FROM responses WHERE {OF_SETUP} AND {_OF_SAMPLE} ORDER BY rowid"
        return [zlib.decompress(body) for (body,) in self.db.execute(query, (setup, sample_id))]

    def picture(self, sha256: str) -> Picture | None:
        """A picture in a transcript, if it is one that cannot be made again from the dataset."""
        query = "SELECT data, media_type, width, height FROM pictures WHERE sha256 = ?"
        row = self.db.execute(query, (sha256,)).fetchone()
        return Picture(*row) if row else None

    def reasonings(self, *, only_unlabelled: bool = False) -> Iterator[tuple[int, str, str]]:
        """The key, setup and prose of each attempt that gives reasons for its answer."""
        names = {key: setup.name for key, setup in self._setups().items()}
        query = (
            "SELECT attempt, setup, reply, reasoning FROM texts CROSS JOIN attempts"
            f" ON attempt = key WHERE attempt > ? AND {self._wanted} AND {_MAY_REASON}"
            f" {'AND cues IS NULL' * only_unlabelled} ORDER BY attempt LIMIT 500"
        )
        # No query stays open, since the caller writes between rows.
        key = 0
        while rows := self.db.execute(query, (key,)).fetchall():
            for key, setup, reply, reasoning in rows:
                if (prose := reasoning_text(reply, reasoning)).strip():
                    yield key, names[setup], prose

    def count_replies(self) -> int:
        """How many attempts `reasonings` looks through."""
        query = f"SELECT count(*) FROM attempts WHERE {self._wanted} AND {_MAY_REASON}"
        return int(self.db.execute(query).fetchone()[0])

    def unlabelled(self) -> dict[str, int]:
        """By setup, how many attempts give reasons that have no cue labels yet."""
        return dict(Counter(setup for _, setup, _ in self.reasonings(only_unlabelled=True)))

    def errors(self) -> list[tuple[str, str, str]]:
        """The setup, sample id and cause of each attempt that ended in an error."""
        return self.db.execute(
            "SELECT name, id, error FROM attempts JOIN texts ON attempt = attempts.key "
            "JOIN setups ON setup = setups.key JOIN samples ON sample = samples.key "
            f"WHERE outcome = 'error' AND {self._wanted} ORDER BY sample, setup, repeat"
        ).fetchall()

    def outcomes(self, setup: str, repeat: int = 0) -> dict[str, str]:
        """The outcome of each sample that this setup has tried, by id."""
        rows = self.db.execute(
            "SELECT id, outcome FROM attempts JOIN samples ON sample = samples.key "
            f"WHERE {OF_SETUP} AND repeat = ?",
            (setup, repeat),
        )
        return dict(rows.fetchall())

    def answers(
        self, setup: str, *, unanswered: bool = False
    ) -> Iterator[tuple[str, int, str, str, tuple[float | None, ...]]]:
        """The id, repeat, outcome, reply and (lat, lon, km) of each of a setup's attempts."""
        rows = self.db.execute(
            "SELECT id, repeat, outcome, coalesce(reply, ''), lat, lon, km FROM attempts"
            " JOIN samples ON sample = samples.key LEFT JOIN texts ON attempt = attempts.key"
            f" WHERE {OF_SETUP}" + " AND outcome != 'answered'" * unanswered,
            (setup,),
        )
        return ((id_, repeat, outcome, reply, (*at,)) for id_, repeat, outcome, reply, *at in rows)

    def usual_tokens(self, fewest: int) -> dict[str, tuple[int, int]]:
        """The mean input and output of each setup that has counts for so many attempts."""
        rows = self.db.execute(
            "SELECT name, avg(input_tokens), avg(output_tokens) FROM attempts"
            " JOIN setups ON setup = setups.key WHERE input_tokens + output_tokens IS NOT NULL"
            " GROUP BY name HAVING count(*) >= ?",
            (fewest,),
        )
        return {name: (round(read), round(written)) for name, read, written in rows}

    def served_models(self, setup: str) -> set[str]:
        """The models that the service says have answered for this setup."""
        query = f"SELECT DISTINCT served_model FROM attempts WHERE {OF_SETUP}"
        return {name for (name,) in self.db.execute(query, (setup,)) if name}

    def spent(self, purpose: str) -> float:
        """Sum all that was paid, including for requests that failed or were given up."""
        query = "SELECT total(cost) FROM payments WHERE purpose = ?"
        return float(self.db.execute(query, (purpose,)).fetchone()[0])

    def artifact(self, kind: str, name: str) -> Any:
        """Return work that is done once and kept: masks, a judge's reply, an open batch job."""
        query = "SELECT value FROM artifacts WHERE kind = ? AND name = ?"
        row = self.db.execute(query, (kind, name)).fetchone()
        return json.loads(row[0]) if row else None

    def artifact_names(self, kind: str) -> set[str]:
        rows = self.db.execute("SELECT name FROM artifacts WHERE kind = ?", (kind,))
        return {name for (name,) in rows}

    def photo_digests(self) -> dict[str, str | None]:
        """The SHA-256 of each sample's file, by id. None until the file has been used."""
        return dict(self.db.execute("SELECT id, photo_digest FROM samples").fetchall())

    def photo_digest(self, sample_id: str) -> str | None:
        row = self.db.execute("SELECT photo_digest FROM samples WHERE id = ?", (sample_id,))
        return next((digest for (digest,) in row), None)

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
        """Where the sample's photo or video is, if it can still be found."""
        path = self.photos.path_of(self.sample(sample_id))
        return path if file_of(path) else None

    @cached_property
    def photos(self) -> Dataset:
        """Finds the samples' files, also after the run and its dataset have moved together."""
        return find_moved(self.dataset.source, self.folder, self._some_samples())

    def _some_samples(self) -> Sequence[tuple[Sample, int | None]]:
        """Return a few samples, each with the size of its files where that is known."""
        query = "SELECT id, photo_size FROM samples ORDER BY photo_size IS NULL, key LIMIT ?"
        rows = self.db.execute(query, (_SAMPLES_LOOKED_FOR,)).fetchall()
        return [(self.sample(sample_id), size) for sample_id, size in rows]

    def _frame(self, source: str, columns: dict[str, Any]) -> "pl.DataFrame":
        import polars as pl

        cursor = self.db.execute(f"SELECT {', '.join(columns)} FROM {source}")
        parts = [pl.DataFrame(schema=columns)]
        while rows := cursor.fetchmany(_ROWS_AT_A_TIME):
            parts.append(pl.DataFrame(list(zip(*rows, strict=True)), columns, orient="col"))
        return pl.concat(parts)


@contextmanager
def _current_database(folder: Path) -> Iterator[sqlite3.Connection]:
    """Open a run or a pack. What another version wrote is brought up to date in a private copy."""
    with ExitStack() as stack, explained(folder):
        if is_pack(folder):
            load_pack(db := stack.enter_context(closing(temporary_database())), folder)
        else:
            db = stack.enter_context(closing(connect(folder)))
        if not is_current(db):
            if db.execute("SELECT count(*) FROM attempts").fetchone()[0] > _SLOW_TO_READ:
                _log.info(
                    "Reading the replies of %s with this version's parser. To do that once and "
                    "for all, run `geotell reparse` on it.",
                    folder,
                )
            with stack.pop_all():
                db = stack.enter_context(closing(temporary_database(db)))
            with db:
                ReplyReader(db).read_all()
        opened = stack.pop_all()
    with opened, explained(folder, reading=True):
        yield db


def as_path(given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A path was expected, not {type(given).__name__}.")
    return Path(given)
