"""The second reader in training. Its encoder is frozen, so the treebank is encoded only once."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from backtrack_parser.arrays import Flags, Floats, Indices
from backtrack_parser.encoders.quantising import eight_bit_precision
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.rereading.network import SecondNetwork, group_by_length, pad
from backtrack_parser.settings import gentle_rate
from backtrack_parser.training.fine_tuning import NewWeights
from backtrack_parser.training.schedule import rate_factor
from rl_core.nn.optimizer import Optimizer
from rl_core.runtime.checkpoint import State

_BATCH_WORDS = 600
_LEARNING_RATE = 0.002
_WEIGHT_DECAY = 0.1
_LABEL_SMOOTHING = 0.02
_UNKNOWN = -1


class SecondLearner:
    """Holds the network, the optimiser and the random state.

    Args:
        width: That of the encoder's vectors.
        tags: The tags in the order of the network's outputs; ``labels`` likewise.
        base: A reader to fine-tune.
    """

    def __init__(
        self,
        width: int,
        tags: Sequence[str],
        labels: Sequence[str],
        seed: int,
        device: torch.device,
        base: SecondReader | None = None,
    ) -> None:
        self._device = device
        self._is_fine_tuning = base is not None
        self._random = np.random.default_rng(seed)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.network = SecondNetwork(width, len(tags), len(labels))
        self._is_new = self._inherit_weights(base) if base else {}
        self.network.to(device)
        decay = 0 if base else _WEIGHT_DECAY
        self._optimizer = Optimizer(self.network, weight_decay=decay, beta2=0.95, epsilon=1e-8)
        # Half precision is over twice as fast on a processor that has it, and far slower on any other.
        self._in_bfloat16 = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    @torch.no_grad()
    def _inherit_weights(self, base: SecondReader) -> dict[str, Flags]:
        """Take over a reader's weights, and return where the network has weights that it lacks."""
        is_new = {}
        # New tags and labels are numbered after the old, so each old array begins its new one.
        for name, weight in self.network.named_parameters():
            n_old = len(base.weights[name])
            weight[:n_old] = torch.tensor(base.weights[name])
            is_new[name] = np.ones(weight.shape, np.bool_)
            is_new[name][:n_old] = False
        return is_new

    def state(self) -> State:
        """Return all that training changes, for a checkpoint."""
        return {**dict(self.network.named_parameters()), **self._optimizer.tensors(), "numpy": self._random}

    def weights(self) -> dict[str, Floats]:
        """Return a copy of the weights, with the precision that a model file has."""
        arrays = {name: weight.detach().cpu().numpy() for name, weight in self.network.named_parameters()}
        return {
            name: eight_bit_precision(one) if one.ndim == 2 else one.copy() for name, one in arrays.items()
        }

    def run_epoch(
        self, vectors: NDArray[np.float16], gold: Indices, lengths: Indices, epoch: int, epochs: int
    ) -> None:
        """Learn from every sentence once.

        Args:
            vectors: The encoder's, for each word of the sentences, which have these ``lengths``.
            gold: Each word's tag, head and label, ``[3, words]``, with -1 for a blank.
        """
        bounds = np.append(0, np.cumsum(lengths))
        jittered = (lengths * self._random.uniform(0.9, 1.1, len(lengths))).astype(np.float32)
        groups = group_by_length(jittered, _BATCH_WORDS)
        highest_rate = _LEARNING_RATE
        if self._is_fine_tuning:
            highest_rate = gentle_rate(n_steps=epochs * lengths.sum() / _BATCH_WORDS)
        new_weights = NewWeights(self.network, self._is_new, highest_rate)
        for done, index in enumerate(self._random.permutation(len(groups))):
            progress = (epoch + (done + 0.5) / len(groups)) / epochs
            batch = pad(bounds, groups[index])
            with torch.autocast("cpu", torch.bfloat16, enabled=self._in_bfloat16):
                loss = self._loss(vectors[batch.words], gold[:, batch.words.T], batch.is_word)
            with new_weights.hurried():
                self._optimizer.minimise(loss, self.network, highest_rate * rate_factor(progress))

    def _loss(self, vectors: NDArray[np.float16], gold: Indices, word_mask: Flags) -> Tensor:
        inputs = torch.as_tensor(vectors, device=self._device).float()
        is_word = torch.as_tensor(word_mask, device=self._device)
        tags, heads, labels = torch.as_tensor(gold, device=self._device).masked_fill(~is_word.T, _UNKNOWN)
        scores = self.network(inputs, is_word, self._random)
        label_scores = self.network.label_scores(scores.states, heads.clamp(min=0))
        loss = _cross_entropy(scores.arcs, heads, 0)
        loss += _cross_entropy(scores.tags, tags, _LABEL_SMOOTHING)
        loss += _cross_entropy(label_scores, labels.masked_fill(heads < 0, _UNKNOWN), _LABEL_SMOOTHING)
        return loss / _BATCH_WORDS


def _cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    return functional.cross_entropy(
        logits.flatten(0, 1),
        targets.flatten(),
        ignore_index=_UNKNOWN,
        reduction="sum",
        label_smoothing=smoothing,
    )
