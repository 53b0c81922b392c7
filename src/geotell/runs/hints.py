"""Fills `{{column}}` in a prompt from each sample's row, and refuses a column that is the truth."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from geotell.datasets.sample import Sample
from geotell.geo.coordinates import parse_point
from geotell.geo.names import fold
from geotell.geo.point import distance_km
from geotell.messages import Prompt
from geotell.support.errors import InputError
from geotell.tables.columns import CITY, COUNTRY, FILE, ID, TRUTH, Role, heading_key

_log = logging.getLogger(__name__)

_FIELD = re.compile(r"\{\{\s*(\w[^{}\"':\n]*?)\s*\}\}")
_SINGLE_BRACES = re.compile(r"(?<!\{)\{(\w[\w -]*)\}")
_DECIMAL = re.compile(r"\d+[.,]\d+")
_SAME_DEGREES = 0.06
_SAME_PLACE_KM = 25
_ROWS_JUDGED = 200


def hint_columns(prompt: Prompt, samples: Sequence[Sample]) -> dict[str, str]:
    """The column that each field of the prompt stands for."""
    text = f"{prompt.system}\n{prompt.user}"
    if "{" not in text:
        return {}
    headings = {heading_key(heading): heading for heading in samples[0].extra}
    for name in _SINGLE_BRACES.findall(text):
        if heading_key(name) in headings:
            _log.warning(
                "%s: {%s} is sent as it is. For the column, write {{%s}}.", prompt.name, name, name
            )
    columns = {}
    for name in dict.fromkeys(_FIELD.findall(text)):
        refusal = f"The prompt {prompt.name} cannot take {{{{{name}}}}} as a hint"
        if _has_role(name, *TRUTH, CITY, COUNTRY) and heading_key(name) not in _vague(headings):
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
    if not columns:
        return prompt
    fill = partial(_FIELD.sub, lambda field: sample.extra.get(columns[field[1]], ""))
    return replace(prompt, user=fill(prompt.user), system=fill(prompt.system))


def _has_role(name: str, *roles: Role) -> bool:
    return any(heading_key(name) in group for role in roles for group in role.headings)


def _vague(headings: Mapping[str, str]) -> set[str]:
    """Spare columns whose heading only may mean a position, so that their cells must decide."""
    return {key for role in TRUTH for key in role.headings[-1] if key in headings}


def _leak(heading: str, samples: Sequence[Sample]) -> str | None:
    rows = [(sample, cell) for sample in samples if (cell := sample.extra.get(heading, ""))]
    for sample, cell in rows:
        if _gives_position(sample, cell) or _names(sample.city, cell):
            return f"For '{sample.id}' it says where the photo was taken."
    judged = rows[:: len(rows) // _ROWS_JUDGED + 1]

    def mostly(holds: Callable[[Sample, str], bool]) -> bool:
        """One row may match by chance."""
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
    from geotell.geo.gazetteer import find_cities, places_named_in

    return any(
        distance_km(city.position, sample.position) <= _SAME_PLACE_KM
        for name in (cell, *places_named_in(cell))
        for city in find_cities(name)
    )
