"""What a model may call in a benchmark run."""
