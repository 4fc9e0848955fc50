"""K-means, Gaussian mixtures, their adaptation, and the Bayes classifiers."""
