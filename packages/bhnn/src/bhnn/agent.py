"""The BHNN agent: training to a budget, acting on a real sensor, saving and loading."""

import threading
import warnings
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from typing import Any

import torch

from bhnn import migration
from bhnn.budget.pricing import Pricing, calibrate
from bhnn.network import Network
from bhnn.sensing.called import Sensor, one_row
from bhnn.sensing.layout import with_free_parts
from bhnn.sensing.task import SensingTask
from bhnn.settings import Settings
from rl_core import InputError
from rl_core.agents.base import Agent, Run
from rl_core.agents.keywords import check_keywords, explaining_arguments
from rl_core.envs.making import EnvSource
from rl_core.policy.evaluation import Episodes, run_episodes
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, open_model
from rl_core.runtime.settings import check_number
from rl_core.trainer import train

# Each measurement of the rate plays about this share of the run's episodes, within these limits.
_CALIBRATION_SHARE, _CALIBRATION_EPISODES, _FEWEST = 0.01, (128, 2048), 16
# For tasks whose episodes never end.
_CALIBRATION_STEPS = 3000


class _Acting(threading.local):
    """What ``act`` carries from step to step. Each thread plays its own episodes."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.generator = torch.Generator().manual_seed(seed)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.seed,)


class BHNN(Agent[Network, Settings]):
    """An agent that decides at each step whether the observation is worth its price.

    Args:
        env: A Gymnasium id, or a function that makes an environment.
        slip: The probability that a random action replaces the chosen one.
        sensor: ``sensor(env)``, or the name of a method of the environment, returns the costly
            observation. Of the environment's own observation, only the ``free`` parts are then read.
        settings: ``budget`` or ``cost``, and any other fields of ``Settings``.
    """

    package = "bhnn"
    kind = "bhnn"
    task_type = SensingTask
    settings_type = Settings
    task: SensingTask

    @explaining_arguments
    def __init__(
        self,
        env: EnvSource | SensingTask,
        *,
        seed: int = 0,
        max_episode_steps: int | None = None,
        slip: float = 0.0,
        sensor: Sensor | None = None,
        **settings: Any,
    ) -> None:
        check_keywords(settings, [field.name for field in fields(Settings)], "BHNN")
        chosen = Settings(**settings)
        task = SensingTask.of(env, max_episode_steps, slip=slip, sensor=sensor)
        super().__init__(task, seed=seed, **asdict(chosen.resolved(task)))
        self._acting: Any = _Acting(self.seed)

    @staticmethod
    def migrate(file: ModelFile) -> None:
        migration.migrate(file)

    def make_network(self) -> Network:
        return Network(self.task, self.settings)

    def train(self, run: Run) -> None:
        seed, monitor, checkpointer = run
        is_new = self.steps == monitor.steps
        monitor.listeners.insert(0, Pricing(self.network, self.settings, is_new, monitor))
        train(
            self.network, self.optimizer, self.task, self.settings.for_trainer(), seed, monitor, checkpointer
        )
        if self.settings.budget is not None and self.settings.agent != "rpg":
            fewest, most = _CALIBRATION_EPISODES
            # A trial run should not spend far longer here than on learning.
            fewest = max(_FEWEST, 0 if self.task.has_images else min(fewest, monitor.episodes // 4))
            episodes = min(max(fewest, round(_CALIBRATION_SHARE * monitor.episodes)), most)
            self._calibrate(self.settings.budget, episodes, seed)

    def _calibrate(self, budget: float, episodes: int, seed: int) -> None:
        def measure_rate() -> float:
            return _rate(run_episodes(self.network, self.task, episodes, seed, _CALIBRATION_STEPS))

        rate = calibrate(self.network.gate, budget, measure_rate)
        if rate > budget:
            warnings.warn(
                f"the agent observes {rate:.1%} of steps, over its budget of {budget:.1%}: it looks at the "
                "start of each episode, and its episodes are short. Train for longer or raise the budget.",
                stacklevel=4,
            )

    def figures(self) -> dict[str, float]:
        return {"price": self.network.price.item()}

    def summarise(self, played: Episodes) -> dict[str, Any]:
        return {
            **super().summarise(played),
            "observation_rate": _rate(played),
            "observations_per_episode": float(played.costs.mean()),
            "terminated": float(played.terminations.mean()),
            "critic": self.settings.critic,
        }

    def predict(self, observation: Any, *, action_mask: Any = None, episode_start: Any = False) -> Any:
        """Return the action for an observation already at hand, which is read only if the agent pays."""
        if self.task.sensor_parts:
            raise InputError("this agent has a sensor: call act(sense, free)")
        if action_mask is not None:
            raise InputError("bhnn does not read action masks, which would reveal unpaid state")
        return super().predict(observation, episode_start=episode_start)

    @property
    def looks(self) -> int:
        """How many observations ``act`` has bought since ``reset``."""
        return getattr(self._acting, "looks", 0)

    def reset(self, max_looks: int | None = None) -> None:
        """Begin an episode for ``act``, with an optional hard cap on its observations."""
        if max_looks is not None:
            check_number("max_looks", max_looks, 0, whole=True)
        episode = self._acting
        episode.memory = self.network.unpack(torch.zeros(1, self.network.state_size))
        episode.max_looks, episode.looks = max_looks, 0

    @torch.no_grad()
    def act(self, sense: Callable[[], Any], free: Any = None) -> Any:
        """Return this step's action.

        Args:
            sense: Returns the observation, with or without its free parts, or the sensor's reading. It is
                called only if paid for.
            free: For an agent with free parts, a dict of those keys or a vector of those indices.
        """
        network, episode = self.network, self._acting
        if (free is None) == bool(network.free_parts):
            raise InputError(
                "this agent is blind: give no free" if free is not None else "give free at each step"
            )
        if not hasattr(episode, "memory"):
            self.reset()
        x = torch.zeros(1, 0) if free is None else one_row(network.free_parts, free)
        forecast = network.forecast(x, episode.memory, episode.generator, greedy=True)
        if episode.looks == episode.max_looks:
            forecast.looks.fill_(False)
        paid = self._paid_row(sense(), free) if forecast.looks.item() else None
        episode.looks += paid is not None
        choices, episode.memory = network.conclude(forecast, paid, episode.generator, greedy=True)
        return self.task.actions.to_single(choices.numpy())

    def _paid_row(self, reading: Any, free: Any) -> torch.Tensor:
        if free is not None and not self.task.sensor_parts:
            reading = with_free_parts(self.task.parts, self.settings.free or [], reading, free)
        return one_row(self.task.paid_parts, reading)


def _rate(played: Episodes) -> float:
    return float(played.costs.sum() / played.lengths.sum())


def load(
    path: StrPath, env: EnvSource | None = None, *, sensor: Sensor | None = None, slip: float | None = None
) -> BHNN:
    """Open a saved agent. To evaluate it or train it further, give any factory and sensor again.

    Args:
        slip: Replaces the slip that it was trained with.
    """
    with open_model(path, BHNN.package, BHNN.kind, migrate=BHNN.migrate) as model:
        agent = BHNN.from_file(model)
    if sensor is not None and not agent.task.sensor_parts:
        raise InputError("this agent was trained without a sensor", path)
    agent.task = replace(agent.task, sensor=sensor, slip=agent.task.slip if slip is None else slip)
    return agent.use(env)
