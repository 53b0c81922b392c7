"""The tools that a model may call in a benchmark run. None of them knows the answer."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from geotell.datasets.sample import Sample
from geotell.geo.point import Point
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import prepare
from geotell.messages import ToolCall, ToolResult, ToolSpec
from geotell.models.faults import Fault
from geotell.support.errors import GeotellError, InputError

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_ROUNDS = 6
MOST_CALLS_A_ROUND = 4
_GRID = 1000
_ZOOMED_SIDE = 1024
_PLACES_SHOWN = 5
_PICTURES_SHOWN = 2


class _Output(NamedTuple):
    text: str
    pictures: tuple[Picture, ...] = ()
    credits: tuple[str, ...] = ()


def _arguments(optional: Sequence[str] = (), **kinds: str) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in kinds.items()},
        "required": [name for name in kinds if name not in optional],
    }


_SPECS = {
    spec.name: spec
    for spec in (
        ToolSpec(
            "zoom",
            "Look closely at part of the photo, at its full resolution. Give the edges from 0 to "
            f"{_GRID}, counted from the left and from the top.",
            _arguments(left="number", top="number", right="number", bottom="number"),
        ),
        ToolSpec(
            "ocr",
            f"Read the text in the photo. Each box is left, top, right, bottom, from 0 to {_GRID}.",
            _arguments(),
        ),
        ToolSpec(
            "gazetteer",
            "Find the coordinates of towns and cities with this name, in one country if given.",
            _arguments(["country"], name="string", country="string"),
        ),
        ToolSpec(
            "imagery",
            "See street-level pictures taken near a point, to compare them with the photo.",
            _arguments(latitude="number", longitude="number"),
        ),
    )
}


def parse_tools(text: str) -> tuple[str, ...]:
    """A comma-separated set, in one fixed order so that it has one name."""
    names = set(text.lower().replace(",", " ").split()) - {"none"}
    if unknown := sorted(names - _SPECS.keys()):
        raise InputError(f"'{unknown[0]}' is not a tool. The tools are: {', '.join(_SPECS)}.")
    return tuple(name for name in _SPECS if name in names)


def specs_of(names: Sequence[str]) -> tuple[ToolSpec, ...]:
    return tuple(_SPECS[name] for name in names)


@dataclass(frozen=True)
class Toolbox:
    """The tools of one attempt. The sample is here only so that `imagery` can leave it out."""

    names: Sequence[str]
    open_image: "Callable[[], Image]"
    """The defended photo at full size, so that no tool sees behind the defence."""
    path: Path
    sample: Sample
    limits: ImageLimits
    imagery_source: str

    def answer(self, calls: Sequence[ToolCall], last_round: bool) -> tuple[ToolResult, ...]:
        results = []
        for number, call in enumerate(calls):
            text, pictures, credits = self._output(call, number)
            if last_round:
                text += "\nNo more tool calls are allowed. Give your final answer now."
            results.append(ToolResult(call, text, pictures, credits))
        return tuple(results)

    def _output(self, call: ToolCall, number: int) -> _Output:
        if call.name not in self.names:
            return _Output(f"Not run: the tools are {', '.join(self.names)}.")
        if number >= MOST_CALLS_A_ROUND:
            return _Output(f"Not run: make at most {MOST_CALLS_A_ROUND} calls at a time.")
        tools = {
            "zoom": self._zoom,
            "ocr": self._ocr,
            "gazetteer": self._gazetteer,
            "imagery": self._imagery,
        }
        try:
            return tools[call.name](call.arguments)
        except ValueError as error:
            return _Output(f"Not run: {error}.")
        except (GeotellError, OSError) as error:
            # The message may hold a file's name, so it goes to the run and never to the model.
            raise Fault(f"The {call.name} tool failed: {error}") from error

    @cached_property
    def _image(self) -> "Image":
        return self.open_image()

    def _zoom(self, arguments: Mapping[str, Any]) -> _Output:
        left, top, right, bottom = (
            min(max(_number(arguments, edge) / _GRID, 0), 1)
            for edge in ("left", "top", "right", "bottom")
        )
        if left >= right or top >= bottom:
            raise ValueError("left must be less than right, and top less than bottom")
        width, height = self._image.size
        part = self._image.crop(
            (floor(left * width), floor(top * height), ceil(right * width), ceil(bottom * height))
        )
        return _Output("Here is that part of the photo.", (prepare(part, self._smaller_limits),))

    def _ocr(self, arguments: Mapping[str, Any]) -> _Output:
        from geotell.detection.writing import detect

        sides = self._image.size * 2
        found = [
            {
                "text": region.text,
                "box": [round(e / side * _GRID) for e, side in zip(region.box, sides, strict=True)],
            }
            for region in detect(self._image, read=True)
            if region.text
        ]
        return _listing(found, "No text could be read.")

    def _gazetteer(self, arguments: Mapping[str, Any]) -> _Output:
        from geotell.geo.gazetteer import find_cities

        name, country = arguments.get("name"), arguments.get("country")
        if not isinstance(name, str) or not isinstance(country, str | None):
            raise ValueError("name and country must be text")
        found = [
            {
                "name": city.name,
                "country": city.country,
                "latitude": city.position.lat,
                "longitude": city.position.lon,
                "population": city.population,
            }
            for city in find_cities(name, country)[:_PLACES_SHOWN]
        ]
        return _listing(found, "No town has that name.")

    def _imagery(self, arguments: Mapping[str, Any]) -> _Output:
        from geotell.datasets.nearby import pictures_near

        point = Point(_number(arguments, "latitude"), _number(arguments, "longitude"))
        found = pictures_near(
            self.imagery_source,
            point,
            exclude=self.sample,
            exclude_path=self.path,
            limit=_PICTURES_SHOWN,
        )
        pictures = tuple(prepare(item.data, self._smaller_limits) for item in found)
        credits = tuple(item.credit for item in found)
        return _Output(f"Pictures taken near that point: {len(pictures)}.", pictures, credits)

    @property
    def _smaller_limits(self) -> ImageLimits:
        """Every picture is paid for again in each later round."""
        return self.limits.narrowed(_ZOOMED_SIDE)


def _listing(found: Sequence[object], if_empty: str) -> _Output:
    return _Output(json.dumps(found, ensure_ascii=False) if found else if_empty)


def _number(arguments: Mapping[str, Any], name: str) -> float:
    try:
        value = float(arguments[name])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be a number") from None
    if not isfinite(value):
        raise ValueError(f"{name} must be a number")
    return value


def check_imagery(source: str) -> None:
    """Raises `InputError` if the source lacks its key, is not openly licensed, or does not open."""
    from geotell.datasets.imagery.base import SourceName
    from geotell.datasets.imagery.services import Access, open_source
    from geotell.datasets.opening import open_dataset

    if source == SourceName.GOOGLE:
        raise InputError("--imagery takes openly licensed pictures only, so not Google's.")
    if source in list(SourceName):
        with open_source(SourceName(source), Access()):
            return
    open_dataset(source)
