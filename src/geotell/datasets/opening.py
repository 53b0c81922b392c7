"""Open whatever a command takes as DATASET."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from geotell.datasets import published
from geotell.datasets.manifests import dataset_in, is_drawn_in_place, read_manifest_table
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import Point
from geotell.media.finding import MEDIA, FileKind, find_files, kind_by_name
from geotell.media.photo.position import read_position
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import expand_home
from geotell.tables.columns import FILE, ID, heading_key
from geotell.tables.reader import Table, find_position

log = logging.getLogger(__name__)

DatasetSource = Path | str | Dataset | Iterable[Any]

# OSV-5M's, YFCC4k's and GeoBench's.
_BENCHMARK_TABLES = ("test.csv", "info.txt", "metadata.json")
_DEEPEST_SHARD = 3
# As a Path, hf:// has one slash, or a backslash on Windows.
_HUB = re.compile(r"hf:[/\\]+")


def open_dataset(
    path: DatasetSource,
    *,
    split: str | None = None,
    columns: Mapping[str, str] | None = None,
    bad_rows: list[str] | None = None,
) -> Dataset:
    """Open a table, a shard, a folder, `hf://datasets/OWNER/NAME` or an iterable of samples.

    `columns` maps a role (`id`, `file`, `lat`, `lon`, `position`, `city` or `country`) to a
    heading, for a table whose headings are unusual or ambiguous. A bad row is an `InputError`,
    unless `bad_rows` is there to collect the messages.
    """
    if isinstance(path, Dataset):
        published.check_ids(path.samples, "The dataset")
        return _rows_of_split(replace(path, source=Path(path.source).absolute()), split)
    if isinstance(path, Mapping):
        rows = path[published.choose_split(list(map(str, path)), split, "The dataset")]
        return published.open_rows(rows, columns, bad_rows)
    if not isinstance(path, str | os.PathLike):
        return _rows_of_split(published.open_rows(path, columns, bad_rows), split)
    if hub := _HUB.match(text := os.fspath(path)):
        repo = published.HubRepo(text[hub.end() :].replace("\\", "/"))
        local = repo.download(split)
        return repo.dataset(open_dataset(local, split=split, columns=columns, bad_rows=bad_rows))
    path, opener = expand_home(path), _Opener(columns, bad_rows)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    name = published.split_in(path.name) or (path.parent.name if path.is_file() else "")
    is_named = name == (split or "").lower()
    if not path.is_dir():
        return _rows_of_split(opener.file(path), split, is_named)
    files = _data_files(path)
    if not split:
        return opener.folder(path, files)
    if chosen := [file for file in files if _split_of(file, path) == split.lower()]:
        return _rows_of_split(opener.folder(path, chosen, is_split=True), split, is_named=True)
    if (path / split).is_dir() and not files:
        return _geotagged_files(path / split)
    if splits := {published.split_in(file.relative_to(path).as_posix()) for file in files} - {""}:
        published.choose_split(splits, split, path)
    return _rows_of_split(opener.folder(path, files), split, is_named)


@dataclass(frozen=True)
class _Opener:
    """Opens a local file or folder, with the options of `open_dataset`."""

    columns: Mapping[str, str] | None
    bad_rows: list[str] | None

    def file(self, path: Path) -> Dataset:
        name = path.name.lower()
        if kind_by_name(name) is FileKind.PHOTO:
            raise InputError(f"{path} is one photo. Name its folder, or a table of samples.")
        if name.endswith(".zip"):
            raise InputError(f"{path} is a zip. Put the table of samples beside it, and name that.")
        if name.endswith(published.COMPRESSED_TARS):
            raise InputError(f"{path} cannot be read in place. Decompress it to a .tar.")
        if name.endswith(".tar") or published.shards_among([path]):
            shard = published.open_shards([path], self.columns, self.bad_rows)
            return replace(shard, source=shard.source / path.name)
        return dataset_in(read_manifest_table(path, self.columns), self.bad_rows)

    def folder(self, folder: Path, files: list[Path], is_split: bool = False) -> Dataset:
        """Open a folder by its tables and tars, `files`. With `is_split`, they are one split's."""
        tables = [file for file in files if file.suffix.lower() in published.TABLE_SUFFIXES]
        own = [file for file in tables if is_split or file.parent == folder]
        if manifests := [file for file in own if file.stem.lower() == "manifest"]:
            return self.file(manifests[0])
        # A subset that was written into its dataset's folder must not stand in for the whole.
        parts = {file for file in own if not is_split and is_drawn_in_place(file)}
        own = [file for file in own if file not in parts]
        for file in sorted({folder / name for name in _BENCHMARK_TABLES if not is_split} - parts):
            if file.is_file() and (table := self._table_of_samples(file)):
                # A bad row must stop here, or OSV-5M's train.csv would be opened in its place.
                log.info("reading the positions in %s", file)
                return dataset_in(table, self.bad_rows)
        if shards := published.shards_among(files):
            shards = _one_split(shards, folder)
            return published.open_shards(shards, self.columns, self.bad_rows)
        # Hugging Face's imagefolder layout.
        described = [file for file in tables if file.stem.lower() == "metadata"]
        if is_split and len(own) == 1:
            return self.file(own[0])
        if described and self._table_of_samples(described[0]):
            return self.file(_one_split(described, folder)[0])
        tars = [file for file in files if file not in tables]
        if dataset := self._only_dataset(own or described or tars[:1]):
            return dataset
        if is_split:
            return self.file(files[0])
        return _geotagged_files(folder)

    def _table_of_samples(self, path: Path) -> Table | None:
        """Read a file with a benchmark's name, or return None if it is no table of samples."""
        try:
            table = read_manifest_table(path, self.columns)
        except InputError:
            # Anything may be called info.txt or metadata.json.
            if path.suffix == ".csv":
                raise
            return None
        return table if (table.find(ID) or table.find(FILE)) and find_position(table) else None

    def _only_dataset(self, tables: list[Path]) -> Dataset | None:
        """Open the only valid table of samples. A folder of photos may hold other tables too."""
        found = []
        for table in tables:
            try:
                found.append(open_dataset(table, columns=self.columns))
            except InputError as error:
                log.warning("passed over a file in the folder: %s", error)
        if len(found) > 1:
            names = ", ".join(dataset.source.name for dataset in found)
            raise InputError(
                f"{tables[0].parent} holds several tables of samples ({names}). Name one."
            )
        if not found:
            return None
        log.info("reading the positions in %s", found[0].source)
        return found[0]


