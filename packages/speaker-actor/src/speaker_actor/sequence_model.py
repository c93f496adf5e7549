"""The encoder–aligner–decoder (thesis, section 5.5.1), over any two sequences."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from rl_core.distributions import mask_logits

LSTMState = tuple[Tensor, Tensor]
DecoderState = tuple[LSTMState | None, LSTMState | None]


class Encoded(NamedTuple):
    """Inputs beside their encodings ``[W, B, ·]``, their keys for the aligner, and what is not padding."""

    values: Tensor
    keys: Tensor
    present: Tensor

    def keep(self, columns: Tensor) -> "Encoded":
        return Encoded(*(part[:, columns] for part in self))


class EncoderAlignerDecoder(nn.Module):
    """Reads W inputs, then scores an output at each of T steps.

    The decoder has one LSTM before the aligner and one after it, so that all steps of a known
    sequence run in one call. The aligner also sees *evidence*: how each input bears on each step.
    """

    def __init__(
        self, inputs: int, steps: int, evidence: int, outputs: int, hidden: int, dropout: float
    ) -> None:
        super().__init__()
        values = inputs + 2 * hidden
        self.rightward, self.leftward = nn.LSTM(inputs, hidden), nn.LSTM(inputs, hidden)
        self.key, self.query = nn.Linear(values, hidden), nn.Linear(hidden, hidden, bias=False)
        self.evidence = nn.Linear(evidence, hidden, bias=False)
        self.alignment = nn.Linear(hidden, 2, bias=False)
        self.before, self.after = nn.LSTM(steps, hidden), nn.LSTM(values + 2 * hidden + steps, hidden)
        self.output = nn.Sequential(
            nn.Linear(values + 3 * hidden + steps, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
        )
        self.dropout = nn.Dropout(dropout)

    def encode(self, inputs: Tensor, lengths: Tensor) -> Encoded:
        """Encode ``[W, B, inputs]``, padded at the end."""
        positions = torch.arange(len(inputs))[:, None]
        # Each sequence is reversed within its own length, so that padding changes nothing.
        mirror = (lengths - 1 - positions) % len(inputs), torch.arange(len(lengths))
        leftward = self.leftward(inputs[mirror])[0][mirror]
        values = self.dropout(torch.cat([inputs, self.rightward(inputs)[0], leftward], -1))
        return Encoded(values, self.key(values), positions < lengths)

    def decode(
        self, encoded: Encoded, steps: Tensor, evidence: Tensor, state: DecoderState = (None, None)
    ) -> tuple[Tensor, DecoderState]:
        """Return scores ``[T, B, outputs]`` for steps ``[T, B, ·]`` and evidence ``[T, W, B, ·]``."""
        queries, before = self.before(steps, state[0])
        pairs = (encoded.keys + self.query(queries)[:, None] + self.evidence(evidence)).relu()
        scores = self.alignment(pairs)
        weights = mask_logits(scores, encoded.present[..., None].expand_as(scores)).softmax(1)
        # Eq. 5.1's context, and two readings of the pairs: a sentence often names two things at once.
        context = torch.einsum("twb,wbv->tbv", weights[..., 0], encoded.values)
        readings = torch.einsum("twbk,twbh->tbkh", weights, pairs).flatten(2)
        aligned = torch.cat([context, self.dropout(readings), steps], -1)
        memory, after = self.after(aligned, state[1])
        return self.output(torch.cat([aligned, self.dropout(memory)], -1)), (before, after)
