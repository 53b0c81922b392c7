"""Lists, renames and removes a run's setups, and merges runs unless they disagree."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from math import isclose
from pathlib import Path
from typing import Any

from geotell.runs.store.batch_orders import open_orders
from geotell.runs.store.compatibility import changed_cell, moved
from geotell.runs.store.database import FILE_NAME, insert, set_meta
from geotell.runs.store.reader import OF_SETUP, Run, as_path
from geotell.runs.store.records import Setup, check_name
from geotell.runs.store.rows import MEASURED_COLUMNS, READ_COLUMNS
from geotell.runs.store.writer import INSERT_RESPONSE, RunWriter, writing
from geotell.support.checking import as_list
from geotell.support.errors import InputError
from geotell.support.progress import Progress, silent

_log = logging.getLogger(__name__)

_ATTEMPT_COLUMNS = (*READ_COLUMNS, *MEASURED_COLUMNS, "finished", "cues")
_TEXT_COLUMNS = ("reply", "reasoning", "stop", "error", "tool_log", "cue_evidence")
_PROGRESS_STEP = 1000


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
    """The rows of a run's table, in the order in which they were added."""
    with Run.open(run_folder) as run:
        return _summaries(run)


def rename_setup(run_folder: Path | str, old: str, new: str) -> None:
    """Change a name in the table. The command that made the setup still resumes it."""
    check_name(new, "A setup")
    with writing(run_folder) as writer:
        if new != old and new in [setup.name for setup in writer.setups()]:
            raise InputError(f"{writer.folder} already has a setup '{new}'.")
        writer.choose([old])
        (setup,) = writer.setups()
        _refuse_open_orders(writer, [old])
        with writer.db:
            writer.db.execute(
                "UPDATE setups SET name = ?1, locator = ?2,"
                " first_name = nullif(coalesce(first_name, name), ?1) WHERE name = ?3",
                (new, setup.locator, old),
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
    with writing(run_folder) as writer:
        if not writer.choose(setups):
            raise InputError("Name the setups to remove.")
        summaries = _summaries(writer)
        names = [summary.setup.name for summary in summaries]
        _refuse_open_orders(writer, names)
        paid = [summary for summary in summaries if summary.paid_replies]
        if paid and not (discard_paid(paid) if callable(discard_paid) else discard_paid):
            raise InputError(
                f"'{paid[0].setup.name}' holds replies that were paid for, so nothing was removed."
            )
        rows = [(name,) for name in names]
        with writer.db:
            writer.db.executemany(f"DELETE FROM attempts WHERE {OF_SETUP}", rows)
            writer.db.executemany("DELETE FROM setups WHERE name = ?", rows)
            writer.drop_unused_pictures()
    return sum(summary.attempts for summary in summaries)


def _refuse_open_orders(run: Run, setups: Sequence[str]) -> None:
    for line in (line for order in open_orders(run) for line in order.lines):
        if line.setup in setups:
            raise InputError(
                f"{run.folder} has a batch job of '{line.setup}' that is not collected yet. "
                "Collect it first, with the `geotell run --batch` that made it."
            )


def _summaries(run: Run) -> list[SetupSummary]:
    # Models on this machine record a cost of 0. An import is paid for only if it says so.
    query = (
        "SELECT count(*), total(outcome = 'error'), count(DISTINCT repeat), sum(cost),"
        f" total(outcome != 'error' AND coalesce(cost, 1) > 0) FROM attempts WHERE {OF_SETUP}"
    )
    summaries = []
    for setup in run.setups():
        attempts, errors, repeats, cost, paid = run.db.execute(query, (setup.name,)).fetchone()
        paid = paid if cost or not setup.is_imported else 0
        summaries.append(SetupSummary(setup, attempts, int(errors), repeats, cost, int(paid)))
    return summaries


@dataclass(frozen=True)
class Merged:
    """What a merge did."""

    folder: Path
    added: int
    already_there: int
    """Attempts that more than one of the runs held."""


def merge(
    runs: Iterable[Path | str] | Path | str, out: Path | str, *, progress: Progress = silent
) -> Merged:
    """Add every run to `out`, which may be new, whole or not at all. The others are not changed."""
    out, folders = as_path(out), [as_path(folder) for folder in as_list(runs)]
    if not folders:
        raise InputError("Name the runs to merge.")
    others = {folder.resolve(): folder for folder in folders if folder.resolve() != out.resolve()}
    added = already_there = 0
    with _leaving_no_empty_run(out), writing(out, create=True) as writer:
        with writer.db:
            for folder in others.values():
                with Run.open(folder) as run:
                    _refuse_open_orders(run, [setup.name for setup in run.setups()])
                    copy = _Copy(run, writer)
                    copy.everything(progress)
                added, already_there = added + copy.added, already_there + copy.already_there
        writer.read_leftovers()
    return Merged(out, added, already_there)


@contextmanager
def _leaving_no_empty_run(out: Path) -> Iterator[None]:
    is_new = not out.exists()
    try:
        yield
    except BaseException:
        if is_new:
            with suppress(OSError):
                for path in (*out.glob(f"{FILE_NAME}*"), out / "run.lock"):
                    path.unlink(missing_ok=True)
                out.rmdir()
        raise


class _Copy:
    """Copies one run into another, within the writer's transaction."""

    def __init__(self, run: Run, writer: RunWriter) -> None:
        self._run, self._writer, self._db = run, writer, writer.db
        self.added = self.already_there = 0
        self._cost_already_there = 0.0

    def everything(self, progress: Progress) -> None:
        keeps_labels = self._settings()
        self._samples()
        self._setups()
        self._attempts(keeps_labels, progress)
        self._payments()
        for table in ("artifacts", "pictures", "versions"):
            rows = self._run.db.execute(f"SELECT * FROM {table}")
            marks = ", ".join("?" * len(rows.description))
            self._db.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({marks})", rows)
        responses = self._run.db.execute(
            "SELECT repeat, received, body, name, id FROM responses"
            " JOIN setups ON setup = setups.key JOIN samples ON sample = samples.key"
        )
        self._db.executemany(INSERT_RESPONSE, responses)

    def _refuse(self, cause: str) -> InputError:
        return InputError(f"{self._run.folder} disagrees with the runs before it: {cause}")

    def _settings(self) -> bool:
        """Returns whether the run's cue labels can stand beside the others'."""
        run, writer = self._run, self._writer
        place_names, is_first = bool(run.meta("place_names")), not writer.setups()
        if not is_first and place_names != bool(writer.meta("place_names")):
            raise self._refuse(
                "only one side places replies by name. Read all in one way first, with "
                "`geotell reparse RUN --place-names` or `--no-place-names`."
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

    def _samples(self) -> None:
        held = {sample.id: sample for sample in self._writer.stored_samples()}
        digests = self._writer.photo_digests()
        samples = list(self._run.stored_samples())
        for new in samples:
            if (old := held.get(new.id)) and (change := moved(new, old) or changed_cell(new, old)):
                raise self._refuse(f"{change}.")
        self._writer.put_samples(samples, keep_files=True)
        stamp = "photo_digest, photo_size, photo_changed_ns"
        for row in self._run.db.execute(f"SELECT {stamp}, id FROM samples"):
            if not digests.get(row[-1]):
                self._db.execute(f"UPDATE samples SET ({stamp}) = (?, ?, ?) WHERE id = ?", row)
            elif row[0] not in (None, digests[row[-1]]):
                raise self._refuse(f"it used another photo for '{row[-1]}'.")
        record = self._writer.dataset
        count = len(held.keys() | {sample.id for sample in samples})
        self._writer.set_dataset(replace(record, size=max(record.size, count)))

    def _setups(self) -> None:
        held = {setup.name: setup for setup in self._writer.setups()}
        first_names = dict(self._run.db.execute("SELECT name, first_name FROM setups").fetchall())
        for setup in self._run.setups():
            if setup.name not in held:
                self._writer.put_setup(setup)
                query = "UPDATE setups SET first_name = ? WHERE name = ?"
                self._db.execute(query, (first_names[setup.name], setup.name))
            elif changes := held[setup.name].differences(setup):
                raise self._refuse(
                    f"'{setup.name}' was run with other settings (changed: {', '.join(changes)}). "
                    "To keep both, give one another name with `geotell setups rename`."
                )

    def _attempts(self, keeps_labels: bool, progress: Progress) -> None:
        (total,) = self._run.db.execute("SELECT count(*) FROM attempts").fetchone()
        names = ("name", "id", *_ATTEMPT_COLUMNS, *_TEXT_COLUMNS, "messages")
        spelt = [f"attempts.{name}" if name in _ATTEMPT_COLUMNS else name for name in names]
        rows = self._run.db.execute(
            f"SELECT {', '.join(spelt)} FROM attempts"
            " CROSS JOIN setups ON setup = setups.key CROSS JOIN samples ON sample = samples.key"
            " LEFT JOIN texts ON texts.attempt = attempts.key"
            " LEFT JOIN transcripts ON transcripts.attempt = attempts.key"
        )
        unlabelled = {} if keeps_labels else {"cues": None, "cue_evidence": None}
        for done, values in enumerate(rows, 1):
            self._attempt(dict(zip(names, values, strict=True)) | unlabelled)
            if done % _PROGRESS_STEP == 0 or done == total:
                progress(f"merging {self._run.folder}", done, total)

    def _attempt(self, row: dict[str, Any]) -> None:
        setup, sample, key, outcome, reply, km, finished = self._db.execute(
            "SELECT setups.key, samples.key, attempts.key, outcome, reply, km, finished"
            " FROM setups, samples LEFT JOIN attempts"
            " ON setup = setups.key AND sample = samples.key AND repeat = :repeat"
            " LEFT JOIN texts ON attempt = attempts.key WHERE name = :name AND id = :id",
            row,
        ).fetchone()
        if key is not None:
            if outcome != "error" or row["outcome"] == "error":
                self._check_same_answer(row, reply, km)
                self.already_there += 1
                self._cost_already_there += (row["cost"] or 0.0) * (finished == row["finished"])
                return
            self._db.execute("DELETE FROM attempts WHERE key = ?", (key,))
        columns = {name: row[name] for name in _ATTEMPT_COLUMNS}
        key = insert(self._db, "attempts", {"setup": setup, "sample": sample, **columns})
        if row["reply"] is not None:
            insert(self._db, "texts", {"attempt": key} | {n: row[n] for n in _TEXT_COLUMNS})
        if row["messages"] is not None:
            insert(self._db, "transcripts", {"attempt": key, "messages": row["messages"]})
        self.added += 1

    def _check_same_answer(self, row: dict[str, Any], reply: str | None, km: float | None) -> None:
        if reply or row["reply"]:
            is_same = reply == row["reply"]
        else:
            is_same = km == row["km"] or (bool(km and row["km"]) and isclose(km or 0, row["km"]))
        if not is_same and row["outcome"] != "error":
            raise self._refuse(
                f"'{row['name']}' gave another answer for '{row['id']}'. "
                "To keep both, give one of the setups another name with `geotell setups rename`."
            )

    def _payments(self) -> None:
        """Counts once what two copies of a run both paid, and nothing for a run merged before."""
        judged = self._run.artifact_names("judge")
        new_share = len(judged - self._writer.artifact_names("judge")) / max(len(judged), 1)
        attempts = self._run.spent("attempts") - self._cost_already_there if self.added else 0.0
        costs = {"attempts": attempts, "judge": self._run.spent("judge") * new_share}
        for purpose, cost in costs.items():
            if cost > 0:
                insert(self._db, "payments", {"purpose": purpose, "model": "merged", "cost": cost})
