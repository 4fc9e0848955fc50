"""EM, variational Bayes and truncation."""
