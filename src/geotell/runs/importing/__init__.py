"""Scores replies, guesses or distances that were made elsewhere. No image is needed."""
