"""A GRU over whole rollouts. On small states, autograd's bookkeeping costs several times the arithmetic."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from rl_core.shapes import check_same_shape


def unroll_gru(cell: nn.GRUCell, inputs: Tensor, keeps: Tensor, entering: Tensor) -> Tensor:
    """Return ``cell``'s states ``[T, B, H]`` over ``inputs`` ``[T, B, I]``.

    Step t starts from ``entering[t]``, plus the previous step's state where ``keeps[t]``. So a
    first state goes in ``entering[0]``, and memory is cleared or replaced where ``keeps`` is False.
    ``keeps`` is ``[T, B]``, or ``[T, B, H]`` to replace only some units.
    """
    keeps = keeps[..., None] if keeps.ndim == 2 else keeps
    check_same_shape(input_rows=inputs[..., 0], keep_rows=keeps[..., 0], entering_rows=entering[..., 0])
    size = cell.hidden_size
    recurrent = torch.cat([cell.weight_hh, cell.bias_hh[:, None]], 1)
    direct = torch.cat([cell.bias_ih[:, None], cell.weight_ih], 1)
    # One matrix on (state, 1, input). Its four blocks of rows give the reset gate, the update gate,
    # and the candidate's terms from the state and from the input.
    recurrent = functional.pad(recurrent, (0, cell.input_size, 0, size))
    direct = torch.cat([direct[: 2 * size], torch.zeros_like(direct[:size]), direct[2 * size :]])
    return _Unroll.apply(recurrent + functional.pad(direct, (size, 0)), inputs, keeps, entering)


class _Unroll(torch.autograd.Function):
    """Works on ``[T, features, B]``, where each gate is one contiguous block.

    With r the reset gate, z the update gate and n the candidate: n = tanh(W x + r ⊙ U h), and the new
    state is (1 − z) ⊙ n + z ⊙ h. ``recalled`` is U h.
    """

    @staticmethod
    def forward(context: Any, weights: Tensor, inputs: Tensor, keeps: Tensor, entering: Tensor) -> Tensor:
        steps, batch, size = entering.shape
        # Each step's (state, 1, input). The loop adds the state that is kept from the step before.
        reads = torch.cat([entering.mT, inputs.new_ones(steps, 1, batch), inputs.mT], 1)
        keeps = keeps.mT.to(inputs.dtype, memory_format=torch.contiguous_format)
        gates = inputs.new_empty(steps, 4 * size, batch)
        states = inputs.new_empty(steps, size, batch)
        state = inputs.new_zeros(size, batch)
        # Views for all steps are made at once, since slicing inside the loop costs as much as the arithmetic.
        views = (reads, reads[:, :size], keeps, gates, gates[:, : 2 * size], *gates.split(size, 1), states)
        for step in zip(*views, strict=True):
            read, before, keep, all_gates, reset_and_update, reset, update, recalled, candidate, after = step
            before.addcmul_(keep, state)
            torch.mm(weights, read, out=all_gates)
            reset_and_update.sigmoid_()
            candidate.addcmul_(reset, recalled).tanh_()
            state = torch.lerp(candidate, before, update, out=after)
        context.save_for_backward(weights, reads, keeps, gates)
        return states.mT.contiguous()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        weights, reads, keeps, gates = context.saved_tensors
        steps, batch, size = gradient.shape
        reset, update, recalled, candidate = gates.split(size, 1)
        # Each gate's slope is known in advance; only its product with the state's gradient is sequential.
        slopes = torch.empty_like(gates)
        of_reset, of_update, of_recalled, of_candidate = slopes.split(size, 1)
        renewed = 1 - update
        torch.addcmul(renewed, renewed * candidate, candidate, value=-1, out=of_candidate)
        torch.mul(of_candidate, reset, out=of_recalled)
        torch.mul(of_recalled * recalled, 1 - reset, out=of_reset)
        torch.mul(reads[:, :size] - candidate, renewed.mul_(update), out=of_update)

        # In place, each step's gradient of its new state becomes that of the state that it started from.
        of_states = gradient.mT.clone(memory_format=torch.contiguous_format)
        recurrent = weights[: 3 * size, :size].T
        of_later_start = torch.zeros_like(of_states[0])
        later_keep = keeps[0]
        views = (of_states, slopes.view(steps, 4, size, batch), slopes[:, : 3 * size], update, keeps)
        for of_state, slope, recurrent_slope, kept_share, keep in reversed(list(zip(*views, strict=True))):
            of_state.addcmul_(later_keep, of_later_start)
            slope.mul_(of_state)
            of_later_start = of_state.mul_(kept_share).addmm_(recurrent, recurrent_slope)
            later_keep = keep
        of_weights = torch.bmm(slopes, reads.mT).sum(0)
        of_inputs = slopes.mT @ weights[:, size + 1 :] if context.needs_input_grad[1] else None
        return of_weights, of_inputs, None, of_states.mT


def first_step_only(state: Tensor, starting: Tensor) -> Tensor:
    """Return the ``entering`` that resumes from ``state`` ``[B, H]``, except where an episode starts."""
    entering = state.new_zeros(len(starting), *state.shape)
    entering[0] = state.masked_fill(starting[0, :, None], 0.0)
    return entering
