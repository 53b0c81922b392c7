"""Datasets in the forms in which they are published: shards, the hub, and rows in Python."""

import atexit
import json
import logging
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from geotell.datasets.image_files import ImageIndex, label_of, parquet_block, reading, tar_members
from geotell.datasets.manifests import dataset_in, samples_in, with_own_pictures
from geotell.datasets.sample import Dataset, Sample, names_of
from geotell.media.finding import FileKind, is_media_name, kind_by_name
from geotell.media.photo.formats import format_of
from geotell.support.errors import GeotellError, InputError, PhotoError
from geotell.support.files import replacing
from geotell.support.workers import spread
from geotell.tables.columns import FILE, heading_key
from geotell.tables.formats import PARQUET_SUFFIXES, object_records, parquet_records, parquet_scan
from geotell.tables.reader import Table

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet", ".xlsx")
COMPRESSED_TARS = (".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst")

_NUMBERED_SHARD = re.compile(r"(?:^|/)(?!(?:data|shard|part)-)([^/]+)-\d{5}-of-\d{5}")
_USUAL_SPLIT = re.compile(r"(?<![a-z])(train(ing)?|test(ing)?|val(id(ation)?)?|dev|eval)(?![a-z])")
_HUB_ADDRESS = re.compile(r"datasets/([^/@]+/[^/@]+)(?:@(refs/\w+/\w+|[^/]+))?(?:/(.*?))?/*")
_HOLDS_BYTES = re.compile(r"Binary|Struct\(.*'bytes': Binary")
_MOST_FIELD_BYTES = 10_000_000
_DOWNLOAD_THREADS = 8

_Columns = Mapping[str, str] | None


def is_data_name(name: str) -> bool:
    suffixes = (*TABLE_SUFFIXES, ".tar", *COMPRESSED_TARS)
    return name[0] not in ".~" and name.lower().endswith(suffixes)


def split_in(name: str) -> str:
    """Return the split that a path names, as `data/test-00000-of-00002.parquet` does, or ''."""
    found = _NUMBERED_SHARD.search(name.lower()) or _USUAL_SPLIT.search(name.lower())
    return found[1] if found else ""


def choose_split(splits: Collection[str], wanted: str | None, source: object) -> str:
    """Return the wanted split, or the only one. Guessing could train a model on the test set."""
    found = [name for name in splits if not wanted or name.lower() == wanted.lower()]
    if len(found) == 1:
        return found[0]
    listed = ", ".join(sorted(splits)) or "none"
    if wanted:
        raise InputError(f"{source} has no split '{wanted}'. It has: {listed}.")
    raise InputError(f"{source} has these splits: {listed}. Choose one with --split.")


def check_ids(samples: Sequence[Sample], source: object) -> None:
    if not samples:
        raise InputError(f"{source} has no samples.")
    ((id_, count),) = Counter(sample.id for sample in samples).most_common(1)
    if count > 1:
        raise InputError(f"{source} has two samples with one id, '{id_}'.")


class _Shard(NamedTuple):
    """A table, and for each row the name and the address of its picture."""

    table: Table
    names: Sequence[str]
    files: Sequence[str]


def shards_among(files: Sequence[Path]) -> list[Path]:
    """Return the WebDataset tars, or else the Parquet files with pictures, judging by the first."""
    tars = [file for file in files if file.suffix.lower() == ".tar"]
    with suppress(PhotoError):
        if tars and any(header.name.endswith(".json") for _, header in tar_members(tars[0])):
            return tars
    found = [f for f in files if f.suffix.lower() in PARQUET_SUFFIXES and _columns_of_bytes(f)]
    return found if found and _picture_columns(found[0]) else []


def open_shards(paths: Sequence[Path], columns: _Columns, bad_rows: list[str] | None) -> Dataset:
    """Read the positions in one folder's tars or Parquet files, and leave the pictures there."""
    folder, others = paths[0].parent.resolve(), dict(columns or {})
    wanted = others.pop(FILE.name, None)
    source = paths[0] if len(paths) == 1 else folder
    log.info("reading the positions in %s", source)
    if paths[0].suffix.lower() == ".tar":
        shards = [_tar_shard(path, wanted, others) for path in paths]
    else:
        column = _picture_column(_picture_columns(paths[0]), wanted, paths[0])
        shards = [_parquet_shard(path, column, others) for path in paths]
    return Dataset(folder, _samples(shards, bad_rows, source))


