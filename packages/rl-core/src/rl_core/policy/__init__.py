"""What the trainer asks of a network, and running one."""

from rl_core.policy.interface import Actor, Decision, Policy, Record, Scores

__all__ = ["Actor", "Decision", "Policy", "Record", "Scores"]
