"""Writes a run. One process at a time may, and each call is kept whole or not at all."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from geotell.cues.stages import claims_map_check
from geotell.cues.types import Evidence, cues_in
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point, distance_km, geoscore
from geotell.messages import Reply, Stop
from geotell.replies.outcome import Outcome
from geotell.replies.reply import Reading, read_reply
from geotell.runs.store.database import connect, explained, storable
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Attempt, PhotoStamp, Setup
from geotell.support.errors import InputError

_NO_REPLY = Reply("")
_READ_COLUMNS = (
    *("outcome", "lat", "lon", "km", "geoscore", "continent", "country", "region", "city"),
    *("street", "radius_km", "placed_by_name", "narrated_check"),
)
_OTHER_COLUMNS = (
    *("setup", "sample", "served_model", "input_tokens", "output_tokens", "cost", "seconds"),
    *("sent_width", "sent_height", "masked_share", "similarity", "tool_calls"),
)
_INSERT_ATTEMPT = (
    f"INSERT INTO attempts ({', '.join(_READ_COLUMNS + _OTHER_COLUMNS)}) "
    f"VALUES ({', '.join('?' * len(_READ_COLUMNS + _OTHER_COLUMNS))})"
)
_UPDATE_READING = f"UPDATE attempts SET {' = ?, '.join(_READ_COLUMNS)} = ? WHERE key = ?"


@contextmanager
def writing(folder: Path | str, *, create: bool = False) -> Iterator["RunWriter"]:
    folder = Path(folder)
    if folder.is_file():
        raise InputError(f"{folder} is a file, and a run is a folder.")
    if create:
        folder.mkdir(parents=True, exist_ok=True)
    else:
        connect(folder).close()
    # The system drops this lock when its holder dies, so a kill never leaves a run locked.
    lock = FileLock(folder / "run.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another geotell process is writing to {folder}.") from None
    try:
        with closing(connect(folder, writing=True)) as db, explained(folder):
            try:
                yield RunWriter(folder, db)
            finally:
                _fold_into_one_file(db)
    finally:
        lock.release()


def reparse(run_folder: Path | str, *, place_names: bool | None = None) -> int:
    """Read a run's replies again, at no cost. Returns how many changed their outcome or point."""
    with writing(run_folder) as writer:
        return writer.reparse(writer.place_names if place_names is None else place_names)


def _fold_into_one_file(db: sqlite3.Connection) -> None:
    """Then it can be copied, or read from a read-only disk. A reader may prevent it, harmlessly."""
    with suppress(sqlite3.OperationalError):
        db.execute("PRAGMA busy_timeout = 0")
        db.execute("PRAGMA journal_mode = DELETE")


