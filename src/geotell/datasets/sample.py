"""Photos whose positions are known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from geotell.datasets import image_files
from geotell.datasets.image_files import ImageIndex, file_of, names_in, read_picture
from geotell.geo.point import Point
from geotell.media.finding import is_media_name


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
    has_own_files: ClassVar[bool] = True
    """False if the pictures are in a cache or a temporary folder, so a subset must copy them."""

    def path_of(self, sample: Sample) -> Path:
        """Return where the sample's file is, or should be. Of several, the first."""
        return self.paths_of(sample)[0]

    def paths_of(self, sample: Sample) -> list[Path]:
        """Find each photo or video that the sample's `file` names. It may be inside an archive."""
        cell = sample.file or sample.id
        names = names_in(cell)
        if names != [cell] and (whole := self._find(cell)):
            return [whole]
        return [self._find(name) or self._as_spelt(name) for name in names]

    def read(self, sample: Sample) -> bytes:
        """Read the sample's first photo, wherever it is kept. Raises `PhotoError`."""
        return read_picture(self.path_of(sample))

    def for_run(self, samples: Sequence[Sample], run_folder: Path) -> "Dataset":
        """Return the dataset, with these samples' pictures where a run can find them later."""
        return self

    @cached_property
    def folder(self) -> Path:
        """What the samples' files are relative to."""
        return self.source if self.source.is_dir() else self.source.parent

    def _as_spelt(self, name: str) -> Path:
        return self.folder / name.replace("\\", "/")  # The table may be from Windows.

    def _find(self, name: str) -> Path | None:
        if self.folder == self.source:
            return path if file_of(path := self.folder / name) else None
        if file_of(path := self._as_spelt(name)):
            return path
        found = self._loose.find(name) or self._archived.find(name)
        return self.folder / found if found else None

    @cached_property
    def _loose(self) -> ImageIndex:
        images = filter(is_media_name, image_files.files_beside(self.source))
        return ImageIndex(((name, name) for name in images), names_of(self.samples))

    @cached_property
    def _archived(self) -> ImageIndex:
        return ImageIndex(image_files.archived_beside(self.source), names_of(self.samples))


def names_of(samples: Sequence[Sample]) -> Iterator[str]:
    return (name for sample in samples for name in names_in(sample.file or sample.id))
