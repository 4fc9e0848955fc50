"""From bags or counts to vectors, and the SVMs that classify those."""
