"""The network in torch, and what it learns from a trace. `policy.py` decodes with the same weights."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from backtrack_parser.decoding import Trace
from backtrack_parser.decoding.policy import TEMPERATURE, Policy
from backtrack_parser.model import Layout
from backtrack_parser.network.row_sums import RowSums, plain_row_sums
from backtrack_parser.transitions import BACK, N_MARKERS, NO_BACK, RIGHT
from rl_core.q_learning import q_loss, q_targets

_BACK_WEIGHT, _TRAIT_WEIGHT, _TRAIT_PRIOR = 2.0, 0.3, -3.0
# Adam moves a weight by about the learning rate a step, far too little for a sum of rewards.
_MEAN_VALUE_SCALE = 30


def _normal(generator: torch.Generator, deviation: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(deviation * torch.randn(shape, generator=generator))


def dropout(values: Tensor, share: float, random: np.random.Generator) -> Tensor:
    """Zero a share of the values. One random byte each is several times faster than torch's own mask."""
    threshold = round(256 * share)
    draws = random.bit_generator.random_raw(values.numel() // 8 + 1).view(np.uint8)[: values.numel()]
    mask = (draws >= threshold) * np.float32(256 / (256 - threshold))
    return values * torch.as_tensor(mask).view(values.shape)


class Network(nn.Module):
    """One gated hidden layer over a sum of rows; the weights are those of `Model`."""

    def __init__(
        self, layout: Layout, width: int, hidden: int, traits: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.layout, outputs = layout, sum(layout.output_sizes.values())
        self.markers = _normal(generator, 0.1, N_MARKERS, width)
        self.projection = _normal(generator, 0.03, width, len(layout.word_features) * 2 * hidden)
        self.symbols = _normal(generator, 0.05, sum(layout.symbol_sizes.values()), 2 * hidden)
        self.output = _normal(generator, 0.01, outputs, hidden)
        self.bias = nn.Parameter(torch.zeros(outputs))
        # The rest serves training only. The state's value, added to every action's, spares each action from
        # learning it (Wang et al., 2016) and changes no choice. Its mean is kept clear of dropout's noise.
        self.value = nn.Parameter(torch.zeros(1, hidden))
        self.mean_value = nn.Parameter(torch.zeros(1))
        # Guessing FEATS teaches the word vectors about case and agreement.
        self.traits = _normal(generator, 0.05, traits, width)

    def project(self, vectors: Tensor) -> Tensor:
        """Return the word table, ``[(markers + words) * slots, 2H]``, for word vectors ``[words, D]``."""
        return (torch.cat([self.markers, vectors]) @ self.projection).view(-1, self.symbols.shape[1])

    def policy(self, table: Tensor) -> Policy:
        arrays = (tensor.detach().numpy() for tensor in (table, self.symbols, self.output, self.bias))
        return self.layout.policy(*arrays)

    def forward(self, table: Tensor, rows: NDArray[np.int32]) -> Tensor:
        """Return the hidden layer, ``[decisions, H]``, for the rows that each decision's features picked."""
        slots = len(self.layout.word_features)
        parts = rows[:, :slots].copy(), rows[:, slots:].copy()
        sums = (RowSums.apply if table.is_cpu else plain_row_sums)(table, self.symbols, *parts)
        gates, inputs = sums.chunk(2, dim=1)
        return gates.relu() * inputs

    def scores(self, hidden: Tensor, first: int, last: int | None) -> Tensor:
        return functional.linear(hidden, self.output[first:last], self.bias[first:last])

    def q_values(self, hidden: Tensor) -> Tensor:
        """Return ``[decisions, actions]``."""
        scores = self.scores(hidden, 0, self.layout.output_sizes["actions"])
        return TEMPERATURE * (scores + hidden @ self.value.T) + _MEAN_VALUE_SCALE * self.mean_value


def action_loss(q: Tensor, trace: Trace, settings: Any) -> Tensor:
    """Return the loss on the Q-values ``[decisions, actions]``, summed over the decisions."""
    costs = torch.as_tensor(trace.costs)
    legal, loss = costs.isfinite(), q.new_zeros(())
    if settings.regime != "sl":
        actions = torch.as_tensor(trace.steps["action"].astype(np.int64))
        rewards = -costs.gather(1, actions[:, None])[:, 0]
        starts = trace.steps["start"]
        last = torch.as_tensor(np.append(starts[1:] != starts[:-1], True))
        targets = q_targets(rewards, q.detach().roll(-1, 0), last, settings.discount, legal.roll(-1, 0))
        loss = len(q) * q_loss(q, actions, targets, "l1" if settings.preset == "paper" else "huber")
    imitation = 1.0 if settings.regime == "sl" else settings.imitation
    return loss + imitation * imitation_loss(q, costs) if imitation else loss


def imitation_loss(q: Tensor, costs: Tensor) -> Tensor:
    """Return the oracle's teaching, summed over the decisions.

    Among tags and moves, it is the cross-entropy of the set of cheapest actions. BACK has no right
    answer, but its reward is known even when it is not taken, so its advantage is fitted to that.
    """
    choosing = costs[:, BACK].isfinite()
    logits = (q / TEMPERATURE).masked_fill(costs.isinf(), -1e4)
    cheapest = costs == costs.amin(1, keepdim=True)
    mass = (logits.softmax(1) * cheapest).sum(1)
    errors = q[:, BACK] - q[:, NO_BACK] + costs[:, BACK].nan_to_num(posinf=0)
    return torch.where(
        choosing,
        _BACK_WEIGHT * functional.huber_loss(errors, torch.zeros_like(errors), reduction="none"),
        -(mass + 1e-12).log(),
    ).sum()


def label_loss(network: Network, hidden: Tensor, trace: Trace, gold: NDArray[Any]) -> Tensor:
    """Return the cross-entropy of label and lift, wherever a gold arc joins the two words at hand."""
    steps, sizes = trace.steps, network.layout.output_sizes
    moves = np.flatnonzero(steps["action"] <= RIGHT)
    top, front, start = (steps[name][moves] for name in ("top", "front", "start"))
    leftward = gold["head"][start + top - 1] == front
    joined = leftward | (gold["head"][start + front - 1] == top)
    children = gold[(start + np.where(leftward, top, front) - 1)[joined]]
    scores = network.scores(hidden.index_select(0, torch.as_tensor(moves[joined])), sizes["actions"], None)
    left, right, lifted, lifts = scores.split([sizes["left"], sizes["right"], 1, sizes["lifts"] - 1], dim=1)
    labels = torch.where(torch.as_tensor(leftward[joined])[:, None], left, right)
    label, lift = (torch.as_tensor(children[name].astype(np.int64) - 1) for name in ("label", "lift"))
    loss = functional.cross_entropy(labels, label, reduction="sum")
    if sizes["lifts"] > 1:
        loss += functional.binary_cross_entropy_with_logits(
            lifted[:, 0], (lift >= 0).float(), reduction="sum"
        )
        loss += functional.cross_entropy(lifts, lift, reduction="sum", ignore_index=-1)
    return loss


def trait_loss(network: Network, vectors: Tensor, traits: Tensor) -> Tensor:
    """Return the cross-entropy of each word's morphological features, ``[words, traits]``."""
    guesses = functional.linear(vectors, network.traits) + _TRAIT_PRIOR
    return _TRAIT_WEIGHT * functional.binary_cross_entropy_with_logits(guesses, traits, reduction="sum")
