"""Scores, BACK statistics and significance."""

from backtrack_parser.evaluation.backs import count_backs
from backtrack_parser.evaluation.scores import evaluate
from backtrack_parser.evaluation.significance import compare

__all__ = ["compare", "count_backs", "evaluate"]
