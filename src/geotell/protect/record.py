"""The table of originals and their copies that `--record` keeps."""

import csv
import io
import os
from pathlib import Path

from geotell.support.errors import InputError

_HEADINGS = ["original", "copy"]
_TEXT = {"encoding": "utf-8-sig", "errors": "surrogateescape"}


class Record:
    """Each row is on the disk before the next copy is begun. Earlier rows are never changed."""

    def __init__(self, path: Path, out: Path) -> None:
        if path.resolve().is_relative_to(out.resolve()):
            raise InputError(
                f"The record names the originals, so it cannot go among the copies in {out}."
            )
        self.path = path
        text = path.read_bytes().decode(**_TEXT) if path.exists() else ""
        try:
            rows = [row[:2] for row in csv.reader(io.StringIO(text, newline="")) if any(row)]
        except csv.Error:
            rows = [[]]
        if rows and [heading.strip().lower() for heading in rows[0]] != _HEADINGS:
            raise InputError(
                f"{path} is not a record as geotell wrote it: a comma-separated UTF-8 table that "
                "begins with original,copy. It is left as it is. Choose another --record."
            )
        self._rows = set(map(tuple, rows))
        path.parent.mkdir(parents=True, exist_ok=True)
        if not rows:
            self._append([*_HEADINGS], "\ufeff" * (not text))
        elif not text.endswith("\n"):
            self._append([])

    def add(self, original: Path, copy: Path) -> None:
        # A whole path cannot begin a spreadsheet's formula.
        row = os.path.abspath(original), os.path.abspath(copy)  # noqa: PTH100
        if row not in self._rows:
            self._rows.add(row)
            self._append([*row])

    def _append(self, row: list[str], before: str = "") -> None:
        with self.path.open("a", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(before)
            csv.writer(file).writerow(row)
