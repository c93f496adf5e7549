"""What all agents share: the ``learn`` call around their training loop, evaluation and saving."""

import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from rl_core import ranks
from rl_core.agents import migration
from rl_core.agents.evaluator import Evaluator
from rl_core.agents.keywords import check_keywords, explaining_arguments
from rl_core.agents.run_log import run_log
from rl_core.agents.stored import StoredAgent
from rl_core.envs.environments import Observation
from rl_core.envs.making import EnvSource
from rl_core.envs.observations import flatten_given
from rl_core.envs.task import Task
from rl_core.nn.devices import choose_device, device_of, placed_on
from rl_core.nn.optimizer import Optimizer
from rl_core.nn.weights import SizedLike, load_weights, seeded, weights_of
from rl_core.policy.evaluation import run_episodes
from rl_core.policy.interface import Actor
from rl_core.runtime.checkpoint import Checkpoint, fingerprint
from rl_core.runtime.errors import InputError, StrPath, keeping_last_good
from rl_core.runtime.files.claims import check_apart
from rl_core.runtime.files.model_file import ModelFile, open_model, save_model
from rl_core.runtime.progress import progress_bar
from rl_core.runtime.settings import check_number, check_seed
from rl_core.trainer.monitor import Callback, Monitor, Progress
from rl_core.trainer.resuming import Checkpointer

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Network = TypeVar("Network", bound=Actor[Any])
Settings = TypeVar("Settings", bound="DataclassInstance")

_MAX_EPISODES = 10**7
# Past any seed that ``evaluate`` takes, so the episodes that choose the best weights never also score them.
_VALIDATION_SEED = 2**63


class Run(NamedTuple):
    """One ``learn`` call, as an agent's training loop meets it."""

    seed: int
    monitor: Monitor
    checkpointer: Checkpointer


class _Origin(NamedTuple):
    """The agent that a run with this checkpoint started from."""

    checkpoint: StrPath | None
    steps: int
    weights: int


