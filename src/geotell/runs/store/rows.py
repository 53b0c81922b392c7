"""Turns an attempt into the values of its row in the `attempts` table."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from geotell.cues.stages import claims_map_check
from geotell.geo.point import Point, distance_km, geoscore
from geotell.messages import Reply
from geotell.replies.outcome import Outcome
from geotell.replies.refusals import is_service_error
from geotell.replies.reply import Reading, read_reply
from geotell.runs.store.database import storable
from geotell.runs.store.records import Attempt, LoggedCall

Values = tuple[Any, ...]

READ_COLUMNS = (
    *("outcome", "lat", "lon", "km", "geoscore", "continent", "country", "region", "city"),
    *("street", "radius_km", "placed_by_name", "narrated_check"),
)
"""What comes of reading a reply, and can be read again."""
MEASURED_COLUMNS = (
    *("repeat", "served_model", "input_tokens", "output_tokens", "cost", "seconds", "tool_calls"),
    *("sent_width", "sent_height", "frames", "altered", "masked_share", "similarity"),
)

MOST_TOKENS = 10**9
_NO_REPLY = Reply("")
_MAP_TOOLS = ("imagery", "gazetteer")


def _scored(reading: Reading, km: float | None = None, narrated_check: bool = False) -> Values:
    point = reading.point
    names = (reading.continent, reading.country, reading.region, reading.city, reading.street)
    return (
        reading.outcome.value,
        *((point.lat, point.lon) if point else (None, None)),
        *(km, 0.0 if km is None else geoscore(km)),
        *map(storable, names),
        *(_amount(reading.radius_km), reading.placed_by_name, narrated_check),
    )


def needs_reading(attempt: Attempt) -> bool:
    return attempt.error is None and attempt.guess is None


def without_reading(attempt: Attempt) -> Values:
    """The values of `READ_COLUMNS`. A reply is marked `unread`, which hides it from readers."""
    if attempt.error is not None:
        return _ERROR
    if attempt.guess is not None:
        point = attempt.guess.point
        km = distance_km(point, attempt.sample.position) if point else attempt.km
        return _scored(attempt.guess, km)
    return _UNREAD if attempt.reply else NO_ANSWER


def read(
    reply: Reply, truth: Point, calls: Sequence[LoggedCall], place_names: bool, is_imported: bool
) -> tuple[Values, str | None]:
    """The values of `READ_COLUMNS`, and the cause of an error."""
    reading = read_reply(reply.text, stop=reply.stop, place_names=place_names)
    has_position = reading.point is not None and not reading.placed_by_name
    if is_imported and not has_position and is_service_error(reply.text):
        return _ERROR, storable(reply.text)
    looked = any(call.ran and call.name in _MAP_TOOLS for call in calls)
    narrated = not looked and claims_map_check(f"{reply.reasoning}\n{reply.text}")
    km = distance_km(reading.point, truth) if reading.point else None
    return _scored(reading, km, narrated), None


def measured(attempt: Attempt) -> Values:
    """The values of `MEASURED_COLUMNS`."""
    reply, sent = attempt.reply or _NO_REPLY, attempt.shown
    reported = (reply.input_tokens, reply.output_tokens)
    tokens = tuple(map(count, reported))
    return (
        *(attempt.repeat, storable(reply.served_model), *tokens),
        # A cost rests on its token counts, and is no more to be believed than they are.
        _amount(reply.cost) if tokens == reported else None,
        *(attempt.seconds, sum(call.ran for call in attempt.tool_log)),
        *((sent.width, sent.height, sent.frames or 1, sent.altered) if sent else (None,) * 4),
        *((sent.masked_share, sent.similarity) if sent else (None, None)),
    )


def count(tokens: int | None) -> int | None:
    """A count that no request could have is unknown."""
    return tokens if tokens is not None and 0 <= tokens <= MOST_TOKENS else None


def _amount(value: float | None) -> float | None:
    return value if value is not None and isfinite(value) and value >= 0 else None


NO_ANSWER = _scored(Reading(Outcome.NO_ANSWER))
_ERROR = _scored(Reading(Outcome.ERROR))
_UNREAD = ("unread", *NO_ANSWER[1:])
