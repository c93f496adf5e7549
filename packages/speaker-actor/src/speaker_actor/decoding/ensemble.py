"""Several networks of one side as one: their probabilities are averaged at each step."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speaker_actor.actor_network import ActorNetwork, ActorState
from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.decoding.search import Hypothesis, search
from speaker_actor.nn.batches import Observed, Pair, group_by_length, lengths_of, padded
from speaker_actor.nn.pose_table import PoseTable, PoseTensors
from speaker_actor.speaker_network import FORBIDDEN, SpeakerNetwork, SpeakerState
from speaker_actor.worlds.routes import Action

Network = ActorNetwork | SpeakerNetwork
MAX_ACTIONS = 50
MAX_SAID_WORDS = 30
# About how many sequences a search steps at once, and how many whole pairs are scored at once.
_SEARCH_ROWS = 512
_SCORING_ROWS = 128


class _WalkState(NamedTuple):
    """Where each unfinished route was before its last action, ``[1, rows]``, and each actor's state."""

    poses: Tensor
    run_lengths: Tensor
    actors: tuple[ActorState, ...]


@torch.no_grad()
def find_routes(
    actors: Sequence[ActorNetwork],
    table: PoseTable,
    sentences: Sequence[Sequence[int]],
    starts: Sequence[int],
    width: int = 1,
    memories: Tensor | None = None,
    sample: bool = False,
) -> list[list[Hypothesis]]:
    """Return each sentence's likeliest actions. ``memories`` is ``[sentences, actors, 4H]``."""
    device = actors[0].device
    step = partial(_step_actors, actors, table.tensors(device))
    lengths = np.array([[len(words)] for words in sentences])
    found: dict[int, list[Hypothesis]] = {}
    for rows in group_by_length(lengths, _SEARCH_ROWS // min(width, 4)):
        word_array, count_array = padded([sentences[row] for row in rows])
        words = torch.from_numpy(word_array).to(device)
        word_counts = torch.from_numpy(count_array).to(device)
        states = []
        for member, actor in enumerate(actors):
            memory = None if memories is None else memories[rows, member]
            states.append(actor.encode(words, word_counts, memory))
        poses = torch.tensor([[starts[row] for row in rows]], device=device)
        state = _WalkState(poses, torch.zeros_like(poses), tuple(states))
        hypotheses = search(
            step,
            state,
            len(rows),
            end=Action.STOP,
            width=width,
            longest=MAX_ACTIONS,
            sample=sample,
            device=device,
        )
        found.update(zip(rows, hypotheses, strict=True))
    return [found[row] for row in range(len(sentences))]


def _step_actors(
    actors: Sequence[ActorNetwork], table: PoseTensors, state: _WalkState, last_actions: Tensor
) -> tuple[Tensor, _WalkState]:
    last_actions = last_actions[None]
    poses = table.successors[state.poses, last_actions]
    run_lengths = (state.run_lengths + 1).masked_fill(last_actions != Action.FORWARD, 0)
    observed = Observed(table.legal[poses], table.features[poses], table.relations[poses], run_lengths)
    log_probs = []
    new_states = []
    for actor, actor_state in zip(actors, state.actors, strict=True):
        decoded = actor(actor_state, observed, last_actions)
        log_probs.append(decoded.scores[0])
        new_states.append(actor_state._replace(decoder=decoded.states))
    return _average(log_probs), _WalkState(poses, run_lengths, tuple(new_states))


@torch.no_grad()
def find_sentences(
    speakers: Sequence[SpeakerNetwork],
    table: PoseTable,
    routes: Sequence[Pair],
    width: int = 1,
    sample: bool = False,
    word_bonus: float = 0.0,
) -> list[list[Hypothesis]]:
    """Return each route's likeliest sentences.

    None is empty or has an unknown word. Unless it is sampled, none has a word twice running.
    """
    device = speakers[0].device
    end = speakers[0].end

    def step(states: tuple[SpeakerState, ...], last_words: Tensor) -> tuple[Tensor, tuple[SpeakerState, ...]]:
        results = [speaker(state, last_words[None]) for speaker, state in zip(speakers, states, strict=True)]
        log_probs = _average([scores[0] for scores, _ in results])
        if not sample:
            log_probs = log_probs.scatter(1, last_words[:, None], FORBIDDEN)
        log_probs[:, :end] += word_bonus
        log_probs[:, end].masked_fill_(last_words == end, FORBIDDEN)
        log_probs[:, UNKNOWN] = FORBIDDEN
        return log_probs, tuple(state for _, state in results)

    lengths = np.array([[len(route.poses)] for route in routes])
    found: dict[int, list[Hypothesis]] = {}
    for rows in group_by_length(lengths, _SEARCH_ROWS // min(width, 8)):
        batch = table.batch([routes[row] for row in rows], device, with_roles=True)
        states = tuple(speaker.encode(batch) for speaker in speakers)
        hypotheses = search(
            step,
            states,
            len(rows),
            end=end,
            width=width,
            longest=MAX_SAID_WORDS,
            sample=sample,
            device=device,
        )
        found.update(zip(rows, hypotheses, strict=True))
    return [found[row] for row in range(len(routes))]


def sample_sentences(
    speakers: Sequence[SpeakerNetwork], table: PoseTable, routes: Sequence[Pair]
) -> list[Pair]:
    """Return each route with a sentence that is drawn from the speakers."""
    found = find_sentences(speakers, table, routes, sample=True)
    return [route.with_words(sentences[0].symbols) for route, sentences in zip(routes, found, strict=True)]


def _average(log_probs: list[Tensor]) -> Tensor:
    """Return the logarithm of the mean of probabilities."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))


def score_pairs(networks: Sequence[Network], table: PoseTable, pairs: Sequence[Pair]) -> list[Tensor]:
    """Return each network's log-likelihood of each pair's route (actors) or sentence (speakers)."""
    batch = table.batch(pairs, networks[0].device, with_roles=isinstance(networks[0], SpeakerNetwork))
    return [
        network.score(batch) if isinstance(network, SpeakerNetwork) else network.score(batch).log_likelihoods
        for network in networks
    ]


@torch.no_grad()
def log_likelihoods(
    networks: Sequence[Network], table: PoseTable, pairs: Sequence[Pair]
) -> NDArray[np.float64]:
    """Return the mean over the networks of ``score_pairs``, for any number of pairs."""
    totals = np.zeros(len(pairs))
    for rows in group_by_length(lengths_of(pairs), _SCORING_ROWS):
        for scores in score_pairs(networks, table, [pairs[row] for row in rows]):
            totals[rows] += scores.cpu().numpy()
    return totals / len(networks)
