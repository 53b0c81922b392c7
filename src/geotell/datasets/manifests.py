"""Read a table of samples, a public benchmark's included, and write geotell's own."""

import csv
import filecmp
import hashlib
import json
import logging
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from geotell.datasets.image_files import file_of, label_of, read_picture
from geotell.datasets.sample import Dataset, Sample
from geotell.media.finding import is_media_name
from geotell.media.photo.formats import SUFFIXES, require_format
from geotell.media.video.formats import is_video
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing
from geotell.tables.columns import CITY, COUNTRY, FILE, ID, TRUTH, heading_key
from geotell.tables.formats import FORMULA, text_lines
from geotell.tables.reader import (
    CELL_BREAK,
    Column,
    PositionColumns,
    Row,
    Table,
    cell_text,
    position_in,
    read_table,
    require_position,
)

log = logging.getLogger(__name__)

FORMAT_VERSION = 1

_ROLES = (ID, FILE, *TRUTH, CITY, COUNTRY)
_WRITTEN = (ID, FILE, TRUTH.lat, TRUTH.lon, CITY, COUNTRY)
_YFCC_HEADINGS = {1: "id", 3: "author", 12: "lon", 13: "lat"}
_YFCC_ROW = re.compile(r"\d+\t\d+\t([^\t]*\t){10}-?[\d.]+\t-?[\d.]+(\t|\s*$)")
_IM2GPS_2018_HEADINGS = ["imgid", "lon", "lat"]
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d[.,]\d+E\+\d\d")


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _OtherCells(Mapping[str, str]):
    """A row's remaining columns, split out only when they are asked for."""

    indexes: Mapping[str, int]
    packed: str

    def __getitem__(self, heading: str) -> str:
        index = self.indexes[heading]
        cells = self.packed.split(CELL_BREAK, index + 1)
        return cell_text(cells[index]) if index < len(cells) else ""

    def __iter__(self) -> Iterator[str]:
        return iter(self.indexes)

    def __len__(self) -> int:
        return len(self.indexes)

    def __repr__(self) -> str:
        return repr(dict(self))


def read_manifest_table(path: Path, columns: Mapping[str, str] | None = None) -> Table:
    if path.suffix == ".txt" and _YFCC_ROW.match(next(text_lines(path), "")):
        return _yfcc_table(path)
    return read_table(path, _ROLES, columns=columns)


def dataset_in(table: Table, bad_rows: list[str] | None = None) -> Dataset:
    """Read a table's samples. A bad position or id raises, unless `bad_rows` collects them."""
    require_position(table)
    if not (table.find(ID) or table.find(FILE)):
        raise table.missing(FILE)
    if not len(table):
        raise InputError(f"{table.path} has headings but no rows.")
    source = table.path.parent.resolve() / table.path.name
    return Dataset(source, samples_in(table, bad_rows), settings=read_settings(source))


def samples_in(
    table: Table, bad_rows: list[str] | None, pictures: Sequence[tuple[str, str]] = ()
) -> list[Sample]:
    """Read each row as a sample. For a shard, `pictures` has each row's fallback id and file."""
    id_, file, city, country = map(table.find, (ID, FILE, CITY, COUNTRY))
    position = _position_columns(table)
    others = _other_columns(table, [id_, file, city, country, *position.columns])
    rows_by_id: dict[str, int] = {}
    samples = []
    for index, (row, packed) in enumerate(zip(table, table.packed_rows(), strict=True)):
        key, name = pictures[index] if pictures else (row[file], row[file])
        key = row[id_] or key
        try:
            _check_id(table, row, key, rows_by_id.setdefault(key, row.number))
            point, extra = position_in(table, row, position), _OtherCells(others, packed)
        except InputError as error:
            if bad_rows is None:
                raise
            bad_rows.append(str(error))
        else:
            place = row[city] or None, row[country] or None
            samples.append(Sample(key, point, name or None, *place, extra))
    if unfixed := [rows_by_id[sample.id] for sample in samples if sample.position.is_placeholder]:
        log.warning(
            "%s, row %d: (0, 0) is what a camera writes when it has no position (%d such rows)",
            *(table.path, unfixed[0], len(unfixed)),
        )
    return samples


def settings_path(manifest: Path) -> Path:
    return manifest.with_suffix(".settings.json")


def read_settings(manifest: Path) -> dict[str, Any]:
    """Read the settings beside a manifest. There are none unless geotell wrote it."""
    path = settings_path(manifest)
    if not path.is_file():
        return {}
    try:
        settings = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend or delete it.") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("version"), int):
        raise InputError(f"{path} has no version, so geotell did not write it. Rename it.")
    if settings["version"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {settings['version']}, and this geotell reads up to "
            f"{FORMAT_VERSION}. Upgrade geotell."
        )
    return settings


def is_drawn_in_place(table: Path) -> bool:
    """Tell whether a table is a subset or a split of a dataset that lies in the same folder."""
    try:
        settings = read_settings(table)
    except InputError:
        return False
    records = (settings.get(kind) for kind in ("subset", "split"))
    sources = {str(record.get("of")) for record in records if isinstance(record, dict)}
    if not sources or (table.parent / copies_folder(table)).exists():
        return False
    beside = {path.name for path in table.parent.iterdir() if path != table}
    return not sources.isdisjoint({table.parent.resolve().name, *beside})


