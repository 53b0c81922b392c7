"""What a photo gives away, and how to hide it."""
