"""Finds the writing in a picture."""
