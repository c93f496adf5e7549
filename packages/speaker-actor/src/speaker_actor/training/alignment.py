"""Finding where on its route each sentence of a longer text ends, which a corpus may not say."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from speaker_actor.actor_network import ActorNetwork
from speaker_actor.data.reading import Sentence
from speaker_actor.nn.batches import Pair, group_by_length, lengths_of
from speaker_actor.nn.pose_table import PoseTable
from speaker_actor.worlds.routes import Action

# So many ends of each sentence are kept, unless they are this many nats behind the best.
_KEPT_ENDS = 5
_MARGIN = 7.0
# One step that the actor cannot explain must not decide a whole alignment.
_LEAST_LOG_PROB = -7.0
_BATCH_SIZE = 128


class Passage(NamedTuple):
    """Several sentences, and the whole route that they describe."""

    sentences: list[Sentence]
    route: Pair

    def part(self, number: int, first: int, last: int) -> Pair:
        """Return a sentence with the route from step ``first`` to step ``last``."""
        actions = [*self.route.actions[first:last], Action.STOP]
        return Pair(self.sentences[number], self.route.poses[first : last + 1], actions)

    def pairs(self, ends: Sequence[int]) -> list[Pair]:
        return [self.part(number, *steps) for number, steps in enumerate(pairwise([0, *ends]))]

    @property
    def n_steps(self) -> int:
        return len(self.route.poses) - 1

    def even_ends(self) -> list[int]:
        """Return ends that share the route among the sentences by their lengths."""
        totals = list(accumulate(len(sentence.words) for sentence in self.sentences))
        return [round(self.n_steps * total / totals[-1]) for total in totals]


class _Alignment(NamedTuple):
    score: float
    ends: tuple[int, ...]


def align(actor: ActorNetwork, table: PoseTable, passages: Sequence[Passage]) -> list[tuple[int, ...]]:
    """Return the ends under which the actor is likeliest to take each route, by Viterbi with a beam."""
    # For each passage, the best alignment so far to each step.
    beams = [{0: _Alignment(0.0, ())} for _ in passages]
    for number in range(max((len(passage.sentences) for passage in passages), default=0)):
        rows = [row for row, passage in enumerate(passages) if number < len(passage.sentences)]
        rests = [
            passages[row].part(number, first, passages[row].n_steps) for row in rows for first in beams[row]
        ]
        scores = iter(stopping_scores(actor, table, rests))
        for row in rows:
            is_last = number + 1 == len(passages[row].sentences)
            beams[row] = _extended(beams[row], [next(scores) for _ in beams[row]], is_last)
    return [beam[passage.n_steps].ends for beam, passage in zip(beams, passages, strict=True)]


def _extended(
    beam: dict[int, _Alignment], scores: list[NDArray[np.float32]], is_last: bool
) -> dict[int, _Alignment]:
    """Return the beam after a sentence, given its scores from each of the beam's steps to each later one."""
    parents = list(beam.values())
    totals = np.full((len(beam), next(iter(beam)) + len(scores[0])), -np.inf)
    for row, (first, own) in enumerate(zip(beam, scores, strict=True)):
        totals[row, first:] = parents[row].score + own
    best = totals.max(0)
    kept = [end for end in np.argsort(-best)[:_KEPT_ENDS].tolist() if best[end] > best.max() - _MARGIN]
    ends = [len(best) - 1] if is_last else kept
    return {end: _Alignment(best[end], (*parents[totals[:, end].argmax()].ends, end)) for end in ends}


@torch.no_grad()
def stopping_scores(
    actor: ActorNetwork, table: PoseTable, pairs: Sequence[Pair]
) -> list[NDArray[np.float32]]:
    """Return, for each pose of each pair, the log-likelihood of taking its route that far and stopping."""
    found = {}
    for rows in group_by_length(lengths_of(pairs), _BATCH_SIZE):
        batch = table.batch([pairs[row] for row in rows], actor.device)
        _, decoded = actor.retrace(batch)
        log_probs = decoded.scores.clamp(min=_LEAST_LOG_PROB)
        taken = log_probs.gather(-1, batch.actions[..., None])[..., 0]
        scores = (taken.cumsum(0) - taken + log_probs[..., Action.STOP]).T.cpu().numpy()
        found.update({row: own[: len(pairs[row].poses)] for row, own in zip(rows, scores, strict=True)})
    return [found[row] for row in range(len(pairs))]
