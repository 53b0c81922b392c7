"""Everything that turns a picture into a reply, and the reading of replies."""
