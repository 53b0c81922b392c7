"""Finds the parts of a scene that carry its place."""
