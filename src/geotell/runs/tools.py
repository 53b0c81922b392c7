"""The tools that a model may call in a benchmark run. None of them knows the answer."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor, inf, isfinite
from typing import cast

from geotell.datasets.opening import open_dataset
from geotell.datasets.sample import Sample
from geotell.geo.gazetteer import find_cities
from geotell.geo.point import Point
from geotell.media.picture import ImageLimits, Picture
from geotell.media.prepare import prepare
from geotell.messages import Question, ToolCall, ToolResult, ToolSpec
from geotell.models.locator import Fault
from geotell.runs.sample_media import DefendedMedia, SamplePicture
from geotell.support.errors import GeotellError, InputError

MOST_ROUNDS = 6
_MOST_CALLS_A_ROUND = 4
_GRID = 1000
# A tool's picture is paid for again in each later round.
_LONGEST_SIDE = 1024
_PLACES_SHOWN = 5
_PICTURES_SHOWN = 2

# Each tool's description, and the JSON types of its arguments. `Toolbox` has a method for each.
_TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "zoom": (
        "Look closely at part of the photo, at its full resolution. Give the edges from 0 to "
        f"{_GRID}, counted from the left and from the top.",
        dict.fromkeys(("left", "top", "right", "bottom"), "number"),
    ),
    "ocr": (
        f"Read the text in the photo. Each box is left, top, right, bottom, from 0 to {_GRID}.",
        {},
    ),
    "gazetteer": (
        "Find the coordinates of towns and cities with this name, in one country if given.",
        {"name": "string", "country": "string"},
    ),
    "imagery": (
        "See street-level pictures taken near a point, to compare them with the photo.",
        {"latitude": "number", "longitude": "number"},
    ),
}


def parse_tools(text: str) -> tuple[str, ...]:
    """Read a comma-separated set of tools into one fixed order, so that it has one name."""
    names = set(text.lower().replace(",", " ").split()) - {"none"}
    if unknown := sorted(names - _TOOLS.keys()):
        raise InputError(f"'{unknown[0]}' is not a tool. The tools are: {', '.join(_TOOLS)}.")
    return tuple(name for name in _TOOLS if name in names)


def specs_of(names: Sequence[str], pictures: int = 1) -> tuple[ToolSpec, ...]:
    """Describe the tools. With several pictures, those that look at one take its number."""
    specs = []
    for name in names:
        description, arguments = _TOOLS[name]
        properties = {argument: {"type": kind} for argument, kind in arguments.items()}
        if pictures > 1 and name in ("zoom", "ocr"):
            which = f"Which picture, from 1 to {pictures}."
            properties["picture"] = {"type": "integer", "description": which}
        required = [argument for argument in arguments if argument != "country"]
        schema = {"type": "object", "properties": properties, "required": required}
        specs.append(ToolSpec(name, description, schema))
    return tuple(specs)


@dataclass(frozen=True)
class Toolbox:
    """The tools of one attempt."""

    names: Sequence[str]
    media: DefendedMedia | None
    limits: ImageLimits
    imagery: tuple[str, Sample] | None
    """Where `imagery` looks, and the sample, which it is given only so that it can leave it out."""

    def answer(self, question: Question, calls: Sequence[ToolCall]) -> tuple[ToolResult, ...]:
        """Run the calls that a model made in reply to the question."""
        shown = question.all_pictures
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
        if number >= _MOST_CALLS_A_ROUND:
            return _refused(call, f"make at most {_MOST_CALLS_A_ROUND} calls at a time")
        try:
            return cast(ToolResult, getattr(self, f"_{call.name}")(call))
        except ValueError as error:
            return _refused(call, error)
        except (GeotellError, OSError) as error:
            # The message may hold a file's name, so it goes to the run and never to the model.
            raise Fault(f"The {call.name} tool failed: {error}") from error

    @cached_property
    def _pictures(self) -> list[SamplePicture]:
        """The sample's pictures at full size. They are defended, so no tool sees behind that."""
        assert self.media
        decoded = ((one.source, *one.decoded()) for one in self.media.defended()[0])
        return [SamplePicture(image, source, lossless) for source, image, lossless in decoded]

    def _chosen(self, call: ToolCall) -> SamplePicture:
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
        width, height = (whole := self._chosen(call)).decoded()[0].size
        box = [floor(left * width), floor(top * height), ceil(right * width), ceil(bottom * height)]
        part = whole.prepared(self.limits.narrowed(_LONGEST_SIDE), box)
        return ToolResult(call, "Here is that part of the photo.", (part,))

    def _ocr(self, call: ToolCall) -> ToolResult:
        from geotell.masking.text.detection import detect

        image = self._chosen(call).decoded()[0]
        sides = image.size * 2
        found = [
            {
                "text": region.text,
                "box": [round(e / side * _GRID) for e, side in zip(region.box, sides, strict=True)],
            }
            for region in detect(image, read=True)
            if region.text
        ]
        return ToolResult(call, _as_json(found) or "No text could be read.")

    def _gazetteer(self, call: ToolCall) -> ToolResult:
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
        return ToolResult(call, _as_json(found) or "No town has that name.")

    def _imagery(self, call: ToolCall) -> ToolResult:
        from geotell.datasets.nearby import pictures_near

        point = Point(_number(call, "latitude"), _number(call, "longitude"))
        assert self.imagery and self.media
        source, sample = self.imagery
        # The originals are never shown: they are only for leaving out their copies.
        own = [picture.decoded()[0] for picture in self.media.files.read()[0]]
        found = pictures_near(source, point, exclude=sample, own_images=own, limit=_PICTURES_SHOWN)
        pictures = tuple(prepare(one.data, self.limits.narrowed(_LONGEST_SIDE)) for one in found)
        text = f"Pictures taken near that point: {len(pictures)}."
        return ToolResult(call, text, pictures, tuple(one.credit for one in found))


def _as_json(found: Sequence[object]) -> str:
    return json.dumps(found, ensure_ascii=False) if found else ""


def _refused(call: ToolCall, reason: object) -> ToolResult:
    return ToolResult(call, f"Not run: {reason}.", ran=False)


def _number(call: ToolCall, name: str) -> float:
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        if isfinite(value := float(call.arguments[name])):
            return value
    raise ValueError(f"{name} must be a number")


def check_imagery(source: str) -> None:
    """Refuse a source that lacks its key, is not openly licensed, or does not open."""
    from geotell.datasets.imagery.base import SourceName
    from geotell.datasets.imagery.sources import Access, open_source

    if source == SourceName.GOOGLE:
        raise InputError("--imagery takes openly licensed pictures only, so not Google's.")
    if source in list(SourceName):
        with open_source(SourceName(source), Access()):
            return
    open_dataset(source)
