"""Builds a dataset of street pictures, and gets its images again from a manifest."""
