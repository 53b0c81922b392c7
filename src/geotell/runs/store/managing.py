"""Lists, renames and removes a run's setups, and merges runs unless they disagree."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import isclose
from pathlib import Path
from typing import Any

from geotell.runs.store.compatibility import changed_cell, moved
from geotell.runs.store.database import FILE_NAME, insert, set_meta
from geotell.runs.store.reader import NAMED_ATTEMPTS, Run, as_path
from geotell.runs.store.records import Setup, check_name
from geotell.runs.store.writer import RunWriter, writing
from geotell.support.checking import as_list
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

_OF_SETUP = "setup = (SELECT key FROM setups WHERE name = ?)"
_PROGRESS_STEP = 1000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SetupSummary:
    """A setup, and what the run holds of it."""

    setup: Setup
    attempts: int
    errors: int
    repeats: int
    cost: float | None
    """US dollars, over the attempts whose cost is known."""
    paid_replies: int
    """Those that a service was asked for, whether or not their price is known."""


def list_setups(run_folder: Path | str) -> list[SetupSummary]:
    """Return the rows of a run's table, in the order in which they were added."""
    with Run.open(run_folder) as run:
        return [_summary(run, setup) for setup in run.setups()]


def rename_setup(run_folder: Path | str, old: str, new: str) -> None:
    """Change a name in the table. The command that made the setup still resumes it."""
    check_name(new, "A setup")
    with writing(run_folder) as writer, writer.db:
        if new != old and new in [setup.name for setup in writer.setups()]:
            raise InputError(f"{writer.folder} already has a setup '{new}'.")
        writer.choose([old])
        _refuse_open_orders(writer)
        writer.db.execute(
            "UPDATE setups SET name = ?1, locator = ?2,"
            " first_name = nullif(coalesce(first_name, name), ?1) WHERE name = ?3",
            (new, writer.setups()[0].locator, old),
        )


def remove_setups(
    run_folder: Path | str,
    setups: Iterable[str] | str,
    *,
    discard_paid: bool | Callable[[Sequence[SetupSummary]], bool] = False,
) -> int:
    """Remove setups for good, and return how many attempts went with them.

    Replies that were paid for go only with `discard_paid`, which may be a function that asks.
    What they cost still counts against the run's cap.
    """
    with writing(run_folder) as writer, writer.db:
        if not (names := writer.choose(setups)):
            raise InputError("Name the setups to remove.")
        _refuse_open_orders(writer)
        summaries = [_summary(writer, setup) for setup in writer.setups()]
        paid = [summary for summary in summaries if summary.paid_replies]
        if paid and not (discard_paid(paid) if callable(discard_paid) else discard_paid):
            raise InputError(
                f"'{paid[0].setup.name}' holds replies that were paid for, so nothing was removed."
            )
        for name in names:
            writer.db.execute(f"DELETE FROM attempts WHERE {_OF_SETUP}", [name])
            writer.db.execute("DELETE FROM setups WHERE name = ?", [name])
        writer.drop_unused_pictures()
    return sum(summary.attempts for summary in summaries)


def _refuse_open_orders(run: Run) -> None:
    """Refuse to go on if one of the run's chosen setups is waiting for a batch job."""
    ordered = {line.setup for order in run.orders() for line in order.lines}
    if waiting := [setup.name for setup in run.setups() if setup.name in ordered]:
        raise InputError(
            f"{run.folder} has a batch job of '{waiting[0]}' that is not collected yet. "
            "Collect it first, with the `geotell run --batch` that made it."
        )


def _summary(run: Run, setup: Setup) -> SetupSummary:
    # Models on this machine record a cost of 0. An import is paid for only if it says so.
    ((attempts, errors, repeats, cost, paid),) = run.rows(
        "SELECT count(*), total(outcome = 'error'), count(DISTINCT repeat), sum(cost),"
        f" total(outcome != 'error' AND coalesce(cost, 1) > 0) FROM attempts WHERE {_OF_SETUP}",
        setup.name,
    )
    paid = paid if cost or not setup.is_imported else 0
    return SetupSummary(setup, attempts, int(errors), repeats, cost, int(paid))


