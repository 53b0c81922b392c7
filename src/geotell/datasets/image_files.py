"""Find the picture that a table names, and read it from its own file or from an archive.

A picture in a zip, tar or Parquet file has the address `ARCHIVE/NUMBER/LABEL`. The number finds it.
The label is its old name, kept for messages and matching. No such path exists on disk, so use
`file_of` and `read_picture`, which take ordinary paths too.
"""

import json
import os
import re
import tarfile
import threading
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from geotell.media.finding import FileKind, is_media_name, kind_by_name
from geotell.media.photo.formats import check_file_size, read_photo
from geotell.support.errors import PhotoError
from geotell.tables.formats import PARQUET_SUFFIXES, parquet_scan

# A comma or a line break separates two names only after a file extension.
_BETWEEN_NAMES = re.compile(r"\s*[|;]\s*|(?:(?<=\.\w{3})|(?<=\.\w{4}))\s*[,\n]\s*")
# Other folders are searched one level down, since a table may lie in a home folder.
_SEARCHED_IN_DEPTH = ("image", "img", "photo", "picture", "video", "clip", "im2gps", "yfcc")
_DEEPEST_FOLDER = 5
_ADDRESS = re.compile(r"\d{1,15}(-\d{1,15})?")
_NOT_IN_A_LABEL = re.compile(r"[|;,\0-\x1f\ud800-\udfff]|^\.*$")
_LONGEST_LABEL = 200
_PARQUET_ROWS_AT_ONCE = 32

# Reading a row decodes its whole row group, so threads take turns.
_parquet_lock = threading.Lock()


def names_in(cell: str) -> list[str]:
    """List the files that one cell names: `a.jpg|b.jpg`, or a list from JSON or Parquet."""
    if cell.startswith('["'):
        with suppress(ValueError, RecursionError):
            return [str(name) for name in json.loads(cell)]
    return list(filter(None, _BETWEEN_NAMES.split(cell))) or [cell]


def count_media(cell: str) -> tuple[int, int]:
    """Count the photos and the videos that a cell names, going by their extensions."""
    names = names_in(cell)
    videos = sum(kind_by_name(name) is FileKind.VIDEO for name in names)
    return len(names) - videos, videos


def label_of(name: str) -> str:
    """Return the last part of a path, made safe for a table's cell and for a file's name."""
    return _NOT_IN_A_LABEL.sub("_", name.replace("\\", "/").rpartition("/")[2])[-_LONGEST_LABEL:]


def file_of(path: Path) -> Path | None:
    """Return the file that holds a picture: `path` itself, or its archive. None if missing."""
    archive = path.parent.parent
    is_member = archive.suffix.lower() in (".zip", ".tar", *PARQUET_SUFFIXES)
    files = (path, archive) if is_member and _ADDRESS.fullmatch(path.parent.name) else (path,)
    # Unlike Path.is_file, this does not raise for a name that is too long to be one.
    return next(filter(os.path.isfile, files), None)


def read_picture(path: Path) -> bytes:
    """Read a still image's bytes, in an archive or not. Raises `PhotoError`."""
    archive = file_of(path)
    if archive is None or archive == path:
        return read_photo(path)
    number, _, row = path.parent.name.partition("-")
    with reading(archive):
        if archive.suffix.lower() == ".zip":
            zipped = _opened_zip(archive, _version(archive))
            entry = zipped.infolist()[int(number)]
            _check_member(path, entry.filename, entry.file_size)
            return zipped.read(entry)
        if archive.suffix.lower() == ".tar":
            with archive.open("rb") as file:
                file.seek(int(number))
                header = tarfile.TarFile(fileobj=file).next() or tarfile.TarInfo()
                _check_member(path, header.name, header.size)
                file.seek(header.offset_data)
                return file.read(header.size)
        block, place = divmod(int(row), _PARQUET_ROWS_AT_ONCE)
        return parquet_block(archive, int(number), block)[place] or b""


@contextmanager
def reading(archive: Path) -> Iterator[None]:
    """Report a damaged archive as a `PhotoError`."""
    faults = OSError, EOFError, IndexError, ValueError, RuntimeError, zlib.error
    try:
        yield
    except (*faults, BadZipFile, tarfile.TarError) as error:
        raise PhotoError(f"{archive} is damaged, or has changed: {error}") from None


def tar_members(archive: Path) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """List a tar's files, reading only their headers. Links are passed over."""
    with reading(archive), archive.open("rb", 0) as file, tarfile.TarFile(fileobj=file) as tar:
        while header := tar.next():
            # The library would keep every header.
            tar.members.clear()  # type: ignore[attr-defined]
            if header.isfile():
                yield tar, header


