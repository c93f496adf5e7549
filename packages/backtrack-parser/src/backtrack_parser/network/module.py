"""The network in torch. `backtrack_parser.decoding.policy` decodes with the same weights."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from backtrack_parser.arrays import Floats, Integers
from backtrack_parser.decoding.packing import pack
from backtrack_parser.decoding.policy import TEMPERATURE, Policy
from backtrack_parser.model import Layout, Weights
from backtrack_parser.network.row_sums import sum_rows
from backtrack_parser.transitions import N_MARKERS

# Adam moves a weight by about the learning rate a step, far too little for a sum of rewards.
_MEAN_VALUE_SCALE = 30
# A word lacks most morphological features.
_FEATS_BIAS = -3.0


class Network(nn.Module):
    """One gated hidden layer over a sum of rows. Its first parameters are the `Weights` of a model.

    Args:
        width: The width D of a word's vector.
        hidden: The number H of hidden units.
        n_feats: How many morphological features, such as ``Case=Nom``, it guesses in training.
    """

    def __init__(
        self, layout: Layout, width: int, hidden: int, n_feats: int, generator: torch.Generator
    ) -> None:
        super().__init__()

        def normal(*shape: int, std: float) -> nn.Parameter:
            return nn.Parameter(std * torch.randn(shape, generator=generator))

        self.layout = layout
        n_outputs = sum(layout.output_sizes.values())
        self.markers = normal(N_MARKERS, width, std=0.1)
        self.projection = normal(width, len(layout.word_features) * 2 * hidden, std=0.03)
        self.symbols = normal(sum(layout.symbol_sizes.values()), 2 * hidden, std=0.05)
        self.output = normal(n_outputs, hidden, std=0.01)
        self.bias = nn.Parameter(torch.zeros(n_outputs))
        # The rest serves training only. The state's value, added to every action's, spares each action from
        # learning it (Wang et al., 2016) and changes no choice. Its mean is kept clear of dropout's noise.
        self.value = nn.Parameter(torch.zeros(1, hidden))
        self.mean_value = nn.Parameter(torch.zeros(1))
        # Guessing FEATS teaches the word vectors about case and agreement.
        self.feats = normal(n_feats, width, std=0.05)

    def project(self, vectors: Tensor) -> Tensor:
        """Return the word table, ``[(markers + words) * slots, 2H]``, for word vectors ``[words, D]``."""
        rows = torch.cat([self.markers, vectors]) @ self.projection
        return rows.view(-1, self.symbols.shape[1])

    def forward(self, table: Tensor, rows: Integers) -> Tensor:
        """Return the hidden layer, ``[decisions, H]``, for the rows that each decision's features picked."""
        slots = len(self.layout.word_features)
        sums = sum_rows(table, self.symbols, rows[:, :slots], rows[:, slots:])
        gates, inputs = sums.chunk(2, dim=1)
        return gates.relu() * inputs

    def action_scores(self, hidden: Tensor) -> Tensor:
        """Return ``[decisions, actions]``."""
        n_actions = len(self.layout.action_names)
        return functional.linear(hidden, self.output[:n_actions], self.bias[:n_actions])

    def label_scores(self, hidden: Tensor) -> Tensor:
        """Return the other outputs: the labels of left and of right arcs, "is lifted", and the lifts."""
        n_actions = len(self.layout.action_names)
        return functional.linear(hidden, self.output[n_actions:], self.bias[n_actions:])

    def q_values(self, hidden: Tensor) -> Tensor:
        """Return ``[decisions, actions]``."""
        scores = self.action_scores(hidden) + hidden @ self.value.T
        return TEMPERATURE * scores + _MEAN_VALUE_SCALE * self.mean_value

    def feats_logits(self, vectors: Tensor) -> Tensor:
        """Return ``[words, feats]``."""
        return functional.linear(vectors, self.feats) + _FEATS_BIAS

    def policy(self, table: Tensor) -> Policy:
        """Return the present weights for the decoder, which runs on the CPU."""
        return self.layout.policy(
            pack(_array(table)), pack(_array(self.symbols)), _array(self.output), _array(self.bias)
        )

    def weights(self) -> Weights:
        """Return a copy, on the CPU, of the weights that a model keeps."""
        return Weights._make(_array(self.get_parameter(name)).copy() for name in Weights._fields)

    @torch.no_grad()
    def load_weights(self, weights: Weights) -> None:
        """Take over a model's weights, which must have this network's layout."""
        for name, array in weights._asdict().items():
            self.get_parameter(name).copy_(torch.tensor(array))


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy()


def dropout(values: Tensor, share: float, random: np.random.Generator | None) -> Tensor:
    """Zero a share of the values, or none without ``random``.

    One random byte for each value is several times faster than torch's own mask.
    """
    if random is None:
        return values
    threshold = round(256 * share)
    random_words = random.bit_generator.random_raw(values.numel() // 8 + 1)
    random_bytes = random_words.view(np.uint8)[: values.numel()]
    scale = np.float32(256 / (256 - threshold))
    mask = scale * (random_bytes >= threshold)
    return values * torch.from_numpy(mask).view(values.shape).to(values)
