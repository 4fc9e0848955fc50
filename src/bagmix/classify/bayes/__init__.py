"""Bayes' rule on mixtures, and the histograms of its predictions."""
