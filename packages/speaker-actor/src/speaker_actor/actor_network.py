"""The actor's network: the lexicon ties words to things, and each word reads its thing's relations."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_core.distributions import mask_logits
from speaker_actor.nn.batches import Batch, Observed, Text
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
from speaker_actor.worlds.features import Layout
from speaker_actor.worlds.routes import Action


class ActorState(NamedTuple):
    """A sentence's encoding, its words' vectors and their links ``[W, B, slots]``, and the decoder."""

    encoded: Encoded
    words: Tensor
    links: Tensor
    decoder: LSTMStates


class RouteScores(NamedTuple):
    """Routes' log-likelihoods ``[B]``, the memory that they leave ``[B, 4H]``, and the attention."""

    log_likelihoods: Tensor
    memory: Tensor | None
    attention: Tensor


class _Compass(nn.Module):
    """Learns a direction on the map for each word, such as "north", and tells it relative to the heading."""

    SIZE = 2
    frames: Tensor

    def __init__(self, hidden: int, n_points: int) -> None:
        super().__init__()
        self.direction = nn.Linear(hidden, self.SIZE, bias=False)
        nn.init.normal_(self.direction.weight, std=0.2)
        angles = torch.arange(n_points) * 2 * math.pi / n_points
        # For each heading, these are the directions ahead and to the right, as east and north.
        frames = torch.stack([angles.sin(), angles.cos(), angles.cos(), -angles.sin()], -1)
        self.register_buffer("frames", frames, persistent=False)

    def forward(self, words: Tensor, features: Tensor) -> Tensor:
        """Return ``[T, W, B, 2]``. The heading is the last of the features, one-hot."""
        frames = (features[..., -len(self.frames) :] @ self.frames).unflatten(-1, (2, 2))
        return torch.einsum("wbd,tbrd->twbr", self.direction(words), frames)


class ActorNetwork(GroundedNetwork):
    """Reads a sentence, and scores the actions at each pose.

    With the setting ``memory``, its LSTMs go on from their last outputs for the sentence before.
    """

    def __init__(self, n_words: int, layout: Layout, feature_size: int, settings: ResolvedSettings) -> None:
        super().__init__(n_words, layout, settings)
        self.may_seek = settings.bearings and layout.seeks
        # Beside the actions, it may choose to give up, and to seek.
        self.n_other_choices = settings.bearings + self.may_seek
        self.compass = _Compass(settings.hidden, layout.compass_points) if settings.bearings else None
        self.model = EncoderAlignerDecoder(
            inputs=settings.hidden,
            steps=feature_size + len(Action),
            evidence=layout.relation_size + (layout.signposts + _Compass.SIZE if settings.bearings else 0),
            outputs=len(Action) + self.n_other_choices,
            hidden=settings.hidden,
            dropout=settings.dropout,
        )
        self.encoder_remembers = settings.memory in ("encoder", "both")
        self.decoder_remembers = settings.memory in ("decoder", "both")

    @property
    def has_memory(self) -> bool:
        return self.encoder_remembers or self.decoder_remembers

    def encode(self, text: Text, memory: Tensor | None = None) -> ActorState:
        """Encode sentences, each after the sentence that left ``memory``."""
        encoder_states = ZERO_STATES
        decoder_states = ZERO_STATES
        if memory is not None:
            encoder_memory, decoder_memory = memory.chunk(2, -1)
            if self.encoder_remembers:
                encoder_states = states_from_outputs(encoder_memory)
            if self.decoder_remembers:
                decoder_states = states_from_outputs(decoder_memory)
        inputs, links = self.embed_words(text.words, text.links, text.kinds, self.model.dropout)
        return ActorState(
            self.model.encode(inputs, text.word_counts, encoder_states), inputs, links, decoder_states
        )

    def forward(self, state: ActorState, observed: Observed, last_actions: Tensor) -> Decoded:
        """Return the actions' log-probabilities at ``[T, B]`` poses. STOP comes before the first action."""
        evidence = torch.einsum("wbk,tbkr->twbr", state.links, observed.relations)
        if self.compass is not None:
            evidence = torch.cat([evidence, self.compass(state.words, observed.features)], -1)
        steps = torch.cat([observed.features, functional.one_hot(last_actions, len(Action))], -1)
        query_bias = self.embed_counts(observed.counts)
        decoded = self.model.decode(state.encoded, steps, evidence, state.decoder, query_bias)
        legal = functional.pad(observed.legal, (0, self.n_other_choices), value=True)
        log_probs = mask_logits(decoded.scores, legal).log_softmax(-1)
        return decoded._replace(scores=log_probs)

    def retrace(self, batch: Batch, memory: Tensor | None = None) -> tuple[ActorState, Decoded]:
        """Score every choice at each pose of each pair's route."""
        state = self.encode(batch.text, memory)
        # Every column ends in STOP or in another ending, which the roll brings to the front as STOP.
        last_actions = batch.actions.roll(1, 0).clamp(max=Action.STOP)
        return state, self(state, batch.observed, last_actions)

    def score(self, batch: Batch, memory: Tensor | None = None) -> RouteScores:
        """Score each pair's route, given its sentence."""
        state, decoded = self.retrace(batch, memory)
        taken = decoded.scores.gather(-1, batch.actions[..., None])[..., 0]
        is_padding = torch.arange(len(taken), device=self.device)[:, None] >= batch.step_counts
        log_likelihoods = taken.masked_fill(is_padding, 0).sum(0)
        new_memory = self._last_outputs(batch, state.encoded, decoded) if self.has_memory else None
        return RouteScores(log_likelihoods, new_memory, decoded.attention)

    def _last_outputs(self, batch: Batch, encoded: Encoded, decoded: Decoded) -> Tensor:
        """Return the last outputs of the four LSTMs side by side, ``[B, 4H]``."""
        pairs = torch.arange(len(batch.step_counts), device=self.device)
        _, rightward, leftward = encoded.values.chunk(3, -1)
        of_decoder = [outputs[batch.step_counts - 1, pairs] for outputs in decoded.outputs]
        of_encoder = [rightward[batch.text.word_counts - 1, pairs], leftward[0]]
        return torch.cat(of_encoder + of_decoder, -1)
