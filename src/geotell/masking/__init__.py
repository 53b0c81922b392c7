"""Finds what a picture shows: writing, codes, signs, subjects and passers-by."""

DETECTOR_VERSION = 4
"""Goes up when the same photo would get other text masks."""
