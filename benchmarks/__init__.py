"""Speed, memory and accuracy, each measured beside its peer or its target."""
