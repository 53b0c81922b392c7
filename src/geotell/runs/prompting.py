"""Adds to a prompt: hints from the sample's row, and worked examples ("shots") from elsewhere.

A hint that gives the truth away is refused, and no example lies near the sample.
"""

import hashlib
import json
import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path

from geotell.datasets.image_files import file_of
from geotell.datasets.sample import Dataset, Sample
from geotell.geo.coordinates import parse_point
from geotell.geo.gazetteer import find_cities, places_named_in
from geotell.geo.names import fold
from geotell.geo.point import distance_km
from geotell.media.picture import ImageLimits, Picture
from geotell.messages import Message, Prompt, Text
from geotell.runs.sample_media import SampleFiles
from geotell.runs.store.photos import quick_stamp
from geotell.support.errors import InputError, PhotoError
from geotell.tables.columns import CITY, COUNTRY, FILE, ID, TRUTH, Role, heading_key

_log = logging.getLogger(__name__)

_FIELD = re.compile(r"\{\{\s*(\w[^{}\"':\n]*?)\s*\}\}")
_SINGLE_BRACES = re.compile(r"(?<!\{)\{(\w[\w -]*)\}")
_DECIMAL = re.compile(r"\d+[.,]\d+")
_SAME_DEGREES = 0.06
_SAME_PLACE_KM = 25
_ROWS_JUDGED = 200
_APART_KM = 25

Example = Callable[[ImageLimits], tuple[Message, Message]]
"""The call that makes a worked example's question and answer, or raises `PhotoError`."""


def hint_columns(prompt: Prompt, samples: Sequence[Sample]) -> dict[str, str]:
    """Find the column that each field of the prompt stands for, and refuse one that leaks."""
    text = f"{prompt.system}\n{prompt.user}"
    headings = {heading_key(heading): heading for sample in samples[:1] for heading in sample.extra}
    # A spare column whose heading only may mean a position is judged by its cells.
    vague = {key for role in TRUTH for key in role.headings[-1] if key in headings}
    for name in _SINGLE_BRACES.findall(text):
        if heading_key(name) in headings:
            _log.warning(
                "%s: {%s} is sent as it is. For the column, write {{%s}}.", prompt.name, name, name
            )
    columns = {}
    for name in dict.fromkeys(_FIELD.findall(text)):
        refusal = f"The prompt {prompt.name} cannot take {{{{{name}}}}} as a hint"
        if _has_role(name, *TRUTH, CITY, COUNTRY) and heading_key(name) not in vague:
            raise InputError(
                f"{refusal}: it holds the truth, which the replies are scored against."
            )
        if (heading := headings.get(heading_key(name))) is None:
            if _has_role(name, ID, FILE):
                raise InputError(f"{refusal}: an id or a file's name can give the truth away.")
            others = ", ".join(headings.values()) or "none"
            raise InputError(
                f"{refusal}: the dataset has no such column. Its others are: {others}."
            )
        if leak := _leak(heading, samples):
            raise InputError(f"{refusal}: it holds the truth. {leak}")
        columns[name] = heading
    return columns


def with_hints(prompt: Prompt, columns: Mapping[str, str], sample: Sample) -> Prompt:
    fill = partial(_FIELD.sub, lambda field: sample.extra.get(columns[field[1]], ""))
    return replace(prompt, user=fill(prompt.user), system=fill(prompt.system))


def _has_role(name: str, *roles: Role) -> bool:
    return any(heading_key(name) in group for role in roles for group in role.headings)


