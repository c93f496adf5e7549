"""Following paragraphs: a beam over where each sentence ends, reranked by the speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.decoding.ensemble import find_routes, log_likelihoods
from speaker_actor.decoding.search import MARGIN
from speaker_actor.nn.batches import Pair
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import ResolvedSettings
from speaker_actor.speaker_network import SpeakerNetwork

Sentence = Sequence[int]
# How many paragraphs are extended together: with a beam, and without one.
_BEAM_GROUP_SIZE = 256
_GREEDY_GROUP_SIZE = 8192


class _PartialRoute(NamedTuple):
    """One way to follow a paragraph's first sentences, with a pair for each, and the pose where it ends."""

    score: float
    pose: int
    pairs: tuple[Pair, ...]
    memory: Tensor | None


_Beam = list[_PartialRoute]


class _Extension(NamedTuple):
    """A way to follow the next sentence after ``parent``, which is in the beam of this number."""

    beam: int
    parent: _PartialRoute
    pair: Pair
    score: float


@dataclass(frozen=True)
class Follower:
    """Finds routes for paragraphs.

    A route is scored by how likely the actors are to take it and the speakers to describe it in those words
    (Fried et al., 2018). So a later sentence that makes no sense from one place can undo an earlier choice.
    """

    actors: Sequence[ActorNetwork]
    speakers: Sequence[SpeakerNetwork]
    table: PoseTable
    settings: ResolvedSettings

    def follow(
        self, paragraphs: Sequence[Sequence[Sentence]], starts: Sequence[int]
    ) -> list[tuple[Pair, ...]]:
        """Return the route taken for each sentence of each paragraph."""
        beams = [[_PartialRoute(0.0, start, (), None)] for start in starts]
        group_size = _BEAM_GROUP_SIZE if self.settings.beam > 1 else _GREEDY_GROUP_SIZE
        for position in range(max(map(len, paragraphs), default=0)):
            unfinished = [index for index, sentences in enumerate(paragraphs) if position < len(sentences)]
            for first in range(0, len(unfinished), group_size):
                group = unfinished[first : first + group_size]
                sentences = [paragraphs[index][position] for index in group]
                extended = self._extend([beams[index] for index in group], sentences)
                for index, beam in zip(group, extended, strict=True):
                    beams[index] = beam
                if self.settings.memory != "none":
                    going_on = [beams[index] for index in group if position + 1 < len(paragraphs[index])]
                    self._update_memories(going_on)
        return [beam[0].pairs for beam in beams]

    def _extend(self, beams: list[_Beam], sentences: list[Sentence]) -> list[_Beam]:
        """Return each beam after its next sentence."""
        extensions = self._propose(beams, sentences)
        scores = np.array([extension.score for extension in extensions])
        if self.speakers and self.settings.beam > 1 and self.settings.pragmatics > 0:
            pairs = [extension.pair for extension in extensions]
            speaker_scores = log_likelihoods(self.speakers, self.table, pairs)
            scores += self.settings.pragmatics * (speaker_scores - scores)
        extended: list[_Beam] = [[] for _ in beams]
        for (number, parent, pair, _), score in zip(extensions, scores.tolist(), strict=True):
            longer = _PartialRoute(parent.score + score, pair.poses[-1], (*parent.pairs, pair), parent.memory)
            extended[number].append(longer)
        return [_pruned(beam, self.settings.beam) for beam in extended]

    def _propose(self, beams: list[_Beam], sentences: list[Sentence]) -> list[_Extension]:
        """Return the actors' ways to go on from each partial route, without those that are far behind."""
        parents = [parent for beam in beams for parent in beam]
        beam_numbers = [number for number, beam in enumerate(beams) for _ in beam]
        found = find_routes(
            self.actors,
            self.table,
            [sentences[number] for number in beam_numbers],
            [parent.pose for parent in parents],
            self.settings.beam,
            _stacked_memories(parents),
        )
        best_scores = [-np.inf] * len(beams)
        for number, parent, routes in zip(beam_numbers, parents, found, strict=True):
            best_scores[number] = max(best_scores[number], parent.score + routes[0].score)
        extensions = []
        for number, parent, routes in zip(beam_numbers, parents, found, strict=True):
            for route in routes:
                if parent.score + route.score >= best_scores[number] - MARGIN:
                    pair = self.table.walk(sentences[number], parent.pose, route.symbols)
                    extensions.append(_Extension(number, parent, pair, route.score))
        return extensions

    @torch.no_grad()
    def _update_memories(self, beams: list[_Beam]) -> None:
        """Bring each partial route's memory up to the end of its last sentence, in place."""
        routes = [route for beam in beams for route in beam]
        if not routes:
            return
        batch = self.table.batch([route.pairs[-1] for route in routes], self.actors[0].device)
        before = _stacked_memories(routes)
        after = []
        for member, actor in enumerate(self.actors):
            memory = actor.score(batch, None if before is None else before[:, member]).memory
            assert memory is not None
            after.append(memory)
        memories = iter(torch.stack(after, 1))
        for beam in beams:
            beam[:] = [route._replace(memory=next(memories)) for route in beam]


def _pruned(beam: _Beam, width: int) -> _Beam:
    """Return the best route to each last pose, best first, without those that are far behind."""
    ranked = sorted(beam, key=lambda route: -route.score)
    best_by_pose: dict[int, _PartialRoute] = {}
    for route in ranked:
        if route.score >= ranked[0].score - MARGIN:
            best_by_pose.setdefault(route.pose, route)
    return list(best_by_pose.values())[:width]


def _stacked_memories(routes: Sequence[_PartialRoute]) -> Tensor | None:
    """Return ``[routes, actors, 4H]``, or ``None`` for routes that have no memory yet."""
    memories = [route.memory for route in routes if route.memory is not None]
    return torch.stack(memories) if memories else None
