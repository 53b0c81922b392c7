"""Opens whatever a command takes as DATASET."""

import logging
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from geotell.datasets.manifests import dataset_in, read_manifest_table
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point
from geotell.media.photo.formats import SUFFIXES
from geotell.support.errors import InputError, PhotoError
from geotell.tables.columns import FILE, ID
from geotell.tables.positions import find_position
from geotell.tables.reader import Table

log = logging.getLogger(__name__)

_MANIFEST_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
# OSV-5M's, YFCC4k's and GeoBench's.
_BENCHMARK_TABLES = ("test.csv", "info.txt", "metadata.json")


def open_dataset(
    path: Path | str, *, columns: Mapping[str, str] | None = None, bad_rows: list[str] | None = None
) -> Dataset:
    """Opens a table of samples, a folder that holds one, or one of geotagged photos and videos.

    `columns` maps a role (`id`, `file`, `lat`, `lon`, `position`, `city` or `country`) to a
    heading, for a table whose headings are unusual or ambiguous. A bad row is an `InputError`,
    unless `bad_rows` is there to collect the messages.
    """
    path = Path(path).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not path.is_dir():
        if any(path.suffix.lower() in suffixes for suffixes in SUFFIXES.values()):
            raise InputError(f"{path} is one photo. Name its folder, or a table of samples.")
        return dataset_in(read_manifest_table(path, columns), bad_rows)
    files = sorted(file for file in path.iterdir() if file.name[0] not in ".~")
    tables = [file for file in files if file.suffix.lower() in _MANIFEST_SUFFIXES]
    if manifests := [file for file in tables if file.stem.lower() == "manifest"]:
        return open_dataset(manifests[0], columns=columns, bad_rows=bad_rows)
    for file in files:
        if file.name in _BENCHMARK_TABLES and (table := _table_of_samples(file, columns)):
            # A bad row must stop here, or OSV-5M's train.csv would be opened in its place.
            log.info("reading the positions in %s", file)
            return dataset_in(table, bad_rows)
    return _only_dataset(tables, columns) or _geotagged_files(path)


def _table_of_samples(path: Path, columns: Mapping[str, str] | None) -> Table | None:
    """None for a file that only shares a benchmark's name."""
    try:
        table = read_manifest_table(path, columns)
    except InputError:
        # Anything may be called info.txt or metadata.json.
        if path.suffix == ".csv":
            raise
        return None
    return table if (table.find(ID) or table.find(FILE)) and find_position(table) else None


def _only_dataset(tables: list[Path], columns: Mapping[str, str] | None) -> Dataset | None:
    """A folder of photos may hold tables about anything, so only a flawless one is taken."""
    found = []
    for table in tables:
        try:
            found.append(open_dataset(table, columns=columns))
        except InputError as error:
            log.warning("passed over a table in the folder: %s", error)
    if len(found) > 1:
        names = ", ".join(dataset.source.name for dataset in found)
        raise InputError(f"{tables[0].parent} holds several tables of samples ({names}). Name one.")
    if not found:
        return None
    log.info("reading the positions in %s", found[0].source)
    return found[0]


def _geotagged_files(folder: Path) -> Dataset:
    from geotell.media.finding import OtherKind, find_photos

    samples = []
    left_out: Counter[str] = Counter()
    root = folder.resolve()
    found = find_photos([root])
    unread = (OtherKind.RAW, OtherKind.IMAGE)
    left_out.update(str(other.kind) for other in found.others if other.kind in unread)
    stems = {path.with_suffix("") for path in found.stills}
    videos = [other.path for other in found.others if other.kind is OtherKind.VIDEO]
    # A Live Photo's video would count its place twice.
    alone = {path for path in videos if path.with_suffix("") not in stems}
    left_out.update(str(OtherKind.VIDEO) for path in videos if path not in alone)
    for path in [*found.stills, *sorted(alone)]:
        name = path.relative_to(root).as_posix()
        try:
            position = _stored_position(path, path in alone)
        except PhotoError as error:
            log.warning("%s", error)
            left_out["unreadable"] += 1
            continue
        if position is None:
            left_out["no position, or (0, 0)"] += 1
        else:
            samples.append(Sample(name, position, name))
    if not samples:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in left_out.items())
        raise InputError(
            f"{folder} holds no manifest, no photo with a position, and no such video"
            + (f" ({reasons})." if reasons else ".")
        )
    return Dataset(root, sorted(samples, key=lambda sample: sample.id), dict(left_out))


def _stored_position(path: Path, is_video: bool) -> Point | None:
    if is_video:
        from geotell.media.video.contents import read_video_position

        return read_video_position(path)
    from geotell.media.photo.position import read_position

    return read_position(path)
