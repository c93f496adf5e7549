"""The word-part encoder in training: sparse updates, and the noise that keeps it from memorising."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from backtrack_parser.arrays import Doubles, Floats, Hashes, Indices, Integers
from backtrack_parser.encoders import WordPartEncoder
from backtrack_parser.encoders.hashing import FORM, N_PARTS, KeyIndex, part_keys
from backtrack_parser.encoders.quantising import eight_bit_precision
from backtrack_parser.encoders.word_parts import add_embeddings
from backtrack_parser.io.vectors import Vectors
from backtrack_parser.kernel import vector_kernel
from backtrack_parser.training.corpus import Corpus

# With 64 numbers each, this many embeddings fill 4.2 MB of a model file.
_MAX_PARTS = 55_000
_MAX_PARTS_WITH_PROSE = 75_000
_LEARNING_RATE = 0.05
# A part that occurs this many times is dropped half of the time.
_RARE_COUNT = 2.0
# The size of the adversarial perturbation, relative to the vectors.
_PERTURBATION_SIZE = 0.15
# This share of the mean gradient's size keeps a word with almost no gradient from being perturbed in full.
_PERTURBATION_DAMPING = 0.3
_INITIAL_SQUARE = 1e-4
# A part that the initial model knows is not rare, and its embedding should move slowly.
_INHERITED_COUNT = 20
_INHERITED_SQUARE = 4.0


class Lookup(NamedTuple):
    """The vectors of some words of the corpus.

    Attributes:
        rows: The embeddings of each word's parts, ``[words, parts]``, with -1 for one that is missing.
        sums: The sum of those, on the CPU. Its gradient is what the embeddings learn from.
        vectors: What the network is given, on its device.
    """

    rows: Integers
    sums: Tensor
    vectors: Tensor


class WordPartEmbeddings(nn.Module):
    """The embeddings of a corpus's word parts, and of those of an initial model or of pretrained vectors.

    A batch touches few of them, so they stay in numpy, where a kernel updates them by Adagrad.

    Attributes:
        table: The embedding of each of the ``keys``, ``[parts, width]``.
        squares: Adagrad's sum of squared gradients, one for each embedding.
        perturbations: For each word of the corpus, the direction that raised the loss an epoch ago. Adding
            it is adversarial training without the second pass.
        pretrained_map: The one dense parameter, which brings pretrained vectors to the embeddings' space.
    """

    def __init__(
        self, corpus: Corpus, width: int, init: WordPartEncoder | None, pretrained: Vectors | None
    ) -> None:
        super().__init__()
        form_keys = part_keys(corpus.forms)
        n_parts = _MAX_PARTS_WITH_PROSE if corpus.n_prose_words else _MAX_PARTS
        frequent_keys, counts = _count_parts(form_keys, corpus.form_rows, n_parts)
        self.keys = _union_in_order(
            init.keys if init else None, frequent_keys, pretrained.keys if pretrained else None
        )
        self._index = KeyIndex(self.keys)
        self._form_rows = corpus.form_rows
        self._part_rows = self._index.find(form_keys)

        self.table = np.zeros((len(self.keys), width), np.float32)
        self.squares = np.full(len(self.keys), _INITIAL_SQUARE, np.float32)
        self.perturbations = np.zeros((corpus.n_words, width), np.float16)
        if init:
            inherited = self._index.find(init.keys)
            self.table[inherited] = init.embeddings
            # Parts are listed from the commonest down, so Zipf's law says how much each has been trained.
            ranks = np.arange(1, len(inherited) + 1)
            self.squares[inherited] = _INHERITED_SQUARE * len(inherited) / ranks
            counts[np.isin(frequent_keys, init.keys)] += _INHERITED_COUNT

        # A rare part is often dropped, as it will often be unknown. This also keeps errors occurring,
        # from which BACK learns. The extra last entry serves the row -1.
        self._drop_probability = np.zeros(len(self.keys) + 1, np.float32)
        self._drop_probability[self._index.find(frequent_keys)] = _RARE_COUNT / (_RARE_COUNT + counts)

        self._pretrained = pretrained
        self.pretrained_map = nn.Parameter(
            torch.zeros(pretrained.values.shape[1] if pretrained else 0, width)
        )
        if pretrained:
            self._pretrained_rows = KeyIndex(pretrained.keys).find(form_keys[:, FORM])

    def look_up(self, words: Indices, random: np.random.Generator | None) -> Lookup:
        """Return the vectors of these words of the corpus. Without ``random``, they have no noise."""
        forms = self._form_rows[words]
        rows = self._part_rows[forms]
        if random:
            is_dropped = random.random(rows.shape, np.float32) < self._drop_probability[rows]
            rows[is_dropped] = -1
        sums = torch.zeros(len(words), self.table.shape[1], requires_grad=True)
        add_embeddings(self.table, rows, sums.detach().numpy())

        vectors = sums
        if random:
            size = _PERTURBATION_SIZE * sums.detach().square().mean().sqrt()
            vectors = sums + size * torch.from_numpy(self.perturbations[words]).float()
        device = self.pretrained_map.device
        vectors = vectors.to(device)
        if self._pretrained:
            pretrained = torch.from_numpy(self._pretrained.take(self._pretrained_rows[forms])).to(device)
            vectors = vectors + pretrained @ self.pretrained_map
        return Lookup(rows, sums, vectors)

    def update(self, words: Indices, rows: Integers, gradients: Floats, rate_factor: float) -> None:
        """Learn from the gradients of a `Lookup`'s sums, at this share of the highest learning rate."""
        directions = torch.from_numpy(gradients)
        sizes = directions.square().mean(1, keepdim=True).sqrt()
        directions = directions / (sizes + _PERTURBATION_DAMPING * sizes.mean() + 1e-12)
        self.perturbations[words] = directions.half().numpy()
        _adagrad(self.table, self.squares, rows, gradients, rate_factor * _LEARNING_RATE)

    def encoder(self) -> WordPartEncoder:
        """Return the encoder as a model file will hold it, with any pretrained vectors folded in."""
        table = self.table.copy()
        if self._pretrained:
            rows = self._index.find(self._pretrained.keys)
            table[rows] += self._pretrained.values @ self.pretrained_map.detach().cpu().numpy()
        return WordPartEncoder(self.keys, eight_bit_precision(table))


