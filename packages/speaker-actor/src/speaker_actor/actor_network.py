"""The actor's network: the lexicon ties words to things, and each word reads its thing's relations."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rl_core.distributions import mask_logits
from speaker_actor.nn.grounding import Grounded
from speaker_actor.nn.pose_table import Batch
from speaker_actor.sequence_model import Decoded, DecoderState, Encoded, EncoderAlignerDecoder, resumed
from speaker_actor.worlds.grid import Action
from speaker_actor.worlds.grid_view import RELATION_SIZE


class Reading(NamedTuple):
    """A sentence's encoding, how far each word names each thing ``[W, B, things]``, and the decoder."""

    encoded: Encoded
    links: Tensor
    state: DecoderState


class Followed(NamedTuple):
    """Routes' log-likelihoods ``[B]``, the memory that they leave ``[B, 4H]``, and the attention."""

    log_likelihoods: Tensor
    memory: Tensor | None
    attention: Tensor


class ActorNetwork(Grounded):
    def __init__(self, links: Tensor, kinds: Tensor, glance_size: int, settings: Any) -> None:
        super().__init__(links, kinds, settings)
        hidden, steps = settings.hidden, glance_size + len(Action)
        self.model = EncoderAlignerDecoder(
            hidden, steps, RELATION_SIZE, len(Action), hidden, settings.dropout
        )
        self.remembers = [settings.memory in (side, "both") for side in ("encoder", "decoder")]

    def read(self, words: Tensor, counts: Tensor, memory: Tensor | None = None) -> Reading:
        """Encode words ``[W, B]``, after the sentence that left ``memory``."""
        states: list[DecoderState] = [(None, None)] * 2
        if memory is not None:
            halves = zip(memory.chunk(2, -1), self.remembers, strict=True)
            states = [resumed(half) if is_kept else (None, None) for half, is_kept in halves]
        inputs, links = self.embed(words, self.model.dropout)
        return Reading(self.model.encode(inputs, counts, states[0]), links, states[1])

    def forward(
        self, reading: Reading, glances: Tensor, relations: Tensor, legal: Tensor, last: Tensor, runs: Tensor
    ) -> Decoded:
        """Return the actions' log-probabilities at ``[T, B]`` poses. STOP comes before the first."""
        evidence = torch.einsum("wbk,tbkr->twbr", reading.links, relations)
        steps = torch.cat([glances, functional.one_hot(last, len(Action))], -1)
        decoded = self.model.decode(reading.encoded, steps, evidence, reading.state, self.count(runs))
        return decoded._replace(scores=mask_logits(decoded.scores, legal).log_softmax(-1))

    def score(self, batch: Batch, memory: Tensor | None = None) -> Followed:
        reading = self.read(batch.words, batch.word_counts, memory)
        # Every column ends in STOP, which the roll brings to the front.
        decoded = self(
            reading, batch.glances, batch.relations, batch.legal, batch.actions.roll(1, 0), batch.runs
        )
        taken = decoded.scores.gather(-1, batch.actions[..., None])[..., 0]
        totals = (taken * (torch.arange(len(taken))[:, None] < batch.step_counts)).sum(0)
        if not any(self.remembers):
            return Followed(totals, None, decoded.attention)
        columns = torch.arange(len(totals))
        _, rightward, leftward = reading.encoded.values.chunk(3, -1)
        ends = [outputs[batch.step_counts - 1, columns] for outputs in decoded.outputs]
        memory = torch.cat([rightward[batch.word_counts - 1, columns], leftward[0], *ends], -1)
        return Followed(totals, memory, decoded.attention)