def parquet_block(archive: Path, column: int, block: int) -> list[bytes | None]:
    """Read a few consecutive cells of a column of bytes, or of Hugging Face's `{bytes, path}`."""
    with _parquet_lock:
        return _parquet_block(archive, column, block, _version(archive))


@lru_cache(maxsize=4)
def _parquet_block(archive: Path, column: int, block: int, _: object) -> list[bytes | None]:
    import polars as pl

    with parquet_scan(archive, PhotoError) as scan:
        rows = scan.slice(block * _PARQUET_ROWS_AT_ONCE, _PARQUET_ROWS_AT_ONCE)
        cells: pl.Series = rows.select(pl.nth(column)).collect().to_series()
        cells = cells.struct.field("bytes") if cells.dtype == pl.Struct else cells
        return cells.cast(pl.Binary).to_list()


@lru_cache(maxsize=128)
def _opened_zip(archive: Path, _: object) -> ZipFile:
    return ZipFile(archive)


def _version(archive: Path) -> object:
    """Return a part of a cache's key that changes when the file is replaced."""
    stat = archive.stat()
    return stat.st_ino, stat.st_size, stat.st_ctime_ns


def _check_member(path: Path, name: str, size: int) -> None:
    if label_of(name) != path.name:
        raise ValueError(f"{path.name} is no longer where it was")
    check_file_size(size)


def archived_beside(table: Path) -> Iterator[tuple[str, str]]:
    """Yield each image in the archives beside a table: its name if unpacked, and its address."""
    for name in files_beside(table):
        stem, suffix = os.path.splitext(name)  # noqa: PTH122 (the folders are kept)
        archive = table.parent / name
        with suppress(PhotoError), reading(archive):
            members: Iterable[tuple[int, str]] = ()
            if suffix.lower() == ".zip":
                members = enumerate(_opened_zip(archive, _version(archive)).namelist())
            elif suffix.lower() == ".tar":
                members = ((header.offset, header.name) for _, header in tar_members(archive))
            for number, member in members:
                if is_media_name(member):
                    yield f"{stem}/{member}", f"{name}/{number}/{label_of(member)}"


class ImageIndex:
    """Finds an image for a name that does not lead straight to a file."""

    def __init__(self, images: Iterable[tuple[str, str]], names: Iterable[str]) -> None:
        """Index pairs of an image's relative name and its address. `names` are the table's."""
        self._by_stem: dict[str, list[tuple[str, str]]] = {}
        for image in images:
            self._by_stem.setdefault(_stem(_parts(image[0])[-1]), []).append(image)
        # The images that a row names exactly. An id with no extension names none exactly.
        self._named = {_parts(name) for name in names if self._by_stem and is_media_name(name)}

    def find(self, name: str) -> str | None:
        """Return the address of the one image whose path ends as `name` does, in any case.

        The name may lack its extension, or begin with folders of another machine. An image that
        another row names exactly is never given to this one.
        """
        wanted = _parts(name)
        if not wanted:
            return None
        matches: dict[int, list[str]] = defaultdict(list)
        for relative, address in self._by_stem.get(_stem(wanted[-1]), ()):
            found = _parts(relative)
            if found != wanted and found in self._named:
                continue
            if wanted[-1] == _stem(wanted[-1]):
                found = (*found[:-1], _stem(found[-1]))
            shared = min(len(found), len(wanted))
            if found[-shared:] == wanted[-shared:]:
                matches[abs(len(found) - len(wanted))].append(address)
        closest = matches[min(matches)] if matches else []
        # A name without its extension means a Live Photo's still, and not its video.
        closest = [name for name in closest if kind_by_name(name) is not FileKind.VIDEO] or closest
        return closest[0] if len(closest) == 1 else None


def files_beside(table: Path) -> Iterator[str]:
    """List the files in a table's folder and in its likely subfolders, relative to it."""
    # OSV-5M keeps five million training images beside the test set's.
    top, skipped = table.parent, {"test": "train", "train": "test"}.get(table.stem)
    for folder, subfolders, names in os.walk(top, followlinks=True):
        parts = Path(folder).relative_to(top).parts
        goes_deeper = not parts or (
            parts[0].lower().startswith(_SEARCHED_IN_DEPTH) and len(parts) < _DEEPEST_FOLDER
        )
        subfolders[:] = [
            name for name in subfolders if goes_deeper and name[0] != "." and name != skipped
        ]
        yield from ("/".join((*parts, n)) for n in names if n.partition(".")[0] != skipped)


def _parts(name: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", name).lower().replace("\\", "/")
    return tuple(part for part in plain.split("/") if part not in ("", "."))


def _stem(name: str) -> str:
    return name.rpartition(".")[0] if is_media_name(name) else name
