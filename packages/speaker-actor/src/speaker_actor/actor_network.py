"""The actor's network: words are tied to things by a learned lexicon, and read those things' relations."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from speaker_actor.observation import GEOMETRY_SIZE, KINDS, RELATION_SIZE
from speaker_actor.sequence_model import DecoderState, Encoded, EncoderAlignerDecoder
from speaker_actor.settings import Settings
from speaker_actor.world import Action


class ActorNetwork(nn.Module):
    kinds: Tensor

    def __init__(self, n_words: int, things: Sequence[str], settings: Settings) -> None:
        super().__init__()
        hidden = settings.hidden
        self.embedding = nn.Embedding(n_words, hidden)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.lexicon = nn.Embedding(n_words, len(things))
        self.kind_embedding = nn.Linear(len(KINDS), hidden, bias=False)
        kinds = torch.tensor([KINDS.index(thing.partition(":")[0]) for thing in things], dtype=torch.int64)
        self.register_buffer("kinds", functional.one_hot(kinds, len(KINDS)).float(), persistent=False)
        steps = GEOMETRY_SIZE + len(Action)
        self.model = EncoderAlignerDecoder(
            hidden, steps, RELATION_SIZE, len(Action), hidden, settings.dropout
        )

    def read(self, words: Tensor, lengths: Tensor) -> tuple[Encoded, Tensor]:
        """Return the encoding of words ``[W, B]``, and how far each names each thing, ``[W, B, things]``."""
        links = self.lexicon(words).sigmoid()
        inputs = self.model.dropout(self.embedding(words)) + self.kind_embedding(links @ self.kinds)
        return self.model.encode(inputs, lengths), links

    def forward(
        self,
        sentence: tuple[Encoded, Tensor],
        geometry: Tensor,
        relations: Tensor,
        last_actions: Tensor,
        state: DecoderState = (None, None),
    ) -> tuple[Tensor, DecoderState]:
        """Score the actions at ``[T, B]`` poses. STOP stands for the action before the first."""
        encoded, links = sentence
        evidence = torch.einsum("wbk,tbkr->twbr", links, relations)
        steps = torch.cat([geometry, functional.one_hot(last_actions, len(Action))], -1)
        return self.model.decode(encoded, steps, evidence, state)
