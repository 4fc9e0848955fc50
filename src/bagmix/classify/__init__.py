"""The classifiers, and the calibration of their probabilities."""
