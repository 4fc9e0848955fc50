"""LDA, and the classifiers of word counts that are built on it."""
