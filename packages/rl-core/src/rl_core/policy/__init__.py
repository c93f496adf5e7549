"""What the trainer asks of a network, and running one in its environments."""

from rl_core.envs.environments import Observation
from rl_core.policy.evaluation import run_episodes
from rl_core.policy.interface import Actor, Decision, Policy, Scores

__all__ = ["Actor", "Decision", "Observation", "Policy", "Scores", "run_episodes"]
