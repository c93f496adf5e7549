"""The agents' settings."""

from rl_core.settings.on_policy import Algorithm, DQNSettings, OnPolicySettings, TabularSettings

__all__ = ["Algorithm", "DQNSettings", "OnPolicySettings", "TabularSettings"]
