"""From bags or counts to vectors."""
