"""The agents' settings and their defaults. Each field is a keyword of its agent."""

from rl_core.settings.common import AgentSettings
from rl_core.settings.on_policy import Algorithm, OnPolicySettings
from rl_core.settings.q_learning import DQNSettings, QSettings, TabularSettings

__all__ = ["AgentSettings", "Algorithm", "DQNSettings", "OnPolicySettings", "QSettings", "TabularSettings"]
