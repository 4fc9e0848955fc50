"""Files of word counts."""
