import pytest
import torch

from rl_core.nn.weights import seeded
from rl_core.recurrence import first_step_only, unroll_gru


@pytest.mark.parametrize(("steps", "batch"), [(1, 1), (7, 1), (9, 5)])
def test_states_and_gradients_equal_those_of_torchs_cell(steps, batch):
    with seeded(0):
        cell = torch.nn.GRUCell(3, 4).double()
        inputs, entering, weights = (torch.randn(steps, batch, n, dtype=torch.float64) for n in (3, 4, 4))
        keeps = torch.rand(steps, batch) < 0.7
    leaves = [inputs.requires_grad_(), entering.requires_grad_(), *cell.parameters()]
    states = [torch.zeros(batch, 4, dtype=torch.float64)]
    for t in range(steps):
        states.append(cell(inputs[t], entering[t] + keeps[t, :, None] * states[-1]))
    expected, found = torch.stack(states[1:]), unroll_gru(cell, inputs, keeps, entering)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(out, leaves, weights) for out in (found, expected)))


def test_a_first_state_enters_once_and_not_into_a_new_episode():
    starting = torch.tensor([[False, True], [False, False]])
    assert first_step_only(torch.tensor([[2.0], [3.0]]), starting).tolist() == [[[2], [0]], [[0], [0]]]
