"""Accuracy on the real data sets."""
