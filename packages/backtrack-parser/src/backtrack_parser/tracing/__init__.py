"""The decoder one action at a time: to watch it, or to feed it words as they come."""

from backtrack_parser.tracing.reader import Reader
from backtrack_parser.tracing.stepper import trace_sentences
from backtrack_parser.tracing.steps import PartialAnalysis, Step, Trace

__all__ = ["PartialAnalysis", "Reader", "Step", "Trace", "trace_sentences"]
