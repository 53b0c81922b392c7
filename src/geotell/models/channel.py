"""The former name of `rate_limiter`."""

import sys

from geotell.models import rate_limiter
from geotell.models.rate_limiter import Budget, Pace, ask_all, require_price, sum_if_known
from geotell.models.rate_limiter import RateLimiter as Channel

__all__ = ["Budget", "Channel", "Pace", "ask_all", "require_price", "sum_if_known"]
vars(rate_limiter)["Channel"] = Channel
sys.modules[__name__] = rate_limiter
