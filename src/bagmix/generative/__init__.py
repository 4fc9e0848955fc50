"""The Bayes classifiers, on mixtures and on topics, and the calibration of their probabilities."""
