"""Whole jobs: the named methods, training, evaluation, and applying a model."""
