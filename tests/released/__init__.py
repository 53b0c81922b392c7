"""What each release stored and offered. A later release adds files here, and changes none."""
