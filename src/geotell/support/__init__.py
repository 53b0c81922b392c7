"""Errors, files, progress and workers, which every other package uses."""
