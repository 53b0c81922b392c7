"""Find text, codes and signs."""
