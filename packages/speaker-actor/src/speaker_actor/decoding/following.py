"""Following paragraphs: a beam over where each sentence ends, reranked by the speakers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.data.reading import Sentence
from speaker_actor.decoding.confidence import Clues
from speaker_actor.decoding.ensemble import find_routes, log_likelihoods
from speaker_actor.decoding.search import MARGIN, Rivalry
from speaker_actor.nn.batches import Pair
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import ResolvedSettings
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.routes import SEEK

# How many paragraphs are extended together: with a beam, and without one.
_BEAM_GROUP_SIZE = 256
_GREEDY_GROUP_SIZE = 8192
_OWN_SHARE = 0.1
# On Manhattan's dev split, a margin of 5 follows three more routes in a hundred, in twice the time.
_DENSE_MARGIN = 3.0
_LEAST_SEEKING_SCORE = math.log(0.5)


class Guess(NamedTuple):
    """The route taken for each sentence of a paragraph, and what tells how sure that is."""

    pairs: tuple[Pair, ...]
    clues: Clues


class _PartialRoute(NamedTuple):
    """The best way to follow a paragraph's first sentences to one pose, with a pair for each.

    Attributes:
        pooled: The logarithm of the summed exponents of ``score``, over all the ways to that pose.
        pooled_by_actors: The same for the actors' scores alone.
        speaker_score: The speakers' part in ``score``, before it is weighted.
    """

    pose: int
    pairs: tuple[Pair, ...] = ()
    memory: Tensor | None = None
    score: float = 0.0
    pooled: float = 0.0
    pooled_by_actors: float = 0.0
    speaker_score: float = 0.0

    def then(self, pair: Pair, score: float, by_actors: float, by_speakers: float) -> "_PartialRoute":
        """Return it after one more sentence."""
        return _PartialRoute(
            pose=pair.poses[-1],
            pairs=(*self.pairs, pair),
            memory=self.memory,
            score=self.score + score,
            pooled=self.pooled + score,
            pooled_by_actors=self.pooled_by_actors + by_actors,
            speaker_score=self.speaker_score + by_speakers,
        )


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

    def follow(self, paragraphs: Sequence[Sequence[Sentence]], starts: Sequence[int]) -> list[Guess]:
        """Return the route taken for each sentence of each paragraph."""
        beams = [[_PartialRoute(start)] for start in starts]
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
        return [self._guess(beam) for beam in beams]

    def _guess(self, beam: _Beam) -> Guess:
        """Choose a finished route: in a dense world, the one that arrives for most of the beam."""
        world = self.table.worlds[beam[0].pose]
        ends = [self.table.poses[route.pose] for route in beam]
        candidates = ends if self.table.layout.is_dense else ends[:1]
        arrives = np.array([[world.arrives(candidate, end) for end in ends] for candidate in candidates])
        pooled = np.array([route.pooled for route in beam])
        shares = np.exp(pooled - np.logaddexp.reduce(pooled))
        # A route's own share settles ties, and keeps the choice off the edge of a sharp peak.
        best = int((arrives @ shares + _OWN_SHARE * shares[: len(candidates)]).argmax())
        by_actors = np.exp([route.pooled_by_actors for route in beam])
        pairs = beam[best].pairs
        n_words = sum(len(pair.sentence.words) for pair in pairs)
        clues = Clues(
            share=float(arrives[best] @ shares),
            arriving=float(arrives[best] @ by_actors),
            finishing=float(by_actors.sum()),
            unknown_share=sum(len(pair.sentence.unknown) for pair in pairs) / n_words,
            fluency=beam[best].speaker_score / (n_words + len(pairs)),
            n_sentences=len(pairs),
        )
        return Guess(pairs, clues)

    def _extend(self, beams: list[_Beam], sentences: list[Sentence]) -> list[_Beam]:
        """Return each beam after its next sentence."""
        extended = self._sought([beam[0] for beam in beams], sentences)
        rows = [row for row in range(len(beams)) if row not in extended]
        walked = self._walked([beams[row] for row in rows], [sentences[row] for row in rows])
        extended.update(zip(rows, walked, strict=True))
        return [extended[row] for row in range(len(beams))]

    def _sought(self, parents: list[_PartialRoute], sentences: list[Sentence]) -> dict[int, _Beam]:
        """Return a beam of one route for each sentence that the actors take for a request to find a thing."""
        if not self.actors[0].may_seek:
            return {}
        named = [set(map(tuple, sentence.landmarks())) for sentence in sentences]
        rows = [row for row, names in enumerate(named) if len(names) == 1]
        asking = [self.table.walk(sentences[row], parents[row].pose, [], SEEK) for row in rows]
        beams = {}
        for row, score in zip(rows, log_likelihoods(self.actors, self.table, asking).tolist(), strict=True):
            if score < _LEAST_SEEKING_SCORE:
                continue
            parent = parents[row]
            world = self.table.worlds[parent.pose]
            if route := world.route_to(self.table.poses[parent.pose], *named[row]):
                pair = self.table.walk(sentences[row], parent.pose, route.actions)
                beams[row] = [parent.then(pair, score, by_actors=score, by_speakers=0.0)]
        return beams

    def _walked(self, beams: list[_Beam], sentences: list[Sentence]) -> list[_Beam]:
        """Return each beam after the actors' own steps for its next sentence."""
        extensions = self._propose(beams, sentences)
        speaker_scores = np.zeros(len(extensions))
        weight = self.settings.pragmatics if self.speakers and self.settings.beam > 1 else 0.0
        if weight > 0:
            speaker_scores = log_likelihoods(self.speakers, self.table, [own.pair for own in extensions])
        extended: list[_Beam] = [[] for _ in beams]
        for (number, parent, pair, by_actors), by_speakers in zip(
            extensions, speaker_scores.tolist(), strict=True
        ):
            score = by_actors + weight * (by_speakers - by_actors)
            extended[number].append(parent.then(pair, score, by_actors, by_speakers))
        return [_pruned(beam, self.settings.beam) for beam in extended]

    def _propose(self, beams: list[_Beam], sentences: list[Sentence]) -> list[_Extension]:
        """Return the actors' ways to go on from each partial route, without those that are far behind."""
        parents = [parent for beam in beams for parent in beam]
        beam_numbers = [number for number, beam in enumerate(beams) for _ in beam]
        head_starts = np.array([parent.score for parent in parents])
        found = find_routes(
            self.actors,
            self.table,
            [sentences[number] for number in beam_numbers],
            [parent.pose for parent in parents],
            self.settings.beam,
            _stacked_memories(parents),
            rivalry=Rivalry(np.array(beam_numbers), head_starts, self._margins(beams)),
        )
        best_scores = [-np.inf] * len(beams)
        for number, parent, routes in zip(beam_numbers, parents, found, strict=True):
            if routes:
                best_scores[number] = max(best_scores[number], parent.score + routes[0].score)
        extensions = []
        for number, parent, routes in zip(beam_numbers, parents, found, strict=True):
            for route in routes:
                if parent.score + route.score >= best_scores[number] - MARGIN:
                    pair = self.table.walk(sentences[number], parent.pose, route.symbols)
                    extensions.append(_Extension(number, parent, pair, route.score))
        return extensions

    def _margins(self, beams: list[_Beam]) -> NDArray[np.float64]:
        """In a dense world, a partial route that is already behind may stray only a little from its best."""
        lags = np.array([beam[0].score - parent.score for beam in beams for parent in beam])
        return (
            (_DENSE_MARGIN - lags).clip(min=1.0) if self.table.layout.is_dense else np.full(len(lags), MARGIN)
        )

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
        if best := best_by_pose.get(route.pose):
            best_by_pose[route.pose] = best._replace(
                pooled=np.logaddexp(best.pooled, route.pooled),
                pooled_by_actors=np.logaddexp(best.pooled_by_actors, route.pooled_by_actors),
            )
        elif route.score >= ranked[0].score - MARGIN:
            best_by_pose[route.pose] = route
    return list(best_by_pose.values())[:width]


def _stacked_memories(routes: Sequence[_PartialRoute]) -> Tensor | None:
    """Return ``[routes, actors, 4H]``, or ``None`` for routes that have no memory yet."""
    memories = [route.memory for route in routes if route.memory is not None]
    return torch.stack(memories) if memories else None