def _samples(shards: Sequence[_Shard], bad_rows: list[str] | None, source: object) -> list[Sample]:
    """Read the rows. A missing id is the picture's name, or the row's number if names repeat."""
    names = [name for shard in shards for name in shard.names]
    are_ids = all(names) and len(set(names)) == len(names)
    samples = []
    for table, own_names, files in shards:
        numbers = (f"{table.path.stem}-{row}" for row in range(len(files)))
        pictures = list(zip(own_names if are_ids else numbers, files, strict=True))
        samples += samples_in(table, bad_rows, pictures) if pictures else []
    if samples or not bad_rows:
        check_ids(samples, source)
    return samples


def _picture_column(found: Sequence[str], wanted: str | None, source: object) -> str:
    usual = list(chain(*FILE.headings)) if wanted is None else [heading_key(wanted)]
    named = [name for name in found if heading_key(name) in usual]
    if len(chosen := named if named or wanted else found) != 1:
        raise InputError(
            f"{source} has pictures under: {', '.join(found)}. Choose one with --column file=NAME."
        )
    return chosen[0]


def _columns_of_bytes(path: Path) -> dict[str, int]:
    with parquet_scan(path) as scan:
        kinds = enumerate(scan.collect_schema().items())
    return {name: index for index, (name, kind) in kinds if _HOLDS_BYTES.match(str(kind))}


def _picture_columns(path: Path) -> list[str]:
    cells = {name: parquet_block(path, at, 0) for name, at in _columns_of_bytes(path).items()}
    return [name for name in cells if any(cell and format_of(cell) for cell in cells[name])]


def _parquet_shard(path: Path, column: str, columns: _Columns) -> _Shard:
    if (index := _columns_of_bytes(path).get(column)) is None:
        raise InputError(f"{path} lacks the column '{column}', which the first shard has.")
    headings, records = parquet_records(path)
    own = {FILE.name: f"{column}.path"} if f"{column}.path" in headings else {}
    table = Table(path, headings, records, {**own, **(columns or {})})
    file = table.find(FILE)
    names = [label_of(row[file]) if row[file] else "" for row in table]
    prefix = f"{path.name}/{index}"
    return _Shard(table, names, [f"{prefix}-{n}/{name or n}" for n, name in enumerate(names)])


def _tar_shard(path: Path, wanted: str | None, columns: _Columns) -> _Shard:
    """Read a WebDataset tar. Members whose names agree up to the first dot are one sample."""
    fields: dict[str, bytes] = {}
    pictures: dict[str, list[str]] = defaultdict(list)
    for tar, header in tar_members(path):
        name = label_of(header.name)
        stem = name.partition(".")[0]
        key = f"{header.name.removeprefix('./').rpartition('/')[0]}/{stem}".lstrip("/")
        if stem and kind_by_name(name) is FileKind.PHOTO:
            pictures[key].append(f"{path.name}/{header.offset}/{name}")
        elif stem and name.lower().endswith(".json") and header.size <= _MOST_FIELD_BYTES:
            if key in fields and name != f"{stem}.json":
                continue
            with reading(path):
                fields[key] = tar.extractfile(header).read()  # type: ignore[union-attr]

    def parsed(key: str) -> Any:
        try:
            return json.loads(fields.pop(key))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: {key}.json is not valid JSON ({error}).") from None

    if lacking := fields.keys() ^ pictures.keys():
        log.warning("%s: left out %d samples that lack a photo or a .json", path, len(lacking))
    keys = [key for key in pictures if key in fields]
    table = Table(path, *object_records(path, enumerate(map(parsed, keys), 1)), columns)
    return _Shard(table, keys, [_tar_pictures(pictures.pop(key), wanted, path) for key in keys])


