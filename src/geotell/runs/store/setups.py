"""Lists, renames and removes the setups of a run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from geotell.runs.store.batch_orders import open_orders
from geotell.runs.store.reader import Run
from geotell.runs.store.records import Setup, check_name
from geotell.runs.store.writer import writing
from geotell.support.errors import InputError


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
        refuse_open_orders(writer, [old])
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
        refuse_open_orders(writer, names)
        paid = [summary for summary in summaries if summary.paid_replies]
        if paid and not (discard_paid(paid) if callable(discard_paid) else discard_paid):
            raise InputError(
                f"'{paid[0].setup.name}' holds replies that were paid for, so nothing was removed."
            )
        rows = [(name,) for name in names]
        with writer.db:
            writer.db.executemany(
                "DELETE FROM attempts WHERE setup = (SELECT key FROM setups WHERE name = ?)", rows
            )
            writer.db.executemany("DELETE FROM setups WHERE name = ?", rows)
            writer.drop_unused_pictures()
    return sum(summary.attempts for summary in summaries)


def refuse_open_orders(run: Run, setups: Sequence[str]) -> None:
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
        " total(outcome != 'error' AND coalesce(cost, 1) > 0)"
        " FROM attempts WHERE setup = (SELECT key FROM setups WHERE name = ?)"
    )
    summaries = []
    for setup in run.setups():
        attempts, errors, repeats, cost, paid = run.db.execute(query, (setup.name,)).fetchone()
        paid = paid if cost or not setup.is_imported else 0
        summaries.append(SetupSummary(setup, attempts, int(errors), repeats, cost, int(paid)))
    return summaries