def _data_files(folder: Path) -> list[Path]:
    """List the tables and tars in a folder and not far below it."""
    found = []
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        goes_deeper = len(Path(parent).relative_to(folder).parts) < _DEEPEST_SHARD
        subfolders[:] = [name for name in subfolders if goes_deeper and name[0] not in "._"]
        found += [Path(parent, name) for name in names if published.is_data_name(name)]
    return sorted(found)


def _split_of(file: Path, root: Path) -> str:
    relative = file.relative_to(root)
    return published.split_in(relative.as_posix()) or relative.parent.name.lower()


def _one_split(files: list[Path], root: Path) -> list[Path]:
    """Return the files, unless they mix splits, or two configurations of one split."""
    if len(splits := {_split_of(file, root) for file in files} - {""}) > 1:
        published.choose_split(splits, None, root)
    if len(folders := sorted({str(file.parent) for file in files})) > 1:
        raise InputError(f"{root} holds several datasets ({', '.join(folders[:5])}). Name one.")
    return files


def _rows_of_split(dataset: Dataset, split: str | None, is_named: bool = False) -> Dataset:
    """Keep one split's rows, which a `split` column or their files' folders name.

    `is_named` says that the dataset's path names the split, so its rows need not.
    """
    if not split or (is_named and "split" in dataset.settings):
        return dataset

    def split_of(sample: Sample) -> str:
        cells = (sample.extra[name] for name in sample.extra if heading_key(name) == "split")
        folder = "" if is_named else (sample.file or "").rpartition("/")[0]
        return next(cells, "").lower() or published.split_in(folder)

    splits = list(map(split_of, dataset.samples))
    if is_named and split.lower() not in splits:
        return dataset
    chosen = published.choose_split(set(splits) - {""}, split, dataset.source)
    pairs = zip(dataset.samples, splits, strict=True)
    return replace(dataset, samples=[sample for sample, name in pairs if name == chosen])


def _geotagged_files(folder: Path) -> Dataset:
    found = find_files([root := folder.resolve()])
    stems = {path.with_suffix("") for path in found if found[path] is FileKind.PHOTO}
    samples = []
    left_out: Counter[str] = Counter()
    for path, kind in found.items():
        # A Live Photo's video would count its place twice.
        is_live = kind is FileKind.VIDEO and path.with_suffix("") in stems
        if is_live or kind in (FileKind.RAW, FileKind.IMAGE):
            left_out[str(kind)] += 1
        elif kind in MEDIA:
            try:
                position = read_position(path) if kind is FileKind.PHOTO else _video_position(path)
            except PhotoError as error:
                log.warning("%s: %s", path, error)
                left_out["unreadable"] += 1
                continue
            if position:
                samples.append(Sample(name := path.relative_to(root).as_posix(), position, name))
            else:
                left_out["no position, or (0, 0)"] += 1
    if not samples:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in left_out.items())
        raise InputError(
            f"{folder} holds no manifest, no photo with a position, and no such video"
            + (f" ({reasons})." if reasons else ".")
        )
    return Dataset(root, sorted(samples, key=lambda sample: sample.id), dict(left_out))


def _video_position(path: Path) -> Point | None:
    from geotell.media.video.contents import read_video_position

    return read_video_position(path)
