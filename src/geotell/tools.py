"""The tools that a model may call in a benchmark run. None of them knows the answer."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, floor, inf, isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

from geotell.datasets.sample import Sample
from geotell.geo.point import Point
from geotell.media.photo.decode import cropped
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import prepare
from geotell.messages import Question, ToolCall, ToolResult, ToolSpec
from geotell.models.locator import Fault
from geotell.support.errors import GeotellError, InputError

if TYPE_CHECKING:
    from PIL.Image import Image

MOST_ROUNDS = 6
MOST_CALLS_A_ROUND = 4
_GRID = 1000
_ZOOMED_SIDE = 1024
_PLACES_SHOWN = 5
_PICTURES_SHOWN = 2

_as_json = partial(json.dumps, ensure_ascii=False)


class ToolPicture(NamedTuple):
    """One of the sample's pictures at full size, and defended, so that no tool sees behind that."""

    image: "Image"
    lossless: bool
    source: Mapping[str, Any] | None


class ImagerySource(NamedTuple):
    name: str
    sample: Sample
    """Only so that `imagery` can leave it out."""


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


def specs_of(names: Sequence[str], pictures: int = 1) -> tuple[ToolSpec, ...]:
    """Describe the tools. With several pictures, those that look at one take its number."""
    number = {"type": "integer", "description": f"Which picture, from 1 to {pictures}."}
    specs = []
    for spec in (_SPECS[name] for name in names):
        if pictures > 1 and spec.name in ("zoom", "ocr"):
            properties = {**spec.parameters["properties"], "picture": number}
            spec = replace(spec, parameters={**spec.parameters, "properties": properties})
        specs.append(spec)
    return tuple(specs)


def zoomed(image: "Image", lossless: bool, box: Sequence[int], limits: ImageLimits) -> Picture:
    left, top, right, bottom = box
    return prepare(cropped(image, (left, top, right, bottom)), limits, lossless=lossless)


@dataclass(frozen=True)
class Toolbox:
    """The tools of one attempt."""

    names: Sequence[str]
    open_pictures: Callable[[], Sequence[ToolPicture]]
    open_originals: Callable[[], Sequence["Image"]]
    """Never shown. `imagery` leaves out their copies."""
    limits: ImageLimits
    imagery: ImagerySource | None

    def answer(self, question: Question, calls: Sequence[ToolCall]) -> tuple[ToolResult, ...]:
        """Run the calls that a model made in reply to the question."""
        shown = [picture for message in question.messages for picture in message.pictures()]
        results = []
        for number, call in enumerate(calls):
            result = self._run(call, number)
            if result.pictures and not self._fit_one_request([*shown, *result.pictures]):
                result = _refused(call, "the conversation has no room for more pictures")
            shown += result.pictures
            if len(question.turns) == MOST_ROUNDS - 1:
                last = "No more tool calls are allowed. Give your final answer now."
                result = replace(result, text=f"{result.text}\n{last}")
            results.append(result)
        return tuple(results)

    def _fit_one_request(self, pictures: Sequence[Picture]) -> bool:
        limits = self.limits.among(len(pictures))
        longest = max(max(picture.width, picture.height) for picture in pictures)
        return (
            len(pictures) <= (limits.max_pictures or inf)
            and longest <= (limits.max_side or inf)
            and sum(len(picture.data) for picture in pictures) <= (limits.max_total_bytes or inf)
        )

    def _run(self, call: ToolCall, number: int) -> ToolResult:
        if call.name not in self.names:
            return _refused(call, f"the tools are {', '.join(self.names)}")
        if number >= MOST_CALLS_A_ROUND:
            return _refused(call, f"make at most {MOST_CALLS_A_ROUND} calls at a time")
        tools = {
            "zoom": self._zoom,
            "ocr": self._ocr,
            "gazetteer": self._gazetteer,
            "imagery": self._imagery,
        }
        try:
            return tools[call.name](call)
        except ValueError as error:
            return _refused(call, error)
        except (GeotellError, OSError) as error:
            # The message may hold a file's name, so it goes to the run and never to the model.
            raise Fault(f"The {call.name} tool failed: {error}") from error

    @cached_property
    def _pictures(self) -> Sequence[ToolPicture]:
        return self.open_pictures()

    def _chosen(self, call: ToolCall) -> ToolPicture:
        count = len(self._pictures)
        number = _number(call, "picture") if count > 1 and "picture" in call.arguments else 1
        if number not in range(1, count + 1):
            raise ValueError(f"picture must be a whole number from 1 to {count}")
        return self._pictures[int(number) - 1]

    def _zoom(self, call: ToolCall) -> ToolResult:
        left, top, right, bottom = (
            min(max(_number(call, edge) / _GRID, 0), 1)
            for edge in ("left", "top", "right", "bottom")
        )
        if left >= right or top >= bottom:
            raise ValueError("left must be less than right, and top less than bottom")
        image, lossless, source = self._chosen(call)
        width, height = image.size
        box = [floor(left * width), floor(top * height), ceil(right * width), ceil(bottom * height)]
        part = zoomed(image, lossless, box, self._smaller_limits)
        part = replace(part, source=source and {**source, "box": box})
        return ToolResult(call, "Here is that part of the photo.", (part,))

    def _ocr(self, call: ToolCall) -> ToolResult:
        from geotell.masking.text.detection import detect

        image = self._chosen(call).image
        sides = image.size * 2
        found = [
            {
                "text": region.text,
                "box": [round(e / side * _GRID) for e, side in zip(region.box, sides, strict=True)],
            }
            for region in detect(image, read=True)
            if region.text
        ]
        return ToolResult(call, _as_json(found) if found else "No text could be read.")

    def _gazetteer(self, call: ToolCall) -> ToolResult:
        from geotell.geo.gazetteer import find_cities

        name, country = call.arguments.get("name"), call.arguments.get("country")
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
        return ToolResult(call, _as_json(found) if found else "No town has that name.")

    def _imagery(self, call: ToolCall) -> ToolResult:
        from geotell.datasets.nearby import pictures_near

        point = Point(_number(call, "latitude"), _number(call, "longitude"))
        assert self.imagery
        (source, sample), own = self.imagery, self.open_originals()
        found = pictures_near(source, point, exclude=sample, own_images=own, limit=_PICTURES_SHOWN)
        pictures = tuple(prepare(item.data, self._smaller_limits) for item in found)
        credits = tuple(item.credit for item in found)
        return ToolResult(
            call, f"Pictures taken near that point: {len(pictures)}.", pictures, credits
        )

    @property
    def _smaller_limits(self) -> ImageLimits:
        """The limits on a tool's picture, which is paid for again in each later round."""
        return self.limits.narrowed(_ZOOMED_SIDE)


def _refused(call: ToolCall, reason: object) -> ToolResult:
    return ToolResult(call, f"Not run: {reason}.", ran=False)


def _number(call: ToolCall, name: str) -> float:
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        if isfinite(value := float(call.arguments[name])):
            return value
    raise ValueError(f"{name} must be a number")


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
