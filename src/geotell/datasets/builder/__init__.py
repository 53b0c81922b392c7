"""Building a dataset of street pictures, and getting its images again from a manifest."""
