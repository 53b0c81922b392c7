"""A researcher's own defence: an object that changes pictures, or a folder of changed ones."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Protocol, runtime_checkable

from PIL import Image

from geotell.datasets.image_files import names_in
from geotell.datasets.sample import Sample
from geotell.defences.built_in import BuiltInDefence, is_built_in, parse_defences
from geotell.media.finding import is_media_name
from geotell.support.checking import settings_of
from geotell.support.errors import InputError, PhotoError
from geotell.support.files import expand_home

_FILES = "files:"


@runtime_checkable
class Defence(Protocol):
    """A defence, built in or your own. It may have a `name`, and `settings` of JSON values."""

    def defend(self, image: Image.Image) -> Image.Image:
        """Return the picture that models are shown in place of this upright RGB one."""
        ...


@dataclass(frozen=True)
class ObjectDefence:
    name: str
    settings: Mapping[str, Any]
    given: Defence

    def defend(self, image: Image.Image) -> Image.Image:
        """A fault in the user's code costs that sample, not the run."""
        try:
            changed: object = self.given.defend(image.copy())
        except Exception as error:
            raise PhotoError(f"{self.name} failed: {type(error).__name__}: {error}") from error
        if not isinstance(changed, Image.Image) or 0 in changed.size:
            raise PhotoError(f"{self.name} must return a Pillow image, and not an empty one.")
        return changed


class FolderDefence:
    """`files:DIR`. It is named for the folder alone, so that the folder may move."""

    def __init__(self, folder: Path, samples: Sequence[Sample]) -> None:
        if not folder.is_dir():
            raise InputError(f"--defence {_FILES}DIR takes a folder, and {folder} is not one.")
        self.folder = folder.resolve()
        self.name = f"{_FILES}{self.folder.name}"
        self._files: dict[str, list[Path]] = defaultdict(list)
        for parent, _, names in sorted(os.walk(self.folder)):
            for name in sorted(name for name in names if name[0] != "." and is_media_name(name)):
                path = Path(parent, name)
                self._files[_key(path.relative_to(self.folder).as_posix())].append(path)
        # One rule for all: a file that bears one sample's id may bear another's file name.
        self._by_id = any(_key(sample.id) in self._files for sample in samples)
        if not any(self._candidates(name) for sample in samples for name in self._names(sample)):
            raise InputError(
                f"No picture in {folder} is named for a sample. "
                f"That of '{samples[0].id}' would be {_key(samples[0].id)}.png, in any format."
            )

    def paths_of(self, sample: Sample) -> list[Path]:
        """Raises `PhotoError`, so that a sample with no such picture is never sent undefended."""
        paths = []
        for name in self._names(sample):
            found = self._candidates(name)
            exact = [path for path in found if path.name == PurePosixPath(name).name]
            if len(exact or found) != 1:
                count = "several pictures" if found else "no picture"
                raise PhotoError(f"{self.folder} holds {count} named {_key(name)}.")
            paths += exact or found
        return paths

    def _names(self, sample: Sample) -> list[str]:
        files = names_in(sample.file or sample.id)
        return [sample.id] if self._by_id and len(files) == 1 else files

    def _candidates(self, name: str) -> list[Path]:
        """A file's name may begin with folders that the copy is not in."""
        key = _key(name)
        tail = key if self._by_id else key.rpartition("/")[2]
        return self._files.get(key) or self._files.get(tail, [])


OwnDefence = ObjectDefence | FolderDefence
AnyDefence = BuiltInDefence | OwnDefence


def open_defences(given: Iterable[object], samples: Sequence[Sample]) -> list[AnyDefence]:
    names: list[str] = []
    own: list[OwnDefence] = []
    for choice in given:
        if isinstance(choice, BuiltInDefence):
            names.append(choice.name)
        elif isinstance(choice, Defence) and not isinstance(choice, type):
            own.append(_from_object(choice))
        elif not isinstance(choice, str):
            raise InputError(
                "A defence is a name, 'files:DIR' or an object with a defend method, "
                f"not {type(choice).__name__}."
            )
        elif choice.strip().lower().startswith(_FILES):
            if not (folder := choice.strip()[len(_FILES) :]):
                raise InputError(f"Name a folder after '{_FILES}'.")
            own.append(FolderDefence(expand_home(folder), samples))
        else:
            names.append(choice)
    return [*parse_defences(names), *own]


def _from_object(given: Defence) -> ObjectDefence:
    name = str(getattr(given, "name", "")).strip() or type(given).__name__
    if is_built_in(name) or name.startswith(_FILES):
        raise InputError(f"'{name}' is the name of a built-in defence. Give yours another `name`.")
    return ObjectDefence(name, settings_of(given, f"The defence {name}"), given)


def _key(name: str) -> str:
    plain = name.replace("\\", "/").removeprefix("./")
    return plain.rpartition(".")[0] if is_media_name(plain) else plain
