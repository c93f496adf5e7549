"""Episodes recorded step by step, for pictures."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from bhnn.agent import BHNN
from bhnn.envs.adapters import GridVectorEnv
from rl_core import InputError
from rl_core.envs.environments import Environments
from rl_core.policy.rollout import Runner
from rl_core.runtime.settings import check_number, check_seed

MOST_STEPS, MOST_EPISODES = 2000, 1000


@dataclass(frozen=True)
class Episode:
    """T steps. On a grid it also has its ``floor_plan``, its ``goal`` and T + 1 ``places`` (row, column).

    Attributes:
        states: The actor's state after each step, which is the option where it ``looks``.
        options: The number of the discrete option in force; 0 with continuous ones.
    """

    observations: NDArray[Any]
    actions: NDArray[Any]
    looks: NDArray[np.bool_]
    states: NDArray[Any]
    options: NDArray[np.int64]
    total_reward: float
    floor_plan: NDArray[np.uint8] | None
    side: int
    goal: Any
    places: Any


@torch.no_grad()
def record_episodes(agent: BHNN, count: int, seed: int) -> list[Episode]:
    """Play episodes as ``evaluate`` does, for ``MOST_STEPS`` at most."""
    check_number("episodes", count, 1, MOST_EPISODES, whole=True)
    check_seed(seed)
    with closing(Environments(agent.task, count, seed)) as environments:
        runner, copies = (
            Runner(agent.network, environments, torch.Generator().manual_seed(seed)),
            range(environments.copies),
        )
        world = _world_of(environments)
        plans = [world and world.floor_plan(copy) for copy in copies]
        goals, cells = (world.goals.copy(), [world.cells.copy()]) if world else (None, [])
        lengths, playing = np.zeros(len(copies), int), np.ones(len(copies), bool)
        steps: list[tuple[Any, ...]] = []
        while playing.any() and len(steps) < MOST_STEPS:
            # Enough columns for a picture; an image's would fill the memory.
            features = environments.observation.features[:, :8].clone()
            decision, transition = runner.step(greedy=True)
            looks, hidden = decision.record["looks"], agent.network.unpack(decision.state).hidden
            options = decision.record.get("option", torch.zeros(len(copies))).long()
            steps.append((features, decision.choices, looks, hidden, options, transition.raw_rewards))
            cells += [world.cells.copy()] if world else []
            lengths += playing
            playing &= ~(transition.terminated | transition.truncated)
    observations, actions, looked, states, numbers, rewards = (
        np.stack(column, 1) for column in zip(*steps, strict=True)
    )
    side = world.side if world else 0
    return [
        Episode(
            observations=observations[copy, :length],
            actions=actions[copy, :length],
            looks=looked[copy, :length],
            states=states[copy, :length],
            options=numbers[copy, :length],
            total_reward=float(rewards[copy, :length].sum()),
            floor_plan=plans[copy],
            side=side,
            goal=None if goals is None else divmod(goals[copy], side),
            places=np.stack(np.divmod([row[copy] for row in cells[: length + 1]], side), 1)
            if world
            else None,
        )
        for copy, length in enumerate(lengths)
    ]


def _world_of(environments: Environments) -> Any:
    vector = environments.vector.unwrapped
    return vector.world if isinstance(vector, GridVectorEnv) else None


@torch.no_grad()
def film_episode(agent: BHNN, seed: int) -> Iterator[tuple[NDArray[np.uint8], bool, float]]:
    """Yield one episode's RGB frames, each with whether the agent looked at it and the frames a second."""
    check_seed(seed)
    with closing(
        Environments(agent.task, 1, seed, render_mode="rgb_array", vectorization_mode="sync")
    ) as single:
        vector: Any = single.vector
        runner = Runner(agent.network, single, torch.Generator().manual_seed(seed))
        if vector.render_mode != "rgb_array" or "rgb_array" not in vector.metadata.get("render_modes", ()):
            raise InputError("the environment does not draw itself: it needs the render_mode rgb_array")
        pace = vector.metadata.get("render_fps", 10)
        for _ in range(MOST_STEPS):
            frame = vector.render()[0]
            decision, transition = runner.step(greedy=True)
            yield frame, bool(decision.record["looks"][0]), pace
            if transition.terminated[0] or transition.truncated[0]:
                break
        yield vector.render()[0], False, pace
