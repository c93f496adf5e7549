"""The network in torch, and its losses. Only training imports it."""

from backtrack_parser.network.losses import action_loss, feats_loss, label_loss
from backtrack_parser.network.module import Network, dropout

__all__ = ["Network", "action_loss", "dropout", "feats_loss", "label_loss"]
