"""Checked copies of photos and videos that give away less."""
