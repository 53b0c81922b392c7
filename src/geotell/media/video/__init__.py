"""Reads and writes video files. Only `formats` is light enough to import at start-up."""
