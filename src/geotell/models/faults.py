"""The ways in which a request to a model fails."""

from geotell.support.errors import GeotellError


class Fault(GeotellError):
    """One request failed, and sending it again now would not help."""

    cost: float | None = None
    """What the service charged for the failure, if it said."""


class RetryableFault(Fault):
    """A rate limit, overload, time-out or cut stream: worth another try after a wait."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FinalFault(Fault):
    """No request to this model can succeed until the user acts, as the message tells them."""
