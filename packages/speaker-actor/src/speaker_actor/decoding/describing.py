"""Describing routes: a sentence for each leg, reranked by the actors that listen, and checked by them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.answers import Description, Followed
from speaker_actor.data.reading import Reader, Sentence
from speaker_actor.data.vocabulary import join_sentences
from speaker_actor.decoding.ensemble import Utterance, find_sentences, log_likelihoods
from speaker_actor.nn.batches import Pair
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import MOST_NATS, ResolvedSettings
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Pose, Route

# A leg is tried in two sentences if the listeners are less likely than this to follow it in one: at first,
# and when a description has failed its check.
_SPLIT_BELOW = 0.5
_SPLIT_BELOW_WHEN_CAREFUL = 0.95
# A poor passage is told again with no bonus for landmarks, and if it is still poor, with a large one.
_BONUS_SCALES_WHEN_RETOLD = (0.0, 3.0)
# The listeners' log-likelihood varies far less between sentences than the speakers' does.
_LISTENER_SCALE = 10.0
# Each word earns this many nats, or the shortest sentence would nearly always be the likeliest.
_WORD_BONUS = 0.25
# A last sentence earns this many for saying that it is the last.
_CLOSING_BONUS = 3.0
# A description is checked so many legs at a time, so that all parts of a long one are followed in one batch.
_LEGS_IN_A_PASSAGE = 6
# Speakers learn from generated clauses, which may begin with these. A sentence should not.
_JOINING_WORDS = ("and", "then")
_NOT_FOLLOWED = "no description was found that the actor follows to the goal"


class _Part(NamedTuple):
    """A stretch of a route, and whether the route ends with it."""

    route: Route
    is_last: bool


def _parts(routes: list[Route], ends_the_route: bool) -> list[_Part]:
    return [_Part(route, ends_the_route and count == len(routes)) for count, route in enumerate(routes, 1)]


class _Told(NamedTuple):
    """A sentence, its landmarks, and the listeners' log-likelihood of its route: 0 if none listened."""

    text: str
    landmarks: list[str]
    listener_score: float


class _Passage(NamedTuple):
    """The sentences for some legs, and the confidence of following them: 0 if they lead elsewhere."""

    sentences: list[_Told]
    confidence: float


# This stands for a leg whose every candidate named something that is not there.
_UNTOLD = _Told("", [], -math.inf)


