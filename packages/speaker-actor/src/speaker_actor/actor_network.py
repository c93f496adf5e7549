"""The actor's network: the lexicon ties words to things, and each word reads its thing's relations."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rl_core.distributions import mask_logits
from speaker_actor.nn.batches import Batch, Observed
from speaker_actor.nn.grounding import GroundedNetwork
from speaker_actor.sequence_model import (
    ZERO_STATES,
    Decoded,
    Encoded,
    EncoderAlignerDecoder,
    LSTMStates,
    states_from_outputs,
)
from speaker_actor.settings import ResolvedSettings
from speaker_actor.worlds.features import RELATION_SIZE
from speaker_actor.worlds.routes import Action


class ActorState(NamedTuple):
    """A sentence's encoding, how far each word names each thing ``[W, B, things]``, and the decoder."""

    encoded: Encoded
    links: Tensor
    decoder: LSTMStates


class RouteScores(NamedTuple):
    """Routes' log-likelihoods ``[B]``, the memory that they leave ``[B, 4H]``, and the attention."""

    log_likelihoods: Tensor
    memory: Tensor | None
    attention: Tensor


class ActorNetwork(GroundedNetwork):
    """Reads a sentence, and scores the actions at each pose.

    With the setting ``memory``, its LSTMs go on from their last outputs for the sentence before.
    """

    def __init__(self, links: Tensor, kinds: Tensor, feature_size: int, settings: ResolvedSettings) -> None:
        super().__init__(links, kinds, settings)
        self.model = EncoderAlignerDecoder(
            inputs=settings.hidden,
            steps=feature_size + len(Action),
            evidence=RELATION_SIZE,
            outputs=len(Action),
            hidden=settings.hidden,
            dropout=settings.dropout,
        )
        self.encoder_remembers = settings.memory in ("encoder", "both")
        self.decoder_remembers = settings.memory in ("decoder", "both")

    @property
    def has_memory(self) -> bool:
        return self.encoder_remembers or self.decoder_remembers

    def encode(self, words: Tensor, word_counts: Tensor, memory: Tensor | None = None) -> ActorState:
        """Encode words ``[W, B]``, after the sentence that left ``memory``."""
        encoder_states = ZERO_STATES
        decoder_states = ZERO_STATES
        if memory is not None:
            encoder_memory, decoder_memory = memory.chunk(2, -1)
            if self.encoder_remembers:
                encoder_states = states_from_outputs(encoder_memory)
            if self.decoder_remembers:
                decoder_states = states_from_outputs(decoder_memory)
        inputs, links = self.embed_words(words, self.model.dropout)
        return ActorState(self.model.encode(inputs, word_counts, encoder_states), links, decoder_states)

    def forward(self, state: ActorState, observed: Observed, last_actions: Tensor) -> Decoded:
        """Return the actions' log-probabilities at ``[T, B]`` poses. STOP comes before the first action."""
        evidence = torch.einsum("wbk,tbkr->twbr", state.links, observed.relations)
        steps = torch.cat([observed.features, functional.one_hot(last_actions, len(Action))], -1)
        query_bias = self.embed_run_lengths(observed.run_lengths)
        decoded = self.model.decode(state.encoded, steps, evidence, state.decoder, query_bias)
        log_probs = mask_logits(decoded.scores, observed.legal).log_softmax(-1)
        return decoded._replace(scores=log_probs)

    def score(self, batch: Batch, memory: Tensor | None = None) -> RouteScores:
        """Score each pair's route, given its sentence."""
        state = self.encode(batch.words, batch.word_counts, memory)
        # Every column ends in STOP, which the roll brings to the front.
        decoded = self(state, batch.observed, batch.actions.roll(1, 0))
        taken = decoded.scores.gather(-1, batch.actions[..., None])[..., 0]
        is_padding = torch.arange(len(taken), device=self.device)[:, None] >= batch.step_counts
        log_likelihoods = taken.masked_fill(is_padding, 0).sum(0)
        new_memory = self._last_outputs(batch, state.encoded, decoded) if self.has_memory else None
        return RouteScores(log_likelihoods, new_memory, decoded.attention)

    def _last_outputs(self, batch: Batch, encoded: Encoded, decoded: Decoded) -> Tensor:
        """Return the last outputs of the four LSTMs side by side, ``[B, 4H]``."""
        pairs = torch.arange(len(batch.word_counts), device=self.device)
        _, rightward, leftward = encoded.values.chunk(3, -1)
        of_decoder = [outputs[batch.step_counts - 1, pairs] for outputs in decoded.outputs]
        of_encoder = [rightward[batch.word_counts - 1, pairs], leftward[0]]
        return torch.cat(of_encoder + of_decoder, -1)
