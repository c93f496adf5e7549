"""The one on-policy trainer. REINFORCE, A2C, A3C and PPO differ only in how a rollout is used.

``learner`` has the update, and ``loop`` repeats it. ``distributed`` spreads it over ranks or A3C's workers.
"""

from rl_core.envs.task import Task
from rl_core.nn.optimizer import Optimizer
from rl_core.trainer.learner import Learner
from rl_core.trainer.loop import train
from rl_core.trainer.monitor import Monitor

__all__ = ["Learner", "Monitor", "Optimizer", "Task", "train"]