def _tar_pictures(files: Sequence[str], wanted: str | None, path: Path) -> str:
    """Choose a sample's `a.jpg` over `a.depth.png`. With no such plain name, take every view."""
    by_kind = {label_of(file).partition(".")[2].lower(): file for file in files}
    if wanted:
        return by_kind[_picture_column(list(by_kind), wanted, path)]
    plain = sorted(kind for kind in by_kind if "." not in kind)
    return "|".join(by_kind[kind] for kind in plain[:1] or sorted(by_kind))


@dataclass(frozen=True, kw_only=True)
class _OnDemand(Dataset):
    """A dataset whose pictures reach the disk when they are first asked for."""

    fetch: Callable[[str], Path | None]
    is_temporary: bool = False
    has_own_files = False

    def for_run(self, samples: Sequence[Sample], run_folder: Path) -> Dataset:
        if not self.is_temporary:
            list(spread(self.paths_of, samples, threads=_DOWNLOAD_THREADS))
            return self
        kept = {s.id: s for s in with_own_pictures(self, samples, run_folder / "photos", ".")}
        return Dataset(run_folder.resolve() / "photos", [kept.get(s.id, s) for s in self.samples])

    def _find(self, name: str) -> Path | None:
        return self.fetch(name) or super()._find(name)


def open_rows(rows: Any, columns: _Columns, bad_rows: list[str] | None) -> Dataset:
    """Open an iterable of `Sample`s or dicts. A picture is bytes, a PIL image or a file's name."""
    features = getattr(rows, "features", None) or {}
    is_arrow = bool(features) and not getattr(rows, "format", {}).get("type")
    for name, feature in features.items():
        if is_arrow and type(feature).__name__ == "Image":
            # Undecoded, a picture keeps its own bytes.
            rows = rows.cast_column(name, type(feature)(decode=False))
    rest = iter(rows if isinstance(rows, Iterable) else ())
    first, source, others = next(rest, None), Path("samples"), dict(columns or {})
    scanned: Iterable[Any] = chain([first], rest)
    if isinstance(first, Sample):
        check_ids(samples := list(scanned), "The dataset")
        return Dataset(Path.cwd(), samples)
    if not isinstance(first, Mapping):
        raise InputError("A dataset is a path, or an iterable of one or more dicts or Samples.")
    if not (found := [name for name, cell in first.items() if _is_picture(cell)]):
        table = Table(source, *object_records(source, enumerate(map(dict, scanned), 1)), columns)
        return replace(dataset_in(table, bad_rows), source=Path.cwd(), settings={})
    column = _picture_column(found, others.pop(FILE.name, None), "The dataset")
    folder = Path(tempfile.mkdtemp(prefix="geotell-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    can_index = isinstance(rows, Sequence) or (is_arrow and hasattr(rows, "flatten"))
    if can_index and is_arrow and isinstance(first[column], Mapping):
        scanned = rows.flatten().remove_columns(f"{column}.bytes")
    names: list[str] = []

    def cells(number: int, row: Mapping[str, Any]) -> dict[str, Any]:
        picture = row.get(column)
        path = picture.get("path") if isinstance(picture, Mapping) else row.get(f"{column}.path")
        names.append(label_of(path) if path else "")
        if not can_index:
            _save(picture, folder / str(number))
        return {k: cell for k, cell in row.items() if k not in found and k != f"{column}.path"}

    def fetch(name: str) -> Path:
        path = folder / str(number := int(name.partition("/")[0]))
        if can_index and not path.exists():
            _save(rows[number].get(column), path)
        return path

    objects = ((number + 1, cells(number, row)) for number, row in enumerate(scanned))
    table = Table(source, *object_records(source, objects), others)
    shard = _Shard(table, names, [f"{n}/{name or n}" for n, name in enumerate(names)])
    samples = _samples([shard], bad_rows, "The dataset")
    return _OnDemand(folder, samples, fetch=fetch, is_temporary=True)


def _is_picture(cell: object) -> bool:
    if isinstance(cell, bytes):
        return format_of(cell) is not None
    return isinstance(cell, Image.Image) or (isinstance(cell, Mapping) and "bytes" in cell)


def _save(picture: Any, path: Path) -> None:
    """Write a cell's picture to `path`. An empty or unreadable cell leaves the file missing."""
    if isinstance(picture, Mapping):
        picture = picture.get("bytes") or picture.get("path")
    with suppress(OSError, TypeError), replacing(path) as scratch:
        if isinstance(picture, Image.Image):
            upright = ImageOps.exif_transpose(picture)
            is_png = upright.mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")
            (upright if is_png else upright.convert("RGB")).save(scratch, "PNG", compress_level=1)
        elif isinstance(picture, bytes):
            scratch.write_bytes(picture)
        else:
            shutil.copyfile(picture, scratch)


class HubRepo:
    """A dataset on the Hugging Face hub, held at one commit and kept in the hub's own cache."""

    def __init__(self, address: str) -> None:
        from huggingface_hub import HfApi

        self._address = f"hf://{address}"
        if not (parts := _HUB_ADDRESS.fullmatch(address)):
            raise InputError(f"{self._address} is not of the form hf://datasets/OWNER/NAME.")
        self._id, self._inner = parts[1], parts[3] or ""
        with self._explained():
            self._commit = HfApi().dataset_info(self._id, revision=parts[2]).sha
            listed = HfApi().list_repo_files(self._id, repo_type="dataset", revision=self._commit)
        self._names = [name for name in listed if not re.search(r"(^|[/\\])[./\\]|:", name)]
        self._root = Path()

    def download(self, split: str | None) -> Path:
        """Get one split's tables and archives, and return the address's local path."""
        is_file = self._inner in self._names
        folder = self._inner.rpartition("/")[0] if is_file else self._inner
        prefix = f"{folder}/" if folder else ""
        below = {name: name[len(folder) :] for name in self._names if name.startswith(prefix)}
        data = [self._inner] if is_file else [n for n in below if is_data_name(Path(n).name)]
        # Without a table, the positions are in the photos.
        data = data or list(filter(is_media_name, below))
        if not data:
            raise InputError(f"{self._address} holds no table, shard or photo.")
        chosen = (split or "").lower()
        if splits := {split_in(below[name]) for name in data} - {""}:
            chosen = choose_split(splits, split, self._address)
        beside = [name for name in below if name.lower().endswith((".zip", ".tar", ".json"))]
        if self._inner.endswith(".tar"):
            beside = []
        wanted = [name for name in {*data, *beside} if split_in(below[name]) in ("", chosen)]
        list(spread(self._get, wanted, threads=_DOWNLOAD_THREADS))
        return self._root / self._inner

    def dataset(self, local: Dataset) -> Dataset:
        """Wrap a downloaded dataset, so that it downloads each loose picture on first use."""
        prefix = "".join(f"{part}/" for part in local.folder.relative_to(self._root).parts)
        images = [n for n in self._names if n.startswith(prefix) and is_media_name(n)]
        index = ImageIndex(((n[len(prefix) :], n) for n in images), names_of(local.samples))

        def fetch(name: str) -> Path | None:
            return self._get(found) if (found := index.find(name)) else None

        settings = {**local.settings, "hub": {"address": self._address, "commit": self._commit}}
        return _OnDemand(local.source, local.samples, local.left_out, settings, fetch=fetch)

    def _get(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        with self._explained():
            path = Path(hf_hub_download(self._id, name, repo_type="dataset", revision=self._commit))
        self._root = path.parents[name.count("/")].resolve()
        return self._root / name

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import httpx2
        from huggingface_hub import errors

        try:
            yield
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, ValueError):
            raise InputError(
                f"{self._address} does not exist, or is private or gated. For those, accept its "
                "terms on the hub, and set HF_TOKEN or run `hf auth login`."
            ) from None
        except (OSError, httpx2.HTTPError) as error:
            cause = str(error).partition("\n")[0].partition("?")[0]
            raise GeotellError(f"{self._address} cannot be downloaded: {cause}") from None
