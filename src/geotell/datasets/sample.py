"""Photos whose positions are known."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from geotell.datasets.image_files import ImageIndex, as_spelt, names_in
from geotell.geo.point import Point


@dataclass(frozen=True, slots=True)
class Sample:
    """A photo, a video or several of one place, with an id and its true position."""

    id: str
    position: Point
    file: str | None = None
    """As the table spells it, with `|` between several. `Dataset.paths_of` finds them."""
    city: str | None = None
    country: str | None = None
    extra: Mapping[str, str] = field(default_factory=dict)
    """The table's other columns, under their own headings."""

    @property
    def origin(self) -> tuple[str, str]:
        """The imagery service and the picture's id there, where the table gives them."""
        id_ = self.extra.get("source_id") or self.extra.get("orig_id", "")
        return self.extra.get("source", "").lower(), id_


@dataclass(frozen=True)
class Dataset:
    """Samples, and where they came from."""

    source: Path
    """The table or folder, as an absolute path."""
    samples: Sequence[Sample]
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many photos were passed over, by reason."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """What `dataset build` saved beside the manifest."""

    def path_of(self, sample: Sample) -> Path:
        """Where the sample's file is, or should be. The first, if it has several."""
        return self.paths_of(sample)[0]

    def paths_of(self, sample: Sample) -> list[Path]:
        """Each of the photos or videos that the sample's `file` names."""
        cell = sample.file or sample.id
        if self.source.is_dir():
            return [self.source / cell]
        names = names_in(cell)
        if names != [cell] and (whole := self._find(cell)):
            return [whole]
        return [self._find(name) or as_spelt(self.source.parent, name) for name in names]

    def _find(self, name: str) -> Path | None:
        path = as_spelt(self.source.parent, name)
        # Unlike Path.is_file, this does not raise for a name that is too long to be one.
        return path if os.path.isfile(path) else self._images.find(name)  # noqa: PTH113

    @cached_property
    def _images(self) -> ImageIndex:
        cells = (sample.file or sample.id for sample in self.samples)
        return ImageIndex(self.source, (name for cell in cells for name in names_in(cell)))
