"""What each release stored. A later release adds files here, and changes none."""
