"""The old home of `protect_bytes`."""

from geotell.protect.protecting import protect_bytes as protect_bytes
