"""Protects one photo for a program: in memory, or from one file to one named file."""

import filecmp
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from geotell.masking.edits import BoxEdit, edits_by_photo
from geotell.masking.options import Colour, Level, MaskStyle
from geotell.masking.pipeline import read_backdrop
from geotell.media.finding import OtherKind, other_kind
from geotell.media.photo.formats import MAX_FILE_BYTES, read_photo
from geotell.media.video.formats import VIDEO_SUFFIXES, container_of
from geotell.models.locator import Fault
from geotell.protect.options import ProtectOptions
from geotell.protect.outcome import ProtectedFile
from geotell.protect.output import check_folder
from geotell.protect.photo import Protected, protect_photo
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import replacing
from geotell.support.progress import Progress, silent

STREAM = Path("-")
"""Standard input or output."""


def protect_bytes(
    photo: bytes | bytearray | memoryview | BinaryIO,
    *,
    level: str = Level.TEXT,
    style: str = MaskStyle.BLEND,
    boxes: Sequence[BoxEdit] | BoxEdit = (),
    hide: Sequence[str] | str = (),
    backdrop: str | Path | bytes | Colour | None = None,
    max_side: int | None = None,
    keep_credit: bool = False,
    format: str | None = None,
) -> Protected:
    """Protect one photo with nothing on disk. The result's `data` is the copy's bytes.

    Raises `PhotoError` if there can be no copy. Several threads may call it at once.
    """
    options = ProtectOptions.given(
        level=level,
        style=style,
        boxes=boxes,
        hide=hide,
        backdrop=read_backdrop(backdrop),
        max_side=max_side,
        keep_credit=keep_credit,
        format=format,
    )
    return protect_photo(_bytes_of(photo), options, edits=_edits(options, STREAM))


def protect_to(
    source: Path | BinaryIO,
    target: Path | BinaryIO,
    options: ProtectOptions,
    *,
    overwrite: bool = False,
    progress: Progress = silent,
) -> ProtectedFile:
    """A photo takes the format that the target's name says. Nothing is written if it fails."""
    path = source if isinstance(source, Path) else STREAM
    if isinstance(source, Path) and (source.is_dir() or not source.exists()):
        problem = "is a folder. For many files, use --out" if source.exists() else "does not exist"
        raise InputError(f"{source} {problem}.")
    if isinstance(target, Path):
        _check_target(source, target)
    try:
        if isinstance(source, Path) and other_kind(source) is OtherKind.VIDEO:
            return _video_to(source, target, options, overwrite, progress)
        if isinstance(target, Path):
            options = ProtectOptions.given(**vars(options) | {"format": target.suffix or None})
        data = read_photo(source) if isinstance(source, Path) else _bytes_of(source)
        result = protect_photo(data, options, edits=_edits(options, path))
    except (PhotoError, Fault) as error:
        return ProtectedFile(path, reason=str(error))
    if not isinstance(target, Path):
        target.write(result.data)
        target.flush()
        return ProtectedFile(path, STREAM, result)
    with replacing(target) as scratch:
        scratch.write_bytes(result.data)
        _check_free(target, scratch, overwrite)
    return ProtectedFile(path, target, replace(result, copy=replace(result.copy, content=target)))


def _video_to(
    source: Path,
    target: Path | BinaryIO,
    options: ProtectOptions,
    overwrite: bool,
    progress: Progress,
) -> ProtectedFile:
    from geotell.protect.video import copy_format
    from geotell.protect.video_files import protect_and_check

    if not isinstance(target, Path):
        raise InputError("A video cannot go to standard output. Name a file after --to.")
    edits = _edits(options, source)
    suffixes = VIDEO_SUFFIXES[container := copy_format(source, options, edits)]
    if target.suffix.lower() not in ("", *suffixes):
        raise InputError(f"This video's copy is {container}, so end its name in {suffixes[0]}.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".part", ".video.", target.parent) as folder:
        finished = Path(folder) / "copy"
        result = protect_and_check(source, finished, options, edits, progress)
        _check_free(target, finished, overwrite)
        finished.replace(target)
    return ProtectedFile(source, target, result)


def _edits(options: ProtectOptions, path: Path) -> Sequence[BoxEdit]:
    return edits_by_photo(options.boxes, [path]).get(path, ())


def _check_target(source: Path | BinaryIO, target: Path) -> None:
    if target.exists() and not target.is_file():
        raise InputError(f"--to takes a file's name or -, not {target}. For a folder, use --out.")
    if isinstance(source, Path) and target.exists() and target.samefile(source):
        raise InputError(f"{target} is the original, which geotell never changes.")
    check_folder(target.parent)


def _check_free(target: Path, finished: Path, overwrite: bool) -> None:
    """An empty file, as programs make for a temporary name, holds nothing to lose."""
    if overwrite or not os.path.lexists(target):
        return
    if not target.exists() or (target.stat().st_size and not filecmp.cmp(target, finished, False)):
        raise InputError(f"{target} exists. Choose another name, or add --overwrite.")


def _bytes_of(photo: bytes | bytearray | memoryview | BinaryIO) -> bytes:
    data = photo.read(MAX_FILE_BYTES + 1) if hasattr(photo, "read") else photo
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(
            "Give a photo's bytes, or a file opened in binary mode. For a path, use `protect`."
        )
    if len(data) > MAX_FILE_BYTES:
        raise PhotoError(f"the file is over the limit of {MAX_FILE_BYTES // 2**30} GB")
    if container_of(bytes(data[:1024])):
        raise PhotoError("it is a video, which must be given by its path")
    return bytes(data)
