"""Adds an imported file's rows to a run, whole or not at all."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from shlex import quote

from geotell.datasets.opening import DatasetSource, open_dataset
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import distance_km
from geotell.replies.outcome import Outcome
from geotell.runs.importing.reply_file import ReplyFile
from geotell.runs.store.compatibility import check_same_dataset, check_setups
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Attempt, AttemptKey, Setup, check_name
from geotell.runs.store.writer import writing
from geotell.support.checking import AsGiven, CheckedProgress, checks_arguments
from geotell.support.errors import InputError
from geotell.support.progress import silent
from geotell.tables.columns import FILE, ID
from geotell.tables.reader import Column, Row, Table

_IMAGE_ENDING = re.compile(r"\.(jpe?g|png|webp|hei[cf]|avif|tiff?|bmp|gif|mp4|m[ok4]v|webm)$")
_PROGRESS_STEP = 1000
_MOST_SETUPS = 1000
_SAME_PLACE_KM = 0.002
_RENAME = "Give this file another --model name, or another --out."
_KINDS = ("replies", "positions", "distances", "")

_Rows = dict[tuple[str, int], Row]
"""One setup's rows, by sample id and repeat."""

_log = logging.getLogger(__name__)


def _sample_finder(samples: Sequence[Sample]) -> Callable[[str], Sample | None]:
    """Find a sample by its id, its file, or its file's bare name where only one has that."""
    exact = {s.file: s for s in samples if s.file} | {s.id: s for s in samples}

    @cache
    def by_stem() -> dict[str, list[tuple[list[str], Sample]]]:
        index = defaultdict(list)
        for sample in samples:
            for parts in map(_path_parts, {sample.id, sample.file or sample.id}):
                index[parts[-1]].append((parts, sample))
        return index

    def loosely(name: str) -> Sample | None:
        wanted = _path_parts(name)
        found = {
            sample.id: sample
            for parts, sample in by_stem().get(wanted[-1], ())
            # Folders that both name must agree: `b/1.jpg` is not `a/1.jpg`.
            if all(a == b for a, b in zip(parts[::-1], wanted[::-1], strict=False))
        }
        return next(iter(found.values())) if len(found) == 1 else None

    return lambda name: exact.get(name) or loosely(name)


def _path_parts(name: str) -> list[str]:
    bare = _IMAGE_ENDING.sub("", name.casefold()).replace("\\", "/")
    return [part for part in bare.split("/") if part != "."] or [""]


def _id_column(table: Table, find: Callable[[str], Sample | None]) -> Column:
    if "id" in table.chosen or "file" in table.chosen:
        return table.require(ID if "id" in table.chosen else FILE)
    # A file name comes first: a column called `id` may be a mere row number.
    columns = [column for column in (table.find(FILE), table.find(ID)) if column]
    if len(columns) < 2:
        return columns[0] if columns else table.require(ID)
    return max(columns, key=lambda column: sum(bool(find(row[column])) for row in table))


@dataclass(frozen=True)
class Imported:
    """What became of the rows."""

    added: int
    already_there: int
    repeated: int
    """Rows that say the same as another, or hold an error that another made good."""
    unjoined: Sequence[str]
    """The ids that match no sample."""
    samples_without_row: int
    unused_guesses: int = 0
    """Rows whose reply gives no position, though the file has a guess beside it."""
    errors: int = 0
    """Rows that hold a service's error, or nothing, in place of a reply."""


@checks_arguments
def import_replies(
    dataset: AsGiven[DatasetSource],
    replies: object,
    *,
    model: str | None = None,
    out: Path | str,
    columns: Mapping[str, str] | None = None,
    dataset_columns: Mapping[str, str] | None = None,
    split: str | None = None,
    place_names: bool = False,
    progress: CheckedProgress = silent,
) -> Imported:
    """Add a setup called `model` to a run, whole or not at all.

    `replies` is a table or a data frame with an id and a reply, a guessed position or a distance.
    `columns` maps a role, such as `id`, `reply`, `lat`, `lon`, `km` or `cost`, to a heading. An
    export, an Inspect log and OpenAI's batch output name their own setups, and need no `model`.
    """
    if model is not None:
        check_name(model, "--model")
    try:
        truth = open_dataset(dataset, split=split, columns=dataset_columns)
    except InputError as error:
        # Here --column is for the replies.
        raise InputError(str(error).replace("--column ", "--dataset-column ")) from None
    file = ReplyFile(replies, columns)
    groups, unjoined, repeated = _join(file, _setups_in(file, model), truth)
    ids = {sample_id for _, rows in groups for sample_id, _ in rows}

    with writing(out, create=True) as writer:
        needed = ids | writer.photo_digests().keys()
        truth = truth.for_run([s for s in truth.samples if s.id in needed], writer.folder)
        samples = {sample.id: sample for sample in truth.samples if sample.id in ids}
        lost = check_same_dataset(writer, truth)
        groups = [(_as_stored(writer, setup), rows) for setup, rows in groups]
        check_setups(writer, setups := [setup for setup, _ in groups])
        new = [each for group in groups for each in _not_yet_stored(writer, file, *group)]

        def attempts() -> Iterator[tuple[AttemptKey, Attempt]]:
            for done, (setup, key, row) in enumerate(new, 1):
                yield (setup.name, *key), file.attempt(row, setup)
                if done % _PROGRESS_STEP == 0:
                    progress("importing", done, len(new))

        writer.forget(lost)
        if place_names and not writer.meta("place_names"):
            writer.reparse(place_names=True)
        writer.register(truth, [*samples.values()], setups, imported=attempts())
        unused, errors = _count_unanswered(writer, file, groups, samples)
    file.warn_of_faults()
    held = sum(len(rows) for _, rows in groups) - len(new)
    missing = len(truth.samples) - len(samples)
    return Imported(len(new), held, repeated, unjoined, missing, unused, errors)


