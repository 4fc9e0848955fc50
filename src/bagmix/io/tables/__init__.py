"""The one reader of tables. It finds the cells, and leaves what they are for to its callers."""

from bagmix.io.tables.opening import is_table_file, open_table
from bagmix.io.tables.table import Table

__all__ = ["Table", "is_table_file", "open_table"]
