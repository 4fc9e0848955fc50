"""The summaries of a bag that `best` weighs."""
