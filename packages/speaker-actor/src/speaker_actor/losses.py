"""The supervised losses (thesis, eq. 5.5 and 5.6), and REINFORCE for each side (section 5.7.1).

Each loss is computed on its network's device. A network in evaluation mode gives a supervised loss
without random noise.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rl_core.baselines import leave_one_out
from rl_core.policy_gradient import policy_gradient_loss
from speaker_actor.actor_network import ActorNetwork
from speaker_actor.data.reading import Reader
from speaker_actor.decoding.ensemble import (
    Network,
    find_routes,
    log_likelihoods,
    sample_sentences,
    score_pairs,
)
from speaker_actor.nn.batches import Pair, TrainingPair
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.settings import Reward
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.worlds.routes import arrivals

# This many sequences are drawn for each problem. Each one's baseline is the others' mean reward.
SAMPLES = 4
# One hopeless sentence must not outweigh the rest of its batch.
_LEAST_LOG_LIKELIHOOD = -4.0
# How often training starts a sentence without its memory, as happens when it is given alone.
_MEMORY_DROPOUT = 0.2


def supervised_loss(network: Network, table: PoseTable, examples: Sequence[TrainingPair]) -> Tensor:
    """Return the negative log-likelihood. An actor with a memory reads the previous sentence first."""
    pairs = [example.pair for example in examples]
    if isinstance(network, ActorNetwork) and network.has_memory:
        scores = _score_in_context(network, table, examples)
    else:
        [scores] = score_pairs([network], table, pairs)
    if isinstance(network, ActorNetwork):
        lengths = [len(pair.actions) for pair in pairs]
    else:
        lengths = [len(pair.sentence.words) + 1 for pair in pairs]
    # This is between a mean over sentences and one over symbols, so that batches of any length weigh alike.
    return -scores.mean() / np.mean(lengths) ** 0.5


def _score_in_context(actor: ActorNetwork, table: PoseTable, examples: Sequence[TrainingPair]) -> Tensor:
    device = actor.device
    # A paragraph's first sentence stands in for its own predecessor, and that memory is then erased.
    previous = table.batch([example.previous or example.pair for example in examples], device)
    memory = actor.score(previous).memory
    assert memory is not None
    starts_afresh = torch.tensor([example.previous is None for example in examples], device=device)
    if actor.training:
        starts_afresh |= torch.rand(len(examples), device=device) <= _MEMORY_DROPOUT
    batch = table.batch([example.pair for example in examples], device)
    return actor.score(batch, memory.masked_fill(starts_afresh[:, None], 0)).log_likelihoods


def reinforce_loss(
    network: Network, table: PoseTable, drawn: Sequence[Pair], rewards: NDArray[np.float64]
) -> Tensor:
    """Return REINFORCE's loss, given ``SAMPLES`` draws for a list of problems, one list after another."""
    returns = torch.tensor(rewards, dtype=torch.float32, device=network.device).view(SAMPLES, -1)
    [log_probs] = score_pairs([network], table, drawn)
    return policy_gradient_loss(log_probs.view(SAMPLES, -1), returns - leave_one_out(returns))


def speaker_reward_loss(
    speaker: SpeakerNetwork,
    actors: Sequence[ActorNetwork],
    reader: Reader,
    table: PoseTable,
    routes: Sequence[Pair],
    reward: Reward,
) -> Tensor:
    """Let the speaker describe routes, and pay it by how well the actors follow it."""
    described = sample_sentences([speaker], reader, table, list(routes) * SAMPLES)
    if reward == "likelihood":
        scores = log_likelihoods(actors, table, described).clip(min=_LEAST_LOG_LIKELIHOOD)
        rewards = 1 - scores / _LEAST_LOG_LIKELIHOOD
    else:
        rewards = np.array(arrivals(described, _follow(actors, table, described, sample=False)), float)
    return reinforce_loss(speaker, table, described, rewards)


def actor_reward_loss(actor: ActorNetwork, table: PoseTable, pairs: Sequence[Pair]) -> Tensor:
    """Let the actor follow sentences, and pay it for ending where their routes do."""
    wanted = list(pairs) * SAMPLES
    taken = _follow([actor], table, wanted, sample=True)
    return reinforce_loss(actor, table, taken, np.array(arrivals(wanted, taken), float))


def _follow(
    actors: Sequence[ActorNetwork], table: PoseTable, pairs: Sequence[Pair], sample: bool
) -> list[Pair]:
    """Return each pair's sentence with the route that the actors take from its start."""
    sentences = [pair.sentence for pair in pairs]
    starts = [pair.poses[0] for pair in pairs]
    found = find_routes(actors, table, sentences, starts, sample=sample)
    return [
        table.walk(sentence, start, routes[0].symbols)
        for sentence, start, routes in zip(sentences, starts, found, strict=True)
    ]
