"""The folder that a command fills with copies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from geotell.masking.edits import BoxEdit
from geotell.protect.earlier_copies import EarlierCopies, Result
from geotell.protect.options import ProtectOptions
from geotell.protect.outcome import ProtectedFile
from geotell.protect.output import kept_stems, move_video, neutral_stems, write_copy
from geotell.protect.photo import Protected
from geotell.protect.record import Record
from geotell.support.errors import PhotoError


class CopyFolder:
    """Names and writes the copies, and knows what has become of each original."""

    def __init__(
        self,
        given: Sequence[Path],
        out: Path,
        options: ProtectOptions,
        edits: Mapping[Path, Sequence[BoxEdit]],
        record: Record | None,
    ) -> None:
        self.files: dict[Path, ProtectedFile] = {}
        self.on_change: Callable[[], None] = lambda: None
        self._given, self._out, self._edits, self._record = given, out, edits, record
        self._keep_names = options.keep_names
        self._earlier = EarlierCopies(out, options)
        self._stems: dict[Path, Path] = {}

    def missing(self, originals: Sequence[Path], word: str) -> list[Path]:
        """Those with no copy yet, which are given their names. The rest are done."""
        for path in originals:
            if known := self._earlier.find(path, self._edits.get(path, ())):
                self._list(ProtectedFile(path, *known, made_earlier=True))
        missing = [path for path in originals if path not in self.files]
        if self._keep_names:
            stems = kept_stems(missing, self._given, self._out)
        else:
            stems = neutral_stems(missing, self._out, word)
        self._stems.update(zip(missing, stems, strict=True))
        return missing

    def add(self, path: Path, result: Result | PhotoError, video: Path | None = None) -> None:
        """`video` is where a video's finished copy lies."""
        if isinstance(result, PhotoError):
            self._list(ProtectedFile(path, reason=str(result)))
        else:
            self._list(self._written(path, result, video))
        self.on_change()

    def _written(self, path: Path, result: Result, video: Path | None) -> ProtectedFile:
        stem, suffix = self._stems[path], path.suffix if self._keep_names else ""
        try:
            if isinstance(result, Protected):
                twin = self._earlier.twin_of(result.data, stem)
                output = twin or write_copy(result.copy, stem, suffix)
                result = replace(
                    result, copy=replace(result.copy, content=output.absolute(), outline=None)
                )
            else:
                assert video
                twin = self._earlier.twin_of(video, stem)
                output = twin or move_video(video, result.copy.format, stem, suffix)
        except OSError as error:
            cause = error.strerror or error
            return ProtectedFile(path, reason=f"the copy cannot be written: {cause}")
        file = ProtectedFile(path, output, result, made_earlier=twin is not None)
        if file.is_checked:
            self._earlier.add(path, self._edits.get(path, ()), output, result)
        return file

    def _list(self, file: ProtectedFile) -> None:
        self.files[file.path] = file
        if self._record and file.output:
            self._record.add(file.path, file.output)
