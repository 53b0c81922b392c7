"""The callback through which long work reports its progress."""

from typing import Protocol


class Progress(Protocol):
    """Called from any thread. Each distinct `task` is one bar."""

    def __call__(self, task: str, done: int, total: int | None, note: str = "") -> None: ...


def silent(task: str, done: int, total: int | None, note: str = "") -> None:
    """Report nothing."""
