"""Agents that learn when to pay for an observation. Importing this registers its environments."""

import lazy_loader

from bhnn.envs import register_environments

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_environments()
