"""Word vectors in training: sparse updates, and the noise that keeps a model from memorising its treebank."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from backtrack_parser.decoding.policy import Floats, Integers
from backtrack_parser.encoders.hashing import FORM, add_embeddings, find_rows, index_keys
from backtrack_parser.io.vectors import Vectors
from backtrack_parser.kernel import vector_kernel
from backtrack_parser.model import Model
from backtrack_parser.training.corpus import Corpus
from rl_core import ranks

_EMBEDDING_RATE = 0.05
# A part that occurs this many times is left out half of the time.
_RARITY = 2.0
# The size of the adversarial push, relative to the vectors.
_ADVERSITY = 0.15
# A part that the initial model knows is not rare, and its embedding should move slowly.
_INHERITED_COUNT, _INHERITED_SQUARE = 20, 2.0


@vector_kernel
def _adagrad(embeddings: Floats, squares: Floats, rows: Integers, gradients: Floats, rate: float) -> None:
    """Update the embeddings of each word's parts, with one Adagrad step size a row."""
    for word in range(len(rows)):
        gradient, square = gradients[word], np.float32(0)
        for unit in range(len(gradient)):
            square += gradient[unit] * gradient[unit]
        for row in rows[word]:
            if row >= 0:
                squares[row] += square / len(gradient)
                step = np.float32(rate / np.sqrt(squares[row]))
                for unit in range(len(gradient)):
                    embeddings[row, unit] -= step * gradient[unit]


class Embeddings:
    """The embeddings of word parts, and ``pretrained_map``, which brings pretrained vectors among them."""

    def __init__(self, corpus: Corpus, width: int, init: Model | None, pretrained: Vectors | None) -> None:
        self.corpus, self.pretrained = corpus, pretrained
        parts, counts = corpus.count_parts()
        keys = np.concatenate(
            [init.keys if init else parts[:0], parts, pretrained.keys if pretrained else parts[:0]]
        )
        self.keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
        self.index = index_keys(self.keys)
        self.rows = find_rows(self.keys, self.index, corpus.keys)
        self.weights = np.zeros((len(self.keys), width), np.float32)
        self.squares = np.full(len(self.keys), 1e-4, np.float32)
        if init:
            inherited = find_rows(self.keys, self.index, init.keys)
            self.weights[inherited], self.squares[inherited] = init.embeddings, _INHERITED_SQUARE
            counts = counts + _INHERITED_COUNT * np.isin(parts, init.keys)
        # A rare part is often left out, as it will often be unknown. This also keeps errors occurring,
        # from which BACK learns. The extra last entry serves row -1.
        self.absence = np.zeros(len(self.keys) + 1, np.float32)
        self.absence[find_rows(self.keys, self.index, parts)] = _RARITY / (_RARITY + counts)
        # Adversarial training without its second pass: each word's vector is pushed the way that raised
        # the loss an epoch ago.
        self.pushes = np.zeros((len(corpus.gold), width), np.float16)
        inputs = pretrained.values.shape[1] if pretrained else 0
        self.pretrained_map = torch.zeros(inputs, width, requires_grad=True)
        if pretrained:
            forms = corpus.keys[:, FORM].copy()
            self.pretrained_rows = find_rows(pretrained.keys, index_keys(pretrained.keys), forms)

    def look_up(self, words: NDArray[Any], random: np.random.Generator) -> Tensor:
        """Return noisy vectors for these words of the corpus; `update` then learns from their gradient."""
        forms = self.corpus.forms[words]
        rows = self.rows[forms]
        rows[random.random(rows.shape, np.float32) < self.absence[rows]] = -1
        sums = torch.zeros(len(words), self.weights.shape[1], requires_grad=True)
        add_embeddings(self.weights, rows, sums.detach().numpy())
        self._last = words, rows, sums
        pushes = torch.from_numpy(self.pushes[words]).float()
        vectors = sums + _ADVERSITY * sums.detach().square().mean().sqrt() * pushes
        if self.pretrained:
            vectors += (
                torch.from_numpy(self.pretrained.take(self.pretrained_rows[forms])) @ self.pretrained_map
            )
        return vectors

    def update(self, pace: float) -> None:
        words, rows, sums = self._last
        own = words, rows, (torch.zeros_like(sums) if sums.grad is None else sums.grad).numpy()
        words, rows, gradients = map(np.concatenate, zip(*ranks.gathered(own), strict=True))
        sizes = torch.from_numpy(gradients).square().mean(1, keepdim=True).sqrt()
        self.pushes[words] = (
            (torch.from_numpy(gradients) / (sizes + 0.3 * sizes.mean() + 1e-12)).half().numpy()
        )
        _adagrad(self.weights, self.squares, rows, gradients, pace * _EMBEDDING_RATE)

    def export(self) -> Floats:
        """Return the weights with the pretrained vectors folded in."""
        weights = self.weights.copy()
        if self.pretrained:
            rows = find_rows(self.keys, self.index, self.pretrained.keys)
            weights[rows] += self.pretrained.values @ self.pretrained_map.detach().numpy()
        return weights
