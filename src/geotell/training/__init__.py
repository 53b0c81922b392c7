"""From a run to a better locator: examples, fine-tuning, reinforcement and light heads."""
