"""Says what a photo gives away."""
