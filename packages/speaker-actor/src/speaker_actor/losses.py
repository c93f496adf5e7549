"""The supervised losses (thesis, eq. 5.5 and 5.6), and REINFORCE for each side (section 5.7.1)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rl_core.baselines import leave_one_out
from rl_core.policy_gradient import policy_gradient_loss
from speaker_actor.actor_network import ActorNetwork
from speaker_actor.decoding.ensemble import find_routes, find_sentences, log_likelihoods
from speaker_actor.nn.pose_table import Atlas, Pair
from speaker_actor.speaker_network import SpeakerNetwork
from speaker_actor.training.dataset import Lesson

Network = ActorNetwork | SpeakerNetwork
# Sequences drawn for each problem. Each one's baseline is the others' mean reward.
SAMPLES = 4
# One hopeless sentence must not outweigh the rest of its batch.
_LEAST_LOG_LIKELIHOOD = -4.0


def _score(network: Network, atlas: Atlas, pairs: Sequence[Pair], device: torch.device) -> Tensor:
    if isinstance(network, SpeakerNetwork):
        return network.score(atlas.batch(pairs, with_roles=True))
    return network.score(atlas.batch(pairs)).log_likelihoods


def supervised_loss(
    network: Network, atlas: Atlas, lessons: Sequence[Lesson], device: torch.device
) -> Tensor:
    """Return the negative log-likelihood. An actor with a memory reads the previous sentence first."""
    pairs = [lesson.pair for lesson in lessons]
    if isinstance(network, ActorNetwork) and any(network.remembers):
        scores = _score_in_context(network, atlas, lessons, device)
    else:
        scores = _score(network, atlas, pairs, device)
    lengths = [
        len(pair.poses) if isinstance(network, ActorNetwork) else len(pair.words) + 1 for pair in pairs
    ]
    # Between a mean over sentences and one over symbols, so that batches of any length weigh alike.
    return -scores.mean() / np.mean(lengths) ** 0.5


def _score_in_context(
    actor: ActorNetwork, atlas: Atlas, lessons: Sequence[Lesson], device: torch.device
) -> Tensor:
    before = actor.score(atlas.batch([one.previous or one.pair for one in lessons]))
    assert before.memory is not None
    # Now and then a sentence starts afresh, as it does when it is given alone.
    goes_on = torch.tensor([one.previous is not None for one in lessons]) & (torch.rand(len(lessons)) > 0.2)
    batch = atlas.batch([one.pair for one in lessons])
    return actor.score(batch, before.memory * goes_on[:, None]).log_likelihoods


def _reinforce(
    network: Network, atlas: Atlas, drawn: Sequence[Pair], rewards: Tensor, device: torch.device
) -> Tensor:
    rewards = rewards.float().view(SAMPLES, -1)
    return policy_gradient_loss(
        _score(network, atlas, drawn, device).view(SAMPLES, -1), rewards - leave_one_out(rewards)
    )


def speaker_reward_loss(
    speaker: SpeakerNetwork,
    actors: Sequence[ActorNetwork],
    atlas: Atlas,
    routes: Sequence[Pair],
    reward: str,
    device: torch.device,
) -> Tensor:
    """The speaker describes routes, and is paid by how well the actors follow it."""
    routes = list(routes) * SAMPLES
    said = find_sentences([speaker], atlas, routes, sample=True)
    pairs = [route._replace(words=own[0].symbols) for route, own in zip(routes, said, strict=True)]
    if reward == "likelihood":
        rewards = (
            1 + log_likelihoods(actors, atlas, pairs).clip(min=_LEAST_LOG_LIKELIHOOD) / -_LEAST_LOG_LIKELIHOOD
        )
        return _reinforce(speaker, atlas, pairs, torch.from_numpy(rewards), device)
    return _reinforce(
        speaker, atlas, pairs, _arrivals(pairs, _followed(actors, atlas, pairs, sample=False)), device
    )


def actor_reward_loss(
    actor: ActorNetwork, atlas: Atlas, pairs: Sequence[Pair], device: torch.device
) -> Tensor:
    """The actor follows sentences, and is paid for ending where their routes do."""
    pairs = list(pairs) * SAMPLES
    taken = _followed([actor], atlas, pairs, sample=True)
    return _reinforce(actor, atlas, taken, _arrivals(pairs, taken), device)


def _followed(
    actors: Sequence[ActorNetwork], atlas: Atlas, pairs: Sequence[Pair], sample: bool
) -> list[Pair]:
    found = find_routes(actors, atlas, [p.words for p in pairs], [p.poses[0] for p in pairs], sample=sample)
    return [atlas.walk(p.words, p.poses[0], own[0].symbols) for p, own in zip(pairs, found, strict=True)]


def _arrivals(wanted: Sequence[Pair], taken: Sequence[Pair]) -> Tensor:
    return torch.tensor([a.poses[-1] == b.poses[-1] for a, b in zip(wanted, taken, strict=True)])
