"""The speaker's network. It points at a landmark, and the lexicon or the map supplies the name."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.nn.batches import Batch
from speaker_actor.nn.grounding import GroundedNetwork
from speaker_actor.sequence_model import ZERO_STATES, Encoded, EncoderAlignerDecoder, LSTMStates
from speaker_actor.settings import ResolvedSettings
from speaker_actor.worlds.features import Layout
from speaker_actor.worlds.routes import Action

# This is subtracted from a name's score as a plain word, which it then is only where no thing explains it.
_PLAIN_NAME_PENALTY = 6.0
# The score of a choice that must never be made.
FORBIDDEN = -1e4
# The probability of the own name of a thing that is nowhere near the route.
_STRAY_PROBABILITY = 2e-5


class SpeakerState(NamedTuple):
    """A route's encoding, and what has been said so far. The batch is the second axis throughout.

    Attributes:
        things: The encoding of each thing's role in the route, ``[slots, B, H]``.
        kinds, lexicon_columns: As in ``Text``, with a first axis of one.
        named: Which things have been named, ``[1, B, slots]``.
    """

    encoded: Encoded
    relations: Tensor
    things: Tensor
    kinds: Tensor
    lexicon_columns: Tensor
    named: Tensor
    decoder: LSTMStates


class SpeakerNetwork(GroundedNetwork):
    """Reads a route, and scores each next symbol.

    Its symbols are the vocabulary's words; ``end``, which also stands before the first word; and then the
    own name of the thing in each slot.

    Attributes:
        links: The lexicon, with a row for ``end`` and a column for things that it lacks, both of zeros.
        names: The numbers of the words that name a thing.
    """

    links: Tensor
    names: Tensor

    def __init__(self, links: Tensor, layout: Layout, feature_size: int, settings: ResolvedSettings) -> None:
        super().__init__(len(links) + 1, layout, settings)
        self.register_buffer("links", functional.pad(links, (0, 1, 0, 1)), persistent=False)
        self.register_buffer("names", links.any(1).nonzero()[:, 0], persistent=False)
        self.end = len(links)
        self.says_own_names = settings.own_names
        hidden = settings.hidden
        n_kinds = len(layout.kinds)
        self.step = nn.Linear(feature_size + len(Action) + n_kinds * layout.relation_size, hidden)
        self.role = nn.Sequential(
            nn.Linear(layout.role_size + n_kinds, hidden), nn.ReLU(), nn.Linear(hidden, hidden)
        )
        # The outputs are a query, and two biases for pointing at things.
        self.model = EncoderAlignerDecoder(
            inputs=hidden,
            steps=hidden,
            evidence=layout.relation_size,
            outputs=hidden + 2,
            hidden=hidden,
            dropout=settings.dropout,
        )
        self.words = nn.Linear(hidden, self.end + 1)

    def encode(self, batch: Batch) -> SpeakerState:
        """Encode the routes of a batch that was made for a speaker."""
        assert batch.roles is not None
        observed = batch.observed
        kinds = batch.text.kinds
        # The encoder sees where things of each kind are, and not which they are.
        by_kind = torch.einsum("tbkr,bkc->tbcr", observed.relations, kinds).clamp(max=1).flatten(2)
        steps = torch.cat([observed.features, functional.one_hot(batch.actions, len(Action)), by_kind], -1)
        inputs = self.model.dropout(self.step(steps)) + self.embed_counts(observed.counts)
        encoded = self.model.encode(inputs, batch.step_counts)

        things = self.role(torch.cat([batch.roles, kinds], -1)).transpose(0, 1)
        columns = batch.text.lexicon_columns[None]
        named = things.new_zeros(columns.shape)
        return SpeakerState(encoded, observed.relations, things, kinds[None], columns, named, ZERO_STATES)

    def words_and_links(self, state: SpeakerState, symbols: Tensor) -> tuple[Tensor, Tensor]:
        """Return ``[1, B]`` symbols as the words and links that ``forward`` takes."""
        words = symbols.masked_fill(symbols > self.end, UNKNOWN)
        slots = torch.arange(state.named.shape[-1], device=self.device)
        is_own_name = symbols[..., None] == self.end + 1 + slots
        return words, self.links[words[..., None], state.lexicon_columns] + is_own_name

    def name_links(self, state: SpeakerState) -> Tensor:
        """Return how far each of ``names`` names the thing in each slot, ``[names, B, slots]``."""
        return self.links[self.names][:, state.lexicon_columns[0]]

    def forward(self, state: SpeakerState, last_words: Tensor, links: Tensor) -> tuple[Tensor, SpeakerState]:
        """Return the log-probabilities ``[T, B, symbols]`` of what follows each word, and the new state."""
        inputs, links = self.embed_words(last_words, links, state.kinds[0], self.model.dropout)
        inputs = inputs + torch.einsum("tbk,kbh->tbh", links, state.things)
        evidence = torch.einsum("tbk,wbkr->twbr", links, state.relations)
        decoded = self.model.decode(state.encoded, inputs, evidence, state.decoder)
        # One bias is for the thing that the last word named, and the other for any thing named before.
        query, same_thing_bias, named_thing_bias = decoded.scores.split([inputs.shape[-1], 1, 1], -1)
        named = (state.named + links.cumsum(0)).clamp(max=1)
        matches = torch.einsum("tbh,kbh->tbk", query, state.things)
        thing_scores = matches + same_thing_bias * links + named_thing_bias * named
        log_probs = self._symbol_log_probs(state, self.words(query), thing_scores)
        return log_probs, state._replace(named=named[-1:], decoder=decoded.states)

    def _symbol_log_probs(self, state: SpeakerState, word_scores: Tensor, thing_scores: Tensor) -> Tensor:
        """Combine two softmaxes: one picks a plain word or a thing, and the other a name for that thing."""
        links = self.name_links(state)
        has_own_name = state.kinds.any(-1) & self.says_own_names
        is_nameless = ~(links.any(0) | has_own_name)
        plain_scores = word_scores - _PLAIN_NAME_PENALTY * self.links.sum(1)
        choices = torch.cat([plain_scores, thing_scores.masked_fill(is_nameless, FORBIDDEN)], -1)
        sizes = [word_scores.shape[-1], thing_scores.shape[-1]]
        plain_log_probs, thing_log_probs = choices.log_softmax(-1).split(sizes, -1)

        # Each thing's probability is shared among its names by their weights. Its own has the unknown word's.
        name_scores = word_scores.index_select(-1, functional.pad(self.names, (0, 1), value=UNKNOWN))
        weights = name_scores.log_softmax(-1).clamp(min=-20).exp()
        name_weights = weights[..., :-1]
        own_weights = weights[..., -1:] * has_own_name
        total_weights = torch.einsum("tbn,nbk->tbk", name_weights, links) + own_weights
        per_unit_weight = thing_log_probs.exp() / total_weights.clamp(min=1e-10)
        by_pointing = name_weights * torch.einsum("tbk,nbk->tbn", per_unit_weight, links)
        name_probs = plain_log_probs.index_select(-1, self.names).exp() + by_pointing
        word_log_probs = plain_log_probs.index_copy(-1, self.names, (name_probs + 1e-20).log())
        return torch.cat([word_log_probs, (own_weights * per_unit_weight + 1e-20).log()], -1)

    def score(self, batch: Batch) -> Tensor:
        """Return each sentence's log-likelihood, given its route, ``[B]``."""
        text = batch.text
        positions = torch.arange(len(text.words) + 1, device=self.device)[:, None]
        words = functional.pad(text.words, (0, 0, 0, 1)).masked_fill(positions >= text.word_counts, self.end)
        links = functional.pad(text.links, (0, 0, 0, 0, 0, 1))
        # Every column ends in ``end``, which the roll brings to the front.
        log_probs, _ = self(self.encode(batch), words.roll(1, 0), links.roll(1, 0))
        as_word = log_probs.gather(-1, words[..., None])[..., 0]
        as_own_name = ((log_probs[..., self.end + 1 :].exp() * links).sum(-1) + _STRAY_PROBABILITY).log()
        said = torch.where(functional.pad(text.is_own_name, (0, 0, 0, 1)), as_own_name, as_word)
        return said.masked_fill(positions > text.word_counts, 0).sum(0)
