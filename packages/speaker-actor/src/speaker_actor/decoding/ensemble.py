"""Several networks of one side as one: their probabilities are averaged at each step."""

import math
from collections.abc import Container, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speaker_actor.actor_network import ActorNetwork, ActorState
from speaker_actor.data.reading import Reader, Sentence
from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.decoding.search import Hypothesis, Rivalry, search
from speaker_actor.nn.batches import JUNCTIONS, N_COUNTS, Pair, group_by_length, lengths_of
from speaker_actor.nn.pose_table import PoseTable, Slots
from speaker_actor.speaker_network import FORBIDDEN, SpeakerNetwork, SpeakerState
from speaker_actor.worlds.routes import Action

Network = ActorNetwork | SpeakerNetwork
MAX_ACTIONS = 50
# An actor with bearings can cross a whole map for one sentence.
MAX_ACTIONS_WITH_BEARINGS = 1000
MAX_SAID_WORDS = 30
# In streets, each step after so many junctions without a turn costs this many nats.
_MOST_JUNCTIONS = 6
_FAR_STEP_COST = 0.3
# About how many sequences a search steps at once, and how many whole pairs are scored at once.
_SEARCH_ROWS = 512
_SCORING_ROWS = 128


class Utterance(NamedTuple):
    """A speaker's sentence: words' numbers, and things where it says their own names."""

    symbols: list[int | str]
    score: float


class _WalkState(NamedTuple):
    """Each unfinished route's sentence and where it was before its last action, ``[1, rows]``, on the CPU."""

    sentences: NDArray[np.int64]
    poses: NDArray[np.int64]
    counts: NDArray[np.float64]
    actors: tuple[ActorState, ...]


