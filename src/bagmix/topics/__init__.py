"""LDA, and the variational EM that every topic model shares."""
