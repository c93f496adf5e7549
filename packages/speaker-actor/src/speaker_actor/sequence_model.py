"""The encoder–aligner–decoder (thesis, section 5.5.1), over any two sequences."""

from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from rl_core.distributions import mask_logits
from speaker_actor.nn import noise

LSTMState = tuple[Tensor, Tensor]
# The states of the encoder's two LSTMs, or of the decoder's two. ``None`` stands for zeros.
LSTMStates = tuple[LSTMState | None, LSTMState | None]
ZERO_STATES: LSTMStates = (None, None)
_HEADS = 2


class Encoded(NamedTuple):
    """Inputs beside their encodings ``[W, B, ·]``, their keys for the aligner, and what is not padding."""

    values: Tensor
    keys: Tensor
    present: Tensor


class Decoded(NamedTuple):
    """Scores ``[T, B, outputs]``, attention ``[T, W, B]``, and both LSTMs' outputs and states."""

    scores: Tensor
    attention: Tensor
    outputs: tuple[Tensor, Tensor]
    states: LSTMStates


def states_from_outputs(outputs: Tensor) -> LSTMStates:
    """Return the states of two LSTMs that go on from their last outputs, ``[B, 2H]``."""
    first, second = (half[None].contiguous() for half in outputs.chunk(2, -1))
    return (first, first), (second, second)


class _LSTM(nn.LSTM):
    """An LSTM that is always in training mode, the only one in which cuDNN has a backward pass.

    Reinforcement takes gradients with dropout off. This has no dropout, so its mode changes no result.
    """

    def train(self, mode: bool = True) -> Self:
        return self

    def run(self, inputs: Tensor, state: LSTMState | None) -> tuple[Tensor, LSTMState]:
        """Do as a call would. A search takes one step at a time, for which a cell is several times faster."""
        if len(inputs) > 1 or state is None:
            return self(inputs, state)
        [weights] = self.all_weights
        output, cell = torch.lstm_cell(inputs[0], (state[0][0], state[1][0]), *weights)
        return output[None], (output[None], cell[None])


class EncoderAlignerDecoder(nn.Module):
    """Reads W inputs, then scores an output at each of T steps.

    The decoder has one LSTM before the aligner and one after it, so that all steps of a known
    sequence run in one call. The aligner also sees *evidence*: how each input bears on each step.
    """

    def __init__(
        self, inputs: int, steps: int, evidence: int, outputs: int, hidden: int, dropout: float
    ) -> None:
        """Build it for inputs, steps, evidence and outputs of these widths."""
        super().__init__()
        values = inputs + 2 * hidden
        aligned = values + _HEADS * hidden + steps
        self.rightward = _LSTM(inputs, hidden)
        self.leftward = _LSTM(inputs, hidden)
        self.key = nn.Linear(values, hidden)
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.evidence = nn.Linear(evidence, hidden, bias=False)
        self.alignment = nn.Linear(hidden, _HEADS, bias=False)
        self.before = _LSTM(steps, hidden)
        self.after = _LSTM(aligned, hidden)
        self.output = nn.Sequential(
            nn.Linear(aligned + hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
        )
        self.dropout_share = dropout

    def dropout(self, values: Tensor) -> Tensor:
        return noise.dropout(values, self.dropout_share) if self.training else values

    def encode(self, inputs: Tensor, lengths: Tensor, states: LSTMStates = ZERO_STATES) -> Encoded:
        """Encode ``[W, B, inputs]``, padded at the end."""
        positions = torch.arange(len(inputs), device=inputs.device)[:, None]
        sequences = torch.arange(len(lengths), device=inputs.device)
        # Each sequence is reversed within its own length, so that padding changes nothing.
        mirrored = (lengths - 1 - positions) % len(inputs)
        reversed_outputs, _ = self.leftward(inputs[mirrored, sequences], states[1])
        leftward = reversed_outputs[mirrored, sequences]
        rightward, _ = self.rightward(inputs, states[0])
        values = self.dropout(torch.cat([inputs, rightward, leftward], -1))
        return Encoded(values, self.key(values), positions < lengths)

    def decode(
        self,
        encoded: Encoded,
        steps: Tensor,
        evidence: Tensor,
        states: LSTMStates,
        query_bias: Tensor | float = 0.0,
    ) -> Decoded:
        """Score the outputs at steps ``[T, B, ·]``, given evidence ``[T, W, B, ·]``."""
        before, before_state = self.before.run(steps, states[0])
        queries = self.query(before) + query_bias
        # The aligner's hidden layer has a vector for each step and each input.
        matches = (encoded.keys + queries[:, None] + self.evidence(evidence)).relu()
        scores = self.alignment(matches)
        weights = mask_logits(scores, encoded.present[..., None].expand_as(scores)).softmax(1)
        # This is the context of eq. 5.1.
        context = torch.einsum("twb,wbv->tbv", weights[..., 0], encoded.values)
        # Each head also sums up the matches, because a sentence often names two things at once.
        attended_matches = torch.einsum("twbk,twbh->tbkh", weights, matches).flatten(2)
        aligned = torch.cat([context, self.dropout(attended_matches), steps], -1)
        after, after_state = self.after.run(aligned, states[1])
        outputs = self.output(torch.cat([aligned, self.dropout(after)], -1))
        return Decoded(outputs, weights.mean(-1), (before, after), (before_state, after_state))
