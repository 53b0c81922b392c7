"""Lets any object with a `locate` method stand in the table beside the built-in locators."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from geotell.geo.point import Point
from geotell.messages import Question, Reply
from geotell.models.faults import Fault
from geotell.models.locator import Profile
from geotell.support.event_loops import run_async

if TYPE_CHECKING:
    from PIL.Image import Image

Answer = str | Point | tuple[float, float] | None


@runtime_checkable
class CustomLocator(Protocol):
    """Your own locator. It may also have a `name`, and a `settings` mapping of JSON values."""

    def locate(self, image: "Image", prompt: str) -> Answer:
        """Return a reply's text, a latitude and longitude, or None for no answer."""
        ...


@dataclass(frozen=True)
class AdaptedLocator:
    custom: CustomLocator

    @property
    def profile(self) -> Profile:
        name = getattr(self.custom, "name", type(self.custom).__name__)
        return Profile(str(name), identity=dict(getattr(self.custom, "settings", {})))

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [Reply(self._text_for(question)) for question in questions]

    def _text_for(self, question: Question) -> str:
        from geotell.media.photo.decode import image_of

        if question.picture is None:
            raise Fault(f"{self.profile.name} answers only questions about a picture.")
        image = image_of(question.picture)
        prompt = f"{question.prompt.system}\n\n{question.prompt.user}".strip()
        try:
            answer = self.custom.locate(image, prompt)
            return _as_text(run_async(answer) if inspect.iscoroutine(answer) else answer)
        except Exception as error:
            # A fault in the user's code costs that sample, not the run.
            raise Fault(f"{type(error).__name__}: {error}") from error


def _as_text(answer: Answer) -> str:
    if answer is None or isinstance(answer, str):
        return answer or ""
    lat, lon = (answer.lat, answer.lon) if isinstance(answer, Point) else answer
    return json.dumps({"latitude": float(lat), "longitude": float(lon)})
