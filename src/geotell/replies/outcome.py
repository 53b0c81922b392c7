"""How an attempt can end."""

from enum import StrEnum


class Outcome(StrEnum):
    """How an attempt ended. Only `error` is tried again on resume."""

    ANSWERED = "answered"
    REFUSED = "refused"
    NO_ANSWER = "no_answer"
    TRUNCATED = "truncated"
    ERROR = "error"
