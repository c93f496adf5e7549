"""Pictures of trees and traces."""

from backtrack_parser.drawing.page import trace_html, trace_lines, trees_svg

__all__ = ["trace_html", "trace_lines", "trees_svg"]
