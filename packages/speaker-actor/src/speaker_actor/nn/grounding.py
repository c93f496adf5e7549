"""Words as both networks embed them: a name is known mostly by the kind of thing that it names."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.settings import ResolvedSettings
from speaker_actor.worlds.features import KINDS

# How often training hides a word. Names are hidden far more, so that little is learned of one map's sofa.
_WORD_DROPOUT = 0.05
_NAME_DROPOUT = 0.5
# Longer straight runs are counted as this many steps.
LONGEST_COUNT = 8


class GroundedNetwork(nn.Module):
    """The embeddings that an actor and a speaker both have.

    Attributes:
        links: The fixed lexicon: how far each word names each thing, ``[words, things]``.
        kinds: Each thing's kind, one-hot, ``[things, kinds]``.
    """

    links: Tensor
    kinds: Tensor

    def __init__(self, links: Tensor, kinds: Tensor, settings: ResolvedSettings) -> None:
        super().__init__()
        # The thesis's networks must learn to count steps by themselves.
        n_counts = LONGEST_COUNT + 1 if settings.observation == "grounded" else 1
        self.counter = nn.Embedding(n_counts, settings.hidden)
        nn.init.normal_(self.counter.weight, std=0.3)
        self.embedding = nn.Embedding(len(links), settings.hidden)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.kind_embedding = nn.Linear(len(KINDS), settings.hidden, bias=False)
        self.register_buffer("links", links, persistent=False)
        self.register_buffer("kinds", kinds, persistent=False)

    @property
    def device(self) -> torch.device:
        return self.links.device

    def embed_run_lengths(self, run_lengths: Tensor) -> Tensor:
        """Return a vector for each number of steps walked since the last turn."""
        return self.counter(run_lengths.clamp(max=self.counter.num_embeddings - 1))

    def embed_words(self, words: Tensor, dropout: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """Return the words' vectors, and how far each names each thing."""
        links = self.links[words]
        if self.training:
            draws = torch.rand(words.shape, device=words.device)
            is_hidden = draws < _WORD_DROPOUT + _NAME_DROPOUT * links.sum(-1)
            words = words.masked_fill(is_hidden, UNKNOWN)
            # A hidden name keeps its links, unless any word would have been hidden here.
            links = links.masked_fill((draws < _WORD_DROPOUT)[..., None], 0)
        vectors = dropout(self.embedding(words)) + self.kind_embedding(links @ self.kinds)
        return vectors, links
