"""The BHNN agent: training to a budget, acting on a real sensor, saving and loading."""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch

from bhnn.network import Network
from bhnn.pricing import Pricing, calibrate
from bhnn.settings import Settings
from rl_core import InputError, Progress
from rl_core.agents.base import Agent
from rl_core.monitor import Monitor
from rl_core.optimizer import Optimizer
from rl_core.rollout import run_episodes
from rl_core.runtime.errors import StrPath
from rl_core.runtime.model_file import open_model
from rl_core.runtime.settings import check_number
from rl_core.spaces import Part, flatten_observations
from rl_core.task import EnvSource
from rl_core.trainer import train

# The limit on steps is for tasks whose episodes never end.
_CALIBRATION_EPISODES, _CALIBRATION_STEPS = 64, 2000


class BHNN(Agent[Network]):
    """An agent that decides at each step whether the observation is worth its price.

    ``BHNN(env, budget=0.1)`` or ``BHNN(env, cost=0.5)``; other keywords are ``seed``,
    ``max_episode_steps`` and the fields of ``Settings``.
    """

    package = "bhnn"
    kind = "bhnn"
    settings: Settings
    _episode_state: torch.Tensor | None = None
    _max_looks: int | None = None

    looks = 0
    """How many observations ``act`` has bought since ``reset``."""

    def _make_settings(self, **changes: Any) -> Settings:
        return Settings(**changes)

    def _make_network(self) -> Network:
        return Network(self.task, self.settings)

    @cached_property
    def _optimizer(self) -> Optimizer:
        return Optimizer(self.network, {"critic": self.settings.for_trainer().critic_speed})

    def _train(self, seed: int, monitor: Monitor) -> None:
        monitor.listeners.insert(0, Pricing(self.network, self.settings, ramp=self.steps == 0))
        train(self.network, self._optimizer, self.task, self.settings.for_trainer(), seed, monitor)
        budget = self.settings.budget
        if budget is None:
            return

        def measure_rate() -> float:
            played = run_episodes(self.network, self.task, _CALIBRATION_EPISODES, seed, _CALIBRATION_STEPS)
            return float(played["costs"].sum() / played["lengths"].sum())

        rate = calibrate(self.network, budget, measure_rate)
        if rate > budget:
            warnings.warn(
                f"the agent observes {rate:.1%} of steps, over its budget of {budget:.1%}: it looks at the "
                "start of each episode, and its episodes are short. Train for longer or raise the budget.",
                stacklevel=3,
            )

    def _figures(self, progress: Progress) -> dict[str, float]:
        return {
            **super()._figures(progress),
            "cost_rate": progress.cost_rate,
            "price": self.network.price.item(),
        }

    def _summarise(self, returns: Any, lengths: Any, costs: Any) -> dict[str, Any]:
        return {
            **super()._summarise(returns, lengths, costs),
            "observation_rate": float(costs.sum() / lengths.sum()),
            "observations_per_episode": float(costs.mean()),
        }

    def reset(self, max_looks: int | None = None) -> None:
        """Begin an episode for ``act``, with an optional hard cap on its observations."""
        if max_looks is not None:
            check_number("max_looks", max_looks, 0, whole=True)
        self._episode_state, self._max_looks, self.looks = None, max_looks, 0

    @torch.no_grad()
    def act(self, sense: Callable[[], Any], free: Any = None) -> Any:
        """Return this step's action.

        Args:
            sense: Returns the whole observation. It is called only if the agent pays for it.
            free: For an agent with free parts, a dict of those keys or a vector of those indices.
        """
        network = self.network
        if (free is None) == bool(network.free_parts):
            raise InputError(
                "this agent is blind: give no free" if free is not None else "give free at each step"
            )
        state = torch.zeros(1, network.state_size) if self._episode_state is None else self._episode_state
        x = torch.zeros(1, 0) if free is None else one_row(network.free_parts, free)
        forecast = network.forecast(x, state, self._generator, greedy=True)
        if self.looks == self._max_looks:
            forecast.looks.fill_(False)
        paid = one_row(self.task.parts, sense()) if forecast.looks.item() else None
        self.looks += paid is not None
        choices, self._episode_state = network.conclude(forecast, paid, self._generator, greedy=True)
        return self.task.actions.to_single(choices.numpy())


def one_row(parts: list[Part], observation: Any) -> torch.Tensor:
    """Flatten a single observation to ``[1, width]``."""
    rows = flatten_observations(parts, observation)
    if len(rows) != 1:
        raise InputError(f"expected one observation, not a batch of {len(rows)}")
    return torch.from_numpy(rows)


def load(path: StrPath, env: EnvSource | None = None) -> BHNN:
    """Open a saved agent. To evaluate it or train it further, one made from a factory needs ``env``."""
    with open_model(path, BHNN.package, BHNN.kind) as model:
        agent = BHNN.from_file(model)
    return agent.use(env)
