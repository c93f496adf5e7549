"""The second reader's own network: an LSTM over the encoder's vectors, and a score for every arc.

It follows Dozat and Manning (2017). Shapes have T words and B sentences, and sentences may be padded.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from backtrack_parser.arrays import Floats, Indices
from backtrack_parser.network import dropout

_WIDTH = 384
_N_LAYERS = 2
_ARC_WIDTH = 256
_LABEL_WIDTH = 128
_FARTHEST = 24
_INPUT_DROPOUT = 0.2
_DROPOUT = 0.3
_WORD_DROPOUT = 0.1
_IMPOSSIBLE = -1e4


class Padded(NamedTuple):
    """Sentences side by side.

    Attributes:
        words: Each word's index among all words, ``[T, B]``. Padding repeats the sentence's last word.
        is_word: False for padding, ``[T, B]``.
    """

    words: Indices
    is_word: np.ndarray


def pad(bounds: Indices, sentences: Indices) -> Padded:
    """Lay out some of the sentences that start at ``bounds``."""
    lengths = bounds[sentences + 1] - bounds[sentences]
    positions = np.arange(lengths.max())[:, None]
    return Padded(bounds[sentences] + np.minimum(positions, lengths - 1), positions < lengths)


def group_by_length(lengths: Floats | Indices, n_words: int) -> list[Indices]:
    """Return groups of sentences of like length, each with about ``n_words`` words."""
    order = np.argsort(lengths, kind="stable")
    groups = np.cumsum(lengths[order]) // n_words
    return np.split(order, np.flatnonzero(np.diff(groups)) + 1)


class Scores(NamedTuple):
    """What the network makes of a batch.

    Attributes:
        tags: Logits, ``[B, T, tags]``.
        arcs: For each word, the logit of being the root and then of each head, ``[B, T, 1 + T]``.
        states: The root's and the words' vectors, from which labels are scored, ``[B, 1 + T, width]``.
    """

    tags: Tensor
    arcs: Tensor
    states: Tensor


class _BidirectionalLayer(nn.Module):
    """An LSTM in each direction, in which padding changes no word. Packed sequences are far slower."""

    def __init__(self) -> None:
        super().__init__()
        self.rightwards = nn.LSTM(_WIDTH, _WIDTH // 2)
        self.leftwards = nn.LSTM(_WIDTH, _WIDTH // 2)

    def forward(self, inputs: Tensor, mirror: Tensor) -> Tensor:
        def mirrored(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirror).view(values.shape)

        rightwards, _ = self.rightwards(inputs)
        leftwards, _ = self.leftwards(mirrored(inputs))
        return torch.cat([rightwards, mirrored(leftwards)], dim=-1)


class SecondNetwork(nn.Module):
    """Scores tags, arcs and labels from vectors of this ``width``."""

    def __init__(self, width: int, n_tags: int, n_labels: int) -> None:
        super().__init__()
        self.entry = nn.Linear(width, _WIDTH)
        self.layers = nn.ModuleList(_BidirectionalLayer() for _ in range(_N_LAYERS))
        self.root = nn.Parameter(torch.zeros(_WIDTH))
        self.as_dependent = nn.Linear(_WIDTH, _ARC_WIDTH)
        self.as_head = nn.Linear(_WIDTH, _ARC_WIDTH)
        self.arc = nn.Linear(_ARC_WIDTH, _ARC_WIDTH)
        self.distance = nn.Linear(_ARC_WIDTH, 2 * _FARTHEST + 1)
        self.label_dependent = nn.Linear(_WIDTH, _LABEL_WIDTH)
        self.label_head = nn.Linear(_WIDTH, _LABEL_WIDTH)
        self.label_hidden = nn.Linear(3 * _LABEL_WIDTH, 2 * _LABEL_WIDTH)
        self.label = nn.Linear(2 * _LABEL_WIDTH, n_labels)
        self.tag = nn.Linear(_WIDTH, n_tags)

    def forward(self, vectors: Tensor, is_word: Tensor, noise: np.random.Generator | None = None) -> Scores:
        """Score the encoder's vectors, ``[T, B, width]``. Without ``noise``, nothing is dropped."""
        kept_words = dropout(vectors.new_ones((*is_word.shape, 1)), _WORD_DROPOUT, noise)
        states = self.entry(dropout(vectors, _INPUT_DROPOUT, noise) * kept_words)
        mirror = _mirror(is_word)
        for layer in self.layers:
            states = states + layer(dropout(states, _DROPOUT, noise), mirror)
        states = functional.layer_norm(states, (_WIDTH,)).transpose(0, 1)
        states = torch.cat([self.root.expand(len(states), 1, -1).to(states), states], dim=1)
        states = dropout(states, _DROPOUT, noise)
        return Scores(self.tag(states[:, 1:]).float(), self._arcs(states, is_word.T, noise), states)

    def _arcs(self, states: Tensor, is_word: Tensor, noise: np.random.Generator | None) -> Tensor:
        dependents = dropout(self.as_dependent(states[:, 1:]).relu(), _DROPOUT, noise)
        heads = dropout(self.as_head(states).relu(), _DROPOUT, noise)
        arcs = (self.arc(dependents) @ heads.transpose(1, 2)).float() / _ARC_WIDTH**0.25

        positions = torch.arange(states.shape[1], device=states.device)
        distances = positions - positions[1:, None]
        buckets = distances.clamp(-_FARTHEST, _FARTHEST) + _FARTHEST
        # No word is its own head, which leaves the distance 0 to stand for the root.
        buckets[:, 0] = _FARTHEST
        arcs = arcs + self.distance(dependents).float().gather(2, buckets.expand_as(arcs))
        can_be_head = functional.pad(is_word, (1, 0), value=True)[:, None] & (distances != 0)
        return arcs.masked_fill(~can_be_head, _IMPOSSIBLE)

    def label_scores(self, states: Tensor, heads: Tensor) -> Tensor:
        """Return the logits of each word's label, ``[B, T, labels]``, given its head, ``[B, T]``."""
        dependents = self.label_dependent(states[:, 1:])
        of_heads = self.label_head(states).gather(1, heads[..., None].expand_as(dependents))
        pairs = torch.cat([dependents, of_heads, dependents * of_heads], dim=-1)
        return self.label(self.label_hidden(pairs).relu()).float()


def _mirror(is_word: Tensor) -> Tensor:
    """Return the order of the flattened ``[T, B]`` that reverses each sentence and leaves its padding."""
    length, n_sentences = is_word.shape
    positions = torch.arange(length, device=is_word.device)[:, None]
    mirrored = torch.where(is_word, is_word.sum(0) - 1 - positions, positions)
    return (mirrored * n_sentences + torch.arange(n_sentences, device=is_word.device)).flatten()
