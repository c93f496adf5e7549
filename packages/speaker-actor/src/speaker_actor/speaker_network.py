"""The speaker's network. To name a landmark it points at a thing, and the lexicon supplies the word."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from speaker_actor.nn.grounding import Grounded
from speaker_actor.nn.pose_table import Batch
from speaker_actor.sequence_model import DecoderState, Encoded, EncoderAlignerDecoder
from speaker_actor.worlds.grid import Action
from speaker_actor.worlds.grid_view import KINDS, RELATION_SIZE, ROLE_SIZE

# Subtracted from a name's score as a plain word, which it then is only where no thing explains it.
_PLAIN_NAME_PENALTY = 6.0
_FORBIDDEN = -1e4


class Telling(NamedTuple):
    """A route as the speaker holds it, and what it has said so far. The batch is the second axis throughout.

    Attributes:
        things: Each thing's part in the route, ``[things, B, H]``.
        named: Which things have been named, ``[1, B, things]``.
    """

    encoded: Encoded
    relations: Tensor
    things: Tensor
    named: Tensor
    state: DecoderState


class SpeakerNetwork(Grounded):
    """Its symbols are the vocabulary's words and ``end``, which also stands before the first word."""

    def __init__(self, links: Tensor, kinds: Tensor, glance_size: int, settings: Any) -> None:
        super().__init__(functional.pad(links, (0, 0, 0, 1)), kinds, settings)
        hidden, self.end = settings.hidden, len(links)
        self.step = nn.Linear(glance_size + len(Action) + len(KINDS) * RELATION_SIZE, hidden)
        self.role = nn.Sequential(
            nn.Linear(ROLE_SIZE + len(KINDS), hidden), nn.ReLU(), nn.Linear(hidden, hidden)
        )
        self.model = EncoderAlignerDecoder(
            hidden, hidden, RELATION_SIZE, hidden + 2, hidden, settings.dropout
        )
        self.words = nn.Linear(hidden, len(self.links))

    def read(self, batch: Batch) -> Telling:
        assert batch.roles is not None
        # The encoder sees where things of each kind are, and not which they are.
        by_kind = torch.einsum("tbkr,kc->tbcr", batch.relations, self.kinds).clamp(max=1).flatten(2)
        steps = torch.cat([batch.glances, functional.one_hot(batch.actions, len(Action)), by_kind], -1)
        encoded = self.model.encode(
            self.model.dropout(self.step(steps)) + self.count(batch.runs), batch.step_counts
        )
        things = self.role(torch.cat([batch.roles, self.kinds.expand(len(batch.roles), -1, -1)], -1))
        named = things.new_zeros(1, *things.shape[:2])
        return Telling(encoded, batch.relations, things.transpose(0, 1), named, (None, None))

    def forward(self, telling: Telling, last: Tensor) -> tuple[Tensor, Telling]:
        """Return the log-probabilities ``[T, B, symbols]`` of what follows the words ``last``."""
        inputs, links = self.embed(last, self.model.dropout)
        inputs = inputs + torch.einsum("tbk,kbh->tbh", links, telling.things)
        evidence = torch.einsum("tbk,wbkr->twbr", links, telling.relations)
        decoded = self.model.decode(telling.encoded, inputs, evidence, telling.state)
        query, goes_on, repeats = decoded.scores.split([inputs.shape[-1], 1, 1], -1)
        named = (telling.named + links.cumsum(0)).clamp(max=1)
        pointers = torch.einsum("tbh,kbh->tbk", query, telling.things) + goes_on * links + repeats * named
        log_probs = self._choose(self.words(query), pointers)
        return log_probs, telling._replace(named=named[-1:], state=decoded.state)

    def _choose(self, words: Tensor, pointers: Tensor) -> Tensor:
        """One softmax picks a plain word or a thing, and another one of that thing's names."""
        names = self.links.any(1).nonzero()[:, 0]
        links = self.links[names]
        plain = words - _PLAIN_NAME_PENALTY * self.links.sum(1)
        first = torch.cat([plain, pointers.masked_fill(~links.any(0), _FORBIDDEN)], -1).log_softmax(-1)
        plain, things = first.split([words.shape[-1], pointers.shape[-1]], -1)
        if not len(names):
            return plain
        odds = words.index_select(-1, names).log_softmax(-1).clamp(min=-20).exp()
        pointed = odds * ((things.exp() / (odds @ links).clamp(min=1e-10)) @ links.T)
        return plain.index_copy(-1, names, (plain.index_select(-1, names).exp() + pointed + 1e-20).log())

    def score(self, batch: Batch) -> Tensor:
        """Return each sentence's log-likelihood, ``[B]``."""
        places = torch.arange(len(batch.words) + 1)[:, None]
        symbols = functional.pad(batch.words, (0, 0, 0, 1)).masked_fill(places >= batch.word_counts, self.end)
        log_probs, _ = self(self.read(batch), symbols.roll(1, 0))
        return (log_probs.gather(-1, symbols[..., None])[..., 0] * (places <= batch.word_counts)).sum(0)
