"""A model behind an HTTP API, and what a question to it may cost.

Opening one needs no key and imports no SDK.
"""

import asyncio
import json
import logging
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from geotell.messages import MOST_TOKENS, Question, Reply
from geotell.models.hosted.catalogue import Catalogue
from geotell.models.hosted.providers import PROVIDERS
from geotell.models.hosted.target import Target
from geotell.models.locator import Fault, Locator, ModelChoice, Profile
from geotell.support.errors import InputError

if TYPE_CHECKING:
    from geotell.models.hosted.connection import Connection

_log = logging.getLogger(__name__)

_LOWEST_LIKELY_PRICE = 0.001
# A token is at least one byte of text. No listed model has denser picture tokens than OpenAI's
# 32-pixel patches at 2.46 tokens each, and those that rescale every picture stay under the floor.
_FEWEST_PIXELS_A_TOKEN = 400
_PICTURE_FLOOR = 3000
_FRAMING_TOKENS = 100
_TOOL_PREAMBLE_TOKENS = 1000

_USUAL_BYTES_A_TOKEN = 4
_USUAL_PIXELS_A_TOKEN = 780
_USUAL_PICTURE_TOKENS = (500, 3000)
_USUAL_OUTPUT_TOKENS = 1500


class HostedModel(Target):
    def __init__(self, choice: ModelChoice, catalogue: Catalogue) -> None:
        super().__init__(choice, catalogue)
        entry, limits, price = self.entry, self.limits, self.prices.on()
        if retirement := entry.retirement():
            advice = f" Its successor is {entry.successor}." if entry.successor else ""
            _log.warning("%s: %s.%s", self.name, retirement, advice)
        if price and 0 < price.output < _LOWEST_LIKELY_PRICE:
            _log.warning("%s: its price looks like a token's. Give it for a million.", self.name)
        self.profile = Profile(
            name=choice.label or self.name,
            identity={
                "model": self.name,
                "options": self.options.identity(),
                "max_side": limits.max_side,
                "max_bytes": limits.max_bytes,
            },
            limits=limits,
            destination=urlsplit(self.base_url).netloc,
            price=price,
            box_format=entry.box_format or self.provider.box_format,
        )
        # A connection belongs to the event loop that opened it.
        self._connections: dict[asyncio.AbstractEventLoop, Connection] = {}
        self._overrun = 0.0

    def check(self) -> None:
        """Raise an `InputError` if no request could be sent, as when the key is missing."""
        self.key()

    def check_size(self, question: Question) -> None:
        """Raise a `Fault` if the service would refuse the request for its size."""
        size = _text_bytes(question) + sum(len(p.data) for p in question.all_pictures) * 4 // 3
        if (limit := self.max_request_bytes) and size > limit:
            raise Fault(
                f"The request was not sent: it holds {size / 1e6:.1f} MB, and {self.name} "
                f"takes {limit / 1e6:.0f}. Send fewer pictures, or lower max_bytes."
            )

    async def ask(self, question: Question) -> Reply:
        from geotell.models.hosted.connection import Connection

        self.check_size(question)
        if (loop := asyncio.get_running_loop()) not in self._connections:
            self._connections[loop] = Connection(self)
        answer = await self._connections[loop].ask(question, self.cost_ceiling(question))
        if isinstance(answer, Fault):
            raise answer
        # A service may count a picture more dearly than any that we know, or ignore the cap.
        if (ceiling := self._ceiling(question)) is not None and answer.cost is not None:
            self._overrun = max(self._overrun, answer.cost - ceiling)
        return answer

    def cost_ceiling(self, question: Question) -> float | None:
        ceiling = self._ceiling(question)
        return None if ceiling is None else ceiling + self._overrun

    def cost_estimate(self, question: Question) -> float | None:
        tokens = _text_bytes(question) // _USUAL_BYTES_A_TOKEN
        tokens += sum(turn.reply.output_tokens or 0 for turn in question.turns)
        least, most = _USUAL_PICTURE_TOKENS
        # A service that bills by the patch shrinks nothing that is within its limits.
        most = MOST_TOKENS if self.profile.limits.patch_side else most
        for picture in question.all_pictures:
            by_area = picture.width * picture.height // _USUAL_PIXELS_A_TOKEN
            tokens += self.entry.image_tokens or min(max(by_area, least), most)
        return self.prices.cost(tokens, min(_USUAL_OUTPUT_TOKENS, self.options.max_tokens))

    async def close(self) -> None:
        if connection := self._connections.pop(asyncio.get_running_loop(), None):
            await connection.close()

    def _ceiling(self, question: Question) -> float | None:
        turns = question.turns
        tokens = _text_bytes(question) + _FRAMING_TOKENS * (1 + len(turns))
        tokens += _TOOL_PREAMBLE_TOKENS if question.tools else 0
        # Earlier turns come back as input, with thinking that their text does not show.
        tokens += sum(turn.reply.output_tokens or self.options.max_tokens for turn in turns)
        for picture in question.all_pictures:
            by_area = picture.width * picture.height // _FEWEST_PIXELS_A_TOKEN
            tokens += self.entry.image_tokens or max(by_area, _PICTURE_FLOOR)
        return self.prices.cost(tokens, self.most_output_tokens, cached=(tokens, 0))


def require_batch_api(locator: Locator) -> HostedModel:
    if not (isinstance(locator, HostedModel) and locator.provider.has_batch):
        able = ", ".join(name for name, provider in PROVIDERS.items() if provider.has_batch)
        raise InputError(
            f"{locator.profile.name} has no batch API; {able} do. Run it without --batch, "
            "in a command of its own with the same --out."
        )
    return locator


def _text_bytes(question: Question) -> int:
    texts = [question.prompt.system, question.prompt.user, *(m.text for m in question.examples)]
    for tool in question.tools:
        texts += [tool.name, tool.description, json.dumps(dict(tool.parameters))]
    texts += [result.text for turn in question.turns for result in turn.results]
    return sum(len(text.encode()) for text in texts)
