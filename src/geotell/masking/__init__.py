"""Find what to hide in a picture, apply the user's edits, and paint it: see `pipeline`."""

DETECTOR_VERSION = 7
"""Goes up when the same photo would get other regions."""
