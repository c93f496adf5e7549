"""Several networks of one side as one: their probabilities are averaged at each step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.decoding.search import Found, search
from speaker_actor.nn.pose_table import Atlas, Pair, padded, similar
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.grid import Action

MAX_ACTIONS, MAX_SAID_WORDS = 50, 30
_ROWS = 512


def _average(log_probs: Sequence[Tensor]) -> Tensor:
    return (
        log_probs[0]
        if len(log_probs) == 1
        else torch.stack(list(log_probs)).logsumexp(0) - math.log(len(log_probs))
    )


@torch.no_grad()
def find_routes(
    actors: Sequence[ActorNetwork],
    atlas: Atlas,
    sentences: Sequence[Sequence[int]],
    starts: Sequence[int],
    width: int = 1,
    memories: Tensor | None = None,
    sample: bool = False,
) -> list[list[Found]]:
    """Return each sentence's likeliest actions. ``memories`` is ``[sentences, actors, 4H]``."""

    def step(state: Any, last: Tensor) -> tuple[Tensor, Any]:
        poses, runs, readings = state
        poses, runs = atlas.successors[poses, last[None]], (runs + 1) * (last == Action.FORWARD)
        seen = atlas.glances[poses], atlas.relations[poses], atlas.legal[poses], last[None], runs
        steps = [actor(reading, *seen) for actor, reading in zip(actors, readings, strict=True)]
        readings = tuple(r._replace(state=decoded.state) for r, decoded in zip(readings, steps, strict=True))
        return _average([decoded.scores[0] for decoded in steps]), (poses, runs, readings)

    found: dict[int, list[Found]] = {}
    for batch in similar(np.array([[len(words)] for words in sentences]), _ROWS // min(width, 4)):
        words, counts = map(torch.from_numpy, padded([sentences[index] for index in batch]))
        readings = tuple(
            actor.read(words, counts, None if memories is None else memories[batch, member])
            for member, actor in enumerate(actors)
        )
        poses = torch.tensor([[starts[index] for index in batch]])
        state = poses, torch.zeros_like(poses), readings
        found.update(
            zip(batch, search(step, state, len(batch), Action.STOP, width, MAX_ACTIONS, sample), strict=True)
        )
    return [found[index] for index in range(len(sentences))]


@torch.no_grad()
def find_sentences(
    speakers: Sequence[SpeakerNetwork],
    atlas: Atlas,
    routes: Sequence[Pair],
    width: int = 1,
    sample: bool = False,
    word_bonus: float = 0.0,
) -> list[list[Found]]:
    """Return each route's likeliest sentences. None is empty, or has an unknown or a doubled word."""
    end = speakers[0].end

    def step(tellings: Any, last: Tensor) -> tuple[Tensor, Any]:
        steps = [speaker(telling, last[None]) for speaker, telling in zip(speakers, tellings, strict=True)]
        log_probs = _average([scores[0] for scores, _ in steps])
        if not sample:
            log_probs = log_probs.scatter(1, last[:, None], -1e4)
        log_probs[:, :end] += word_bonus
        log_probs[last == end, end] = log_probs[:, UNKNOWN] = -1e4
        return log_probs, tuple(telling for _, telling in steps)

    found: dict[int, list[Found]] = {}
    for batch in similar(np.array([[len(route.poses)] for route in routes]), _ROWS // min(width, 8)):
        seen = atlas.batch([routes[index] for index in batch], with_roles=True)
        state = tuple(speaker.read(seen) for speaker in speakers)
        found.update(
            zip(batch, search(step, state, len(batch), end, width, MAX_SAID_WORDS, sample), strict=True)
        )
    return [found[index] for index in range(len(routes))]


@torch.no_grad()
def log_likelihoods(
    networks: Sequence[ActorNetwork] | Sequence[SpeakerNetwork], atlas: Atlas, pairs: Sequence[Pair]
) -> NDArray[np.float64]:
    """Return the networks' mean log-likelihood of each pair's route (actors) or sentence (speakers)."""
    totals, speak = np.zeros(len(pairs)), isinstance(networks[0], SpeakerNetwork)
    for batch in similar(np.array([(len(pair.words), len(pair.poses)) for pair in pairs]), _ROWS // 4):
        seen = atlas.batch([pairs[index] for index in batch], with_roles=speak)
        for network in networks:
            scores = network.score(seen)
            totals[batch] += (scores if isinstance(scores, Tensor) else scores.log_likelihoods).numpy()
    return totals / len(networks)
