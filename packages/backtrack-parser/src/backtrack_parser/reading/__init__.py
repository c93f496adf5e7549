"""Measures of reading, for comparison with people's."""

from backtrack_parser.reading.measures import WordReading, read

__all__ = ["WordReading", "read"]