@dataclass
class Merged:
    """What a merge did."""

    folder: Path
    added: int = 0
    already_there: int = 0
    """Attempts that more than one of the runs held."""


def merge(
    runs: Iterable[Path | str] | Path | str, out: Path | str, *, progress: Progress = silent
) -> Merged:
    """Add every run to `out`, which may be new, whole or not at all. The others are not changed."""
    out, folders = as_path(out), [as_path(folder) for folder in as_list(runs)]
    if not folders:
        raise InputError("Name the runs to merge.")
    others = {folder.resolve(): folder for folder in folders if folder.resolve() != out.resolve()}
    merged, is_new = Merged(out), not out.exists()
    try:
        with writing(out, create=out.resolve() not in map(Path.resolve, folders)) as writer:
            with writer.db:
                for folder in others.values():
                    with Run.open(folder) as run:
                        _refuse_open_orders(run)
                        keeps_labels = _merge_settings(run, writer)
                        _merge_samples(run, writer)
                        _merge_setups(run, writer)
                        _merge_attempts(run, writer, keeps_labels, merged, progress)
            writer.read_leftovers()
    except BaseException:
        if is_new:  # Leave no empty run behind.
            with suppress(OSError):
                for path in (*out.glob(f"{FILE_NAME}*"), out / "run.lock"):
                    path.unlink(missing_ok=True)
                out.rmdir()
        raise
    return merged


def _disagreement(run: Run, cause: str) -> InputError:
    return InputError(f"{run.folder} disagrees with the runs before it: {cause}")


def _merge_settings(run: Run, writer: RunWriter) -> bool:
    """Return whether the run's cue labels can stand beside the others'."""
    place_names, is_first = bool(run.meta("place_names")), not writer.setups()
    if not is_first and place_names != bool(writer.meta("place_names")):
        raise _disagreement(
            run,
            "only one side places replies by name. Read all in one way first, with "
            "`geotell reparse RUN --place-names` or `--no-place-names`.",
        )
    set_meta(writer.db, "place_names", place_names)
    # Of the runs' datasets, keep the first that is on this machine.
    here = replace(run.dataset, source=run.photos.source)
    is_better = is_first or (here.source.exists() and not writer.dataset.source.exists())
    seeds = sorted({*writer.dataset.seeds, *here.seeds})
    writer.set_dataset(replace(here if is_better else writer.dataset, seeds=seeds))

    classifier = writer.cue_classifier or run.cue_classifier
    set_meta(writer.db, "cue_classifier", classifier)
    if run.cue_classifier not in (None, classifier):
        _log.warning(
            "The cue labels of %s are another classifier's, and are left out. "
            "Label the merged run with `geotell cues`.",
            run.folder,
        )
    return run.cue_classifier == classifier


def _merge_samples(run: Run, writer: RunWriter) -> None:
    held = {sample.id: sample for sample in writer.stored_samples()}
    for new in (samples := list(run.stored_samples())):
        if (old := held.get(new.id)) and (change := moved(new, old) or changed_cell(new, old)):
            raise _disagreement(run, f"{change}.")
    writer.put_samples(samples, keep_files=True)
    digests, stamp = writer.photo_digests(), "photo_digest, photo_size, photo_changed_ns"
    for row in run.db.execute(f"SELECT {stamp}, id FROM samples"):
        if not digests[row[-1]]:
            writer.db.execute(f"UPDATE samples SET ({stamp}) = (?, ?, ?) WHERE id = ?", row)
        elif row[0] not in (None, digests[row[-1]]):
            raise _disagreement(run, f"it used another photo for '{row[-1]}'.")
    writer.set_dataset(replace(writer.dataset, size=max(writer.dataset.size, len(digests))))


def _merge_setups(run: Run, writer: RunWriter) -> None:
    held = {setup.name: setup for setup in writer.setups()}
    for setup in run.setups():
        if setup.name not in held:
            writer.put_setup(setup)
            first_name = run.value("SELECT first_name FROM setups WHERE name = ?", setup.name)
            query = "UPDATE setups SET first_name = ? WHERE name = ?"
            writer.db.execute(query, (first_name, setup.name))
        elif changes := held[setup.name].differences(setup):
            raise _disagreement(
                run,
                f"'{setup.name}' was run with other settings (changed: {', '.join(changes)}). "
                "To keep both, give one another name with `geotell setups rename`.",
            )


