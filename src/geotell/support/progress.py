"""How long work reports on itself without knowing who is watching."""

from typing import Protocol


class Progress(Protocol):
    """Called from any thread. Each distinct `task` is one bar."""

    def __call__(self, task: str, done: int, total: int | None, note: str = "") -> None: ...


def silent(task: str, done: int, total: int | None, note: str = "") -> None:
    """Report nothing."""
