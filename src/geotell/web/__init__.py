"""The local page for auditing and protecting photos and videos. Its routes are private."""
