"""One model in training: the compiled decoder plays a batch of sentences, and torch learns from its trace."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from backtrack_parser.corpus import Corpus
from backtrack_parser.decoding import Batch, Trace, decode
from backtrack_parser.kernel import vector_kernel
from backtrack_parser.lexicon import FORM, add_embeddings, find_rows, index_keys
from backtrack_parser.model import ALWAYS, Layout, Model
from backtrack_parser.network import Network, action_loss, dropout, label_loss, trait_loss
from backtrack_parser.policy import Floats, Integers
from backtrack_parser.transitions import N_MARKERS
from backtrack_parser.vectors import Vectors
from rl_core.q_learning import epsilon_greedy
from rl_core.runtime.errors import InputError
from rl_core.schedules import linear_schedule

_BATCH_WORDS, _DRAWS = 250, 8_191
_EMBEDDING_RATE, _HIDDEN_DROPOUT, _WEIGHT_DECAY = 0.05, 0.2, 0.4
_SHARE_WITHOUT_BACK, _RARITY, _ADVERSITY = 0.1, 2.0, 0.15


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


class Learner:
    """Holds the weights, the optimisers and the random state."""

    def __init__(
        self, corpus: Corpus, layout: Layout, settings: Any, init: Model | None, vectors: Vectors | None
    ) -> None:
        self.corpus, self.layout, self.settings, self.vectors = corpus, layout, settings, vectors
        self.random = np.random.default_rng(settings.seed)
        self.generator = torch.Generator().manual_seed(settings.seed)
        self.network = Network(
            layout, settings.embedding, settings.hidden, corpus.traits.shape[1], self.generator
        )
        parts, counts = corpus.count_parts()
        inherited = init.keys if init else parts[:0]
        keys = np.concatenate([inherited, parts, vectors.keys if vectors else parts[:0]])
        self.keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
        self.index = index_keys(self.keys)
        self.rows = find_rows(self.keys, self.index, corpus.keys)
        self.embeddings = np.zeros((len(self.keys), settings.embedding), np.float32)
        self.squares = np.full(len(self.keys), 1e-4, np.float32)
        # A rare part is often left out, as it will often be unknown. This also keeps errors occurring,
        # from which BACK learns. The extra last entry serves row -1.
        self.absence = np.zeros(len(self.keys) + 1, np.float32)
        self.absence[find_rows(self.keys, self.index, parts)] = _RARITY / (_RARITY + counts)
        self.vector_map = torch.zeros(
            vectors.values.shape[1] if vectors else 0, settings.embedding, requires_grad=True
        )
        if vectors:
            self.vector_rows = find_rows(vectors.keys, index_keys(vectors.keys), corpus.keys[:, FORM].copy())
        # Adversarial training (Miyato et al., 2017) without its second pass: each word's vector is pushed
        # the way that raised the loss an epoch ago.
        self.harmful = np.zeros((len(corpus.gold), settings.embedding), np.float16)
        if init:
            self._inherit(init)
        weights = [*self.network.parameters(), self.vector_map]
        self.optimizer = torch.optim.AdamW(weights, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True)

    def _inherit(self, init: Model) -> None:
        """Start from a model's weights; new tags and labels come after its own."""
        self.embeddings[: len(init.keys)] = init.embeddings
        self.squares[: len(init.keys)] = 0.1
        blocks = self._view(self.embeddings).blocks()
        for name, block in init.blocks().items():
            blocks[name][: len(block)] = block

    def _view(self, embeddings: Floats) -> Model:
        net = self.network
        weights: Any = (net.markers, net.projection, net.symbols, net.output, net.bias)
        return Model(self.layout, self.keys, embeddings, *(weight.detach().numpy() for weight in weights))

    def snapshot(self) -> Model:
        """Return a copy of the model, rounded as its file will be, with pretrained vectors folded in."""
        embeddings = self.embeddings.copy()
        if self.vectors:
            rows = find_rows(self.keys, self.index, self.vectors.keys)
            embeddings[rows] += self.vectors.values @ self.vector_map.detach().numpy()
        return deepcopy(self._view(embeddings.astype(np.float16).astype(np.float32)))

    def run_epoch(self, epoch: int) -> Iterator[float]:
        """Learn from every sentence once, yielding the share of the whole training that is done."""
        settings, done = self.settings, 0
        draws = self._draw_exploration(
            settings.exploration * linear_schedule(epoch / settings.epochs, 1, 0.2, 0.7)
        )
        for bounds, words in self.corpus.batches(_BATCH_WORDS, self.random):
            done += len(words)
            progress = (epoch + (done - len(words) / 2) / len(self.corpus.gold)) / settings.epochs
            self._learn(bounds, words, np.roll(draws, self.random.integers(_DRAWS)), progress)
            yield progress

    def _draw_exploration(self, epsilon: float) -> Integers:
        """Make the ε-greedy choices ahead of the decoder: 0 stands for whichever action will be the best.

        The decoder takes any other draw modulo its number of legal actions, which divides their count.
        """
        values = torch.zeros(_DRAWS, 1 + 12 * len(self.layout.inventory.tags))
        values[:, 0] = 1
        return epsilon_greedy(values, epsilon, self.generator).int().numpy()

    def _learn(self, bounds: Integers, words: NDArray[Any], draws: Integers, progress: float) -> None:
        forms = self.corpus.forms[words]
        rows = self.rows[forms]
        rows[self.random.random(rows.shape, np.float32) < self.absence[rows]] = -1
        sums = torch.zeros(len(words), self.settings.embedding, requires_grad=True)
        add_embeddings(self.embeddings, rows, sums.detach().numpy())
        nudges = torch.from_numpy(self.harmful[words]).float()
        vectors = sums + _ADVERSITY * sums.detach().square().mean().sqrt() * nudges
        if self.vectors:
            vectors = vectors + torch.from_numpy(self.vectors.take(self.vector_rows[forms])) @ self.vector_map
        loss = self._play(
            bounds, words, dropout(vectors, self.settings.dropout, self.random), draws, progress
        )
        if loss is None:
            return
        if not loss.isfinite():
            raise InputError("training diverged; lower the learning rate")
        self.optimizer.zero_grad()
        loss.backward()
        pace = min(
            linear_schedule(progress, 0.1, 1, until=0.02),
            linear_schedule(progress, 1, 0.01, after=0.3),
        )
        self.optimizer.param_groups[0]["lr"] = pace * self.settings.learning_rate
        self.optimizer.step()
        assert sums.grad is not None
        sizes = sums.grad.square().mean(1, keepdim=True).sqrt()
        self.harmful[words] = (sums.grad / (sizes + 0.3 * sizes.mean() + 1e-12)).half().numpy()
        _adagrad(self.embeddings, self.squares, rows, sums.grad.numpy(), pace * _EMBEDDING_RATE)

    def _play(
        self, bounds: Integers, words: NDArray[Any], vectors: Tensor, draws: Integers, progress: float
    ) -> Tensor | None:
        """Analyse a batch and return its loss, or ``None`` if it held no decision."""
        # A second reading learns much less if it only practises on the doubtful decisions.
        network, rules, gold = self.network, self.layout.rules._replace(trust=1.0), self.corpus.gold[words]
        table = network.project(vectors)
        batch = Batch(
            bounds, np.arange(N_MARKERS, N_MARKERS + len(words), dtype=np.int32), gold["tag"].copy()
        )
        if progress < _SHARE_WITHOUT_BACK:
            # At first nearly every word is wrong, and going back each time would only slow training down.
            rules = rules._replace(back_bias=-ALWAYS)
        _, trace = decode(batch, rules, network.policy(table), gold, self.settings.back_price, draws)
        decisions = np.flatnonzero(trace.steps["decided"])
        if not len(decisions):
            return None
        trace = Trace._make(array[decisions] for array in trace)
        hidden = dropout(network(table, trace.rows), _HIDDEN_DROPOUT, self.random)
        loss = action_loss(network.q_values(hidden), trace, self.settings)
        if rules.parsing:
            loss = loss + label_loss(network, hidden, trace, gold)
        traits = torch.from_numpy(self.corpus.traits[self.corpus.analyses[words]])
        return loss + trait_loss(network, vectors, traits)
