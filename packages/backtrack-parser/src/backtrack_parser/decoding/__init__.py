"""Running a policy over sentences."""

from backtrack_parser.decoding.greedy import (
    ANALYSIS,
    Batch,
    Result,
    Trace,
    choose,
    decode,
    new_result,
    write_analysis,
)

__all__ = ["ANALYSIS", "Batch", "Result", "Trace", "choose", "decode", "new_result", "write_analysis"]
