"""Scores, BACK statistics and significance."""

from backtrack_parser.evaluation.scores import (
    compare,
    count_backs,
    evaluate,
    mark_words,
    paired_bootstrap,
    percentages,
)

__all__ = ["compare", "count_backs", "evaluate", "mark_words", "paired_bootstrap", "percentages"]