class _Playing(threading.local):
    """What ``predict`` carries from step to step. Each thread plays its own episodes."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.generator = torch.Generator().manual_seed(seed)
        self.state = torch.zeros(0, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.seed,)

    def generator_on(self, device: torch.device) -> torch.Generator:
        if self.generator.device != device:
            self.generator = torch.Generator(device).manual_seed(self.seed)
        return self.generator


class Agent(Generic[Network, Settings]):
    """A network, the task that it is for, and a way to train it.

    A subclass gives ``settings_type``, ``make_network`` and ``train``.

    Args:
        env: A Gymnasium id, or a function that makes an environment.
        seed: Covers the weights, the environments and every random choice.
        max_episode_steps: A time limit on episodes.
        env_kwargs: Keywords for the environment, or for the function that makes it.
        processes: Give each copy of the environment a process of its own, which pays if a step is slow.
        settings: Changes to the agent's default settings.
    """

    package: ClassVar[str] = "rl-core"
    kind: ClassVar[str]
    task_type: ClassVar[type[Task]] = Task
    settings_type: type[Settings]

    @explaining_arguments
    def __init__(
        self,
        env: EnvSource | Task,
        *,
        seed: int = 0,
        max_episode_steps: int | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        processes: bool = False,
        **settings: Any,
    ) -> None:
        check_seed(seed)
        self.seed = int(seed)
        self.steps = 0
        check_keywords(settings, [field.name for field in fields(self.settings_type)], type(self).__name__)
        self._given_names = set(settings)
        self.settings = self.make_settings(settings)
        self.task = Task.of(env, max_episode_steps, env_kwargs=dict(env_kwargs or {}), processes=processes)
        with seeded(self.seed):
            self.network = self.make_network()
        self._playing = _Playing(self.seed)
        self._unfinished: _Origin | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def make_settings(self, changes: Mapping[str, Any]) -> Settings:
        return self.settings_type(**changes)

    def make_network(self) -> Network:
        raise NotImplementedError

    def train(self, run: Run) -> None:
        """Improve the network, on whichever device it is, until the run's monitor says stop."""
        raise NotImplementedError

    @cached_property
    def optimizer(self) -> Optimizer:
        return Optimizer(self.network)

    @staticmethod
    def migrate(file: ModelFile) -> None:
        """Bring a model or a checkpoint of an older format to today's."""
        migration.migrate(file)

    def training_state(self) -> dict[str, Tensor]:
        """Return what a checkpoint keeps."""
        return self.network.state_dict() | self.optimizer.tensors()

    def figures(self) -> dict[str, float]:
        """Return what the progress bar and the logs show beside the fields of ``Progress``."""
        return {}

    @explaining_arguments
    def learn(
        self,
        steps: int | None = None,
        callback: Callback | None = None,
        *,
        minutes: float | None = None,
        evaluate_every: int | None = None,
        evaluation_episodes: int = 20,
        keep_best: bool = False,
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
            evaluate_every: Play ``evaluation_episodes`` after each so many steps, and at the end. The logs
                show their mean return. They are the same episodes each time, and not those of ``evaluate``.
            keep_best: End with the weights that did best in those evaluations.
            log: A CSV file that gets a row for each update.
            tensorboard: A folder for the same figures.
            checkpoint: A file that keeps the run every half minute. Delete it once the agent is saved.
            resume: Go on from ``checkpoint``, if it exists. A3C and the Q-learners start new episodes.
            threads: Torch threads. More than one helps only with images or wide layers.
            device: Where the network is during this call: ``cpu``, ``cuda`` or ``auto``.
            show_progress: Draw a bar if stderr is a terminal.
        """
        if steps is not None or minutes is None:
            check_number("steps", steps, 1)
        if minutes is not None:
            check_number("minutes", minutes, 1e-6)
        check_number("threads", threads, 1, 1024, whole=True)
        if resume and checkpoint is not None and self.steps == 0 and Path(checkpoint).exists():
            self._settle_as_the_run_did(checkpoint)
        evaluator = self._evaluator(evaluate_every, evaluation_episodes, keep_best)
        check_apart(log=log, checkpoint=checkpoint)
        place = choose_device(device)
        origin = self._origin_of_run(checkpoint, resume)
        limits = {"steps": steps, "minutes": minutes, "init": origin.weights, "keep_best": keep_best}
        identity = {"seed": self.seed, **asdict(self.settings), **self.task.to_metadata(), **limits}
        saved = Checkpoint(checkpoint, self.package, identity, resume, self.migrate)
        with (
            self._recorder(origin.steps, log, tensorboard, show_progress, evaluator) as record,
            _torch_threads(threads),
            keeping_last_good(lambda: self),
            placed_on(place, self.network),
        ):
            self._unfinished = origin
            self.optimizer.move_to(place)
            best = evaluator.state() if evaluator else {}
            checkpointer = Checkpointer(saved, {**self.training_state(), **best})
            listeners = [evaluator, record, callback, checkpointer]
            monitor = Monitor(steps or math.inf, minutes, [own for own in listeners if own is not None])
            checkpointer.follow(monitor)
            if evaluator is not None:
                checkpointer.follow(evaluator)
            self.steps = origin.steps + monitor.steps
            # Each call has episodes of its own.
            seed = int(np.random.SeedSequence([self.seed, origin.steps]).generate_state(1)[0])
            self.train(Run(seed, monitor, checkpointer))
        if evaluator is not None:
            evaluator.restore_best()
        if monitor.fraction == 1:
            self._unfinished = None
        return self

    def _settle_as_the_run_did(self, checkpoint: StrPath) -> None:
        """Give the settings that were left open the values of a saved run, whose defaults may differ."""
        with open_model(checkpoint, self.package, "checkpoint", migrate=self.migrate) as file:
            run = file.metadata["run"]
            own = asdict(self.settings)
            open_names = (own.keys() & run.keys()) - self._given_names
            settings = self.make_settings(own | {name: run[name] for name in open_names})
        if settings != self.settings:
            self.settings = settings
            with seeded(self.seed):
                self.network = self.make_network()
            vars(self).pop("optimizer", None)

    def _evaluator(self, every: int | None, episodes: int, keep_best: bool) -> Evaluator | None:
        if every is None:
            if keep_best:
                raise InputError("keep_best needs evaluate_every, to know which weights are best")
            return None
        check_number("evaluate_every", every, 1)
        check_number("evaluation_episodes", episodes, 1, _MAX_EPISODES, whole=True)
        return Evaluator(
            self.network, lambda: self.play(episodes, _VALIDATION_SEED)["return"], every, keep_best
        )

    def _origin_of_run(self, checkpoint: StrPath | None, resume: bool) -> _Origin:
        # An agent that resumes its own interrupted run has already moved on from where that began.
        if resume and self._unfinished is not None and self._unfinished.checkpoint == checkpoint:
            return self._unfinished
        # A new agent's weights follow from its seed, though their last bits may differ between machines.
        is_checked = checkpoint is not None and self.steps > 0
        weights = fingerprint(*weights_of(self.network).values()) if is_checked else 0
        return _Origin(checkpoint, self.steps, weights)

    @contextmanager
    def _recorder(
        self,
        earlier_steps: int,
        log: StrPath | None,
        tensorboard: StrPath | None,
        show_progress: bool,
        evaluator: Evaluator | None,
    ) -> Iterator[Callback]:
        """Yield a listener that counts the agent's steps, moves the progress bar and writes the logs."""
        if ranks.number() > 0:
            log = tensorboard = None

        def figures() -> dict[str, float]:
            return self.figures() | (evaluator.figures() if evaluator else {})

        names = [field.name for field in fields(Progress) if field.name != "steps"]
        names += [name for name in figures() if name not in names]
        with (
            run_log(names, log, tensorboard) as write,
            progress_bar(self.kind, 1.0, show=show_progress) as show,
        ):

            def record(progress: Progress) -> None:
                self.steps = earlier_steps + progress.steps
                own = figures()
                costs = {"cost_rate": progress.cost_rate} if progress.cost_rate else {}
                show(progress.fraction, mean_return=progress.mean_return, **costs, **own)
                write(self.steps, vars(progress) | own)

            yield record

    def evaluate(self, episodes: int = 100, *, seed: int = 0) -> dict[str, Any]:
        """Play fresh episodes as ``predict`` would, and return their mean return, its spread and length."""
        check_number("episodes", episodes, 1, _MAX_EPISODES, whole=True)
        check_seed(seed)
        return self.play(episodes, seed)

    def play(self, episodes: int, seed: int) -> dict[str, Any]:
        """Return what ``evaluate`` reports."""
        return run_episodes(self.network, self.task, episodes, seed).summary()

    def predict(
        self,
        observation: Any,
        *,
        deterministic: bool = True,
        action_mask: ArrayLike | None = None,
        episode_start: ArrayLike = False,
    ) -> Any:
        """Return the action for one observation, or an array of them for a batch.

        Args:
            observation: A batch is a list of observations, or is laid out as a vector environment's is.
            deterministic: Take the likeliest action, rather than draw one as training does.
            action_mask: Which actions are legal. For MultiDiscrete, the groups' flags follow one another.
            episode_start: Clears a recurrent agent's memory: one boolean, or one for each row.
        """
        rows, is_batch = flatten_given(self.task.parts, observation)
        device = device_of(self.network)
        features = torch.from_numpy(rows).to(device)
        legal = None if action_mask is None else self._checked_mask(action_mask, len(rows)).to(device)
        state = self._playing.state.to(device)
        if state.shape != (len(rows), self.network.state_size):
            state = torch.zeros(len(rows), self.network.state_size, device=device)
        elif self.network.state_size:
            starting = torch.from_numpy(np.array(episode_start, bool).reshape(-1))
            state = self.network.restart(state, starting.to(device))
        generator = self._playing.generator_on(device)
        with torch.no_grad():
            decision = self.network.act(Observation(features, legal), state, generator, deterministic)
        self._playing.state = decision.state
        choices = decision.choices.cpu().numpy()
        return self.task.actions.to_env(choices) if is_batch else self.task.actions.to_single(choices)

    def _checked_mask(self, action_mask: ArrayLike, rows: int) -> Tensor:
        legal = np.array(action_mask, bool, ndmin=2)
        actions = self.task.actions
        if not actions.discrete or legal.shape != (rows, actions.size) or not legal.any(1).all():
            raise InputError("action_mask needs a flag for each discrete action, and a legal one in each row")
        return torch.from_numpy(legal)

    def use(self, env: EnvSource | None, env_kwargs: Mapping[str, Any] | None = None) -> Self:
        """Learn and evaluate on ``env`` from now on, if one is given. It must have the same spaces."""
        if env is None and env_kwargs is not None:
            env = self.task.source
            if env is None:
                raise InputError("env_kwargs needs env too, since the model file does not name one")
        if env is not None:
            self.task = self.task.on(env, env_kwargs)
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
        stored = model.checked(StoredAgent)
        with SizedLike(model):
            task = cls.task_type.from_metadata(model.metadata["trained_on"])
            agent = cls(task, seed=stored.seed, **stored.settings)
        load_weights(agent.network, model)
        agent.steps = stored.trained_on.steps
        return agent


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
