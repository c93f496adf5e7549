"""What all agents share: the ``learn`` call around their training loop, evaluation and saving."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import torch

from rl_core import ranks
from rl_core.agents.run_log import run_log
from rl_core.envs.environments import Observation
from rl_core.envs.spaces import flatten_observations
from rl_core.envs.task import EnvSource, Task
from rl_core.nn.devices import CPU, choose_device
from rl_core.nn.layers import SizedLike, fix_pixel_moments, load_weights, seeded, weights_of
from rl_core.nn.optimizer import Optimizer
from rl_core.policy import Actor
from rl_core.policy.rollout import Episodes, run_episodes
from rl_core.runtime.checkpoint import Checkpoint
from rl_core.runtime.errors import InputError, StrPath, keeping_last_good
from rl_core.runtime.files.model_file import ModelFile, save_model
from rl_core.runtime.progress import progress_bar
from rl_core.runtime.settings import check_number, check_seed
from rl_core.trainer.monitor import Callback, Monitor, Progress

Network = TypeVar("Network", bound=Actor)


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Agent(Generic[Network]):
    """A network, the task that it is for, and a way to train it.

    Args:
        env: A Gymnasium id, or a function that makes an environment.
        seed: Covers the weights, the environments and every random choice.
        max_episode_steps: A time limit on episodes.
        settings: Changes to the agent's default settings.
    """

    package: ClassVar[str] = "rl-core"
    kind: ClassVar[str]
    task_type: ClassVar[type[Task]] = Task
    _device = CPU

    def __init__(
        self, env: EnvSource | Task, *, seed: int = 0, max_episode_steps: int | None = None, **settings: Any
    ) -> None:
        check_seed(seed)
        self.seed, self.steps = int(seed), 0
        self.settings = self._make_settings(**settings)
        self.task = Task.of(env, max_episode_steps)
        with seeded(self.seed):
            self.network = self._make_network()
        self._episodes = threading.local()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_episodes", "_optimizer")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _episodes=threading.local())

    @property
    def _episode(self) -> Any:
        """What ``predict`` carries from step to step. Each thread plays its own episodes."""
        if not vars(self._episodes):
            self._episodes.generator = torch.Generator().manual_seed(self.seed)
            self._episodes.state = torch.zeros(0, 0)
        return self._episodes

    def _make_settings(self, **changes: Any) -> Any:
        raise NotImplementedError

    def _make_network(self) -> Network:
        raise NotImplementedError

    def _train(self, seed: int, monitor: Monitor) -> None:
        raise NotImplementedError

    @cached_property
    def _optimizer(self) -> Optimizer:
        return Optimizer(self.network)

    def _training_state(self) -> dict[str, torch.Tensor]:
        """Return what a checkpoint keeps."""
        return self.network.state_dict() | self._optimizer.tensors()

    def _figures(self, progress: Progress) -> dict[str, float]:
        """Return what the progress bar shows."""
        return {"mean_return": progress.mean_return}

    def learn(
        self,
        steps: int | None = None,
        callback: Callback | None = None,
        *,
        minutes: float | None = None,
        log: StrPath | None = None,
        tensorboard: StrPath | None = None,
        checkpoint: StrPath | None = None,
        resume: bool = False,
        threads: int = 1,
        device: str = "cpu",
        show_progress: bool = True,
    ) -> Self:
        """Train for about ``steps`` more environment steps, or for ``minutes``. Schedules run over this call.

        Args:
            callback: Gets a ``Progress`` after each update, and stops the run by returning False.
            minutes: A limit in wall time, to which the schedules adapt.
            log: A CSV file that gets a row for each update.
            tensorboard: A folder for the same figures.
            checkpoint: A file that keeps the run every half minute. Delete it once the agent is saved.
            resume: Go on from ``checkpoint``, if it exists. A3C and the Q-learners start new episodes.
            threads: Torch threads. More than one helps only with images or wide layers.
            device: Where gradients are computed: ``cpu``, ``cuda`` or ``auto``.
            show_progress: Draw a bar if stderr is a terminal.
        """
        if steps is not None or minutes is None:
            check_number("steps", steps, 1)
        check_number("threads", threads, 1, 1024, whole=True)
        if minutes is not None:
            check_number("minutes", minutes, 1e-6)
        self._device, before, is_first = choose_device(device), self.steps, ranks.number() == 0
        monitor = Monitor(steps or math.inf, minutes, [] if callback is None else [callback])
        self._keep(monitor, checkpoint, resume)
        self.steps += monitor.steps
        start = Progress(0, 0, 0, 0.0, 0.0, 0.0, 0.0, 0.0)
        names = list(vars(start) | self._figures(start))[1:]
        with (
            run_log(names, *((log, tensorboard) if is_first else (None, None))) as write_log,
            progress_bar(self.kind, 1.0, show=show_progress) as show,
            _torch_threads(threads),
            keeping_last_good(lambda: self),
        ):

            def record(progress: Progress) -> None:
                self.steps, figures = before + progress.steps, self._figures(progress)
                show(progress.fraction, **figures)
                write_log(self.steps, {k: v for k, v in vars(progress).items() if k != "steps"} | figures)

            # Copies take consecutive seeds, so runs with neighbouring seeds must start far apart.
            # A resumed run that cannot retrace its episodes gets new ones.
            entropy = [self.seed, before if "trail" in monitor.notes else self.steps]
            monitor.listeners.insert(0, record)
            self._train(int(np.random.SeedSequence(entropy).generate_state(1)[0]), monitor)
        return self

    def _keep(self, monitor: Monitor, path: StrPath | None, resume: bool) -> None:
        """Resume from the checkpoint, and have it saved as the run goes."""
        identity = {"seed": self.seed, **asdict(self.settings), **self.task.to_metadata()}
        checkpoint, live = Checkpoint(path, self.package, identity, resume), self._training_state()
        if checkpoint.format_version == 1:
            fix_pixel_moments(self.network)
        checkpoint.restore(live)
        monitor.resume(checkpoint.notes)

        def save(progress: Progress) -> None:
            if progress.fraction < 1 and checkpoint.is_due:
                checkpoint.save(live, monitor.take_notes())

        monitor.listeners.append(save)

    def evaluate(self, episodes: int = 100, *, seed: int = 0) -> dict[str, Any]:
        """Play fresh episodes as ``predict`` would, and return their mean return, its spread and length."""
        check_number("episodes", episodes, 1, 10**7, whole=True)
        check_seed(seed)
        return self._summarise(run_episodes(self.network, self.task, episodes, seed))

    def _summarise(self, played: Episodes) -> dict[str, Any]:
        returns, lengths = played.returns, played.lengths
        return {
            "return": float(returns.mean()),
            "return_std": float(returns.std()),
            "episode_length": float(lengths.mean()),
            "episodes": len(returns),
        }

    def predict(self, observation: Any, *, action_mask: Any = None, episode_start: Any = False) -> Any:
        """Return the greedy action for one observation, or an array of them for a batch.

        Args:
            observation: A batch is laid out as a Gymnasium vector environment's is.
            action_mask: Which Discrete actions are legal.
            episode_start: Clears a recurrent agent's memory: one boolean, or one for each row.
        """
        parts, actions = self.task.parts, self.task.actions
        features = torch.from_numpy(flatten_observations(parts, observation))
        legal = None
        if action_mask is not None:
            legal = torch.from_numpy(np.array(action_mask, bool, ndmin=2))
            if not actions.discrete or legal.shape != (len(features), actions.size) or not legal.any(1).all():
                raise InputError(
                    "action_mask needs a flag for each Discrete action, and a legal one in each row"
                )
        episode = self._episode
        state = episode.state
        if state.shape != (len(features), self.network.state_size):
            state = torch.zeros(len(features), self.network.state_size)
        elif self.network.state_size:
            state = state.masked_fill(torch.from_numpy(np.array(episode_start, bool).reshape(-1, 1)), 0.0)
        with torch.no_grad():
            decision = self.network.act(Observation(features, legal), state, episode.generator, greedy=True)
        episode.state, choices = decision.state, decision.choices.numpy()
        is_batch = parts[0].pick(observation).ndim > len(parts[0].shape)
        return actions.to_env(choices) if is_batch else actions.to_single(choices)

    def use(self, env: EnvSource | None) -> Self:
        """Learn and evaluate on ``env`` from now on, if one is given. It must have the same spaces."""
        if env is not None:
            self.task = self.task.on(env)
        return self

    def save(self, path: StrPath) -> None:
        """Write the network, settings and spaces to one safetensors file."""
        metadata = {
            "settings": asdict(self.settings),
            "seed": self.seed,
            "trained_on": {"steps": self.steps, **self.task.to_metadata()},
        }
        save_model(path, self.package, self.kind, weights_of(self.network), metadata)

    @classmethod
    def from_file(cls, model: ModelFile) -> Self:
        """Rebuild a saved agent, inside ``open_model``."""
        trained_on = model.metadata["trained_on"]
        with SizedLike(model):
            task = cls.task_type.from_metadata(trained_on)
            agent = cls(task, seed=model.metadata["seed"], **model.metadata["settings"])
        load_weights(agent.network, model)
        agent.steps = int(trained_on["steps"])
        return agent
