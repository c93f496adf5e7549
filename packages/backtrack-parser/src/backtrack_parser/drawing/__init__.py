"""Traces as a page or as text."""

from backtrack_parser.drawing.page import trace_html
from backtrack_parser.drawing.terminal import trace_lines

__all__ = ["trace_html", "trace_lines"]
