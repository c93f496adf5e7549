"""Maps as tables, and sentences with their routes as batches of tensors."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speaker_actor.worlds.grid import Action, Pose, Route, World
from speaker_actor.worlds.grid_view import View, roles


class Pair(NamedTuple):
    """A sentence, and the numbered poses of a route with the action taken at each. The last is STOP."""

    words: Sequence[int]
    poses: Sequence[int]
    actions: Sequence[int]


class Batch(NamedTuple):
    """B pairs: W words at most, and T steps.

    Attributes:
        runs: The steps walked since the last turn, before each action.
        glances: What is seen whatever the words, ``[T, B, ·]``.
        relations: Where each thing is, ``[T, B, things, ·]``.
        roles: Each thing's part in the whole route, ``[B, things, ·]``. Only speakers need it.
    """

    words: Tensor
    word_counts: Tensor
    actions: Tensor
    step_counts: Tensor
    runs: Tensor
    legal: Tensor
    glances: Tensor
    relations: Tensor
    roles: Tensor | None


def padded(rows: Sequence[Sequence[int]], fill: int = 0) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return B sequences as ``[longest, B]``, and their lengths."""
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    table = np.full((len(rows), max(lengths.max(), 1)), fill, np.int64)
    table[np.arange(table.shape[1]) < lengths[:, None]] = [item for row in rows for item in row]
    return np.ascontiguousarray(table.T), lengths


def similar(lengths: NDArray[Any], size: int) -> list[list[int]]:
    """Group rows, ``size`` at most together, by halving them along whichever of their lengths varies most."""

    def split(rows: NDArray[np.int64], groups: int) -> list[list[int]]:
        if groups <= 1:
            return [rows.tolist()] * groups
        own = lengths[rows]
        rows, half = rows[own[:, np.log(own + 1).std(0).argmax()].argsort(kind="stable")], groups // 2
        cut = len(rows) * half // groups
        return split(rows[:cut], half) + split(rows[cut:], groups - half)

    return split(np.arange(len(lengths)), -(-len(lengths) // size))


class Atlas:
    """The poses of some maps, numbered in one series, with each one's view and moves."""

    def __init__(self, worlds: Iterable[World], things: Sequence[str], observation: str) -> None:
        views = {world: View(world, things) for world in dict.fromkeys(worlds)}
        self.poses = [pose for view in views.values() for pose in view.poses]
        firsts = np.cumsum([0, *(len(view.poses) for view in views.values())]).tolist()
        # By identity, so that a cache of atlases does not keep their maps alive.
        self._numbers = {
            id(w): (view.numbers, first) for (w, view), first in zip(views.items(), firsts, strict=False)
        }
        moves = np.concatenate([view.successors for view in views.values()])
        offsets = np.repeat(firsts[:-1], np.diff(firsts))[:, None]
        # A step into a wall goes nowhere. Only an actor that sees nothing may try one.
        self.successors = torch.from_numpy(
            np.where(moves < 0, np.arange(len(moves))[:, None], moves + offsets)
        )
        self.legal = torch.from_numpy((moves >= 0) | (observation == "none"))
        self.glances = torch.from_numpy(
            np.concatenate([view.glances(observation) for view in views.values()])
        )
        n_things = len(things) if observation == "grounded" else 0
        self.relations = torch.from_numpy(np.concatenate([v.relations[:, :n_things] for v in views.values()]))
        self._moves = self.successors.tolist()

    def number(self, world: World, pose: Sequence[int]) -> int:
        world.check_pose(pose)
        numbers, first = self._numbers[id(world)]
        return first + numbers[pose[0], pose[1], pose[2]]

    def walk(self, words: Sequence[int], start: int, actions: Sequence[int]) -> Pair:
        """Return the pair of a sentence and the route that these actions make, with STOP added."""
        poses = [start]
        for action in actions:
            poses.append(self._moves[poses[-1]][action])
        return Pair(words, poses, [*actions, Action.STOP])

    def pair(self, words: Sequence[int], world: World, route: Route) -> Pair:
        return self.walk(words, self.number(world, route.poses[0]), route.actions)

    def route(self, start: int, actions: Sequence[int]) -> Route:
        poses: list[Pose] = [self.poses[start]]
        taken = []
        for action in actions:
            if (after := self._moves[start][action]) != start:
                poses.append(self.poses[start := after])
                taken.append(Action(action))
        return Route(poses, taken)

    def batch(self, pairs: Sequence[Pair], with_roles: bool = False) -> Batch:
        words, word_counts = padded([pair.words for pair in pairs])
        poses, step_counts = padded([pair.poses for pair in pairs])
        poses = np.take_along_axis(poses, np.minimum(np.arange(len(poses))[:, None], step_counts - 1), 0)
        actions, _ = padded([pair.actions for pair in pairs], Action.STOP)
        runs = np.zeros_like(actions)
        for step in range(1, len(runs)):
            runs[step] = (runs[step - 1] + 1) * (actions[step - 1] == Action.FORWARD)
        parts = torch.from_numpy(roles(self.relations.numpy(), poses, actions)) if with_roles else None
        seen = (table.numpy()[poses] for table in (self.legal, self.glances, self.relations))
        tensors: Any = map(torch.from_numpy, (words, word_counts, actions, step_counts, runs, *seen))
        return Batch._make([*tensors, parts])
