"""Decides what a service's error means: wait, give up on the photo, stop, or count a refusal."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pydantic_ai import exceptions as errors

from geotell.messages import MOST_TOKENS, Reply, Stop
from geotell.models.hosted.target import MOST_SEARCHED, Target
from geotell.models.locator import Fault, FinalFault, RetryableFault

_MOST_DOLLARS = 10_000
_RETRYABLE_STATUSES = frozenset({408, 409, 424, 425, 429})
_BUSY_STATUSES = frozenset({429, 503, 529})
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "rate_limit_error": 429, "overloaded_error": 529}
# A gateway gave up waiting, and the model behind it may have finished.
BILLABLE_STATUSES = frozenset({502, 504, 520, 524})

_MODERATION_CODE = r"data_?inspection_?failed|SensitiveContentDetected|content_policy_violation"
_MODERATION = (
    rf"{_MODERATION_CODE}|content[ _]filter|moderation|input was flagged"
    r'|flagged as potentially violating|"flagged_input"|"reasons": \['
)
# Local servers and gateways give a 500 for errors that are the request's fault.
_STATUS_BEHIND_A_500 = {
    401: r"authentication_?error|invalid_api_key|incorrect api key",
    403: r"permission_?(denied_?)?error",
    404: r"not_?found_?error",
    400: r"invalid_request_error|BadRequestError|Algo\.InvalidParameter|<400>|unsupported_param"
    r"|context[ _](length|size|window)|input is too large|image: unknown format"
    r"|(failed|unable) to (load|decode|process) (input )?image|failed to process inputs"
    rf"|{_MODERATION_CODE}",
}

_KEY = "The key was not accepted. Check {key_variable}"
_ACCESS = "The account may not use this model. Check its access and {key_variable}"
_MODEL = "The service does not know this model. Check the id, and the base URL ({base_url})"
_CREDIT = "The account is out of credit or quota. Top it up or raise its limit"
_DAILY = "The daily quota is used up. Wait until it is renewed"
_OPTION = "The service will not take this model's options. Change them"
_ADDRESS = "The server sends requests elsewhere. Check the base URL ({base_url})"
_PROFILE = "Name its inference profile: put us., eu. or apac. before the id"
_STREAM = "The model only streams. Set its option stream = true"
_BLIND = "The model takes no pictures. Choose one that does (llama.cpp needs --mmproj)"
_LOAD = "The server cannot load this model. Choose a smaller one, or upgrade the server"

_FINAL_WORDS = {
    _DAILY: r'"quotaId": "[^"]*PerDay|free-models-per-day|(tokens|requests) per day',
    _CREDIT: r"billing_not_active|spend_limit|Arrearage|AccountOverdue|FreeTierOnly"
    r"|SetLimitExceeded|credit balance is too low|prepayment credits",
    _KEY: r"API_KEY_INVALID|API key (not valid|expired)",
    _ACCESS: r"ModelNotOpen|location is not supported",
    _MODEL: r"model identifier is invalid|not a valid model|invalid model name|model_not_found"
    r"|is pinned to",
    _PROFILE: r"on-demand throughput",
    _STREAM: r"only supports? stream mode",
    _BLIND: r"image input is not supported|not a multimodal model|not support (image|vision)"
    r"|missing data required for image input",
    _LOAD: r"requires more (system )?memory|unable to load model|error loading model"
    r"|unknown model architecture|not supported by your version",
    _OPTION: r"requires --jinja|does not support (thinking|tools)",
}
_FINAL_STATUSES = {401: _KEY, 402: _CREDIT, 403: _ACCESS, 404: _MODEL, 405: _MODEL}
_REJECTED_OPTION = re.compile(
    r"unsupported_(parameter|value)|unknown_parameter|Unexpected fields|budget_tokens"
    r"|thinking[._]\w+"
    r"|\b(temperature|top_p)\b|max_(output_|completion_)?tokens\W+(\d+ >|is too large|is not)"
)


class SummaryDenied(Fault):
    """The same request would succeed if it asked for no reasoning summary."""


@dataclass(frozen=True)
class Failure:
    """An error as the service gave it."""

    message: str
    status: int | None = None
    body: object = None
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    retry_after: float | None = None
    inside_success: bool = False
    """It came in the body of an HTTP 200, so the work may have been billed."""
    out_of_quota: bool = False

    @cached_property
    def words(self) -> str:
        try:
            body = json.dumps(self.body, default=str)
        except (RecursionError, ValueError):
            body = ""
        return f"{self.code or ''} {self.message[:MOST_SEARCHED]} {body[:MOST_SEARCHED]}"

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.words, re.IGNORECASE))

    @property
    def wait(self) -> float | None:
        """The seconds to wait. pydantic-ai misses fractions, and `Retry-After` on an HTTP 200."""
        stated = self.headers.get("retry-after", "")
        if self.retry_after is None and re.fullmatch(r"[0-9]*\.?[0-9]+", stated):
            return float(stated)
        return self.retry_after


def read_failure(error: errors.ModelAPIError) -> Failure:
    if isinstance(error, errors.UnexpectedModelBehavior):
        # The body is the model's own words, in which no error code is to be looked for.
        return Failure("it is not in the format of this provider", inside_success=True)
    http = error if isinstance(error, errors.ModelHTTPError) else None
    stated = _innermost(error.body)
    message = stated.get("message") or stated.get("Message") or stated.get("detail")
    if not message:
        message = error.body if isinstance(error.body, str) else error.message
    status = http.status_code if http else None
    if status is None and isinstance(error, errors.ModelRateLimitError):
        status = 429
    return Failure(
        str(message),
        status,
        error.body,
        error.provider_error_code or error.provider_error_type,
        http.headers or {} if http else {},
        error.retry_after,
        inside_success=error.in_stream or http is None,
        out_of_quota=isinstance(error, errors.ModelQuotaExceededError),
    )


def failure_in(body: object, headers: Mapping[str, str]) -> Failure | None:
    """Find the error in the body of an HTTP 200, which the SDKs would drop."""
    match body:
        case {"error": error, **rest} if error:
            pass
        case {"choices": [{"error": error}, *_], **rest} if error:
            pass
        case {"choices": [{"finish_reason": "error" | "abort"}, *_], **rest}:
            error = "the model failed while writing"
        case _:
            return None
    stated = _innermost({"error": error})
    code = str(stated.get("code") or stated.get("type") or "")
    return Failure(
        str(stated.get("message") or error),
        int(code) if code.isdecimal() and len(code) < 10 else _STATUS_OF_CODE.get(code),
        {"error": error, "usage": rest.get("usage")},
        code,
        headers,
        inside_success=True,
        out_of_quota=code == "insufficient_quota",
    )


def billed(failure: Failure, target: Target) -> float | None:
    """Return what a failed reply says that it cost."""
    match failure.body:
        case {"usage": {"cost": cost}} if dollars(cost) is not None:
            return dollars(cost)
        case {
            "usage": {"prompt_tokens": read, "completion_tokens": written}
            | {"input_tokens": read, "output_tokens": written}
        } if count(read):
            return target.prices.cost(count(read), count(written))
    return None


def count(value: Any) -> int:
    """Read a count of tokens. One that is absent or absurd is 0, which stands for unknown."""
    return round(_amount(value, MOST_TOKENS) or 0)


def dollars(value: Any) -> float | None:
    return _amount(value, _MOST_DOLLARS)


def _amount(value: Any, most: int) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return float(value) if 0 <= float(value) <= most else None
    return None


def judge(failure: Failure, target: Target) -> Reply | Fault:
    """Turn a moderation error into a refused reply, and any other into the right kind of fault."""
    status = _true_status(failure)
    source = "error in the reply" if failure.inside_success else f"HTTP {failure.status}"
    code = f" {failure.code}" if failure.code and failure.code != str(failure.status) else ""
    quote = target.quote(f"{source}{code}: {failure.message}")
    if status < 500 and status != 429 and failure.says(_MODERATION):
        cost = None if failure.inside_success else target.prices.cost(0, 0)
        return Reply(quote, stop=Stop.REFUSED, cost=cost)
    if status == 400 and "reasoning.summary" in failure.words:
        return SummaryDenied(quote)
    if advice := _final_advice(failure, status, target):
        advice = advice.format(key_variable=target.key_variable, base_url=target.base_url)
        return FinalFault(f"{advice}. ({quote})")
    if failure.inside_success:
        retry = status in _BUSY_STATUSES
    else:
        retry = status in _RETRYABLE_STATUSES or status >= 500
    retry = {"true": True, "false": False}.get(failure.headers.get("x-should-retry", ""), retry)
    return RetryableFault(quote, failure.wait) if retry else Fault(quote)


def _true_status(failure: Failure) -> int:
    if failure.status != 500:
        return failure.status or 200
    code = str(_innermost(failure.body).get("code"))
    if re.fullmatch(r"4[0-9][0-9]", code):
        return int(code)
    return next((n for n, pattern in _STATUS_BEHIND_A_500.items() if failure.says(pattern)), 500)


def _final_advice(failure: Failure, status: int, target: Target) -> str | None:
    for advice, pattern in _FINAL_WORDS.items():
        if failure.says(pattern):
            return advice
    is_passing = status == 429 and failure.code in target.provider.retryable_codes
    if failure.out_of_quota and not is_passing:
        return _CREDIT
    if status in (400, 422) and _REJECTED_OPTION.search(failure.words):
        return _OPTION
    return _ADDRESS if 300 <= status < 400 else _FINAL_STATUSES.get(status)


def _innermost(body: object) -> Mapping[str, Any]:
    if not isinstance(body, Mapping):
        return {}
    inner = body.get("error") or body.get("Error") or body
    return inner if isinstance(inner, Mapping) else {"message": inner}
