"""Words as both networks embed them: a name is known mostly by the kind of thing that it names."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from speaker_actor.data.vocabulary import UNKNOWN
from speaker_actor.nn.batches import N_COUNTS
from speaker_actor.settings import ResolvedSettings
from speaker_actor.worlds.features import Layout

# How often training hides a word. Names are hidden far more, so that little is learned of one map's sofa.
_WORD_DROPOUT = 0.05
_NAME_DROPOUT = 0.5
# Without bearings, longer straight runs are counted as this many steps.
LONGEST_COUNT = 8
_MOST_MARKS = 6


class GroundedNetwork(nn.Module):
    """The embeddings that an actor and a speaker both have."""

    def __init__(self, n_words: int, layout: Layout, settings: ResolvedSettings) -> None:
        super().__init__()
        # The thesis's networks must learn to count steps by themselves.
        n_counts = LONGEST_COUNT + 1 if settings.observation == "grounded" else 1
        if settings.bearings:
            n_counts = layout.longest_count + 1
        self.counter = nn.Embedding(n_counts, settings.hidden)
        nn.init.normal_(self.counter.weight, std=0.3)
        self.embedding = nn.Embedding(n_words, settings.hidden)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.kind_embedding = nn.Linear(len(layout.kinds), settings.hidden, bias=False)
        self.mark_counter = None
        if settings.bearings:
            self.mark_counter = nn.Linear((N_COUNTS - 1) * (_MOST_MARKS + 1), settings.hidden, bias=False)
            nn.init.normal_(self.mark_counter.weight, std=0.2)

    @property
    def device(self) -> torch.device:
        return self.embedding.weight.device

    def embed_counts(self, counts: Tensor) -> Tensor:
        """Return a vector for the steps walked, and the marks met, since the last turn."""
        vectors = self.counter(counts[..., 0].clamp(max=self.counter.num_embeddings - 1))
        if self.mark_counter is None:
            return vectors
        marks = functional.one_hot(counts[..., 1:].clamp(max=_MOST_MARKS), _MOST_MARKS + 1)
        return vectors + self.mark_counter(marks.flatten(-2).to(vectors.dtype))

    def embed_words(
        self, words: Tensor, links: Tensor, kinds: Tensor, dropout: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the words' vectors, and their links without those that training hides."""
        if self.training:
            draws = torch.rand(words.shape, device=words.device)
            is_hidden = draws < _WORD_DROPOUT + _NAME_DROPOUT * links.sum(-1)
            words = words.masked_fill(is_hidden, UNKNOWN)
            # A hidden name keeps its links, unless any word would have been hidden here.
            links = links.masked_fill((draws < _WORD_DROPOUT)[..., None], 0)
        vectors = dropout(self.embedding(words)) + self.kind_embedding(
            torch.einsum("wbk,bkc->wbc", links, kinds)
        )
        return vectors, links
