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


class Decoded(NamedTuple):
    """Scores ``[T, B, outputs]``, attention ``[T, W, B]``, and both LSTMs' outputs and state."""

    scores: Tensor
    attention: Tensor
    outputs: tuple[Tensor, Tensor]
    state: DecoderState


def drop(values: Tensor, share: float) -> Tensor:
    """Dropout. Eight masks from one random number are several times faster than torch's own."""
    if not share:
        return values
    count, threshold = values.numel(), round(256 * share)
    draws = torch.empty(count // 8 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
    return values * ((draws[:count] >= threshold) * (256 / (256 - threshold))).view(values.shape)


def resumed(memory: Tensor) -> DecoderState:
    """Return the states of two LSTMs that go on from their last outputs, ``[B, 2H]``."""
    first, second = (half[None].contiguous() for half in memory.chunk(2, -1))
    return (first, first), (second, second)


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
        self.dropout_share = dropout

    def dropout(self, values: Tensor) -> Tensor:
        return drop(values, self.dropout_share * self.training)

    def encode(self, inputs: Tensor, lengths: Tensor, state: DecoderState = (None, None)) -> Encoded:
        """Encode ``[W, B, inputs]``, padded at the end."""
        positions = torch.arange(len(inputs))[:, None]
        # Each sequence is reversed within its own length, so that padding changes nothing.
        mirror = (lengths - 1 - positions) % len(inputs), torch.arange(len(lengths))
        leftward = self.leftward(inputs[mirror], state[1])[0][mirror]
        values = self.dropout(torch.cat([inputs, self.rightward(inputs, state[0])[0], leftward], -1))
        return Encoded(values, self.key(values), positions < lengths)

    def decode(
        self,
        encoded: Encoded,
        steps: Tensor,
        evidence: Tensor,
        state: DecoderState,
        focus: Tensor | float = 0.0,
    ) -> Decoded:
        """Score the outputs at steps ``[T, B, ·]``, given evidence ``[T, W, B, ·]``.

        ``focus`` is added to each step's query.
        """
        queries, before = self.before(steps, state[0])
        pairs = (encoded.keys + (self.query(queries) + focus)[:, None] + self.evidence(evidence)).relu()
        scores = self.alignment(pairs)
        weights = mask_logits(scores, encoded.present[..., None].expand_as(scores)).softmax(1)
        # Eq. 5.1's context, and two readings of the pairs: a sentence often names two things at once.
        context = torch.einsum("twb,wbv->tbv", weights[..., 0], encoded.values)
        readings = torch.einsum("twbk,twbh->tbkh", weights, pairs).flatten(2)
        aligned = torch.cat([context, self.dropout(readings), steps], -1)
        memory, after = self.after(aligned, state[1])
        outputs = self.output(torch.cat([aligned, self.dropout(memory)], -1))
        return Decoded(outputs, weights.mean(-1), (queries, memory), (before, after))
