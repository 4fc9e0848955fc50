"""A start for EM: candidates, their race, and the repair."""
