"""Training RECOC's encoder and decoder together (thesis, sections 3.3.3 and 3.3.4)."""

import math
from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from rdt_recoc.codes.index import pack
from rdt_recoc.codes.model import Coder, encode, store_codes
from rdt_recoc.codes.networks import Encoder, LinearDecoder, TableDecoder, pair_regulariser, softmax_losses
from rdt_recoc.compiled import Array
from rdt_recoc.data.dataset import Dataset, chunks_of
from rdt_recoc.data.preprocessing import Frame, neighbour_noise
from rdt_recoc.settings import CodeSettings
from rl_core import ranks
from rl_core.baselines import leave_one_out, moving_average
from rl_core.checkpoint import Checkpoint
from rl_core.devices import call_on, choose_device
from rl_core.distributions import sample_bernoulli, score_bernoulli, straight_through
from rl_core.optimizer import Optimizer
from rl_core.policy_gradient import policy_gradient_loss, sum_heads
from rl_core.schedules import linear_schedule, warm_then_anneal

_SAMPLES = 4
_LEAST_STEPS = 300
_WARM_UP = 0.05
_HELD_OUT_SHARE = 0.1
# How far the regulariser's weight may move from its first value, either way.
_REGULARISER_RANGE = 16.0
# A linear decoder is the cheaper one unless the classes are many, or the codes short enough to hash well.
_MOST_LINEAR_CLASSES, _SHORT_CODE = 4096, 32
_HIDDEN = 384
_LEARNING_RATE, _WEIGHT_DECAY = 0.025, 0.05
_NEIGHBOURS = 5
# Normalised logits have a deviation of 1; this gain makes most bits sure.
_GAIN = 3.0


def adapted_weight(weight: float, first: float, score: float, last_score: float) -> float:
    """Double the regulariser's weight when held-out rows do better, and halve it when they do worse."""
    weight *= 2.0 ** np.sign(score - last_score)
    return min(max(weight, first / _REGULARISER_RANGE), first * _REGULARISER_RANGE)


