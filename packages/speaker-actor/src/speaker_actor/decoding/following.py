"""Following paragraphs: a beam over where each sentence ends, reranked by the speakers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.decoding.ensemble import find_routes, log_likelihoods
from speaker_actor.decoding.search import MARGIN
from speaker_actor.nn.pose_table import Atlas, Pair
from speaker_actor.speaker_network import SpeakerNetwork

_PARAGRAPHS = 256


class _Trial(NamedTuple):
    """One way to follow a paragraph's first sentences."""

    score: float
    pose: int
    pairs: tuple[Pair, ...]
    memory: Tensor | None


def follow_paragraphs(
    actors: Sequence[ActorNetwork],
    speakers: Sequence[SpeakerNetwork],
    atlas: Atlas,
    paragraphs: Sequence[Sequence[Sequence[int]]],
    starts: Sequence[int],
    settings: Any,
) -> list[tuple[Pair, ...]]:
    """Return the route taken for each sentence of each paragraph.

    A route is scored by how likely the actors are to take it and the speakers to describe it in those words
    (Fried et al., 2018). So a later sentence that makes no sense from one place can undo an earlier choice.
    """
    beams = [[_Trial(0.0, start, (), None)] for start in starts]
    for turn in range(max(map(len, paragraphs), default=0)):
        going = [index for index, sentences in enumerate(paragraphs) if turn < len(sentences)]
        rows = _PARAGRAPHS * (1 if settings.beam > 1 else 32)
        for group in (going[first : first + rows] for first in range(0, len(going), rows)):
            trials = [(index, trial) for index in group for trial in beams[index]]
            extended = _extend(
                actors, speakers, atlas, trials, [paragraphs[i][turn] for i, _ in trials], settings
            )
            for index in group:
                beams[index] = _merged(extended[index])[: settings.beam]
            if settings.memory != "none":
                _remember(
                    actors, atlas, [beams[index] for index in group if turn + 1 < len(paragraphs[index])]
                )
    return [beam[0].pairs for beam in beams]


def _extend(
    actors: Sequence[ActorNetwork],
    speakers: Sequence[SpeakerNetwork],
    atlas: Atlas,
    trials: list[tuple[int, _Trial]],
    sentences: list[Sequence[int]],
    settings: Any,
) -> dict[int, list[_Trial]]:
    found = find_routes(
        actors,
        atlas,
        sentences,
        [trial.pose for _, trial in trials],
        settings.beam,
        _memories([t for _, t in trials]),
    )
    leaders: dict[int, float] = {}
    for (index, trial), routes in zip(trials, found, strict=True):
        leaders[index] = max(leaders.get(index, -np.inf), trial.score + routes[0].score)
    options = [
        (index, trial, atlas.walk(words, trial.pose, route.symbols), route.score)
        for (index, trial), words, routes in zip(trials, sentences, found, strict=True)
        for route in routes
        if trial.score + route.score >= leaders[index] - MARGIN
    ]
    scores = np.array([score for *_, score in options])
    if speakers and settings.beam > 1 and settings.pragmatics:
        told = log_likelihoods(speakers, atlas, [pair for _, _, pair, _ in options])
        scores += settings.pragmatics * (told - scores)
    extended: dict[int, list[_Trial]] = {}
    for (index, trial, pair, _), score in zip(options, scores.tolist(), strict=True):
        longer = _Trial(trial.score + score, pair.poses[-1], (*trial.pairs, pair), trial.memory)
        extended.setdefault(index, []).append(longer)
    return extended


def _merged(trials: list[_Trial]) -> list[_Trial]:
    """Return the best trial for each last pose, best first, without those far behind."""
    best: dict[int, _Trial] = {}
    for trial in sorted(trials, key=lambda trial: -trial.score):
        best.setdefault(trial.pose, trial)
    bar = next(iter(best.values())).score - MARGIN
    return [trial for trial in best.values() if trial.score >= bar]


def _memories(trials: Sequence[_Trial]) -> Tensor | None:
    memories = [trial.memory for trial in trials if trial.memory is not None]
    return torch.stack(memories) if memories else None


@torch.no_grad()
def _remember(actors: Sequence[ActorNetwork], atlas: Atlas, beams: list[list[_Trial]]) -> None:
    """Bring each trial's memory up to the end of its last sentence."""
    if trials := [trial for beam in beams for trial in beam]:
        batch, before = atlas.batch([trial.pairs[-1] for trial in trials]), _memories(trials)
        after: Any = [
            a.score(batch, None if before is None else before[:, n]).memory for n, a in enumerate(actors)
        ]
        memories = iter(torch.stack(after, 1))
        for beam in beams:
            beam[:] = [trial._replace(memory=next(memories)) for trial in beam]
