"""Reads any table that users save."""
