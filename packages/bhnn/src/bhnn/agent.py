"""The BHNN agent: training to a budget, acting on real sensors, saving and loading.

Loading an agent and acting need no torch. It is imported when the agent is first trained, evaluated or saved.
"""

import threading
from collections.abc import Callable
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from bhnn import migration
from bhnn.acting.episode import Episode
from bhnn.acting.player import Player
from bhnn.defaults import layout_of, resolved
from bhnn.sensing.called import SensorSource
from bhnn.sensing.layout import Channel
from bhnn.sensing.readings import Sense, free_row, reader_of, whole_row
from bhnn.sensing.task import SensingTask
from bhnn.sensing.users_controller import ControllerSource, check_controller
from bhnn.settings import Settings, steps_to_train
from rl_core import Diverged, InputError
from rl_core.agents.keywords import check_keywords, explaining_arguments
from rl_core.agents.stored import StoredAgent
from rl_core.envs.making import EnvSource
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, open_model
from rl_core.runtime.settings import check_number, check_seed, with_defaults

if TYPE_CHECKING:
    from bhnn.network import Network
    from bhnn.training import Trainer
    from rl_core import Progress

_SETTINGS = [field.name for field in fields(Settings)]


class _Playing(threading.local):
    """Each thread plays its own episodes, on its own bucket."""

    episode: Episode | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()


