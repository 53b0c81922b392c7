"""The folder of a training job: what it was begun with, and its checkpoints."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from geotell.models.local.trained import FORMAT_VERSION, read_record, read_versioned
from geotell.support.errors import InputError
from geotell.support.files import replacing

_JOB_FILE = "job.json"
_WHOLE = "whole"


class JobFolder:
    def __init__(self, path: Path | str, settings: Mapping[str, Any]) -> None:
        self.path = Path(path).expanduser()
        self.checkpoints = self.path / "checkpoints"
        self._settings: dict[str, Any] = json.loads(json.dumps(settings))

    @property
    def is_finished(self) -> bool:
        return read_record(self.path) is not None

    def check(self) -> None:
        """A job that has saved nothing may change: that is how a wrong option is mended."""
        begun = read_versioned(self.path / _JOB_FILE)
        if begun is None:
            if self.path.exists() and any(f.name[0] != "." for f in self.path.iterdir()):
                raise InputError(f"{self.path} holds other files. Choose another --out.")
        elif self.is_finished or self.last_checkpoint():
            before = begun.get("settings", {})
            if changed := [name for name, now in self._settings.items() if before.get(name) != now]:
                raise InputError(
                    f"{self.path} holds a job with other settings (changed: {', '.join(changed)}). "
                    "Choose another --out."
                )

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with only_writer(self.path):
            with replacing(self.path / _JOB_FILE) as scratch:
                job = {"version": FORMAT_VERSION, "settings": self._settings}
                scratch.write_text(json.dumps(job, indent=2) + "\n", "utf-8")
            yield

    def mark_whole(self, step: int) -> None:
        """A job can be killed while it saves, so only a marked checkpoint is resumed from."""
        (self.checkpoints / f"checkpoint-{step}" / _WHOLE).touch()

    def last_checkpoint(self) -> Path | None:
        whole = (mark.parent for mark in self.checkpoints.glob(f"checkpoint-*/{_WHOLE}"))
        return max(whole, key=step_of, default=None)

    def drop_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.removeprefix("checkpoint-"))


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another job is writing {folder}.") from None
    try:
        yield
    finally:
        lock.release()
