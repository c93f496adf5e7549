"""Running a policy over sentences, in compiled kernels."""

from backtrack_parser.decoding.batch import ANALYSIS, Batch, Result
from backtrack_parser.decoding.greedy import Trajectory, decode

__all__ = ["ANALYSIS", "Batch", "Result", "Trajectory", "decode"]