@dataclass(frozen=True)
class Describer:
    """Finds texts for routes in one world. ``follow`` follows texts as it would for a user."""

    speakers: Sequence[SpeakerNetwork]
    listeners: Sequence[ActorNetwork]
    follow: Callable[[Sequence[str], Sequence[Pose]], list[Followed]]
    reader: Reader
    table: PoseTable
    world: Navigable
    settings: ResolvedSettings
    split_below: float = _SPLIT_BELOW

    def describe(self, routes: Sequence[Route]) -> list[Description]:
        groups = []
        for route in routes:
            legs = _parts(self.world.legs(route), ends_the_route=True)
            firsts = range(0, len(legs), _LEGS_IN_A_PASSAGE)
            groups.append([legs[first : first + _LEGS_IN_A_PASSAGE] for first in firsts])
        passages = iter(self._best_passages([legs for group in groups for legs in group]))
        return [self._joined(list(islice(passages, len(group)))) for group in groups]

    def _joined(self, passages: list[_Passage]) -> Description:
        sentences = [sentence for passage in passages for sentence in passage.sentences]
        confidence = round(math.prod(passage.confidence for passage in passages), 3)
        is_followed = all(passage.confidence > 0 for passage in passages)
        if not is_followed and self.settings.min_confidence > 0:
            return Description.of("", 0.0, _NOT_FOLLOWED, [])
        return Description.of(
            ". ".join(sentence.text for sentence in sentences if sentence.text),
            confidence if self.listeners else None,
            None if is_followed else _NOT_FOLLOWED,
            list(dict.fromkeys(thing for sentence in sentences for thing in sentence.landmarks)),
        )

    def _best_passages(self, groups: list[list[_Part]]) -> list[_Passage]:
        """Tell each group of legs. Tell a poor one again, more carefully, and keep the better."""
        passages = self._checked_passages(groups)
        if not self.settings.own_names:
            return passages
        careful = replace(self.settings, pragmatics=0.9, beam=max(self.settings.beam, 16))
        for scale in _BONUS_SCALES_WHEN_RETOLD:
            settings = replace(careful, landmark_bonus=min(scale * careful.landmark_bonus, MOST_NATS))
            describer = replace(self, settings=settings, split_below=_SPLIT_BELOW_WHEN_CAREFUL)
            poor = [row for row, passage in enumerate(passages) if not self._is_good(passage)]
            retold = Describer._checked_passages(describer, [groups[row] for row in poor])
            for row, passage in zip(poor, retold, strict=True):
                passages[row] = max(
                    passages[row], passage, key=lambda own: (self._is_good(own), own.confidence)
                )
        return passages

    def _is_good(self, passage: _Passage) -> bool:
        """Say whether it is likely to be followed and, where landmarks abound, whether it names one."""
        layout = self.world.layout
        landmarks = {thing for sentence in passage.sentences for thing in sentence.landmarks}
        wants_one = layout.is_dense and self.settings.landmark_bonus > 0
        return passage.confidence >= _SPLIT_BELOW and not (wants_one and landmarks <= layout.commonplace)

    def _checked_passages(self, groups: list[list[_Part]]) -> list[_Passage]:
        told = self._describe_in_parts(groups)
        rows = [row for row, sentences in enumerate(told) if _UNTOLD not in sentences]
        confidences = dict.fromkeys(rows, 1.0)
        if self.listeners:
            texts = [". ".join(sentence.text for sentence in told[row]) for row in rows]
            answers = self.follow(texts, [groups[row][0].route.poses[0] for row in rows])
            for row, answer in zip(rows, answers, strict=True):
                arrives = self.world.arrives(answer.best_guess.poses[-1], groups[row][-1].route.poses[-1])
                confidences[row] = max(answer.confidence, 1e-3) if arrives else 0.0
        return [_Passage(sentences, confidences.get(row, 0.0)) for row, sentences in enumerate(told)]

    def _describe_in_parts(self, routes: list[list[_Part]]) -> list[list[_Told]]:
        """Describe routes that are cut into parts. A part that the listeners may not follow is cut again."""
        parts = [part for route in routes for part in route]
        if not parts:
            return [[] for _ in routes]
        sentences = self._best_sentences(parts)
        halves = []
        for part, sentence in zip(parts, sentences, strict=True):
            is_doubtful = sentence.listener_score < math.log(self.split_below)
            halves.append(_parts(self.world.halves(part.route), part.is_last) if is_doubtful else [])

        of_parts = []
        for sentence, in_halves in zip(sentences, self._describe_in_parts(halves), strict=True):
            helps = in_halves and sum(half.listener_score for half in in_halves) > sentence.listener_score
            of_parts.append(in_halves if helps else [sentence])
        remaining = iter(of_parts)
        return [[told for part in islice(remaining, len(route)) for told in part] for route in routes]

    def _best_sentences(self, parts: Sequence[_Part]) -> list[_Told]:
        """Return one sentence for each part. A part that comes several times is searched once."""
        keys = [(route.poses[0], *route.actions, is_last) for route, is_last in parts]
        distinct = dict(zip(keys, parts, strict=True))
        pairs = [self.table.pair(Sentence(), self.world, part.route) for part in distinct.values()]
        numbers = self.reader.vocabulary.numbers
        closing = [numbers[word] for word in self.world.layout.closing_words if word in numbers]
        banned = [
            self._misleading_words(pair) + ([] if part.is_last else closing)
            for part, pair in zip(distinct.values(), pairs, strict=True)
        ]
        beam = self.settings.beam
        bonuses = (_WORD_BONUS, self.settings.landmark_bonus) if beam > 1 else (0.0, 0.0)
        found = find_sentences(self.speakers, self.table, pairs, beam, False, *bonuses, banned)
        best = dict(zip(distinct, self._reranked(pairs, found, set(closing)), strict=True))
        return [best[key] for key in keys]

    def _misleading_words(self, route: Pair) -> list[int]:
        """Return the lexicon's words that a listener could take for something which is not on the route."""
        beside = self.table.beside(route.poses)
        return [word for word, things in self._meanings.items() if not things <= beside]

    @cached_property
    def _meanings(self) -> dict[int, set[str]]:
        return self.reader.meanings(self.world)

    def _reranked(self, routes: list[Pair], found: list[list[Utterance]], closing: set[int]) -> list[_Told]:
        """Return, of each route's sentences that name nothing false, the best for speakers and listeners."""
        rows, speaker_scores, candidates, pairs = [], [], [], []
        for row, (route, utterances) in enumerate(zip(routes, found, strict=True)):
            beside = self.table.beside(route.poses)
            for utterance in utterances:
                text = self._text_of(utterance)
                # The listeners get what a user would: the text, read afresh.
                sentence, *more = self.reader.read(text, self.world, self.table.poses[route.poses[0]])
                named = [beside.intersection(things) for things in sentence.landmarks()]
                if all(named) and not more:
                    rows.append(row)
                    speaker_scores.append(
                        utterance.score + _CLOSING_BONUS * bool(closing & {*sentence.words})
                    )
                    candidates.append(_Told(text, [thing for own in named for thing in sorted(own)], 0.0))
                    pairs.append(route.with_sentence(sentence))

        weight = self.settings.pragmatics if self.listeners and self.settings.beam > 1 else 0.0
        heard = log_likelihoods(self.listeners, self.table, pairs) if weight > 0 else np.zeros(len(pairs))
        scores = (1 - weight) * np.array(speaker_scores) + weight * _LISTENER_SCALE * heard
        best = [_UNTOLD] * len(routes)
        # The best of each route comes last.
        for index in np.argsort(-scores, kind="stable")[::-1]:
            best[rows[index]] = candidates[index]._replace(listener_score=heard[index])
        return best

    def _text_of(self, utterance: Utterance) -> str:
        words = self.reader.vocabulary.words
        spelt = [
            self.world.names_of(symbol)[0] if isinstance(symbol, str) else words[symbol - 1]
            for symbol in utterance.symbols
        ]
        while self.settings.bearings and len(spelt) > 1 and spelt[0] in _JOINING_WORDS:
            del spelt[0]
        return join_sentences([spelt])