class RunWriter(Run):
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        super().__init__(folder, db)
        self.place_names = bool(self.meta("place_names"))

    def register(
        self,
        dataset: Dataset,
        samples: Sequence[Sample],
        setups: Sequence[Setup],
        seed: int | None = None,
    ) -> None:
        """Record what is about to be tried. `compatibility` first checks that it belongs here."""
        seeds = [*self.dataset.seeds, *([] if seed is None else [seed])]
        columns = [*self.meta("extra_columns", []), *(name for s in samples for name in s.extra)]
        with self.db:
            self._set_meta("extra_columns", list(dict.fromkeys(columns)))
            self._set_meta(
                "dataset",
                {
                    "source": str(dataset.source),
                    "size": len(dataset.samples),
                    "settings": dataset.settings,
                    "seeds": sorted(set(seeds)),
                },
            )
            self.db.executemany(
                "INSERT INTO samples (id, file, true_lat, true_lon, true_city, true_country, extra)"
                " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET file = excluded.file,"
                " true_city = excluded.true_city, true_country = excluded.true_country,"
                " extra = excluded.extra",
                (
                    (s.id, s.file, s.position.lat, s.position.lon, s.city, s.country, _json(s))
                    for s in samples
                ),
            )
            self.db.executemany(
                "INSERT INTO setups (name, model, prompt, defence, tools, settings)"
                " VALUES (?, ?, ?, ?, ?, ?)"
                " ON CONFLICT (name) DO UPDATE SET model = excluded.model,"
                " prompt = excluded.prompt, settings = excluded.settings",
                (
                    (s.name, s.model, s.prompt, s.defence, s.tools, json.dumps(s.settings))
                    for s in setups
                ),
            )

    enrol = register

    def add(self, attempts: Iterable[Attempt]) -> None:
        """Read, score and store attempts. Each takes the place of an earlier error, if any."""
        setups = dict(self.db.execute("SELECT name, key FROM setups").fetchall())
        with self.db:
            for attempt in attempts:
                self._insert(attempt, setups[attempt.setup])

    def _insert(self, attempt: Attempt, setup: int) -> None:
        query = "SELECT key FROM samples WHERE id = ?"
        (sample,) = self.db.execute(query, (attempt.sample.id,)).fetchone()
        self.db.execute(
            "DELETE FROM attempts WHERE setup = ? AND sample = ? AND outcome = 'error'",
            (setup, sample),
        )
        reply, shown, truth = attempt.reply or _NO_REPLY, attempt.shown, attempt.sample.position
        if attempt.error is not None:
            read = _scored(Reading(Outcome.ERROR), truth)
        elif attempt.guess is not None:
            read = _scored(attempt.guess, truth)
        else:
            read = self._read(reply, truth, [call.name for call in attempt.tool_log])
        key = self.db.execute(
            _INSERT_ATTEMPT,
            (
                *read,
                *(setup, sample, storable(reply.served_model)),
                *(reply.input_tokens, reply.output_tokens, reply.cost, attempt.seconds),
                *((shown.width, shown.height) if shown else (None, None)),
                *((shown.masked_share, shown.similarity) if shown else (None, None)),
                len(attempt.tool_log),
            ),
        ).lastrowid
        if attempt.reply or attempt.error:
            calls = [asdict(call) for call in attempt.tool_log]
            self.db.execute(
                "INSERT INTO texts VALUES (?, ?, ?, ?, ?, ?, NULL)",
                (
                    *(key, storable(reply.text), storable(reply.reasoning)),
                    reply.stop.value if attempt.error is None and attempt.guess is None else None,
                    *(storable(attempt.error), json.dumps(calls) if calls else None),
                ),
            )

    def _read(self, reply: Reply, truth: Point, tools_called: Sequence[str]) -> tuple[Any, ...]:
        reading = read_reply(reply.text, stop=reply.stop, place_names=self.place_names)
        looked = "imagery" in tools_called or "gazetteer" in tools_called
        narrated = not looked and claims_map_check(f"{reply.reasoning}\n{reply.text}")
        return _scored(reading, truth, narrated)

    def reparse(self, place_names: bool) -> int:
        self.place_names = place_names
        changed = 0
        with self.db:
            self._set_meta("place_names", place_names)
            for key, text, reasoning, stop, calls, lat, lon, *before in self.db.execute(
                "SELECT attempt, reply, reasoning, stop, tool_log, true_lat, true_lon, outcome,"
                " lat, lon FROM texts CROSS JOIN attempts ON attempt = attempts.key"
                " CROSS JOIN samples ON sample = samples.key WHERE stop IS NOT NULL"
            ):
                called = [call["name"] for call in json.loads(calls or "[]")]
                read = self._read(Reply(text, reasoning, Stop(stop)), Point(lat, lon), called)
                self.db.execute(_UPDATE_READING, (*read, key))
                changed += list(read[:3]) != before
        return changed

    def stamp(self, sample_id: str, stamp: PhotoStamp) -> bool:
        """Remember a photo. False if the run has already used another under this id."""
        with self.db:
            return bool(
                self.db.execute(
                    "UPDATE samples SET photo_digest = ?1, photo_size = ?2, photo_changed_ns = ?3"
                    " WHERE id = ?4 AND coalesce(photo_digest, ?1) = ?1",
                    (*astuple(stamp), sample_id),
                ).rowcount
            )

    def forget(self, sample_ids: Sequence[str]) -> None:
        """Drop these samples, with their attempts and masks."""
        with self.db:
            for statement in (
                "DELETE FROM attempts WHERE sample IN (SELECT key FROM samples WHERE id IN {ids})",
                "DELETE FROM notes WHERE kind LIKE 'regions %' AND name IN {ids}",
                "DELETE FROM samples WHERE id IN {ids}",
            ):
                query = statement.format(ids="(SELECT value FROM json_each(?))")
                self.db.execute(query, (json.dumps(list(sample_ids)),))

    def pay(self, purpose: str, model: str, cost: float) -> None:
        with self.db:
            self.db.execute("INSERT INTO payments VALUES (?, ?, ?)", (purpose, model, cost))

    def set_note(self, kind: str, name: str, value: object) -> None:
        """A value of None removes the note."""
        with self.db:
            self.db.execute("DELETE FROM notes WHERE kind = ? AND name = ?", (kind, name))
            if value is not None:
                row = (kind, name, json.dumps(value))
                self.db.execute("INSERT INTO notes VALUES (?, ?, ?)", row)

    def start_labelling(self, classifier: str) -> None:
        """Clear the labels, so that two classifiers' are never mixed."""
        with self.db:
            self._set_meta("cue_classifier", classifier)
            self.db.execute("UPDATE attempts SET cues = NULL WHERE cues IS NOT NULL")
            self.db.execute("UPDATE texts SET cue_evidence = NULL WHERE cue_evidence IS NOT NULL")

    def label(self, labels: Iterable[tuple[int, Sequence[Evidence]]]) -> None:
        with self.db:
            for key, evidence in labels:
                cues = ",".join(cues_in(evidence))
                found = json.dumps([asdict(item) for item in evidence])
                self.db.execute("UPDATE attempts SET cues = ? WHERE key = ?", (cues, key))
                self.db.execute("UPDATE texts SET cue_evidence = ? WHERE attempt = ?", (found, key))

    def _set_meta(self, name: str, value: object) -> None:
        self.db.execute("REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))


def _json(sample: Sample) -> str:
    return json.dumps(dict(sample.extra))


def _scored(reading: Reading, truth: Point, narrated_check: bool = False) -> tuple[Any, ...]:
    """The values of `_READ_COLUMNS`."""
    point = reading.point
    km = None if point is None else distance_km(point, truth)
    names = (reading.continent, reading.country, reading.region, reading.city, reading.street)
    return (
        reading.outcome.value,
        *((point.lat, point.lon) if point else (None, None)),
        *(km, 0.0 if km is None else geoscore(km)),
        *map(storable, names),
        *(reading.radius_km, reading.placed_by_name, narrated_check),
    )
