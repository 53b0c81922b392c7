"""Photos with known positions: readers, the builder and imagery sources."""
