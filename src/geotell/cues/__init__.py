"""Which kinds of clue a reply says it used, and in which stage of its reasoning."""
