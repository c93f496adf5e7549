"""The network in torch, and its losses."""

from backtrack_parser.network.module import Network, action_loss, dropout, label_loss, trait_loss

__all__ = ["Network", "action_loss", "dropout", "label_loss", "trait_loss"]
