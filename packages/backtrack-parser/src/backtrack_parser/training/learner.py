"""One model in training: the compiled decoder plays a batch of sentences, and torch learns from its trace."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from backtrack_parser.decoding import Batch, Trace, decode
from backtrack_parser.decoding.policy import Integers
from backtrack_parser.io.vectors import Vectors
from backtrack_parser.model import ALWAYS, Layout, Model, rounded
from backtrack_parser.network import Network, action_loss, dropout, label_loss, trait_loss
from backtrack_parser.training.corpus import Corpus
from backtrack_parser.training.embeddings import Embeddings
from backtrack_parser.transitions import N_MARKERS
from rl_core import ranks
from rl_core.devices import CPU, call_on, choose_device
from rl_core.optimizer import step_adamw
from rl_core.q_learning import epsilon_greedy
from rl_core.runtime.errors import Diverged
from rl_core.schedules import linear_schedule

_BATCH_WORDS, _DRAWS = 250, 8_191
_HIDDEN_DROPOUT, _EPSILON = 0.2, 1e-8
# Above this many words the decay weakens, so that a weight still fades over the same number of epochs.
# Fine-tuning has none, since it would wear away what the model knew.
_WEIGHT_DECAY, _DECAY_WORDS = 0.4, 60_000
_SHARE_WITHOUT_BACK = 0.1


class Learner:
    """Holds the weights, the optimisers and the random state."""

    def __init__(
        self,
        corpus: Corpus,
        layout: Layout,
        settings: Any,
        init: Model | None,
        vectors: Vectors | None,
        device: str = "cpu",
    ) -> None:
        self.corpus, self.layout, self.settings = corpus, layout, settings
        self.device = choose_device(device)
        self.random = self.noise = np.random.default_rng(settings.seed)
        self.generator = torch.Generator().manual_seed(settings.seed)
        sizes = settings.embedding, settings.hidden, corpus.traits.shape[1]
        self.network = Network(layout, *sizes, self.generator)
        self.embeddings = Embeddings(corpus, settings.embedding, init, vectors)
        if init:
            # New tags and labels are numbered after the old, so each old block begins its new one.
            blocks = self._view().blocks()
            for name, block in init.blocks().items():
                blocks[name][: len(block)] = block
        self.weights = [*self.network.parameters(), self.embeddings.pretrained_map]
        self.decay = 0 if init else _WEIGHT_DECAY * min(1, _DECAY_WORDS / len(corpus.gold))
        self.moments = [
            {
                "exp_avg": torch.zeros_like(weight),
                "exp_avg_sq": torch.zeros_like(weight),
                "step": torch.zeros(()),
            }
            for weight in self.weights
        ]

    def live(self) -> dict[str, Any]:
        """Return all that training changes."""
        dense = {
            f"{number}/{name}": tensor
            for number, weight in enumerate(self.weights)
            for name, tensor in {"weight": weight, **self.moments[number]}.items()
        }
        sparse = {name: getattr(self.embeddings, name) for name in ("weights", "squares", "pushes")}
        return dense | sparse | {"numpy": self.random, "torch": self.generator}

    def _view(self) -> Model:
        """Return a model whose dense weights are the network's own."""
        net = self.network
        dense: Any = (
            w.detach().numpy() for w in (net.markers, net.projection, net.symbols, net.output, net.bias)
        )
        return Model(self.layout, self.embeddings.keys, self.embeddings.export(), *dense)

    def snapshot(self) -> Model:
        return rounded(self._view())

    def run_epoch(self, epoch: int) -> Iterator[float]:
        """Learn from every sentence once, yielding the share of the whole training that is done."""
        settings, done = self.settings, 0
        epsilon = settings.exploration * linear_schedule(epoch / settings.epochs, 1, 0.2, until=0.7)
        draws = self._draw_exploration(epsilon)
        if ranks.count() > 1:
            # All ranks draw the same batches, and each its own noise.
            self.noise = np.random.default_rng([settings.seed, epoch, ranks.number()])
        for bounds, words in self.corpus.batches(_BATCH_WORDS * ranks.count(), self.random):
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
        """Take one step on a batch, of whose sentences this rank plays its part."""
        part = ranks.own_part(len(bounds) - 1)
        words, bounds = (
            words[bounds[part.start] : bounds[part.stop]],
            bounds[part.start : part.stop + 1] - bounds[part.start],
        )
        vectors = dropout(self.embeddings.look_up(words, self.noise), self.settings.dropout, self.noise)
        loss = self._play(bounds, words, vectors, draws, progress) if len(words) else None
        losses = [own for own in ranks.gathered(None if loss is None else loss.item()) if own is not None]
        if not losses:
            return
        if not math.isfinite(sum(losses)):
            raise Diverged("the loss is not finite; lower the learning rate")
        for weight in self.weights:
            weight.grad = None
        if loss is not None:
            loss.backward()
        for weight in filter(torch.numel, self.weights) if ranks.count() > 1 else ():
            weight.grad = ranks.summed(torch.zeros_like(weight) if weight.grad is None else weight.grad)
        pace = min(
            linear_schedule(progress, 0.1, 1, until=0.02),
            linear_schedule(progress, 1, 0.01, after=0.3),
        )
        moved = [
            (w.detach(), w.grad, *own.values())
            for w, own in zip(self.weights, self.moments, strict=True)
            if w.grad is not None
        ]
        step_adamw(
            *map(list, zip(*moved, strict=True)),
            rate=pace * self.settings.learning_rate,
            decay=self.decay,
            beta2=0.98,
            eps=_EPSILON,
        )
        self.embeddings.update(pace)

    def _play(
        self, bounds: Integers, words: NDArray[Any], vectors: Tensor, draws: Integers, progress: float
    ) -> Tensor | None:
        """Analyse a batch and return its loss, or ``None`` if it held no decision."""
        # A second reading learns much less if it only practises on the doubtful decisions.
        network, rules, gold = self.network, self.layout.rules._replace(trust=1.0), self.corpus.gold[words]
        table = network.project(vectors)
        tokens = np.arange(N_MARKERS, N_MARKERS + len(words), dtype=np.int32)
        batch = Batch(bounds, tokens, gold["tag"].copy())
        if progress < _SHARE_WITHOUT_BACK:
            # At first nearly every word is wrong, and going back each time would only slow training down.
            rules = rules._replace(back_bias=-ALWAYS)
        _, trace = decode(batch, rules, network.policy(table), gold, self.settings.back_price, draws)
        decisions = np.flatnonzero(trace.steps["decided"])
        if not len(decisions):
            return None
        trace = Trace._make(array[decisions] for array in trace)

        def loss(vectors: Tensor) -> Tensor:
            own_table = table if self.device == CPU else network.project(vectors)
            hidden = dropout(network(own_table, trace.rows), _HIDDEN_DROPOUT, self.noise)
            total = action_loss(network.q_values(hidden), trace, self.settings)
            if rules.parsing:
                total = total + label_loss(network, hidden, trace, gold)
            traits = torch.as_tensor(self.corpus.traits[self.corpus.analyses[words]])
            return total + trait_loss(network, vectors, traits)

        return call_on(self.device, network, loss, vectors)
