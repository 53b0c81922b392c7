"""Opens whatever a command takes as DATASET."""

import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from geotell.datasets.columns import FILE, ID
from geotell.datasets.manifests import dataset_in, read_manifest_table
from geotell.datasets.positions import find_position
from geotell.datasets.sample import Dataset, Sample
from geotell.datasets.tables import Table
from geotell.errors import InputError, PhotoError

log = logging.getLogger(__name__)

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
# OSV-5M's, YFCC4k's and GeoBench's.
_BENCHMARK_TABLES = ("test.csv", "info.txt", "metadata.json")


def open_dataset(path: Path | str, *, columns: Mapping[str, str] | None = None) -> Dataset:
    """Opens a table of samples, a folder that holds one, or a folder of geotagged photos.

    `columns` maps a role (`id`, `file`, `lat`, `lon`, `position`, `city` or `country`) to a
    heading, for a table whose headings are unusual or ambiguous.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    table = _table_in(path, columns) if path.is_dir() else read_manifest_table(path, columns)
    return _geotagged_photos(path) if table is None else dataset_in(table)


def _table_in(folder: Path, columns: Mapping[str, str] | None) -> Table | None:
    files = sorted(path for path in folder.iterdir() if path.name[0] not in ".~")
    tables = [path for path in files if path.suffix.lower() in _MANIFEST_SUFFIXES]
    if manifests := [path for path in tables if path.stem.lower() == "manifest"]:
        return read_manifest_table(manifests[0], columns)
    for candidates in ([path for path in files if path.name in _BENCHMARK_TABLES], tables):
        found = [table for path in candidates if (table := _of_samples(path, columns))]
        if len(found) > 1:
            names = ", ".join(table.path.name for table in found)
            raise InputError(f"{folder} holds several tables of samples ({names}). Name one.")
        if found:
            log.info("reading the positions in %s", found[0].path)
            return found[0]
    return None


def _of_samples(path: Path, columns: Mapping[str, str] | None) -> Table | None:
    """A folder of photos may hold tables about anything."""
    try:
        table = read_manifest_table(path, columns)
        return table if find_position(table) and (table.find(ID) or table.find(FILE)) else None
    except InputError as error:
        log.info("passed over a table: %s", error)
        return None


def _geotagged_photos(folder: Path) -> Dataset:
    from geotell.photos.finding import find_photos
    from geotell.photos.position import read_position

    samples = []
    left_out: Counter[str] = Counter()
    root = folder.resolve()
    for path in find_photos([root]).stills:
        name = path.relative_to(root).as_posix()
        try:
            position = read_position(path)
        except PhotoError as error:
            log.warning("%s", error)
            left_out["unreadable"] += 1
            continue
        if position is None:
            left_out["no position"] += 1
        elif position.is_placeholder:
            left_out["at (0, 0)"] += 1
        else:
            samples.append(Sample(name, position, name))
    if not samples:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in left_out.items())
        raise InputError(
            f"{folder} holds no manifest, and no photo with a position"
            + (f" ({reasons})." if reasons else ".")
        )
    return Dataset(root, sorted(samples, key=lambda sample: sample.id), dict(left_out))
