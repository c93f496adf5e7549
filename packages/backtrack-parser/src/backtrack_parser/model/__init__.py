"""A trained model: its shape, its weights, its file, and how it is run."""

from backtrack_parser.model.inventory import Inventory
from backtrack_parser.model.layout import Layout, lay_out
from backtrack_parser.model.model import Description, Model, Weights

__all__ = ["Description", "Inventory", "Layout", "Model", "Weights", "lay_out"]
