"""The decoder one action at a time: to watch it, or to feed it words as they come."""

from backtrack_parser.tracing.reader import Reader
from backtrack_parser.tracing.revisions import Attachment, Change, Revision
from backtrack_parser.tracing.stepper import trace_sentences
from backtrack_parser.tracing.steps import REREAD, PartialAnalysis, Step
from backtrack_parser.tracing.trace import Trace, with_second_reading

__all__ = [
    "REREAD",
    "Attachment",
    "Change",
    "PartialAnalysis",
    "Reader",
    "Revision",
    "Step",
    "Trace",
    "trace_sentences",
    "with_second_reading",
]
