"""Everything that turns a picture into a reply."""
