"""The speaker's network. To name a landmark it points at a thing, and the lexicon supplies the word."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from speaker_actor.nn.batches import Batch
from speaker_actor.nn.grounding import GroundedNetwork
from speaker_actor.sequence_model import ZERO_STATES, Encoded, EncoderAlignerDecoder, LSTMStates
from speaker_actor.settings import ResolvedSettings
from speaker_actor.worlds.features import KINDS, RELATION_SIZE, ROLE_SIZE
from speaker_actor.worlds.routes import Action

# This is subtracted from a name's score as a plain word, which it then is only where no thing explains it.
_PLAIN_NAME_PENALTY = 6.0
# The score of a choice that must never be made.
FORBIDDEN = -1e4


class SpeakerState(NamedTuple):
    """A route's encoding, and what has been said so far. The batch is the second axis throughout.

    Attributes:
        things: The encoding of each thing's role in the route, ``[things, B, H]``.
        named: Which things have been named, ``[1, B, things]``.
    """

    encoded: Encoded
    relations: Tensor
    things: Tensor
    named: Tensor
    decoder: LSTMStates


class SpeakerNetwork(GroundedNetwork):
    """Reads a route, and scores each next symbol.

    Its symbols are the vocabulary's words and ``end``, which also stands before the first word.

    Attributes:
        names: The numbers of the words that name a thing.
    """

    names: Tensor

    def __init__(self, links: Tensor, kinds: Tensor, feature_size: int, settings: ResolvedSettings) -> None:
        links_with_end = functional.pad(links, (0, 0, 0, 1))
        super().__init__(links_with_end, kinds, settings)
        self.register_buffer("names", links.any(1).nonzero()[:, 0], persistent=False)
        self.end = len(links)
        hidden = settings.hidden
        self.step = nn.Linear(feature_size + len(Action) + len(KINDS) * RELATION_SIZE, hidden)
        self.role = nn.Sequential(
            nn.Linear(ROLE_SIZE + len(KINDS), hidden), nn.ReLU(), nn.Linear(hidden, hidden)
        )
        # The outputs are a query, and two biases for pointing at things.
        self.model = EncoderAlignerDecoder(
            inputs=hidden,
            steps=hidden,
            evidence=RELATION_SIZE,
            outputs=hidden + 2,
            hidden=hidden,
            dropout=settings.dropout,
        )
        self.words = nn.Linear(hidden, len(links_with_end))

    def encode(self, batch: Batch) -> SpeakerState:
        """Encode the routes of a batch that was made with roles."""
        assert batch.roles is not None
        observed = batch.observed
        # The encoder sees where things of each kind are, and not which they are.
        by_kind = torch.einsum("tbkr,kc->tbcr", observed.relations, self.kinds).clamp(max=1).flatten(2)
        steps = torch.cat([observed.features, functional.one_hot(batch.actions, len(Action)), by_kind], -1)
        inputs = self.model.dropout(self.step(steps)) + self.embed_run_lengths(observed.run_lengths)
        encoded = self.model.encode(inputs, batch.step_counts)

        n_routes, n_things, _ = batch.roles.shape
        things = self.role(torch.cat([batch.roles, self.kinds.expand(n_routes, -1, -1)], -1))
        named = things.new_zeros(1, n_routes, n_things)
        return SpeakerState(encoded, observed.relations, things.transpose(0, 1), named, ZERO_STATES)

    def forward(self, state: SpeakerState, last_words: Tensor) -> tuple[Tensor, SpeakerState]:
        """Return the log-probabilities ``[T, B, symbols]`` of what follows each word, and the new state."""
        inputs, links = self.embed_words(last_words, self.model.dropout)
        inputs = inputs + torch.einsum("tbk,kbh->tbh", links, state.things)
        evidence = torch.einsum("tbk,wbkr->twbr", links, state.relations)
        decoded = self.model.decode(state.encoded, inputs, evidence, state.decoder)
        # One bias is for the thing that the last word named, and the other for any thing named before.
        query, same_thing_bias, named_thing_bias = decoded.scores.split([inputs.shape[-1], 1, 1], -1)
        named = (state.named + links.cumsum(0)).clamp(max=1)
        matches = torch.einsum("tbh,kbh->tbk", query, state.things)
        thing_scores = matches + same_thing_bias * links + named_thing_bias * named
        log_probs = self._word_log_probs(self.words(query), thing_scores)
        return log_probs, state._replace(named=named[-1:], decoder=decoded.states)

    def _word_log_probs(self, word_scores: Tensor, thing_scores: Tensor) -> Tensor:
        """Combine two softmaxes: one picks a plain word or a thing, and the other a name for that thing."""
        links = self.links[self.names]
        plain_scores = word_scores - _PLAIN_NAME_PENALTY * self.links.sum(1)
        is_nameless = ~links.any(0)
        choices = torch.cat([plain_scores, thing_scores.masked_fill(is_nameless, FORBIDDEN)], -1)
        sizes = [word_scores.shape[-1], thing_scores.shape[-1]]
        plain_log_probs, thing_log_probs = choices.log_softmax(-1).split(sizes, -1)
        if len(self.names) == 0:
            return plain_log_probs

        # Each thing's probability is shared among its names, in proportion to their weights.
        name_weights = word_scores.index_select(-1, self.names).log_softmax(-1).clamp(min=-20).exp()
        per_unit_weight = thing_log_probs.exp() / (name_weights @ links).clamp(min=1e-10)
        by_pointing = name_weights * (per_unit_weight @ links.T)
        name_probs = plain_log_probs.index_select(-1, self.names).exp() + by_pointing
        return plain_log_probs.index_copy(-1, self.names, (name_probs + 1e-20).log())

    def score(self, batch: Batch) -> Tensor:
        """Return each sentence's log-likelihood, given its route, ``[B]``."""
        positions = torch.arange(len(batch.words) + 1, device=self.device)[:, None]
        symbols = functional.pad(batch.words, (0, 0, 0, 1))
        symbols = symbols.masked_fill(positions >= batch.word_counts, self.end)
        # Every column ends in ``end``, which the roll brings to the front.
        log_probs, _ = self(self.encode(batch), symbols.roll(1, 0))
        said = log_probs.gather(-1, symbols[..., None])[..., 0]
        return said.masked_fill(positions > batch.word_counts, 0).sum(0)
