"""Worked examples for a few-shot prompt, none of them near the sample that is asked about."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from geotell.datasets.image_files import file_of
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.point import distance_km
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Message, Prompt, Text
from geotell.runs.hints import with_hints
from geotell.runs.sample_media import SampleFiles
from geotell.runs.store.photos import quick_stamp
from geotell.support.errors import InputError, PhotoError

APART_KM = 25


@dataclass(frozen=True)
class Shot:
    files: SampleFiles
    words: str
    answer: str

    def messages(self, limits: ImageLimits) -> tuple[Message, Message]:
        """Raises `PhotoError`."""
        try:
            picture = _picture(self.files, limits, quick_stamp(self.files.paths))
        except (PhotoError, OSError) as error:
            raise PhotoError(
                f"The example {self.files.paths[0]} cannot be used: {error}"
            ) from error
        return Message("user", (picture, Text(self.words))), Message(
            "assistant", (Text(self.answer),)
        )


class ShotPool:
    """Every sample takes the first examples, in one seeded order, that are far enough from it."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset = dataset
        self._paths: dict[str, Path] = {}
        self._ordered = sorted(
            dataset.samples,
            key=lambda shot: hashlib.sha256(ascii((seed, shot.id)).encode()).digest(),
        )
        places = [(s.id, round(s.position.lat, 3), round(s.position.lon, 3)) for s in self._ordered]
        self.settings = {
            "drawn_from": hashlib.sha256(json.dumps(places).encode()).hexdigest()[:16],
            "apart_km": APART_KM,
        }

    def check(
        self, dataset: Dataset, samples: Sequence[Sample], count: int, hints: Iterable[str]
    ) -> None:
        """Raises `InputError` unless every sample can have its examples."""
        used = {shot.id: shot for sample in samples for shot in self.choose(sample, dataset, count)}
        for shot in used.values():
            if not file_of(path := self.dataset.path_of(shot)):
                raise InputError(f"--shots-from: the example {path} does not exist.")
            if lacking := [heading for heading in hints if heading not in shot.extra]:
                raise InputError(f"--shots-from lacks the prompt's column '{lacking[0]}'.")

    def choose(self, sample: Sample, of: Dataset, count: int) -> list[Sample]:
        own = {path.resolve() for path in of.paths_of(sample)}
        usable = (
            shot
            for shot in self._ordered
            if distance_km(shot.position, sample.position) > APART_KM
            and self._real_path(shot) not in own
        )
        chosen = list(islice(usable, count))
        if len(chosen) < count:
            raise InputError(
                f"--shots {count} needs as many examples more than {APART_KM} km from each "
                f"sample, and {self.dataset.source} has {len(chosen)} for '{sample.id}'."
            )
        return chosen

    def _real_path(self, shot: Sample) -> Path:
        if shot.id not in self._paths:
            self._paths[shot.id] = self.dataset.path_of(shot).resolve()
        return self._paths[shot.id]

    def shot(self, example: Sample, prompt: Prompt, hints: Mapping[str, str]) -> Shot:
        place = {"city": example.city, "country": example.country}
        answer = {
            "latitude": round(example.position.lat, 4),
            "longitude": round(example.position.lon, 4),
            **{field: name for field, name in place.items() if name},
        }
        files = SampleFiles((self.dataset.path_of(example),), frames=1)
        words = with_hints(prompt, hints, example).user
        return Shot(files, words, json.dumps(answer, ensure_ascii=False))


@lru_cache(maxsize=64)
def _picture(files: SampleFiles, limits: ImageLimits, _stamp: tuple[int, int]) -> Picture:
    """With no source, so that the run keeps it: the examples' dataset is not the run's."""
    (picture,), _ = files.read()
    return replace(picture, source=None).prepared(limits)
