"""Scores replies or guesses that were made elsewhere. No image is needed."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Sample
from geotell.messages import Reply
from geotell.replies.outcome import Outcome
from geotell.replies.reply import Reading
from geotell.runs.store.compatibility import check_same_dataset, check_setups
from geotell.runs.store.records import Attempt, Setup
from geotell.runs.store.writer import RunWriter, writing
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent
from geotell.tables.columns import FILE, GUESS, ID, REPLY, role
from geotell.tables.positions import PositionColumns, find_position
from geotell.tables.reader import Column, Row, Table, read_table

_REASONING = role("reasoning", "reasoning reasoning_content thinking")
_SETUP = role("setup", "setup")
_OUTCOME = role("outcome", "outcome")
_IMAGE_ENDING = re.compile(r"\.(jpe?g|png|webp|hei[cf]|avif|tiff?|bmp|gif)$")
_PROGRESS_STEP = 1000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Imported:
    """What became of the rows."""

    added: int
    already_there: int
    repeated: int
    """Rows that say the same as an earlier one."""
    unjoined: Sequence[str]
    """The ids that match no sample."""
    samples_without_row: int


def import_replies(
    dataset: Path | str,
    replies: Path | str,
    *,
    model: str,
    out: Path | str,
    columns: Mapping[str, str] | None = None,
    dataset_columns: Mapping[str, str] | None = None,
    place_names: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Add a setup called `model` to a run, whole or not at all.

    `replies` is a table with an id and either a reply or a guessed position. `columns` maps a role
    (`id`, `reply`, `reasoning`, `lat`, `lon` or `position`) to one of its headings.
    """
    if not model.strip():
        raise InputError("--model needs a name.")
    truth = open_dataset(dataset, columns=dataset_columns)
    table = read_table(Path(replies), [ID, FILE, REPLY, _REASONING, *GUESS], columns=columns)
    answers = _answers_in(table)
    joined = _join(table, model, _Samples(truth.samples), answers)
    setup = Setup(model, model, settings={"imported": answers.kind})

    with writing(out, create=True) as writer:
        writer.forget(check_same_dataset(writer, truth))
        check_setups(writer, [setup])
        new = _not_yet_stored(writer, model, table, joined.rows, answers)
        writer.register(truth, [sample for sample, _ in joined.rows], [setup])
        if place_names and not writer.place_names:
            writer.reparse(place_names=True)

        def attempts() -> Iterator[Attempt]:
            for done, (sample, row) in enumerate(new, 1):
                yield answers.attempt(model, sample, row)
                if done % _PROGRESS_STEP == 0:
                    progress("importing", done, len(new))

        writer.add(attempts())
    return Imported(
        len(new),
        len(joined.rows) - len(new),
        joined.repeated,
        joined.unjoined,
        len(truth.samples) - len(joined.rows),
    )


@dataclass(frozen=True)
class _Replies:
    reply: Column
    reasoning: Column | None
    kind = "replies"

    def content(self, row: Row) -> object:
        return row[self.reply]

    def attempt(self, setup: str, sample: Sample, row: Row) -> Attempt:
        return Attempt(setup, sample, Reply(row[self.reply], row[self.reasoning]))


@dataclass(frozen=True)
class _Guesses:
    position: PositionColumns
    kind = "positions"

    def content(self, row: Row) -> object:
        point = self._reading(row).point
        return point and (point.lat, point.lon)

    def attempt(self, setup: str, sample: Sample, row: Row) -> Attempt:
        return Attempt(setup, sample, guess=self._reading(row))

    def _reading(self, row: Row) -> Reading:
        try:
            point = self.position.read(row)
        except ValueError:
            return Reading(Outcome.NO_ANSWER)
        return (
            Reading(Outcome.NO_ANSWER) if point.is_placeholder else Reading(Outcome.ANSWERED, point)
        )


def _answers_in(table: Table) -> _Replies | _Guesses:
    """A reply comes first, since a position beside it is somebody else's reading of it."""
    position_chosen = "reply" not in table.chosen and any(r.name in table.chosen for r in GUESS)
    reply = None if position_chosen else table.find(REPLY)
    if reply and any(row[reply] for row in table):
        return _Replies(reply, table.find(_REASONING))
    if position := find_position(table, GUESS):
        _warn_of_unreadable(table, position)
        return _Guesses(position)
    if reply:
        return _Replies(reply, None)
    raise InputError(f"{table.missing(REPLY)} Guesses in columns 'lat' and 'lon' would also do.")


