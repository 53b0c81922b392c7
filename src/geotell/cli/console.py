"""Results go to standard output; progress and warnings go to standard error."""

import io
import json
import logging
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TextIO

from geotell.support.progress import Progress

_SECONDS_BETWEEN_LOG_LINES = 10
_UNLIMITED_WIDTH = 10_000
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def _printable(text: str) -> str:
    """Keep escape codes in a reply or a file name from steering the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def _escaping(stream: TextIO) -> TextIO:
    """Make a stream write a letter that it lacks as its code. A pipe on Windows is cp1252."""
    if isinstance(stream, io.TextIOWrapper) and "replace" not in (stream.errors or ""):
        stream.reconfigure(errors="backslashreplace")
    return stream


def say(text: str = "") -> None:
    print(_printable(text), file=_escaping(sys.stdout))


def tell(text: str) -> None:
    print(_printable(text), file=_escaping(sys.stderr))


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say_table(headings: Sequence[str], rows: Iterable[Sequence[str]], numbers: bool = True) -> None:
    """Print a table of names and their other cells, which are never cut or read as markup."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    table.add_column(headings[0], overflow="fold", no_wrap=not numbers)
    for heading in headings[1:]:
        table.add_column(heading, justify="right" if numbers else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row))
    width = None if _escaping(sys.stdout).isatty() else _UNLIMITED_WIDTH
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or amount == 0 else f"${amount:.4f}"


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tell(prefix + record.getMessage())


def progress_display() -> AbstractContextManager[Progress]:
    """Show progress as bars on a terminal, and as a line now and then in a log."""
    return _bars() if sys.stderr.isatty() else nullcontext(_log_lines())


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    bars = rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(bar_width=24),
        rich.MofNCompleteColumn(),
        rich.TimeRemainingColumn(),
        rich.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        redirect_stdout=False,
    )
    ids: dict[str, rich.TaskID] = {}
    lock = threading.Lock()

    def update(task: str, done: int, total: int | None, note: str = "") -> None:
        with lock:
            if task not in ids:
                bars.start()
                ids[task] = bars.add_task(_printable(task), total=total, completed=done, note="")
        bars.update(ids[task], completed=done, total=total, note=_printable(note))

    try:
        yield update
    finally:
        if ids:
            bars.stop()


def _log_lines() -> Progress:
    last_shown: dict[str, tuple[float, str]] = {}

    def update(task: str, done: int, total: int | None, note: str = "") -> None:
        count = f"{done}" if total is None else f"{done}/{total}"
        line = f"{task}: {count} {note}".rstrip()
        now = time.monotonic()
        shown_at, shown = last_shown.get(task, (float("-inf"), ""))
        if line != shown and (done == total or now - shown_at >= _SECONDS_BETWEEN_LOG_LINES):
            last_shown[task] = (now, line)
            tell(line)

    return update
