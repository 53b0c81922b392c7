"""The local page for auditing and protecting photos."""
