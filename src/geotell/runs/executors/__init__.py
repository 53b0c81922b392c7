"""Carries out a run's attempts: with hosted models, batch jobs or local models."""