@torch.inference_mode()
def find_routes(
    actors: Sequence[ActorNetwork],
    table: PoseTable,
    sentences: Sequence[Sentence],
    starts: Sequence[int],
    width: int = 1,
    memories: Tensor | None = None,
    sample: bool = False,
    rivalry: Rivalry | None = None,
) -> list[list[Hypothesis]]:
    """Return each sentence's likeliest actions. ``memories`` is ``[sentences, actors, 4H]``."""
    device = actors[0].device
    lengths = np.array([[len(sentence.words)] for sentence in sentences])
    found: dict[int, list[Hypothesis]] = {}
    for rows in group_by_length(lengths, _SEARCH_ROWS // min(width, 4)):
        group = [sentences[row] for row in rows]
        slots = table.named_slots(group)
        text = table.text(group, slots, device)
        states = []
        for member, actor in enumerate(actors):
            states.append(actor.encode(text, None if memories is None else memories[rows, member]))
        poses = np.array([[starts[row] for row in rows]])
        hypotheses = search(
            partial(_step_actors, actors, table, slots),
            _WalkState(np.arange(len(rows))[None], poses, np.zeros((*poses.shape, N_COUNTS)), tuple(states)),
            len(rows),
            end=Action.STOP,
            width=width,
            longest=MAX_ACTIONS_WITH_BEARINGS if table.settings.bearings else MAX_ACTIONS,
            sample=sample,
            device=device,
            rivalry=None if rivalry is None else rivalry.among(rows),
        )
        found.update(zip(rows, hypotheses, strict=True))
    return [found[row] for row in range(len(sentences))]


def _step_actors(
    actors: Sequence[ActorNetwork], table: PoseTable, slots: Slots, state: _WalkState, last_actions: Tensor
) -> tuple[Tensor, _WalkState]:
    taken = last_actions.cpu().numpy()
    before = state.poses[0].tolist()
    poses = [
        [table.row(pose).successors[action]] for pose, action in zip(before, taken.tolist(), strict=True)
    ]
    increments = [table.increments(pose, after) for pose, [after] in zip(before, poses, strict=True)]
    counts = (state.counts + increments) * (taken[:, None] == Action.FORWARD)
    own_slots = [slots[number] for number in state.sentences[0].tolist()]
    relations = table.relations(poses, own_slots, table.settings.bearings)
    observed = table.observe(poses, counts, relations, last_actions.device)
    log_probs = []
    new_states = []
    for actor, actor_state in zip(actors, state.actors, strict=True):
        # The sentences that are left may name fewer things than the group's did.
        narrowed = actor_state._replace(links=actor_state.links[..., : relations.shape[1]])
        decoded = actor(narrowed, observed, last_actions[None])
        # Giving up and seeking are no steps. Their probability is simply lost to those that are found.
        log_probs.append(decoded.scores[0, :, : len(Action)])
        new_states.append(narrowed._replace(decoder=decoded.states))
    averaged = _average(log_probs)
    if table.layout.is_dense:
        # An actor that has missed its landmark would walk on across the whole city.
        has_gone_far = torch.from_numpy(counts[0, :, JUNCTIONS] > _MOST_JUNCTIONS).to(averaged.device)
        averaged[:, Action.FORWARD] -= _FAR_STEP_COST * has_gone_far
    return averaged, _WalkState(state.sentences, np.array(poses).T, counts, tuple(new_states))


class _SpeechState(NamedTuple):
    """Each speaker's state, the symbols that each row may say, and what they earn."""

    speakers: tuple[SpeakerState, ...]
    is_allowed: Tensor
    word_bonuses: Tensor
    landmark_bonuses: Tensor


@torch.inference_mode()
def find_sentences(
    speakers: Sequence[SpeakerNetwork],
    table: PoseTable,
    routes: Sequence[Pair],
    width: int = 1,
    sample: bool = False,
    word_bonus: float = 0.0,
    landmark_bonus: float = 0.0,
    banned: Sequence[Sequence[int]] = (),
) -> list[list[Utterance]]:
    """Return each route's likeliest sentences.

    None is empty or has an unknown word. Unless it is sampled, none has a word twice running, or names a
    thing that is not beside its route. On a route of two actions or more, each word earns ``word_bonus``
    and the first landmark ``landmark_bonus``. ``banned`` holds the words that each route must do without.
    """
    device = speakers[0].device
    end = speakers[0].end
    lengths = np.array([[len(route.poses)] for route in routes])
    found: dict[int, list[Utterance]] = {}
    for rows in group_by_length(lengths, _SEARCH_ROWS // min(width, 8)):
        group = [routes[row] for row in rows]
        slots = table.nameable_slots(group)
        batch = table.batch(group, device, for_speaker=True)
        states = tuple(speaker.encode(batch) for speaker in speakers)
        # Reinforcement must draw from the speaker as it is, or a stray name would never be punished.
        nameable = slots if sample else [table.beside(route.poses) for route in group]
        is_allowed = _plain_symbols(speakers[0], slots) | _names(speakers[0], states[0], slots, nameable)
        for at, row in enumerate(rows if banned else []):
            is_allowed[0, at, list(banned[row])] = False
        landmarks = [set(things) - table.layout.commonplace for things in slots]
        is_landmark = _names(speakers[0], states[0], slots, landmarks)
        earns = (batch.step_counts > 2)[None, :, None]
        hypotheses = search(
            partial(_step_speakers, speakers, sample),
            _SpeechState(states, is_allowed, word_bonus * earns, landmark_bonus * earns * is_landmark),
            len(rows),
            end=end,
            width=width,
            longest=MAX_SAID_WORDS,
            sample=sample,
            device=device,
        )
        for row, things, own in zip(rows, slots, hypotheses, strict=True):
            found[row] = [
                Utterance([symbol if symbol < end else things[symbol - end - 1] for symbol in symbols], score)
                for symbols, score in own
            ]
    return [found[row] for row in range(len(routes))]


def _plain_symbols(speaker: SpeakerNetwork, slots: Slots) -> Tensor:
    """Return which symbols name nothing, and may be said."""
    is_plain = torch.arange(speaker.end + 1 + max(map(len, slots)), device=speaker.device) <= speaker.end
    is_plain[speaker.names] = False
    is_plain[UNKNOWN] = False
    return is_plain


def _names(
    speaker: SpeakerNetwork, state: SpeakerState, slots: Slots, wanted: Sequence[Container[str]]
) -> Tensor:
    """Return which symbols name one of each route's wanted things, ``[1, routes, symbols]``."""
    is_wanted = np.zeros(state.named.shape[1:], bool)
    for row, things in enumerate(slots):
        is_wanted[row, : len(things)] = [thing in wanted[row] for thing in things]
    of_slots = torch.from_numpy(is_wanted).to(speaker.device)
    of_words = of_slots.new_zeros(len(slots), speaker.end + 1)
    of_words[:, speaker.names] = (speaker.name_links(state) * of_slots).any(-1).T
    return torch.cat([of_words, of_slots & speaker.says_own_names], -1)[None]


def _step_speakers(
    speakers: Sequence[SpeakerNetwork], sample: bool, state: _SpeechState, last: Tensor
) -> tuple[Tensor, _SpeechState]:
    end = speakers[0].end
    words, links = speakers[0].words_and_links(state.speakers[0], last[None])
    results = [speaker(own, words, links) for speaker, own in zip(speakers, state.speakers, strict=True)]
    log_probs = _average([scores[0] for scores, _ in results])
    if not sample:
        log_probs = log_probs.scatter(1, last[:, None], FORBIDDEN)
    has_named_one = state.landmark_bonuses.gather(-1, last[None, :, None]) > 0
    landmark_bonuses = state.landmark_bonuses * ~has_named_one
    ending = log_probs[:, end].masked_fill(last == end, FORBIDDEN)
    log_probs += (state.word_bonuses + landmark_bonuses)[0]
    log_probs[:, end] = ending
    log_probs.masked_fill_(~state.is_allowed[0], FORBIDDEN)
    return log_probs, state._replace(
        speakers=tuple(own for _, own in results), landmark_bonuses=landmark_bonuses
    )


def sample_sentences(
    speakers: Sequence[SpeakerNetwork], reader: Reader, table: PoseTable, routes: Sequence[Pair]
) -> list[Pair]:
    """Return each route with a sentence that is drawn from the speakers."""
    found = find_sentences(speakers, table, routes, sample=True)
    return [
        route.with_sentence(reader.sentence_of(own[0].symbols))
        for route, own in zip(routes, found, strict=True)
    ]


def _average(log_probs: list[Tensor]) -> Tensor:
    """Return the logarithm of the mean of probabilities."""
    if len(log_probs) == 1:
        return log_probs[0]
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))


def score_pairs(networks: Sequence[Network], table: PoseTable, pairs: Sequence[Pair]) -> list[Tensor]:
    """Return each network's log-likelihood of each pair's route (actors) or sentence (speakers)."""
    batch = table.batch(pairs, networks[0].device, for_speaker=isinstance(networks[0], SpeakerNetwork))
    return [
        network.score(batch) if isinstance(network, SpeakerNetwork) else network.score(batch).log_likelihoods
        for network in networks
    ]


@torch.inference_mode()
def log_likelihoods(
    networks: Sequence[Network], table: PoseTable, pairs: Sequence[Pair]
) -> NDArray[np.float64]:
    """Return the mean over the networks of ``score_pairs``, for any number of pairs."""
    totals = np.zeros(len(pairs))
    for rows in group_by_length(lengths_of(pairs), _SCORING_ROWS):
        for scores in score_pairs(networks, table, [pairs[row] for row in rows]):
            totals[rows] += scores.cpu().numpy()
    return totals / len(networks)