def _warn_of_unreadable(table: Table, position: PositionColumns) -> None:
    causes = []
    for row in table:
        try:
            if not position.is_empty(row):
                position.read(row)
        except ValueError as error:
            causes.append(f"{table.where(row)}: {error}")
    if causes:
        _log.warning("%s. Such guesses (%d) count as no_answer.", causes[0], len(causes))


class _Samples:
    """Finds a sample by its id, its file, or its file's bare name where only one has that."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._exact = {s.file: s for s in samples if s.file} | {s.id: s for s in samples}

    def find(self, name: str) -> Sample | None:
        if name in self._exact:
            return self._exact[name]
        wanted = _path_parts(name)
        found = {
            sample.id: sample
            for parts, sample in self._by_stem.get(wanted[-1], ())
            # Folders that both name must agree: `b/1.jpg` is not `a/1.jpg`.
            if all(a == b for a, b in zip(parts[::-1], wanted[::-1], strict=False))
        }
        return next(iter(found.values())) if len(found) == 1 else None

    @cached_property
    def _by_stem(self) -> dict[str, list[tuple[list[str], Sample]]]:
        by_stem = defaultdict(list)
        for sample in self._samples:
            for name in {sample.id, sample.file or sample.id}:
                parts = _path_parts(name)
                by_stem[parts[-1]].append((parts, sample))
        return by_stem


def _path_parts(name: str) -> list[str]:
    bare = _IMAGE_ENDING.sub("", name.casefold()).replace("\\", "/")
    return [part for part in bare.split("/") if part != "."] or [""]


@dataclass(frozen=True)
class _Joined:
    rows: list[tuple[Sample, Row]]
    unjoined: list[str]
    repeated: int


def _join(table: Table, model: str, samples: _Samples, answers: _Replies | _Guesses) -> _Joined:
    ids = _id_column(table, samples)
    rows: dict[str, tuple[Sample, Row]] = {}
    unjoined, repeated = [], 0
    for row in filter(_belongs_to(model, table), table):
        sample = samples.find(row[ids])
        if sample is None:
            unjoined.append(row[ids])
        elif (first := rows.setdefault(sample.id, (sample, row))[1]) is not row:
            if answers.content(first) != answers.content(row):
                raise InputError(
                    f"{table.where(row)}: '{row[ids]}' has another answer in row {first.number}. "
                    "Keep one row for each photo, and one file for each model."
                )
            repeated += 1
    if not rows:
        example = f" The first is '{unjoined[0]}'." if unjoined else ""
        raise InputError(
            f"No id in {table.path}, column '{ids.heading}', is in the dataset.{example} "
            "If another column holds the ids, name it with --column id=HEADING."
        )
    return _Joined(list(rows.values()), unjoined, repeated)


def _id_column(table: Table, samples: _Samples) -> Column:
    if "id" in table.chosen or "file" in table.chosen:
        return table.require(ID if "id" in table.chosen else FILE)
    # A file name comes first: a column called `id` may be a mere row number.
    columns = [column for column in (table.find(FILE), table.find(ID)) if column]
    if not columns:
        raise table.missing(ID)
    if len(columns) == 1:
        return columns[0]
    return max(columns, key=lambda column: sum(bool(samples.find(r[column])) for r in table))


def _belongs_to(model: str, table: Table) -> Callable[[Row], bool]:
    """geotell's own export holds several setups, and errors that are no answer of a model's."""
    setup, outcome = table.find(_SETUP), table.find(_OUTCOME)
    if setup is None or outcome is None:
        return lambda row: True
    named = any(row[setup] == model for row in table)
    return lambda row: row[outcome] != Outcome.ERROR and (not named or row[setup] == model)


def _not_yet_stored(
    writer: RunWriter,
    model: str,
    table: Table,
    rows: Sequence[tuple[Sample, Row]],
    answers: _Replies | _Guesses,
) -> list[tuple[Sample, Row]]:
    stored = {
        sample_id: reply if isinstance(answers, _Replies) else None if lat is None else (lat, lon)
        for sample_id, reply, lat, lon in writer.db.execute(
            "SELECT id, reply, lat, lon FROM attempts JOIN samples ON sample = samples.key"
            " LEFT JOIN texts ON attempt = attempts.key"
            " WHERE setup = (SELECT key FROM setups WHERE name = ?) AND outcome != 'error'",
            (model,),
        )
    }
    for sample, row in rows:
        if sample.id in stored and stored[sample.id] != answers.content(row):
            raise InputError(
                f"{table.where(row)}: {writer.folder} already holds another answer of '{model}' "
                f"for '{sample.id}'. Give this file another --model name, or another --out."
            )
    return [(sample, row) for sample, row in rows if sample.id not in stored]