def _leak(heading: str, samples: Sequence[Sample]) -> str | None:
    rows = [(sample, cell) for sample in samples if (cell := sample.extra.get(heading, ""))]
    for sample, cell in rows:
        if _gives_position(sample, cell) or _names(sample.city, cell):
            return f"For '{sample.id}' it says where the photo was taken."
    judged = rows[:: len(rows) // _ROWS_JUDGED + 1]

    def mostly(holds: Callable[[Sample, str], bool]) -> bool:
        """Tell whether it holds for most rows, since one may match by chance."""
        return sum(holds(*row) for row in judged) > len(judged) / 2

    if mostly(lambda sample, cell: any(_gives_axes(sample, cell))):
        return "Its cells give the latitude or the longitude."
    if mostly(_is_a_town_nearby):
        return "Its cells name the town."
    if mostly(lambda sample, cell: _names(sample.country, cell)):
        _log.warning("The hint '%s' names the country, so naming it shows no skill.", heading)
    return None


def _gives_axes(sample: Sample, cell: str) -> list[bool]:
    numbers = [float(number.replace(",", ".")) for number in _DECIMAL.findall(cell)]
    return [
        any(abs(number - abs(degrees)) < _SAME_DEGREES for number in numbers)
        for degrees in (sample.position.lat, sample.position.lon)
    ]


def _gives_position(sample: Sample, cell: str) -> bool:
    with suppress(ValueError):
        if distance_km(parse_point(cell), sample.position) <= _SAME_PLACE_KM:
            return True
    return all(_gives_axes(sample, cell))


def _names(place: str | None, cell: str) -> bool:
    return bool(place and re.search(rf"\b{re.escape(fold(place))}\b", fold(cell)))


def _is_a_town_nearby(sample: Sample, cell: str) -> bool:
    return any(
        distance_km(city.position, sample.position) <= _SAME_PLACE_KM
        for name in (cell, *places_named_in(cell))
        for city in find_cities(name)
    )


class ExamplePool:
    """Worked examples in one seeded order. A sample takes the first that are far enough from it."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset = dataset
        by_id = {example.id: example for example in dataset.samples}
        self._real_path = cache(lambda example_id: dataset.path_of(by_id[example_id]).resolve())
        self._ordered = sorted(
            dataset.samples,
            key=lambda example: hashlib.sha256(ascii((seed, example.id)).encode()).digest(),
        )
        places = [(s.id, round(s.position.lat, 3), round(s.position.lon, 3)) for s in self._ordered]
        self.settings = {
            "drawn_from": hashlib.sha256(json.dumps(places).encode()).hexdigest()[:16],
            "apart_km": _APART_KM,
        }

    def check(
        self, dataset: Dataset, samples: Sequence[Sample], count: int, hints: Iterable[str]
    ) -> None:
        """Raise `InputError` unless every sample can have its examples."""
        used = {one.id: one for sample in samples for one in self.choose(sample, dataset, count)}
        for example in used.values():
            if not file_of(path := self.dataset.path_of(example)):
                raise InputError(f"--shots-from: the example {path} does not exist.")
            if lacking := [heading for heading in hints if heading not in example.extra]:
                raise InputError(f"--shots-from lacks the prompt's column '{lacking[0]}'.")

    def choose(self, sample: Sample, of: Dataset, count: int) -> list[Sample]:
        own = {path.resolve() for path in of.paths_of(sample)}
        usable = (
            example
            for example in self._ordered
            if distance_km(example.position, sample.position) > _APART_KM
            and self._real_path(example.id) not in own
        )
        chosen = list(islice(usable, count))
        if len(chosen) < count:
            raise InputError(
                f"--shots {count} needs as many examples more than {_APART_KM} km from each "
                f"sample, and {self.dataset.source} has {len(chosen)} for '{sample.id}'."
            )
        return chosen

    def example(self, sample: Sample, prompt: Prompt, hints: Mapping[str, str]) -> Example:
        place = {"city": sample.city, "country": sample.country}
        answer = {
            "latitude": round(sample.position.lat, 4),
            "longitude": round(sample.position.lon, 4),
            **{field: name for field, name in place.items() if name},
        }
        words = with_hints(prompt, hints, sample).user
        said = json.dumps(answer, ensure_ascii=False)
        return partial(_example_messages, self.dataset.path_of(sample), words, said)


def _example_messages(
    path: Path, words: str, answer: str, limits: ImageLimits
) -> tuple[Message, Message]:
    try:
        picture = _picture(path, limits, quick_stamp([path]))
    except (PhotoError, OSError) as error:
        raise PhotoError(f"The example {path} cannot be used: {error}") from error
    return Message("user", (picture, Text(words))), Message("assistant", (Text(answer),))


@lru_cache(maxsize=64)
def _picture(path: Path, limits: ImageLimits, _stamp: tuple[int, int]) -> Picture:
    """Prepare an example's picture. It names no source, so the run keeps a copy."""
    (picture,), _ = SampleFiles((path,), frames=1).read()
    return replace(picture, source=None).prepared(limits)
