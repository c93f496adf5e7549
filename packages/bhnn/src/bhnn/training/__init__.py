"""What needs torch: training, evaluating and exporting an agent."""

from bhnn.training.trainer import Trainer

__all__ = ["Trainer"]
