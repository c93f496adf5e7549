"""Episodes recorded step by step, for pictures."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from bhnn.agent import BHNN
from bhnn.envs.adapters import Flags, Floats, Indices
from bhnn.grids.world import World
from rl_core import InputError
from rl_core.policy.rollout import running
from rl_core.runtime.settings import check_number, check_seed

MOST_STEPS = 2000
MOST_EPISODES = 1000
# Enough of an observation for a picture; an image's would fill the memory.
_MOST_COLUMNS = 8


class Walk(NamedTuple):
    """An episode on a square grid. The ``goal`` and T + 1 ``places`` are (row, column)."""

    floor_plan: NDArray[np.uint8]
    side: int
    goal: tuple[int, int]
    places: Indices


@dataclass(frozen=True)
class Episode:
    """T steps.

    Attributes:
        looks: Where any sensor was read.
        states: The actor's state after each step, which is the option where it ``looks``.
        options: The number of the discrete option in force; 0 with continuous ones.
    """

    observations: Floats
    actions: NDArray[Any]
    looks: Flags
    states: Floats
    options: Indices
    total_reward: float
    walk: Walk | None


class _Step(NamedTuple):
    observations: Floats
    actions: NDArray[Any]
    looks: Flags
    states: Floats
    options: Indices
    rewards: Floats


@torch.no_grad()
def record_episodes(agent: BHNN, count: int, seed: int) -> list[Episode]:
    """Play each episode as a newly loaded agent would, for ``MOST_STEPS`` at most."""
    check_number("episodes", count, 1, MOST_EPISODES, whole=True)
    check_seed(seed)
    network = agent.network
    columns = min(_MOST_COLUMNS, sum(part.width for part in agent.task.parts))
    with running(network, agent.trainer.played_task, count, seed) as runner:
        environments = runner.environments
        grid = _Grid(getattr(environments.vector.unwrapped, "world", None))
        lengths = np.zeros(environments.copies, int)
        playing = np.ones(environments.copies, bool)
        steps: list[_Step] = []
        while playing.any() and len(steps) < MOST_STEPS:
            observations = environments.observation.features[:, :columns].numpy().copy()
            decision, transition = runner.step(greedy=True)
            record = decision.record
            states = network.unpack(decision.state).hidden.numpy()
            looks = record.looks.any(-1).numpy()
            options = record.option_numbers[:, 0].numpy()
            steps.append(
                _Step(observations, decision.choices.numpy(), looks, states, options, transition.raw_rewards)
            )
            grid.note_places()
            lengths[playing] += 1
            playing &= ~(transition.terminated | transition.truncated)
    by_copy = [np.stack(field, 1) for field in zip(*steps, strict=True)]
    episodes = []
    for copy, length in enumerate(lengths):
        own = _Step(*(field[copy, :length] for field in by_copy))
        total = float(own.rewards.sum())
        walk = grid.walk(copy, length)
        episodes.append(
            Episode(own.observations, own.actions, own.looks, own.states, own.options, total, walk)
        )
    return episodes


class _Grid:
    """Follows each copy's first episode, if the simulation is a grid world."""

    def __init__(self, world: object) -> None:
        self.world = world if isinstance(world, World) else None
        if self.world is not None:
            self.plans = [self.world.floor_plan(copy) for copy in range(len(self.world.cells))]
            self.goals = self.world.goals.copy()
            self.cells = [self.world.cells.copy()]

    def note_places(self) -> None:
        if self.world is not None:
            self.cells.append(self.world.cells.copy())

    def walk(self, copy: int, length: int) -> Walk | None:
        if self.world is None:
            return None
        side = self.world.side
        cells = [row[copy] for row in self.cells[: length + 1]]
        return Walk(
            self.plans[copy], side, divmod(int(self.goals[copy]), side), np.stack(np.divmod(cells, side), 1)
        )


class Frame(NamedTuple):
    """An RGB picture of a step, whether the agent looked at it, and how many are shown in a second."""

    pixels: NDArray[np.uint8]
    looked: bool
    per_second: float


@torch.no_grad()
def film_episode(agent: BHNN, seed: int) -> Iterator[Frame]:
    check_seed(seed)
    filming = {"render_mode": "rgb_array", "vectorization_mode": "sync"}
    with running(agent.network, agent.trainer.played_task, 1, seed, **filming) as runner:
        vector: Any = runner.environments.vector
        if vector.render_mode != "rgb_array" or "rgb_array" not in vector.metadata.get("render_modes", ()):
            raise InputError("the environment does not draw itself: it needs the render_mode rgb_array")
        per_second = vector.metadata.get("render_fps", 10)
        for _ in range(MOST_STEPS):
            pixels = vector.render()[0]
            decision, transition = runner.step(greedy=True)
            yield Frame(pixels, bool(decision.record.looks[0].any()), per_second)
            if transition.terminated[0] or transition.truncated[0]:
                break
        yield Frame(vector.render()[0], False, per_second)
