"""Benchmarks, and comparisons with other libraries."""
