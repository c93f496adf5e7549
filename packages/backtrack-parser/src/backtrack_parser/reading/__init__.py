"""Measures of reading."""

from backtrack_parser.reading.measures import count_steps, read, read_file

__all__ = ["count_steps", "read", "read_file"]