def copies_folder(manifest: Path) -> str:
    """Name the folder, beside a subset's manifest, for the pictures that were copied to it."""
    return label_of(f"{manifest.stem}-images")


def write_settings(manifest: Path, settings: Mapping[str, Any]) -> None:
    text = json.dumps({**settings, "version": FORMAT_VERSION}, indent=2, ensure_ascii=False)
    with replacing(settings_path(manifest)) as scratch:
        scratch.write_text(text + "\n", "utf-8")


def write_manifest(path: Path, samples: Sequence[Sample]) -> None:
    """Write CSV, with the samples' other columns after geotell's own."""
    others = list(dict.fromkeys(heading for sample in samples for heading in sample.extra))
    headings = [f"other_{h}" if _rivals_own_heading(h) else h for h in others]
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_inert, [*(role.name for role in _WRITTEN), *headings]))
        for sample in samples:
            place = sample.position.lat, sample.position.lon, sample.city, sample.country
            extra = (sample.extra.get(heading) for heading in others)
            writer.writerow(map(_inert, [sample.id, sample.file, *place, *extra]))


def _rivals_own_heading(heading: str) -> bool:
    """Tell whether a heading would beat one of geotell's own, or tie with it, when read back."""
    for role in _WRITTEN:
        own = next(rank for rank, group in enumerate(role.headings) if role.name in group)
        if heading_key(heading) in chain(*role.headings[: own + 1]):
            return True
    return False


def with_own_pictures(
    dataset: Dataset, samples: Sequence[Sample], folder: Path, copies: str
) -> list[Sample]:
    """Make the samples' files relative to `folder`, copying those from outside it to `copies`."""

    def relative(path: Path) -> str:
        inside = path.parent.resolve() / path.name
        if dataset.has_own_files and inside.is_relative_to(folder):
            return inside.relative_to(folder).as_posix()
        return f"{copies}/{_copy(path, folder / copies)}"

    folder, moved, faults = folder.resolve(), [], []
    for sample in samples:
        try:
            moved.append(replace(sample, file="|".join(map(relative, dataset.paths_of(sample)))))
        except PhotoError as error:
            faults.append(f"{sample.id}: {error}")
            moved.append(sample)
    if faults:
        log.warning("%d samples' pictures were not copied. The first is %s", len(faults), faults[0])
    return moved


def _copy(path: Path, folder: Path) -> str:
    """Copy a file and return its name. No file is replaced, since a manifest may name it."""
    photo = None if is_video(path) else read_picture(path)
    copy = folder / label_of(path.name)
    with path.open("rb") if photo is None else BytesIO(photo) as content:
        is_named = file_of(path) == path and is_media_name(path.name)
        if not is_named or (copy.exists() and not filecmp.cmp(path, copy, shallow=False)):
            suffix = path.suffix if photo is None else SUFFIXES[require_format(photo)][0]
            copy = folder / (hashlib.file_digest(content, "sha256").hexdigest()[:16] + suffix)
            content.seek(0)
        if not copy.exists():
            with replacing(copy) as scratch, scratch.open("wb") as out:
                shutil.copyfileobj(content, out)
    return copy.name


def _inert(cell: object) -> object:
    """Keep a stranger's text, such as an author's name, from running as a spreadsheet formula."""
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def _check_id(table: Table, row: Row, key: str, first_row: int) -> None:
    if not key:
        raise InputError(f"{table.where(row)}: there is no file name or id.")
    if _ROUNDED_BY_A_SPREADSHEET.fullmatch(key):
        raise InputError(
            f"{table.where(row)}: a spreadsheet has rounded the id to {key}. "
            "Import the original again with that column as text."
        )
    if first_row != row.number:
        raise InputError(
            f"{table.where(row)}: the id '{key}' is already in row {first_row}. "
            "For several pictures of one sample, name them in one cell: a.jpg|b.jpg"
        )


def _yfcc_table(path: Path) -> Table:
    """Read YFCC4k's list, which has no header and gives the longitude first."""

    def kept(line: str) -> list[str]:
        fields = line.split("\t")
        return [fields[index] for index in _YFCC_HEADINGS if index < len(fields)]

    lines = enumerate(text_lines(path), start=1)
    records = ((number, kept(line)) for number, line in lines if line.strip())
    return Table(path, list(_YFCC_HEADINGS.values()), records)


def _position_columns(table: Table) -> PositionColumns:
    position = require_position(table)
    keys = [key for key in map(heading_key, table.headings) if key in _IM2GPS_2018_HEADINGS]
    is_chosen = not table.chosen.keys().isdisjoint(role.name for role in TRUTH)
    if keys != _IM2GPS_2018_HEADINGS or is_chosen or not position.swapped().fits(table):
        return position
    known = f"{table.path}: one copy of Im2GPS has the headings LON and LAT swapped"
    if position.fits(table):
        log.warning(
            "%s, and these rows fit either way. They were read as headed. "
            "For that copy, add --column lat=LON --column lon=LAT.",
            known,
        )
        return position
    log.warning("%s. Only that fits these rows, so LON was read as the latitude.", known)
    return position.swapped()


def _other_columns(table: Table, used: Iterable[Column | None]) -> dict[str, int]:
    taken = {column.index for column in used if column}
    others: dict[str, int] = {}
    for index, heading in enumerate(table.headings):
        if heading and index not in taken:
            others[f"{heading} ({index + 1})" if heading in others else heading] = index
    return others
