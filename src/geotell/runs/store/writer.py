"""Writes a run. One process at a time may, and each call is kept whole or not at all."""

import json
import platform
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, astuple, replace
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path

from filelock import FileLock, Timeout

from geotell import __version__
from geotell.cues.types import Evidence
from geotell.datasets.image_files import file_of
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point
from geotell.media.picture import Picture
from geotell.messages import Reply
from geotell.models.locator import Price
from geotell.models.rate_limiter import BATCH_SHARE_OF_PRICE
from geotell.runs.store import rows
from geotell.runs.store.database import connect, explained, insert, set_meta, storable
from geotell.runs.store.packs import is_pack
from geotell.runs.store.reader import IN_LIST, Run, as_path
from geotell.runs.store.records import Attempt, AttemptKey, DatasetRecord, PhotoStamp, Setup
from geotell.support.errors import InputError

_LIBRARIES = (
    *("pydantic-ai-slim", "openai", "anthropic", "google-genai", "boto3"),
    *("torch", "transformers", "peft"),
    *("pillow", "av", "rapidocr", "onnxruntime"),
)
_OF_NAMES = "FROM setups, samples WHERE name = ? AND id = ?"
_SHA256 = re.compile(r'"([0-9a-f]{64})"')


@contextmanager
def writing(
    folder: Path | str, *, create: bool = False, up_to_date: bool = True
) -> Iterator["RunWriter"]:
    """Lock a run, and bring its format and readings up to date so that two are never mixed."""
    folder = as_path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a run is a folder.")
    if is_pack(folder):
        raise InputError(f"{folder} is a pack. To change it, `geotell merge` it into a new run.")
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    else:
        connect(folder).close()
    try:
        # The system drops this lock when its holder dies, so a kill never leaves a run locked.
        lock = FileLock(folder / "run.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another geotell process is writing to {folder}.") from None
    with lock, closing(connect(folder, writing=True)) as db, explained(folder):
        try:
            writer = RunWriter(folder, db)
            writer.read_leftovers()
            if up_to_date and writer.meta("parser") != rows.parser_version():
                writer.reparse()
            yield writer
        finally:
            # End the write-ahead log, so that the file can be copied. A reader may prevent that.
            with suppress(sqlite3.OperationalError):
                db.execute("PRAGMA busy_timeout = 0")
                db.execute("PRAGMA journal_mode = DELETE")


def reparse(run_folder: Path | str, *, place_names: bool | None = None) -> int:
    """Store this version's reading of a run's replies. Return how many changed outcome or point.

    `place_names` sets whether a reply that only names a city is placed there.
    """
    with writing(run_folder, up_to_date=False) as writer:
        return writer.reparse(place_names)


