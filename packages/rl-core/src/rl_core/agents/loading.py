"""Opening a saved agent of any kind."""

from collections.abc import Mapping
from typing import Any

from rl_core.agents.base import Agent
from rl_core.agents.dqn import DQN
from rl_core.agents.on_policy import A2C, A3C, PPO, Reinforce
from rl_core.agents.tabular import TabularQ
from rl_core.envs.making import EnvSource
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import open_model

_AGENTS: list[type[Agent[Any, Any]]] = [Reinforce, A2C, A3C, PPO, DQN, TabularQ]


def load(
    path: StrPath, env: EnvSource | None = None, env_kwargs: Mapping[str, Any] | None = None
) -> Agent[Any, Any]:
    """Open a saved agent. To evaluate it or train it further, one made from a factory needs ``env``."""
    kinds = {agent.kind: agent for agent in _AGENTS}
    with open_model(path, "rl-core", *kinds, migrate=Agent.migrate) as model:
        agent = kinds[model.kind].from_file(model)
    return agent.use(env, env_kwargs)
