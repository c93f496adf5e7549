"""The one on-policy trainer."""

from rl_core.trainer.learner import Learner, train

__all__ = ["Learner", "train"]
