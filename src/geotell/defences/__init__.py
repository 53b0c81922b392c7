"""Changes to a picture that are meant to hide its place."""
