"""Changes to a photo that are meant to hide its place, as a run measures them."""
