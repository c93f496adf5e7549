"""The Budgeted Hierarchical Neural Network in torch, which training uses."""

from bhnn.network.building import build_network
from bhnn.network.network import Network

__all__ = ["Network", "build_network"]