class BHNN:
    """An agent that decides at each step whether an observation is worth its price.

    Args:
        env: A Gymnasium id, or a function that makes an environment.
        seed: Covers the weights, the environments and every random choice.
        max_episode_steps: A time limit on episodes.
        slip: The probability that a random action replaces the chosen one.
        sensor: ``sensor(env)``, or the name of a method of the environment, returns the costly observation.
            A dict has one for each of several sensors. Of the environment's own observation, only the
            ``free`` parts are then read.
        controller: ``controller(observation)``, or a policy of Stable-Baselines3 or rl-core, chooses the
            actions. The agent then learns only to forecast the observation for it, and when to look.
        settings: ``budget`` or ``cost``, and any other fields of ``Settings``.
    """

    @explaining_arguments
    def __init__(
        self,
        env: EnvSource,
        *,
        seed: int = 0,
        max_episode_steps: int | None = None,
        slip: float = 0.0,
        sensor: SensorSource | None = None,
        controller: ControllerSource | None = None,
        **settings: Any,
    ) -> None:
        check_keywords(settings, _SETTINGS, "BHNN")
        check_seed(seed)
        given = Settings(**settings)
        has_controller = controller is not None
        if has_controller:
            check_controller(controller)
        task = SensingTask.of(
            env,
            max_episode_steps,
            slip=slip,
            sensor=sensor,
            controller=controller,
            has_controller=has_controller,
        )
        self._set_up(task, resolved(given, task), seed)
        self._given_settings: Settings | None = given

    def _set_up(
        self,
        task: SensingTask,
        settings: Settings,
        seed: int,
        stored: tuple[StrPath, ModelFile] | None = None,
    ) -> None:
        self.task = task
        self.settings = settings
        self.seed = seed
        self._given_settings = None
        self._stored = stored
        self._trainer: Trainer | None = None
        self._player: Player | None = None
        self._playing = _Playing()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_player": None}

    @classmethod
    def from_file(cls, model: ModelFile, path: StrPath, **changes: Any) -> Self:
        """Rebuild a saved agent, inside ``open_model``. ``changes`` are fields of its task."""
        stored = model.checked(StoredAgent)
        task = replace(SensingTask.from_metadata(model.metadata["trained_on"]), **changes)
        settings = Settings(**stored.settings)
        agent = cls.__new__(cls)
        cls._set_up(agent, task, settings, stored.seed, (path, model))
        # This checks the weights that acting needs. Making the trainer checks the others.
        cls._make_player(agent)
        return agent

    @property
    def trainer(self) -> "Trainer":
        """The side of the agent that is in torch."""
        from bhnn.training import Trainer

        if self._stored is not None:
            path, model = self._stored
            with model.blamed(path):
                self._trainer = Trainer.from_file(model)
            self._stored = None
        elif self._trainer is None:
            self._trainer = Trainer(self.task, seed=self.seed, **asdict(self.settings))
        self._trainer.follow(self.task, self.settings, self.seed)
        # Its caller may change the weights.
        self._player = None
        return self._trainer

    @property
    def network(self) -> "Network":
        return self.trainer.network

    @property
    def steps(self) -> int:
        """How many steps it has been trained for."""
        if self._stored is not None:
            return self._stored[1].checked(StoredAgent).trained_on.steps
        return 0 if self._trainer is None else self._trainer.steps

    @property
    def budget(self) -> float | None:
        """The ceiling on what it spends. Setting another takes effect at the next step."""
        return self.settings.budget

    @budget.setter
    def budget(self, budget: float) -> None:
        if not self.settings.has_bucket:
            raise InputError("this agent was trained without a budget, so it has none to change")
        check_number("budget", budget, 1e-4, 1)
        self.settings = replace(self.settings, budget=budget)
        if self._given_settings is not None:
            self._given_settings = replace(self._given_settings, budget=budget)
        self._player = None

    def learn(
        self,
        steps: int | None = None,
        callback: "Callable[[Progress], bool | None] | None" = None,
        **options: Any,
    ) -> Self:
        """Train for about ``steps`` more steps. The keywords are those of rl-core's ``learn``."""
        steps = steps_to_train(steps, options.get("minutes"), self.task.has_controller)
        if options.get("resume") and options.get("checkpoint") is not None:
            self._settle_as_the_run_did(options["checkpoint"])

        def listen(progress: "Progress") -> bool | None:
            self._player = None
            return callback(progress) if callback else None

        try:
            self.trainer.learn(steps, listen, **options)
        except Diverged as error:
            if error.model is not None:
                error.model = self
            raise
        finally:
            self._player = None
        return self

    def _settle_as_the_run_did(self, checkpoint: StrPath) -> None:
        """Give a new agent's open settings the values that its saved run chose, perhaps by other defaults."""
        if self._given_settings is None or self.steps > 0 or not Path(checkpoint).exists():
            return
        with open_model(checkpoint, migration.PACKAGE, "checkpoint", migrate=migration.migrate) as file:
            run = file.metadata["run"]
            chosen = {name: run[name] for name in _SETTINGS if name in run and name not in ("budget", "cost")}
        settings = resolved(with_defaults(self._given_settings, chosen), self.task)
        if settings != self.settings:
            self.settings = settings
            self._trainer = None

    def evaluate(self, episodes: int = 100, *, seed: int = 0) -> dict[str, Any]:
        """Play fresh episodes as ``act`` would, and return their mean return and what was spent."""
        return self.trainer.evaluate(episodes, seed=seed)

    def use(self, env: EnvSource | None) -> Self:
        """Learn and evaluate on ``env`` from now on, if one is given. It must have the same spaces."""
        if env is not None:
            self.task = self.task.on(env)
        return self

    def save(self, path: StrPath) -> None:
        """Write the network, settings and spaces to one safetensors file."""
        self.trainer.save(path)

    def export(self, path: StrPath) -> None:
        """Write one step of the agent as an ONNX graph. It needs the extra ``onnx``."""
        from bhnn.training.exporting import export

        export(self.trainer, path)

    def _make_player(self) -> Player:
        weights = self.trainer.weights() if self._stored is None else self._stored[1]
        self._player = Player(weights, self.task, layout_of(self.task, self.settings), self.settings)
        return self._player

    def reset(self, max_looks: int | None = None) -> None:
        """Begin an episode for ``act``, with an optional hard cap on its observations. The bucket is kept."""
        if max_looks is not None:
            check_number("max_looks", max_looks, 0, whole=True)
        self._begin(self._player or self._make_player()).max_looks = max_looks

    def _begin(self, player: Player) -> Episode:
        self._playing.episode = player.begin(self._playing.episode, self.seed)
        return self._playing.episode

    @property
    def looks(self) -> int:
        """How many readings ``act`` has bought since ``reset``."""
        episode = self._playing.episode
        return 0 if episode is None else episode.looks

    @property
    def looked(self) -> list[str | int | None]:
        """The names of the sensors that the last step read. An only sensor's name is ``None``."""
        episode = self._playing.episode
        channels = (self._player or self._make_player()).channels
        readings = [] if episode is None else episode.readings
        return [own.name for own, reading in zip(channels, readings, strict=False) if reading is not None]

    def act(self, sense: Sense, free: Any = None) -> Any:
        """Return this step's action.

        Args:
            sense: Returns the observation, with or without its free parts, or the sensor's reading. It is
                called only if paid for. With several sensors, a dict has such a function for each.
            free: For an agent with free parts, a dict of those keys or a vector of those indices.
        """
        player = self._player or self._make_player()
        episode = self._playing.episode or self._begin(player)
        read = reader_of(self.task, player.layout, sense, free)
        return player.step(episode, free_row(player.layout, free), read)

    def predict(self, observation: Any, *, action_mask: Any = None, episode_start: Any = False) -> Any:
        """Return the action for an observation already at hand, which is read only if the agent pays.

        In a batch, each row is an episode with a bucket of its own.
        """
        if self.task.sensor_parts:
            raise InputError("this agent has a sensor: call act(sense, free)")
        if action_mask is not None:
            raise InputError("bhnn does not read action masks, which would reveal unpaid state")
        row = whole_row(self.task, observation)
        if row is None:
            if self.task.has_controller:
                raise InputError("an agent with a controller takes one observation at a time")
            return self.trainer.predict(observation, episode_start=episode_start)
        player = self._player or self._make_player()
        episode = self._playing.episode
        if episode is None or episode_start:
            episode = self._begin(player)

        def read(channel: Channel) -> Any:
            return row[channel.columns]

        return player.step(episode, row[player.layout.free_columns], read)


def load(
    path: StrPath,
    env: EnvSource | None = None,
    *,
    sensor: SensorSource | None = None,
    controller: ControllerSource | None = None,
    slip: float | None = None,
) -> BHNN:
    """Open a saved agent.

    A file holds no code, so give any controller again. To evaluate the agent or train it further, give any
    factory and sensor too.

    Args:
        slip: Replaces the slip that it was trained with.
    """
    changes = {"sensor": sensor, "controller": controller} | ({} if slip is None else {"slip": slip})
    with open_model(path, migration.PACKAGE, "bhnn", migrate=migration.migrate) as model:
        agent = BHNN.from_file(model, path, **changes)
    if sensor is not None and not agent.task.sensor_parts:
        raise InputError("this agent was trained without a sensor", path)
    if controller is not None and not agent.task.has_controller:
        raise InputError("this agent was trained without a controller", path)
    return agent.use(env)
