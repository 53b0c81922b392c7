"""Scores replies, guesses or distances that were made elsewhere. No image is needed."""

from geotell.runs.importing.storing import import_replies

__all__ = ["import_replies"]