def _setups_in(file: ReplyFile, model: str | None) -> dict[str, Setup]:
    """Return the setups to import, by what the file calls them."""
    first: dict[str, Row] = {}
    kinds = defaultdict(set)
    for row in file.table if file.is_export else islice(file.table, 1):
        first.setdefault(name := file.setup_name(row), row)
        kinds[name].add(file.kind_of(row))
    if not first:
        raise InputError(f"{file.table.path} has headings and no rows.")
    if len(first) > _MOST_SETUPS:
        raise InputError(f"{file.table.path} names more than {_MOST_SETUPS:,} setups.")
    return {
        given: file.setup(first[given], name, min(kinds[given], key=_KINDS.index) or file.kind)
        for given, name in _names_for(list(first), model, file.table.path).items()
    }


def _names_for(given: Sequence[str], model: str | None, path: Path) -> dict[str, str]:
    if model is not None and (model in given or len(given) == 1):
        if others := len(given) - 1:
            _log.info("%s has %d more setups. Leave out --model to import all.", path, others)
        return {model if model in given else given[0]: model}
    if "" in given:
        raise InputError(f"Say whose answers {path} holds, with --model NAME.")
    if model is not None:
        _log.warning(
            "%s has no setup '%s', so all are imported under their own names.", path, model
        )
    for name in given:
        check_name(name, f"A setup in {path}")
    return {name: name for name in given}


def _join(
    file: ReplyFile, setups: Mapping[str, Setup], truth: Dataset
) -> tuple[list[tuple[Setup, _Rows]], list[str], int]:
    """Return each setup's rows, the ids that match no sample, and how many rows are surplus."""
    table, find = file.table, _sample_finder(truth.samples)
    ids, groups = _id_column(table, find), {name: _Rows() for name in setups}
    unjoined, repeated = [], 0
    for row in (row for row in table if file.setup_name(row) in setups):
        setup, rows = setups[name := file.setup_name(row)], groups[name]
        if (sample := find(row[ids])) is None:
            unjoined.append(row[ids])
            continue
        content, key = file.content(row, setup), (sample.id, file.repeat(row))
        if (first := rows.setdefault(key, row)) is row:
            continue
        repeated += 1
        if file.failed(first):
            rows[key] = row
        elif not file.failed(row) and file.content(first, setup) != content:
            raise InputError(
                f"{table.where(row)}: '{row[ids]}' has another answer in row {first.number}. "
                "Keep one file for each model, and number a photo's answers from 0 in a column "
                "'repeat'."
            )
    if not any(groups.values()):
        example = f" The first is '{unjoined[0][:200]}'." if unjoined else ""
        raise InputError(
            f"No id in {table.path}, column '{ids.heading}', is in the dataset.{example} "
            "If another column holds the ids, name it with --column id=HEADING."
        )
    return [(setups[name], rows) for name, rows in groups.items() if rows], unjoined, repeated


def _as_stored(run: Run, setup: Setup) -> Setup:
    """Return an earlier import of the same kind, even if renamed, so that it is added to."""
    stored = run.stored_as(setup)
    if stored and stored.settings == setup.settings:
        return stored
    if stored and next(run.answers(stored.name), None):
        held = f"imported {stored.settings['imported']}" if stored.is_imported else "attempts"
        raise InputError(f"{run.folder} already holds {held} of '{stored.name}'. {_RENAME}")
    return setup


def _not_yet_stored(
    run: Run, file: ReplyFile, setup: Setup, rows: _Rows
) -> list[tuple[Setup, tuple[str, int], Row]]:
    new = dict(rows)
    for sample_id, repeat, outcome, reply, lat, lon, km in run.answers(setup.name):
        if not (row := new.get((sample_id, repeat))):
            continue
        is_same = file.content(row, setup) == (reply or (km if lat is None else (lat, lon)))
        if (is_same and (reply or outcome != Outcome.ERROR)) or file.failed(row):
            del new[sample_id, repeat]
        elif outcome != Outcome.ERROR:
            raise InputError(
                f"{file.table.where(row)}: {run.folder} already holds another answer of "
                f"'{setup.name}' for '{sample_id}'. {_RENAME}"
            )
    return [(setup, key, row) for key, row in new.items()]


def _count_unanswered(
    run: Run, file: ReplyFile, groups: Sequence[tuple[Setup, _Rows]], samples: Mapping[str, Sample]
) -> tuple[int, int]:
    """Count the file's guesses that went unused, and warn of them. Count its errors too."""
    unused = errors = 0
    for setup, rows in groups:
        for id_, repeat, outcome, *_ in run.answers(setup.name, "outcome != 'answered'"):
            if row := rows.get((id_, repeat)):
                errors += outcome == Outcome.ERROR
                guess = file.guess(row) if setup.settings["imported"] == "replies" else None
                # Columns called lat and lon may as well hold the truth.
                unused += bool(guess and distance_km(guess, samples[id_].position) > _SAME_PLACE_KM)
    if unused and file.position:
        headings = [column.heading for column in file.position.columns]
        roles = ("lat", "lon") if len(headings) == 2 else ("position",)
        _log.warning(
            "In %d of the rows the reply gives no position, though the file has a guess. They "
            "count as unanswered. To score the file's guesses in place of its replies, import it "
            "under another --model name with %s",
            unused,
            " ".join(f"--column {quote(f'{r}={h}')}" for r, h in zip(roles, headings, strict=True)),
        )
    return unused, errors
