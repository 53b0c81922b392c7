"""Finds a run's photos again, and tells whether they are still the files that it used."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath

from geotell.datasets.image_files import file_of, read_picture
from geotell.datasets.sample import Dataset, Sample
from geotell.runs.store.records import PhotoStamp
from geotell.support.errors import InputError, PhotoError


def quick_stamp(paths: Sequence[Path]) -> tuple[int, int]:
    """Return the files' total size and latest change. A file in an archive has the archive's."""
    stats = [(file_of(path) or path).stat() for path in paths]
    return sum(stat.st_size for stat in stats), max(stat.st_ctime_ns for stat in stats)


def stamp_of(paths: Sequence[Path], contents: Sequence[bytes | None] = ()) -> PhotoStamp:
    """Hash files, or raise `PhotoError`. `contents` spares reading those that the caller holds."""
    try:
        size, changed_ns = quick_stamp(paths)
        digests = list(map(_digest, paths, contents or [None] * len(paths)))
    except OSError as error:
        raise PhotoError(f"Cannot read {error.filename}: {error.strerror}.") from error
    digest = digests[0] if len(digests) == 1 else _digest(Path(), " ".join(digests).encode())
    return PhotoStamp(digest, size, changed_ns)


def has_changed(paths: Sequence[Path], old: PhotoStamp) -> bool:
    """Tell whether the files' bytes differ, hashing them only if their size or time does."""
    return quick_stamp(paths) != (old.size, old.changed_ns) and stamp_of(paths).digest != old.digest


def _digest(path: Path, content: bytes | None) -> str:
    if content is None and file_of(path) not in (None, path):
        content = read_picture(path)
    if content is not None:
        return hashlib.sha256(content).hexdigest()
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_moved(source: Path, run: Path, samples: Sequence[tuple[Sample, int | None]]) -> Dataset:
    """Return the first place that has one of these samples, at the size that the run recorded.

    It tries the old path, and then each ending of that under each folder that holds the run.
    """
    # The run may have come from another system.
    parts = (PurePosixPath if str(source).startswith("/") else PureWindowsPath)(str(source)).parts
    folders = (run.resolve(), *run.resolve().parents)
    moved = (above.joinpath(*parts[n + 1 :]) for above in folders for n in range(len(parts)))
    for place in filter(os.path.exists, (source, *moved) if source.name else ()):
        if place == source and all(size is None for _, size in samples):
            break
        # Imported replies record no sizes, and then only the dataset's own name vouches for it.
        dataset, is_named = Dataset(place, ()), place.name == source.name
        if any((size or is_named) and _has(dataset, sample, size) for sample, size in samples):
            return dataset
    return Dataset(source, ())


def photos_at(place: Path, samples: Sequence[Sample], source: Path) -> Dataset:
    """Find the photos that were at `source` in `place`, which is a dataset or a bare folder."""
    from geotell.datasets.opening import open_dataset

    if not place.exists():
        raise InputError(f"{place} does not exist")

    def places() -> Iterator[Path]:
        yield place.absolute()
        # Below a root with splits, the old path tells which one the run used.
        yield from (place.absolute().joinpath(*source.parts[-depth:]) for depth in (2, 1))
        with suppress(InputError):
            yield open_dataset(place).source

    for dataset in (Dataset(found, ()) for found in places() if found.exists()):
        if not samples or any(_has(dataset, sample) for sample in samples):
            return dataset
    first = samples[0].file or samples[0].id
    raise InputError(f"{place} does not hold this run's photos, such as {first}.")


def _has(dataset: Dataset, sample: Sample, size: int | None = None) -> bool:
    with suppress(OSError, ValueError):
        return size in (None, quick_stamp(dataset.paths_of(sample))[0])
    return False
