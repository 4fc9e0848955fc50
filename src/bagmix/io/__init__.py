"""Folders, corpora and model files."""
