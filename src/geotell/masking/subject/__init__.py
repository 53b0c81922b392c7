"""Find what a photo is of, and cut it out."""
