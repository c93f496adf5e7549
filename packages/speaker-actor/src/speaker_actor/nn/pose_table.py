"""The poses that routes have come to, as one table from which routes are walked and batches are made."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rl_core.nn.devices import CPU
from speaker_actor.data.reading import Sentence
from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.nn.batches import N_COUNTS, Batch, Observed, Pair, Text, padded
from speaker_actor.settings import ResolvedSettings
from speaker_actor.worlds import features as columns
from speaker_actor.worlds.features import Layout, one_hot, roles
from speaker_actor.worlds.protocol import Navigable, Sight
from speaker_actor.worlds.routes import Action, Pose, Route

# The things that a batch has relations for, for each of its pairs. A thing's place in its list is its *slot*.
Slots = Sequence[Sequence[str]]
# What the networks see for each value of a byte in a ``Sight``.
_INVERSES = np.append(0, 1 / np.arange(1, 256)).astype(np.float32)
_THESIS_DIRECTIONS = (columns.AHEAD, columns.RIGHT, columns.LEFT)


def feature_size(layout: Layout, settings: ResolvedSettings, n_things: int) -> int:
    """Return the width of what a network sees whatever the words are."""
    sizes = {
        "grounded": layout.geometry_size,
        "bag": 3 + 3 * n_things,
        "walls": layout.geometry_size if layout.is_dense else 3,
        "none": 0,
    }
    return sizes[settings.observation] + (layout.compass_points if settings.bearings else 0)


class _Row(NamedTuple):
    """What is known of a pose that a route has come to. A blocked action leads to the pose itself."""

    sight: Sight
    features: bytes
    legal: bytes
    successors: list[int]


class PoseTable:
    """Numbers the poses of any worlds of one layout as they are met, so a map's size costs nothing.

    Args:
        things: Those of the model's lexicon.
    """

    def __init__(self, layout: Layout, things: Sequence[str], settings: ResolvedSettings) -> None:
        self.layout = layout
        self.things = things
        self.settings = settings
        self.poses: list[Pose] = []
        self.worlds: list[Navigable] = []
        self._numbers: dict[tuple[Navigable, Pose], int] = {}
        self._rows: dict[int, _Row] = {}
        self._columns = {thing: column for column, thing in enumerate(things)}

    def number(self, world: Navigable, pose: Pose) -> int:
        world.check_pose(pose)
        return self._number(world, tuple(pose))

    def _number(self, world: Navigable, pose: Pose) -> int:
        number = self._numbers.setdefault((world, pose), len(self.poses))
        if number == len(self.poses):
            self.poses.append(pose)
            self.worlds.append(world)
        return number

    def row(self, number: int) -> _Row:
        if number not in self._rows:
            world = self.worlds[number]
            pose = self.poses[number]
            moves = [world.move(pose, action) for action in Action]
            # A network that sees nothing may also try an action that is blocked.
            legal = [after is not None or self.settings.observation == "none" for after in moves]
            successors = [self._number(world, after or pose) for after in moves]
            sight = world.look(pose)
            self._rows[number] = _Row(sight, self._features(sight), bytes(legal), successors)
        return self._rows[number]

    def _features(self, sight: Sight) -> bytes:
        observation = self.settings.observation
        if observation == "none":
            features = b""
        elif observation == "grounded" or self.layout.is_dense:
            features = sight.geometry
        else:
            features = bytes(sight.geometry[side * columns.SHAPE_SIZE] for side in _THESIS_DIRECTIONS)
        if observation == "bag":
            unseen = bytes(self.layout.relation_size)
            visible = [side * columns.DIRECTION_SIZE + columns.VISIBLE for side in _THESIS_DIRECTIONS]
            features += bytes(sight.things.get(thing, unseen)[at] for thing in self.things for at in visible)
        if self.settings.bearings:
            points = self.layout.compass_points
            features += one_hot(round(sight.heading * points / 360) % points, points)
        return features

    def walk(self, sentence: Sentence, start: int, actions: Sequence[int], ending: int = Action.STOP) -> Pair:
        """Return the pair of a sentence and the route that these actions make, with its ending added."""
        poses = [start]
        for action in actions:
            poses.append(self.row(poses[-1]).successors[action])
        return Pair(sentence, poses, [*actions, ending])

    def pair(self, sentence: Sentence, world: Navigable, route: Route, ending: int = Action.STOP) -> Pair:
        return self.walk(sentence, self.number(world, route.poses[0]), route.actions, ending)

    def route(self, start: int, actions: Sequence[int]) -> Route:
        """Return the route that these actions make, without those that go nowhere."""
        route = Route([self.poses[start]], [])
        pose = start
        for action in actions:
            after = self.row(pose).successors[action]
            if after != pose:
                route.poses.append(self.poses[after])
                route.actions.append(Action(action))
            pose = after
        return route

    def beside(self, poses: Sequence[int]) -> set[str]:
        """Return the things that are on or beside a route."""
        return {thing for pose in poses for thing in self.row(pose).sight.beside}

    def named_slots(self, sentences: Sequence[Sentence]) -> Slots:
        """Return an actor's slots: the things that each sentence names."""
        return [list(dict.fromkeys(link.thing for link in sentence.links)) for sentence in sentences]

    def nameable_slots(self, pairs: Sequence[Pair]) -> Slots:
        """Return a speaker's slots: the lexicon's things, and those that each route comes by."""
        if self.settings.observation != "grounded":
            return [[] for _ in pairs]
        if not self.settings.own_names:
            return [self.things for _ in pairs]
        slots = []
        for pair in pairs:
            if self.layout.is_dense:
                met = self.beside(pair.poses)
            else:
                met = {thing for pose in pair.poses for thing in self.row(pose).sight.things}
            slots.append([*self.things, *sorted(met - self._columns.keys())])
        return slots

    def text(self, sentences: Sequence[Sentence], slots: Slots, device: torch.device = CPU) -> Text:
        words, word_counts = padded([sentence.words for sentence in sentences])
        n_slots = max(map(len, slots))
        links = np.zeros((*words.shape, n_slots), np.float32)
        is_linked = np.zeros(words.shape, bool)
        kinds = np.zeros((len(slots), n_slots, len(self.layout.kinds)), np.float32)
        lexicon_columns = np.full((len(slots), n_slots), len(self.things))
        for row, (sentence, things) in enumerate(zip(sentences, slots, strict=True)):
            for position, thing, weight in sentence.links:
                is_linked[position, row] = True
                if thing in things:
                    links[position, row, things.index(thing)] = weight
            kinds[row, range(len(things)), [self.layout.kind_of(thing) for thing in things]] = 1
            lexicon_columns[row, : len(things)] = [
                self._columns.get(thing, len(self.things)) for thing in things
            ]
        arrays = (words, word_counts, links, is_linked & (words == UNKNOWN), kinds, lexicon_columns)
        return Text(*(_tensor(array, device) for array in arrays))

    def relations(
        self, routes: Sequence[Sequence[int]], slots: Slots, signposts: bool
    ) -> NDArray[np.float32]:
        """Return the relations at each pose of each route, one route after another, ``[poses, slots, ·]``."""
        n_slots = max(map(len, slots))
        n_signposts = self.layout.signposts if signposts else 0
        unseen = bytes(self.layout.relation_size)
        parts = []
        for poses, things in zip(routes, slots, strict=True):
            padding = bytes((n_slots - len(things)) * (len(unseen) + n_signposts))
            for pose in poses:
                seen = self.row(pose).sight.things
                if n_signposts:
                    parts += [seen.get(thing, unseen) + self._signpost(pose, thing) for thing in things]
                else:
                    parts += [seen.get(thing, unseen) for thing in things]
                parts.append(padding)
        return _numbers(parts, (sum(map(len, routes)), n_slots, len(unseen) + n_signposts))

    def _signpost(self, pose: int, thing: str) -> bytes:
        direction = self.worlds[pose].signpost(self.poses[pose], thing)
        return (
            bytes(self.layout.signposts) if direction is None else one_hot(direction, self.layout.signposts)
        )

    def increments(self, before: int, after: int) -> tuple[float, ...]:
        """Return what a step forward adds to each count."""
        return self.row(before).sight.stride, *self.row(after).sight.marks

    def observe(
        self,
        routes: Sequence[Sequence[int]],
        counts: NDArray[np.floating],
        relations: NDArray[np.float32],
        device: torch.device,
    ) -> Observed:
        """Return what is seen along B routes, each padded with its last pose."""
        rows = [self.row(pose) for poses in routes for pose in poses]
        steps = _padded_steps(routes)
        legal = _numbers([row.legal for row in rows], (len(rows), len(Action))) > 0
        features = _numbers([row.features for row in rows], (len(rows), len(rows[0].features)))
        arrays = (legal[steps], features[steps], relations[steps], counts.round().astype(np.int64))
        return Observed(*(_tensor(array, device) for array in arrays))

    def batch(self, pairs: Sequence[Pair], device: torch.device = CPU, for_speaker: bool = False) -> Batch:
        sentences = [pair.sentence for pair in pairs]
        routes = [pair.poses for pair in pairs]
        slots = self.nameable_slots(pairs) if for_speaker else self.named_slots(sentences)
        actions, step_counts = padded([pair.actions for pair in pairs], Action.STOP)
        relations = self.relations(routes, slots, signposts=self.settings.bearings and not for_speaker)
        steps = _padded_steps(routes)
        increments = np.array(
            [self.increments(*step) for poses in routes for step in pairwise([poses[0], *poses])]
        )
        counts = np.zeros((*actions.shape, N_COUNTS))
        for step in range(1, len(counts)):
            counts[step] = (counts[step - 1] + increments[steps[step]]) * (
                actions[step - 1, :, None] == Action.FORWARD
            )
        return Batch(
            text=self.text(sentences, slots, device),
            actions=_tensor(actions, device),
            step_counts=_tensor(step_counts, device),
            observed=self.observe(routes, counts, relations, device),
            roles=_tensor(roles(relations[steps], actions, self.layout), device) if for_speaker else None,
        )

    def roles(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        """Return the role of each of the lexicon's things in each pair's route, ``[pairs, things, ·]``."""
        routes = [pair.poses for pair in pairs]
        relations = self.relations(routes, [self.things] * len(pairs), signposts=False)
        actions, _ = padded([pair.actions for pair in pairs], Action.STOP)
        return roles(relations[_padded_steps(routes)], actions, self.layout)


def _tensor(array: NDArray[np.generic], device: torch.device) -> Tensor:
    return torch.from_numpy(array).to(device)


def _numbers(parts: list[bytes], shape: tuple[int, ...]) -> NDArray[np.float32]:
    return _INVERSES.take(np.frombuffer(b"".join(parts), np.uint8)).reshape(shape)


def _padded_steps(routes: Sequence[Sequence[int]]) -> NDArray[np.int64]:
    """Return ``[T, B]`` indices into all the routes' poses, one route after another, padded with the last."""
    counts = np.fromiter(map(len, routes), np.int64, len(routes))
    return counts.cumsum() - counts + np.minimum(np.arange(counts.max())[:, None], counts - 1)
