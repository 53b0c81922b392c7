"""Scores, intervals and cues: pure functions of attempts."""
