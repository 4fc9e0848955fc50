"""The comparisons. Each is a function that yields rows of the table."""
