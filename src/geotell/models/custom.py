"""Lets any object with a `locate` or `respond` method stand in the table as a locator."""

import inspect
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from geotell.geo.point import Point
from geotell.messages import Message, Question, Reply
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


@runtime_checkable
class MessageLocator(Protocol):
    """Your own locator, given the messages: examples, and all of a sample's pictures."""

    def respond(self, messages: Sequence[Message]) -> Answer:
        """Answer the last message, as `CustomLocator.locate` would."""
        ...


@dataclass(frozen=True)
class AdaptedLocator:
    custom: CustomLocator | MessageLocator

    @property
    def profile(self) -> Profile:
        return Profile(
            str(getattr(self.custom, "name", type(self.custom).__name__)),
            identity=dict(getattr(self.custom, "settings", {})),
            sees_several=not hasattr(self.custom, "locate"),
        )

    def ask_many(self, questions: Sequence[Question]) -> list[Reply]:
        return [Reply(self._text_for(question)) for question in questions]

    def _text_for(self, question: Question) -> str:
        from geotell.media.photo.decode import image_of

        if not isinstance(self.custom, CustomLocator):
            ask = partial(self.custom.respond, question.messages)
        elif question.picture:
            prompt = f"{question.prompt.system}\n\n{question.prompt.user}".strip()
            ask = partial(self.custom.locate, image_of(question.picture), prompt)
        else:
            raise Fault(f"{self.profile.name} answers only questions about a picture.")
        try:
            answer = ask()
            return _as_text(run_async(answer) if inspect.iscoroutine(answer) else answer)
        except Exception as error:
            # A fault in the user's code costs that sample, not the run.
            raise Fault(f"{type(error).__name__}: {error}") from error


def _as_text(answer: Answer) -> str:
    if answer is None or isinstance(answer, str):
        return answer or ""
    lat, lon = (answer.lat, answer.lon) if isinstance(answer, Point) else answer
    return json.dumps({"latitude": float(lat), "longitude": float(lon)})
