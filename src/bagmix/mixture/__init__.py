"""K-means, Gaussian mixtures, and their adaptation."""
