"""The former home of `require_batch_api`."""

from geotell.models.hosted.locator import require_batch_api

__all__ = ["require_batch_api"]