class RunWriter(Run):
    """A run that this process may change. `writing` opens one."""

    def _write(self, query: str, *values: object) -> int:
        """Run one statement as a transaction of its own, and return how many rows it changed."""
        with self.db:
            return self.db.execute(query, values).rowcount

    def register(
        self,
        dataset: Dataset,
        samples: Sequence[Sample],
        setups: Sequence[Setup],
        seed: int | None = None,
        imported: Iterable[tuple[AttemptKey, Attempt]] = (),
    ) -> None:
        """Record what is about to be tried, and store any `imported` attempts along with it.

        The caller first checks, with `compatibility`, that the dataset and setups fit the run.
        """
        earlier, held = self.dataset, self.photo_digests()
        record = DatasetRecord(dataset.source, len(dataset.samples), dataset.settings)
        # A manifest of bare positions must not make the run forget where its photos are.
        has_moved = earlier.source.name and earlier.source != dataset.source
        if keeps_photos := bool(has_moved and not file_of(dataset.path_of(samples[0]))):
            keeps_photos = any(self.photo_path(s.id) for s, _ in self._some_samples())
        seeds = sorted({*earlier.seeds, *([] if seed is None else [seed])})
        known = [sample for sample in dataset.samples if sample.id in held] if held else []
        versions = {"geotell": __version__, "python": platform.python_version()}
        for name in () if all(setup.is_imported for setup in setups) else _LIBRARIES:
            with suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(name)
        with self.db:
            self.set_dataset(replace(earlier if keeps_photos else record, seeds=seeds))
            self.put_samples([*known, *(s for s in samples if s.id not in held)], keeps_photos)
            for setup in setups:
                self.put_setup(setup)
            query = "INSERT OR IGNORE INTO versions (library, version) VALUES (?, ?)"
            self.db.executemany(query, versions.items())
            for key, attempt in imported:
                self._insert(key, attempt)
            if imported:
                rows.read_stored(self.db, "outcome = 'unread'")

    def put_samples(self, samples: Sequence[Sample], keep_files: bool) -> None:
        """Add samples, and cells that stored ones lack. An empty cell never erases a stored one."""
        columns = [*self.meta("extra_columns", []), *(name for s in samples for name in s.extra)]
        set_meta(self.db, "extra_columns", list(dict.fromkeys(columns)))
        files = "file, excluded.file" if keep_files else "excluded.file, file"
        self.db.executemany(
            "INSERT INTO samples (id, file, true_lat, true_lon, true_city, true_country, extra)"
            " VALUES (?, ?, ?, ?, nullif(?, ''), nullif(?, ''), ?)"
            f" ON CONFLICT (id) DO UPDATE SET file = coalesce({files}),"
            " true_city = coalesce(excluded.true_city, true_city),"
            " true_country = coalesce(excluded.true_country, true_country),"
            " extra = json_patch(excluded.extra, json_patch(extra, ?))",
            map(_sample_row, samples),
        )

    def set_dataset(self, record: DatasetRecord) -> None:
        """Record the dataset, within the caller's transaction."""
        set_meta(self.db, "dataset", vars(record) | {"source": str(record.source)})

    def put_setup(self, setup: Setup) -> None:
        """Add or update a setup, within the caller's transaction."""
        # A row that was renamed to make way for this one is no longer the same model's.
        self.db.execute(
            "UPDATE setups SET locator = name, first_name = NULL WHERE first_name = ?",
            (setup.name,),
        )
        values = vars(setup) | {"settings": json.dumps(setup.settings)}
        changed = ", ".join(f"{name} = :{name}" for name in values.keys() - {"name", "locator"})
        self.db.execute(
            f"INSERT INTO setups ({', '.join(values)}) VALUES (:{', :'.join(values)})"
            f" ON CONFLICT (name) DO UPDATE SET {changed}",
            values,
        )

    def add(self, attempts: Iterable[tuple[AttemptKey, Attempt]]) -> None:
        """Store attempts, then read and score them. Each replaces an earlier error, if any.

        The replies are on disk before they are read, so nothing in the reading can lose them.
        """
        for _, attempt in (attempts := list(attempts)):
            self.keep_pictures(attempt.transcript.pictures if attempt.transcript else {})
        with self.db:
            keys = [str(self._insert(key, attempt)) for key, attempt in attempts]
        with self.db:
            rows.read_stored(self.db, f"attempt IN ({', '.join(keys)})")

    def _insert(self, key: AttemptKey, attempt: Attempt) -> int:
        query = f"SELECT setups.key, samples.key, true_lat, true_lon {_OF_NAMES}"
        ((setup, sample, lat, lon),) = self.rows(query, *key[:2])
        row = {"setup": setup, "sample": sample, "repeat": key[2]}
        same = "setup = :setup AND sample = :sample AND repeat = :repeat"
        self.db.execute(f"DELETE FROM attempts WHERE {same} AND outcome = 'error'", row)

        reply, error, truth = attempt.reply or Reply(""), attempt.error, Point(lat, lon)
        given = attempt.guess if error is None else rows.ERROR
        reading = rows.scored(given or rows.NO_ANSWER, truth, attempt.km)
        row |= reading if given else reading | {"outcome": "unread"}
        number = insert(self.db, "attempts", row | rows.measured(attempt, reply))

        calls = [asdict(call) for call in attempt.tool_log]
        if attempt.guess is None or reply.reasoning or calls:
            texts = {
                "reply": storable(reply.text),
                "reasoning": storable(reply.reasoning),
                "stop": None if given else reply.stop.value,
                "error": storable(error),
                "tool_log": json.dumps(calls) if calls else None,
            }
            insert(self.db, "texts", {"attempt": number, **texts})
        if attempt.transcript:
            messages = json.dumps(attempt.transcript.messages, separators=(",", ":"))
            insert(self.db, "transcripts", {"attempt": number, "messages": messages})
        return number

    def keep_response(self, setup: str, sample_id: str, repeat: int, body: bytes) -> None:
        """Keep the raw body of a service's response, whether or not an attempt comes of it."""
        query = "INSERT OR IGNORE INTO responses SELECT setups.key, samples.key, ?, ?, ?"
        row = (repeat, datetime.now(UTC).isoformat(), zlib.compress(body, 1))
        self._write(f"{query} {_OF_NAMES}", *row, setup, sample_id)

    def keep_pictures(self, pictures: Mapping[str, Picture]) -> None:
        """Store pictures by their SHA-256, before the transcripts or artifacts that name them."""
        query = "INSERT OR IGNORE INTO pictures VALUES (?, ?, ?, ?, ?)"
        for name, one in pictures.items():
            self._write(query, name, one.media_type, one.width, one.height, one.data)

    def read_leftovers(self) -> None:
        """Read the replies that were stored just before a kill."""
        # Each is tried once, so that a reply on which the parser hangs cannot block the run.
        for (key,) in self.rows("SELECT key FROM attempts WHERE outcome = 'unread'"):
            self._write("UPDATE attempts SET outcome = 'no_answer' WHERE key = ?", key)
            with self.db:
                rows.read_stored(self.db, f"attempt = {key}")

    def reparse(self, place_names: bool | None = None) -> int:
        with self.db:
            if place_names is not None:
                set_meta(self.db, "place_names", place_names)
            return rows.read_all(self.db)

    def stamp(self, sample_id: str, stamp: PhotoStamp) -> bool:
        """Record a sample's photo. Return False if the run has used another under this id."""
        query = "UPDATE samples SET (photo_digest, photo_size, photo_changed_ns) = (?1, ?2, ?3)"
        unchanged = "id = ?4 AND coalesce(photo_digest, ?1) = ?1"
        return bool(self._write(f"{query} WHERE {unchanged}", *astuple(stamp), sample_id))

    def forget(self, sample_ids: Sequence[str]) -> None:
        """Drop these samples, with their attempts and masks."""
        ids = (json.dumps(list(sample_ids)),)
        with self.db:
            for rows_of_samples in (
                f"attempts WHERE sample IN (SELECT key FROM samples WHERE id {IN_LIST})",
                f"artifacts WHERE kind LIKE 'regions %' AND name {IN_LIST}",
                f"samples WHERE id {IN_LIST}",
            ):
                self.db.execute(f"DELETE FROM {rows_of_samples}", ids)

    def drop_unused_pictures(self) -> None:
        """Drop the pictures that no transcript or artifact names, in the caller's transaction."""
        if self.value("SELECT 1 FROM pictures"):
            query = "SELECT messages FROM transcripts UNION ALL SELECT value FROM artifacts"
            used = {name for (text,) in self.db.execute(query) for name in _SHA256.findall(text)}
            query = f"DELETE FROM pictures WHERE sha256 NOT {IN_LIST}"
            self.db.execute(query, [json.dumps(list(used))])

    def pay(self, purpose: str, model: str, cost: float) -> None:
        self._write("INSERT INTO payments VALUES (?, ?, ?)", purpose, model, cost)

    def pay_later(self, purpose: str, model: str, reply: Reply) -> None:
        """Keep the tokens of a request that is no attempt and has no price, for `price_earlier`."""
        kind, counts = f"unpriced {purpose}", (reply.input_tokens, reply.output_tokens)
        before = self.artifact(kind, model) or (0, 0)
        totals = [old + (rows.count(new) or 0) for old, new in zip(before, counts, strict=True)]
        self.set_artifact(kind, model, totals)

    def price_earlier(self, purpose: str, model: str, setups: Sequence[str], price: Price) -> None:
        """Pay, at today's price, for what a model was asked while it had none.

        Its other setups in the run count too, whether or not they are among `setups`.
        """
        stored = self._setups()
        locators = {model, *(setup.locator for setup in stored.values() if setup.name in setups)}
        keys = [key for key, s in stored.items() if s.locator in locators and not s.is_imported]
        unpriced = f"setup {IN_LIST} AND cost IS NULL AND input_tokens + output_tokens IS NOT NULL"
        # Only a batch job's replies have no time of their own.
        share = f"CASE WHEN seconds IS NULL THEN {BATCH_SHARE_OF_PRICE} ELSE 1 END"
        cost, kind = f"(input_tokens * ? + output_tokens * ?) * {share}", f"unpriced {purpose}"
        values = price.of(1, 0), price.of(0, 1), json.dumps(keys if setups else [])
        owed = self.value(f"SELECT total({cost}) FROM attempts WHERE {unpriced}", *values)
        if owed := owed + price.of(*self.artifact(kind, model) or (0, 0)):
            with self.db:
                self.db.execute(f"UPDATE attempts SET cost = {cost} WHERE {unpriced}", values)
                self.db.execute("DELETE FROM artifacts WHERE kind = ? AND name = ?", (kind, model))
                self.db.execute("INSERT INTO payments VALUES (?, ?, ?)", (purpose, model, owed))

    def set_artifact(self, kind: str, name: str, value: object) -> None:
        self._write("REPLACE INTO artifacts VALUES (?, ?, ?)", kind, name, json.dumps(value))

    def drop_artifact(self, kind: str, name: str) -> None:
        self._write("DELETE FROM artifacts WHERE kind = ? AND name = ?", kind, name)

    def start_labelling(self, classifier: str) -> None:
        """Clear the labels, so that two classifiers' are never mixed."""
        with self.db:
            set_meta(self.db, "cue_classifier", classifier)
            self.db.execute("UPDATE attempts SET cues = NULL WHERE cues IS NOT NULL")
            self.db.execute("UPDATE texts SET cue_evidence = NULL WHERE cue_evidence IS NOT NULL")

    def label(self, labels: Iterable[tuple[int, Sequence[Evidence]]]) -> None:
        with self.db:
            rows.label(self.db, labels)


def _sample_row(sample: Sample) -> tuple[object, ...]:
    filled = {heading: cell for heading, cell in sample.extra.items() if cell}
    truth = sample.position.lat, sample.position.lon, sample.city, sample.country
    return sample.id, sample.file, *truth, json.dumps(dict(sample.extra)), json.dumps(filled)
