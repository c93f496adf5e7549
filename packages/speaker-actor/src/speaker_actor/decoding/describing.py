"""Describing routes: a sentence for each leg, reranked by the actors that listen."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.decoding.ensemble import find_sentences, log_likelihoods
from speaker_actor.nn.pose_table import Atlas
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.grid import Action, Route, World

# A leg is told in two sentences if the listeners are less likely than this to follow it in one.
_SURE_ENOUGH = math.log(0.5)
# The listeners' log-likelihood varies far less between sentences than the speakers' does.
_LISTENER_SCALE = 10.0
# Each word earns this many nats, or the shortest sentence would nearly always be the likeliest.
_WORD_BONUS = 0.25


class _Told(NamedTuple):
    words: list[int]
    understood: float


def describe_routes(
    speakers: Sequence[SpeakerNetwork],
    listeners: Sequence[ActorNetwork],
    atlas: Atlas,
    world: World,
    routes: Sequence[Route],
    settings: Any,
) -> list[list[list[int]]]:
    """Return the sentences for each route."""

    def tell(parts: Sequence[Route]) -> list[list[list[int]]]:
        told = _tell_each(speakers, listeners, atlas, world, parts, settings)
        halves = [
            _halves(part) if one.understood < _SURE_ENOUGH else []
            for part, one in zip(parts, told, strict=True)
        ]
        retold = iter(tell([half for both in halves for half in both]) if any(halves) else ())
        return [
            [*next(retold), *next(retold)] if both else [one.words]
            for one, both in zip(told, halves, strict=True)
        ]

    legs = [route.legs() for route in routes]
    sentences = iter(tell([leg for own in legs for leg in own]))
    return [[words for _ in own for words in next(sentences)] for own in legs]


def _halves(leg: Route) -> list[Route]:
    """Cut a leg after its first turns, else before its last ones, else in the middle of a long run."""
    steps = [step for step, action in enumerate(leg.actions) if action == Action.FORWARD]
    if not steps or len(leg.actions) == 1:
        return []
    cut = steps[0] or (len(steps) if len(steps) < len(leg.actions) else len(steps) // 2)
    return [leg.part(0, cut), leg.part(cut, len(leg.actions))]


def _tell_each(
    speakers: Sequence[SpeakerNetwork],
    listeners: Sequence[ActorNetwork],
    atlas: Atlas,
    world: World,
    routes: Sequence[Route],
    settings: Any,
) -> list[_Told]:
    keys = [(route.poses[0], *route.actions) for route in routes]
    pairs = {key: atlas.pair((), world, route) for key, route in zip(keys, routes, strict=True)}
    found = find_sentences(
        speakers, atlas, list(pairs.values()), settings.beam, word_bonus=_WORD_BONUS * (settings.beam > 1)
    )
    options = [
        pair._replace(words=one.symbols)
        for pair, own in zip(pairs.values(), found, strict=True)
        for one in own
    ]
    listens = bool(listeners and settings.beam > 1 and settings.pragmatics and options)
    understood = log_likelihoods(listeners, atlas, options) if listens else np.zeros(len(options))
    weight, first, told = settings.pragmatics * listens, 0, {}
    for key, own in zip(pairs, found, strict=True):
        heard, first = understood[first : first + len(own)], first + len(own)
        best = np.argmax(
            (1 - weight) * np.array([one.score for one in own]) + weight * _LISTENER_SCALE * heard
        )
        told[key] = _Told(own[best].symbols, heard[best])
    return [told[key] for key in keys]
