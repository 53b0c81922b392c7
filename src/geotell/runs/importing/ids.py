"""Joins a row of an imported file to the sample that it names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from geotell.datasets.sample import Sample
from geotell.tables.columns import FILE, ID
from geotell.tables.reader import Column, Table

_IMAGE_ENDING = re.compile(r"\.(jpe?g|png|webp|hei[cf]|avif|tiff?|bmp|gif|mp4|m[ok4]v|webm)$")


class SampleFinder:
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


def id_column(table: Table, samples: SampleFinder) -> Column:
    if "id" in table.chosen or "file" in table.chosen:
        return table.require(ID if "id" in table.chosen else FILE)
    # A file name comes first: a column called `id` may be a mere row number.
    columns = [column for column in (table.find(FILE), table.find(ID)) if column]
    if not columns:
        raise table.missing(ID)
    if len(columns) == 1:
        return columns[0]
    return max(columns, key=lambda column: sum(bool(samples.find(r[column])) for r in table))
