"""Classifiers on topics, and the histograms of their topics."""
