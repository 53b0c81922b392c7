"""Positions, distances and place names."""