def _count_parts(form_keys: Hashes, form_rows: Indices, n_parts: int) -> tuple[Hashes, Doubles]:
    """Return the keys of the most frequent word parts, and how often each occurs."""
    keys, inverse = np.unique(form_keys, return_inverse=True)
    form_counts = np.bincount(form_rows)
    counts = np.bincount(inverse.ravel(), weights=np.repeat(form_counts, N_PARTS)).astype(np.float64)
    by_frequency = np.argsort(-counts, kind="stable")
    # The key 0 stands for an affix that a word is too short to have.
    kept = by_frequency[keys[by_frequency] != 0][:n_parts]
    return keys[kept], counts[kept]


def _union_in_order(*groups: Hashes | None) -> Hashes:
    keys = np.concatenate([group for group in groups if group is not None])
    _, first_places = np.unique(keys, return_index=True)
    return keys[np.sort(first_places)]


@vector_kernel
def _adagrad(embeddings: Floats, squares: Floats, rows: Integers, gradients: Floats, rate: float) -> None:
    """Update the embeddings of each word's parts, with one Adagrad step size a row."""
    for word in range(len(rows)):
        gradient = gradients[word]
        square = np.float32(0)
        for unit in range(len(gradient)):
            square += gradient[unit] * gradient[unit]
        for row in rows[word]:
            if row >= 0:
                squares[row] += square / len(gradient)
                step = np.float32(rate / np.sqrt(squares[row]))
                for unit in range(len(gradient)):
                    embeddings[row, unit] -= step * gradient[unit]
