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
from typing import TYPE_CHECKING, TextIO

from geotell.support.progress import Progress

if TYPE_CHECKING:
    from rich.console import RenderableType

_SECONDS_BETWEEN_LOG_LINES = 10
_UNLIMITED_WIDTH = 10_000
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Keep escape codes in a reply or a file name from steering the terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def _forgiving(stream: TextIO) -> TextIO:
    """Make a stream write a letter that it lacks as its code. A pipe on Windows is cp1252."""
    if isinstance(stream, io.TextIOWrapper) and "replace" not in (stream.errors or ""):
        stream.reconfigure(errors="backslashreplace")
    return stream


def say(text: str = "") -> None:
    print(printable(text), file=_forgiving(sys.stdout))


def tell(text: str) -> None:
    print(printable(text), file=_forgiving(sys.stderr))


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show_counts(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table of names, each followed by numbers."""
    from rich.table import Table

    table = Table(headings[0], box=None, pad_edge=False)
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    for row in rows:
        table.add_row(*map(printable, row))
    show(table)


def show(renderable: "RenderableType") -> None:
    """Print a Rich table. Its cells are never read as markup, nor cut short in a pipe."""
    from rich.console import Console

    width = None if _forgiving(sys.stdout).isatty() else _UNLIMITED_WIDTH
    Console(markup=False, highlight=False, emoji=False, width=width).print(renderable)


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
                ids[task] = bars.add_task(printable(task), total=total, completed=done, note="")
        bars.update(ids[task], completed=done, total=total, note=printable(note))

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
