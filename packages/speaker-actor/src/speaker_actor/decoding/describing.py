"""Describing routes: a sentence for each leg, reranked by the actors that listen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.decoding.ensemble import find_sentences, log_likelihoods
from speaker_actor.nn.batches import Pair
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import ResolvedSettings
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Action, Route

# A description is a list of sentences, each a list of words' numbers.
Description = list[list[int]]
# A leg gets two sentences if the listeners' log-likelihood of following it in one is below this.
_SPLIT_THRESHOLD = math.log(0.5)
# The listeners' log-likelihood varies far less between sentences than the speakers' does.
_LISTENER_SCALE = 10.0
# Each word earns this many nats, or the shortest sentence would nearly always be the likeliest.
_WORD_BONUS = 0.25


class _Sentence(NamedTuple):
    """Words, and the listeners' log-likelihood of the route given them. That is 0 if none listened."""

    words: list[int]
    listener_score: float


@dataclass(frozen=True)
class Describer:
    """Finds sentences for routes in one world."""

    speakers: Sequence[SpeakerNetwork]
    listeners: Sequence[ActorNetwork]
    table: PoseTable
    world: Navigable
    settings: ResolvedSettings

    def describe(self, routes: Sequence[Route]) -> list[Description]:
        """Return the sentences for each route."""
        return self._describe_in_parts([route.legs() for route in routes])

    def _describe_in_parts(self, routes: list[list[Route]]) -> list[Description]:
        """Describe routes that are cut into parts. A part that the listeners may not follow is cut again."""
        parts = [part for route in routes for part in route]
        if not parts:
            return [[] for _ in routes]
        sentences = self._best_sentences(parts)
        halves = []
        for part, sentence in zip(parts, sentences, strict=True):
            halves.append(_halves(part) if sentence.listener_score < _SPLIT_THRESHOLD else [])

        of_parts = []
        for sentence, in_halves in zip(sentences, self._describe_in_parts(halves), strict=True):
            of_parts.append(in_halves or [sentence.words])
        remaining = iter(of_parts)
        return [[words for part in islice(remaining, len(route)) for words in part] for route in routes]

    def _best_sentences(self, routes: Sequence[Route]) -> list[_Sentence]:
        """Return one sentence for each route. A route that comes several times is searched once."""
        keys = [(route.poses[0], *route.actions) for route in routes]
        distinct = dict(zip(keys, routes, strict=True))
        pairs = [self.table.pair((), self.world, route) for route in distinct.values()]
        best = dict(zip(distinct, self._search_and_rerank(pairs), strict=True))
        return [best[key] for key in keys]

    def _search_and_rerank(self, routes: list[Pair]) -> list[_Sentence]:
        has_beam = self.settings.beam > 1
        word_bonus = _WORD_BONUS if has_beam else 0.0
        found = find_sentences(self.speakers, self.table, routes, self.settings.beam, word_bonus=word_bonus)
        weight = self.settings.pragmatics
        if not (self.listeners and has_beam and weight > 0):
            return [_Sentence(hypotheses[0].symbols, 0.0) for hypotheses in found]

        candidates = []
        for route, hypotheses in zip(routes, found, strict=True):
            candidates += [route.with_words(hypothesis.symbols) for hypothesis in hypotheses]
        all_listener_scores = log_likelihoods(self.listeners, self.table, candidates)
        sentences = []
        first = 0
        for hypotheses in found:
            listener_scores = all_listener_scores[first : first + len(hypotheses)]
            first += len(hypotheses)
            speaker_scores = np.array([hypothesis.score for hypothesis in hypotheses])
            best = np.argmax((1 - weight) * speaker_scores + weight * _LISTENER_SCALE * listener_scores)
            sentences.append(_Sentence(hypotheses[best].symbols, listener_scores[best]))
        return sentences


def _halves(leg: Route) -> list[Route]:
    """Cut a leg after its first turns, or else before its last ones, or else in the middle of its run.

    A leg that has no step, or only one action, cannot be cut, and has no halves.
    """
    n_steps = leg.actions.count(Action.FORWARD)
    if n_steps == 0 or len(leg.actions) == 1:
        return []
    first_step = leg.actions.index(Action.FORWARD)
    if first_step > 0:
        cut = first_step
    elif n_steps < len(leg.actions):
        cut = n_steps
    else:
        cut = n_steps // 2
    return [leg.part(0, cut), leg.part(cut, len(leg.actions))]
