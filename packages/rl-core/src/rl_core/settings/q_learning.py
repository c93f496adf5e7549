"""The settings of the Q-learners."""

from dataclasses import dataclass

from rl_core.runtime.settings import Count, Share
from rl_core.schedules import linear_schedule
from rl_core.settings.common import AgentSettings, Copies, Layers


@dataclass(frozen=True)
class QSettings(AgentSettings):
    """What both Q-learners have."""

    final_epsilon: Share = 0.05
    """The share of random actions once exploration has fallen from 1."""
    exploration_fraction: Share = 0.1
    """The part of a ``learn`` call over which it falls."""

    def epsilon_at(self, fraction: float) -> float:
        return linear_schedule(fraction, 1.0, self.final_epsilon, self.exploration_fraction)


@dataclass(frozen=True)
class TabularSettings(QSettings):
    """The settings of ``TabularQ``."""

    learning_rate: Share = 0.5
    exploration_fraction: Share = 0.5


@dataclass(frozen=True)
class DQNSettings(QSettings):
    """The settings of ``DQN``."""

    copies: Copies = 16
    discount: Share = 0.995
    learning_rate: Share = 3e-3
    rollout_steps: Count = 8
    """Steps of each copy between rounds of learning."""
    gradient_steps: Count = 8
    """Batches learned from in each round."""
    batch_size: Count = 128
    """Transitions in a batch."""
    n_steps: Count = 3
    """Rewards summed before a target bootstraps."""
    target_period: Count = 1
    """Rounds between copies to the target network."""
    double_q: bool = True
    """Let the network choose the next action, and the target network score it."""
    replay_size: Count = 100_000
    """How many of the latest transitions are kept."""
    hidden: Layers = 128
    """The width of each hidden layer, or one width for two."""