class CodeTrainer:
    """Build and run this under ``rl_core.networks.seeded``: weights and noise come from torch's stream."""

    def __init__(
        self,
        data: Dataset,
        n_classes: int,
        settings: CodeSettings,
        generator: np.random.Generator,
        device: str = "cpu",
    ) -> None:
        self.device = choose_device(device)
        if settings.decoder == "table":
            ranks.refuse("the table decoder")
        self.data, self.n_classes, self.settings, self.generator = data, n_classes, settings, generator
        self.is_paper, self.is_sparse = settings.preset == "paper", sparse.issparse(data.X)
        self.frame = Frame.fit(data, data.targets, whiten=not self.is_paper)
        self.X, self.labels = self.frame.apply(data.X), torch.from_numpy(data.targets.astype(np.int64))
        usual_noise = 0.1 if self.is_sparse else 0.55 * neighbour_noise(self.X, data.targets)
        self.noise = usual_noise * (not self.is_paper) if settings.noise is None else settings.noise
        hidden = (
            _HIDDEN * (not self.is_paper and not self.is_sparse)
            if settings.hidden is None
            else settings.hidden
        )
        spread = 0.3 * (0.1 if self.is_sparse else self.X.shape[1] ** -0.5)
        self.encoder = Encoder(self.X.shape[1], hidden, settings.n_bits, spread)
        self.decoder = (TableDecoder if settings.decoder == "table" else LinearDecoder)(
            settings.n_bits, n_classes
        )
        self.baseline = settings.baseline or ("moving_average" if self.is_paper else "leave_one_out")
        self.average_reward: float | None = None
        self.weight = settings.regulariser
        # Rows are in the order of their hashes, so the first ones are a random sample.
        self.n_held_out = min(int(_HELD_OUT_SHARE * len(data)), 10_000) if self.weight else 0

    def train(self, report: Callable[[float, float], None], keeper: Checkpoint | None = None) -> None:
        """Train, calling ``report(share done, loss)`` after each epoch."""
        n_rows, modules = len(self.data) - self.n_held_out, nn.ModuleList([self.encoder, self.decoder])
        batches = math.ceil(n_rows / min(2048 if n_rows > 250_000 else 512, max(32, n_rows // 32)))
        epochs = self.settings.epochs or max(min(60, math.ceil(6000 / n_rows**0.5)), _LEAST_STEPS // batches)
        optimizer, keeper = (
            Optimizer(modules, max_norm=math.inf, weight_decay=_WEIGHT_DECAY),
            keeper or Checkpoint(None, "", {}),
        )
        table = self.decoder.table._asdict() if isinstance(self.decoder, TableDecoder) else {}
        streams = {"numpy": self.generator, "torch": torch.default_generator}
        self.weight, self.average_reward, last_score = keeper.notes.get("adapted", (self.weight, None, 0.0))
        for epoch in keeper.count(
            epochs, {**modules.state_dict(), **optimizer.tensors(), **table, **streams}
        ):
            order = self.data.draw_epoch(self.generator)
            for step, rows in enumerate(np.array_split(order[order >= self.n_held_out], batches)):
                done = (epoch + (step + 0.5) / batches) / epochs
                rate = warm_then_anneal(done, _WARM_UP)
                # Batch normalisation needs two rows, and each rank one.
                loss = self._loss(
                    rows if len(rows) > ranks.count() else np.resize(order, ranks.count() + 1), done
                )
                optimizer.minimise(loss, modules, rate * _LEARNING_RATE * self.settings.learning_rate)
            if isinstance(self.decoder, TableDecoder):
                self.decoder.forget()
            if self.n_held_out:
                score = self._held_out_accuracy()
                self.weight, last_score = (
                    adapted_weight(self.weight, self.settings.regulariser, score, last_score),
                    score,
                )
            keeper.notes["adapted"] = self.weight, self.average_reward, last_score
            report((epoch + 1) / epochs, loss.item())

    def _noisy(self, rows: Array) -> Array:
        batch = self.X[rows]
        if self.is_sparse:
            batch.data *= self.generator.random(batch.nnz) >= self.noise
            return batch
        return torch.from_numpy(batch).add_(torch.randn(batch.shape), alpha=self.noise)

    def _loss(self, rows: Array, done: float) -> Tensor:
        """Return this rank's share of a batch's loss.

        All ranks draw the same noise and normalise the whole batch. Each encodes and decodes only its part.
        """
        part, labels = ranks.own_part(len(rows)), self.labels[rows]
        values = call_on(self.device, self.encoder, self.encoder.project, self._noisy(rows)[part])
        logits = self.encoder.norm(ranks.joined_batch(values, len(rows)))
        if self.settings.gradient == "reinforce":
            loss = self._reinforce(logits, labels, part)
        else:
            loss = self._decode(self._signs(logits, done)[None], labels, part).mean()
        loss = loss * ((part.stop - part.start) / len(rows))
        return (
            loss + self.weight / ranks.count() * pair_regulariser(logits.sigmoid(), labels)
            if self.weight
            else loss
        )

    def _decode(self, signs: Tensor, labels: Tensor, part: slice) -> Tensor:
        if isinstance(self.decoder, TableDecoder):
            return self.decoder(signs, labels)
        weights, bias, places = self.decoder.rivals(labels)
        return call_on(self.device, nn.Module(), softmax_losses, signs[:, part], weights, bias, places[part])

    def _signs(self, logits: Tensor, done: float) -> Tensor:
        if self.is_paper:
            sharp = _GAIN * logits
            return 2 * straight_through(sharp.sigmoid(), sample_bernoulli(sharp, torch.default_generator)) - 1
        # Soft bits at first, eased into the signs that prediction uses.
        soft = (logits * linear_schedule(done, 1.0, _GAIN)).tanh()
        return soft.lerp(straight_through(soft, logits.sign()), linear_schedule(done, 0.0, 1.0, until=0.7))

    def _reinforce(self, logits: Tensor, labels: Tensor, part: slice) -> Tensor:
        """Return eq. 3.2's two terms: the policy gradient for the encoder, and the decoder's own loss."""
        logits = (logits * _GAIN).expand(_SAMPLES, -1, -1)
        bits = sample_bernoulli(logits, torch.default_generator)
        losses = self._decode(2.0 * bits - 1, labels, part)
        rewards = advantages = -losses.detach()
        if self.baseline == "leave_one_out":
            advantages = rewards - leave_one_out(rewards)
        elif self.baseline == "moving_average":
            advantages = rewards - (self.average_reward or 0.0)
            self.average_reward = moving_average(self.average_reward, ranks.all_rows(rewards.T))
        return (
            policy_gradient_loss(sum_heads(score_bernoulli(logits, bits)[0])[:, part], advantages)
            + losses.mean()
        )

    def _held_out_accuracy(self) -> float:
        arrays = self.arrays(slice(self.n_held_out, None))
        coder, held_out = Coder(arrays, self.data.X.shape[1], self.n_classes), slice(self.n_held_out)
        return float(
            np.average(
                coder.classify(self.data.X[held_out]) == self.data.targets[held_out],
                weights=self.data.weights[held_out],
            )
        )

    def arrays(self, stored: slice = slice(None)) -> dict[str, Array]:
        """Return the arrays of a ``Coder``; one that keeps codes keeps those of the ``stored`` rows."""
        (first, bias), *rest = self.encoder.layers()
        layers = [(np.ascontiguousarray(self.frame.fold(first.T).T), bias), *rest]
        centre = None if self.is_sparse else self.frame.centre
        arrays = {"scale": self.frame.scale} | ({} if centre is None else {"centre": centre})
        for name, (weights, bias) in zip(("hidden", "bit")[-len(layers) :], layers, strict=True):
            arrays |= {f"{name}_weights": weights, f"{name}_bias": bias}
        usual = (
            "linear"
            if self.n_classes <= _MOST_LINEAR_CLASSES and self.settings.n_bits > _SHORT_CODE
            else "nearest"
        )
        if isinstance(self.decoder, LinearDecoder) and (self.settings.decoder or usual) == "linear":
            return arrays | self.decoder.arrays()
        # With one neighbour, a stored code gives its commonest class: a table that has no gaps.
        X, neighbours = (
            self.data.X[stored],
            1 if self.is_paper or self.settings.decoder == "table" else _NEIGHBOURS,
        )
        codes = [pack(encode(X[rows], centre, self.frame.scale, layers)) for rows in chunks_of(X.shape[0])]
        return arrays | store_codes(
            np.concatenate(codes), self.data.targets[stored], self.data.weights[stored], neighbours
        )