def _merge_attempts(
    run: Run, writer: RunWriter, keeps_labels: bool, merged: Merged, progress: Progress
) -> None:
    """Copy the attempts that the writer lacks, with their texts, and count them in `merged`."""
    # What a row's columns become in the merged run. A row whose attempt is not copied is left out.
    keys: dict[str, dict[int, int]] = {"attempt": {}}
    for column, names in (("setup", "name, key FROM setups"), ("sample", "id, key FROM samples")):
        new = dict(writer.rows(f"SELECT {names}"))
        keys[column] = {old: new[name] for name, old in run.rows(f"SELECT {names}")}
    labels = set() if keeps_labels else {"cues", "cue_evidence"}

    def copied(row: dict[str, Any]) -> dict[str, Any]:
        renumbered = {column: keys[column][row[column]] for column in keys.keys() & row}
        return row | renumbered | dict.fromkeys(labels & row.keys())

    total, paid_twice = run.value("SELECT count(*) FROM attempts"), 0.0
    query = f"SELECT attempts.*, name, id, reply FROM {NAMED_ATTEMPTS} ORDER BY attempts.key"
    for done, row in enumerate(_named_rows(run, query), 1):
        key, name, sample_id, reply = map(row.pop, ("key", "name", "id", "reply"))
        same = f"{NAMED_ATTEMPTS} WHERE name = ? AND id = ? AND repeat = ?"
        query = f"SELECT attempts.key, outcome, reply, km, finished FROM {same}"
        held = next(_named_rows(writer, query, name, sample_id, row["repeat"]), None)
        if held and (held["outcome"] != "error" or row["outcome"] == "error"):
            if row["outcome"] != "error" and not _is_same_answer(held, reply, row["km"]):
                raise _disagreement(
                    run,
                    f"'{name}' gave another answer for '{sample_id}'. To keep both, give one of "
                    "the setups another name with `geotell setups rename`.",
                )
            merged.already_there += 1
            paid_twice += (row["cost"] or 0.0) * (held["finished"] == row["finished"])
        else:
            writer.db.execute("DELETE FROM attempts WHERE key = ?", [held and held["key"]])
            keys["attempt"][key] = insert(writer.db, "attempts", copied(row))
        if done % _PROGRESS_STEP == 0 or done == total:
            progress(f"merging {run.folder}", done, total)
    merged.added += len(keys["attempt"])
    _merge_payments(run, writer, run.spent("attempts") - paid_twice if keys["attempt"] else 0.0)
    for table in ("texts", "transcripts", "responses", "artifacts", "pictures", "versions"):
        for row in _named_rows(run, f"SELECT * FROM {table}"):
            if "attempt" not in row or row["attempt"] in keys["attempt"]:
                insert(writer.db, table, copied(row), "INSERT OR IGNORE")


def _merge_payments(run: Run, writer: RunWriter, for_attempts: float) -> None:
    """Count once what two copies of a run both paid, and nothing for a run merged before."""
    judged = run.artifact_names("judge")
    new_share = len(judged - writer.artifact_names("judge")) / max(len(judged), 1)
    for purpose, cost in (("attempts", for_attempts), ("judge", run.spent("judge") * new_share)):
        if cost > 0:
            insert(writer.db, "payments", {"purpose": purpose, "model": "merged", "cost": cost})


def _is_same_answer(held: dict[str, Any], reply: str | None, km: float | None) -> bool:
    if reply or held["reply"]:
        return bool(reply == held["reply"])
    return km == held["km"] or bool(km and held["km"] and isclose(km, held["km"]))


def _named_rows(run: Run, query: str, *values: object) -> Iterator[dict[str, Any]]:
    rows = run.db.execute(query, values)
    names = [column[0] for column in rows.description]
    return (dict(zip(names, row, strict=True)) for row in rows)
