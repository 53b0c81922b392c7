"""Follow regions through a video."""
