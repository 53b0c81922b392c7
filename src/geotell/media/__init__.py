"""Photo files, and the pictures that models are shown."""
