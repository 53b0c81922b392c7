"""Decoding, metadata and encoding."""
