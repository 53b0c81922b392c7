"""What a question may cost, worked out before it is sent."""

import json

from geotell.media.picture import Picture
from geotell.messages import Question
from geotell.models.hosted import providers
from geotell.models.hosted.options import MOST_TOKENS
from geotell.models.hosted.target import Target

BATCH_SHARE_OF_PRICE = providers.BATCH_SHARE_OF_PRICE
# A token is at least one byte of text. No listed model has denser picture tokens than OpenAI's
# 32-pixel patches at 2.46 tokens each, and those that rescale every picture stay under the floor.
_FEWEST_PIXELS_A_TOKEN = 400
_PICTURE_FLOOR = 3000
_FRAMING_TOKENS = 100
_TOOL_PREAMBLE_TOKENS = 1000

CACHE_WRITE_SURCHARGE = 0.25
"""Newer OpenAI models cache a prompt unasked, and charge this much more for writing it."""

_USUAL_BYTES_A_TOKEN = 4
_USUAL_PIXELS_A_TOKEN = 780
_USUAL_PICTURE_TOKENS = (500, 3000)
_USUAL_OUTPUT_TOKENS = 1500


def ceiling(target: Target, question: Question) -> float | None:
    if target.price is None:
        return None
    tokens = _text_bytes(question) + _FRAMING_TOKENS * (1 + len(question.turns))
    tokens += _TOOL_PREAMBLE_TOKENS if question.tools else 0
    # Earlier turns come back as input, with thinking that their text does not show.
    tokens += sum(turn.reply.output_tokens or target.options.max_tokens for turn in question.turns)
    for picture in _pictures(question):
        by_area = picture.width * picture.height // _FEWEST_PIXELS_A_TOKEN
        tokens += target.image_tokens or max(by_area, _PICTURE_FLOOR)
    return target.price.of(round(tokens * (1 + CACHE_WRITE_SURCHARGE)), target.most_output_tokens)


def estimate(target: Target, question: Question) -> float | None:
    if target.price is None:
        return None
    tokens = _text_bytes(question) // _USUAL_BYTES_A_TOKEN
    tokens += sum(turn.reply.output_tokens or 0 for turn in question.turns)
    least, most = _USUAL_PICTURE_TOKENS
    # A service that bills by the patch shrinks nothing that is within its limits.
    most = MOST_TOKENS if target.limits.patch_side else most
    for picture in _pictures(question):
        by_area = picture.width * picture.height // _USUAL_PIXELS_A_TOKEN
        tokens += target.image_tokens or min(max(by_area, least), most)
    return target.price.of(tokens, min(_USUAL_OUTPUT_TOKENS, target.options.max_tokens))


def _text_bytes(question: Question) -> int:
    texts = [question.prompt.system, question.prompt.user, *(m.text for m in question.examples)]
    for tool in question.tools:
        texts += [tool.name, tool.description, json.dumps(dict(tool.parameters))]
    texts += [result.text for turn in question.turns for result in turn.results]
    return sum(len(text.encode()) for text in texts)


def _pictures(question: Question) -> list[Picture]:
    return [picture for message in question.messages for picture in message.pictures()]
