"""The decoder one action at a time."""

from backtrack_parser.tracing.stepper import Reader, Trace, trace

__all__ = ["Reader", "Trace", "trace"]
