"""Training a model from a treebank."""

from backtrack_parser.training.trainer import train

__all__ = ["train"]
