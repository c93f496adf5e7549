"""Words as both networks embed them: a name is known mostly by the kind of thing that it names."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.worlds.grid_view import KINDS

# How often training hides a word. Names are hidden far more, so that little is learned of one map's sofa.
_WORD_DROPOUT, _NAME_DROPOUT = 0.05, 0.5
LONGEST_COUNT = 8


class Grounded(nn.Module):
    """Holds the fixed lexicon, ``links`` ``[words, things]``, and ``kinds`` ``[things, kinds]``."""

    links: Tensor
    kinds: Tensor

    def __init__(self, links: Tensor, kinds: Tensor, settings: Any) -> None:
        super().__init__()
        hidden = settings.hidden
        # The thesis's networks must learn to count steps by themselves.
        self.counter = nn.Embedding(LONGEST_COUNT + 1 if settings.observation == "grounded" else 1, hidden)
        nn.init.normal_(self.counter.weight, std=0.3)
        self.embedding = nn.Embedding(len(links), hidden)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.kind_embedding = nn.Linear(len(KINDS), hidden, bias=False)
        self.register_buffer("links", links, persistent=False)
        self.register_buffer("kinds", kinds, persistent=False)

    def count(self, runs: Tensor) -> Tensor:
        """Return a vector for each number of steps walked since the last turn."""
        return self.counter(runs.clamp(max=self.counter.num_embeddings - 1))

    def embed(self, words: Tensor, dropout: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """Return the words' vectors, and how far each names each thing."""
        links = self.links[words]
        if self.training:
            draws = torch.rand(words.shape)
            words = words.masked_fill(draws < _WORD_DROPOUT + _NAME_DROPOUT * links.sum(-1), UNKNOWN)
            links = links * (draws >= _WORD_DROPOUT)[..., None]
        return dropout(self.embedding(words)) + self.kind_embedding(links @ self.kinds), links
