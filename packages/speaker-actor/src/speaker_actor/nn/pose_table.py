"""The poses of some worlds as one table, from which routes are walked and batches are made."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rl_core.nn.devices import CPU
from speaker_actor.nn.batches import Batch, Observed, Pair, padded
from speaker_actor.settings import Observation
from speaker_actor.worlds.features import roles
from speaker_actor.worlds.protocol import BLOCKED, Navigable
from speaker_actor.worlds.routes import Action, Pose, Route


class PoseTensors(NamedTuple):
    """A table's arrays on a device, where a search can step through them."""

    successors: Tensor
    legal: Tensor
    features: Tensor
    relations: Tensor


class PoseTable:
    """The views of some worlds, with all their poses numbered in one series.

    Attributes:
        successors: The pose after each action, ``[poses, actions]``. A blocked action goes nowhere.
        legal: The actions that a network may choose. One that sees nothing may also try a blocked one.
        relations: As in a view, but of no things unless the observation is grounded.
    """

    def __init__(self, worlds: Iterable[Navigable], things: Sequence[str], observation: Observation) -> None:
        self.poses: list[Pose] = []
        # Worlds are known by their ids, so that a cache of tables does not keep them alive.
        self._numbers: dict[int, dict[Pose, int]] = {}
        views = []
        successors = []
        for world in dict.fromkeys(worlds):
            view = world.view(things, observation)
            first = len(self.poses)
            self._numbers[id(world)] = {pose: number for number, pose in enumerate(view.poses, first)}
            self.poses += view.poses
            views.append(view)
            staying = np.arange(len(view.poses))[:, None]
            successors.append(first + np.where(view.successors == BLOCKED, staying, view.successors))

        self.successors = np.concatenate(successors)
        self.legal = np.concatenate([view.successors != BLOCKED for view in views])
        if observation == "none":
            self.legal[:] = True
        self.features = np.concatenate([view.features for view in views])
        n_things = len(things) if observation == "grounded" else 0
        self.relations = np.concatenate([view.relations[:, :n_things] for view in views])
        # Lists are much faster than arrays for taking one step at a time.
        self._successor_lists = self.successors.tolist()
        self._tensors: dict[torch.device, PoseTensors] = {}

    def tensors(self, device: torch.device) -> PoseTensors:
        """Return the table on a device. It is copied there once."""
        if device not in self._tensors:
            self._tensors[device] = PoseTensors(
                successors=_tensor(self.successors, device),
                legal=_tensor(self.legal, device),
                features=_tensor(self.features, device),
                relations=_tensor(self.relations, device),
            )
        return self._tensors[device]

    def number(self, world: Navigable, pose: Pose) -> int:
        world.check_pose(pose)
        return self._numbers[id(world)][tuple(pose)]

    def walk(self, words: Sequence[int], start: int, actions: Sequence[int]) -> Pair:
        """Return the pair of a sentence and the route that these actions make, with STOP added."""
        poses = [start]
        for action in actions:
            poses.append(self._successor_lists[poses[-1]][action])
        return Pair(words, poses, [*actions, Action.STOP])

    def pair(self, words: Sequence[int], world: Navigable, route: Route) -> Pair:
        return self.walk(words, self.number(world, route.poses[0]), route.actions)

    def route(self, start: int, actions: Sequence[int]) -> Route:
        """Return the route that these actions make, without those that go nowhere."""
        route = Route([self.poses[start]], [])
        pose = start
        for action in actions:
            after = self._successor_lists[pose][action]
            if after != pose:
                route.poses.append(self.poses[after])
                route.actions.append(Action(action))
            pose = after
        return route

    def batch(self, pairs: Sequence[Pair], device: torch.device = CPU, with_roles: bool = False) -> Batch:
        words, word_counts = padded([pair.words for pair in pairs])
        poses, actions, step_counts = _padded_routes(pairs)
        observed = Observed(
            legal=_tensor(self.legal[poses], device),
            features=_tensor(self.features[poses], device),
            relations=_tensor(self.relations[poses], device),
            run_lengths=_tensor(_run_lengths(actions), device),
        )
        return Batch(
            words=_tensor(words, device),
            word_counts=_tensor(word_counts, device),
            actions=_tensor(actions, device),
            step_counts=_tensor(step_counts, device),
            observed=observed,
            roles=_tensor(roles(self.relations, poses, actions), device) if with_roles else None,
        )

    def roles(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """Return each thing's role in each pair's route, ``[pairs, things, ROLE_SIZE]``."""
        poses, actions, _ = _padded_routes(pairs)
        return roles(self.relations, poses, actions)


def _tensor(array: NDArray[np.generic], device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device)


def _padded_routes(pairs: Sequence[Pair]) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """Return the poses ``[T, B]``, padded with the last, the actions, padded with STOP, and their counts."""
    poses, step_counts = padded([pair.poses for pair in pairs])
    steps = np.minimum(np.arange(len(poses))[:, None], step_counts - 1)
    actions, _ = padded([pair.actions for pair in pairs], Action.STOP)
    return np.take_along_axis(poses, steps, 0), actions, step_counts


def _run_lengths(actions: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return how many steps have been walked since the last turn, before each action."""
    is_forward = actions == Action.FORWARD
    lengths = np.zeros_like(actions)
    for step in range(1, len(lengths)):
        lengths[step] = np.where(is_forward[step - 1], lengths[step - 1] + 1, 0)
    return lengths
