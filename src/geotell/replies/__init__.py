"""Reads replies as models really write them."""
