import pytest
import torch
from torch import tensor

from rl_core.q_learning import epsilon_greedy, q_loss, q_targets, tabular_update
from rl_core.replay import Replay


def test_targets_by_hand():
    q_t, rewards, no = tensor([[2.0, 6.0, 4.0]]), tensor([1.0]), tensor([False])
    assert q_targets(rewards, q_t, no, 0.5).item() == 1 + 0.5 * 6
    assert q_targets(rewards, q_t, no, 0.5, tensor([[True, False, True]])).item() == 1 + 0.5 * 4
    assert q_targets(rewards, q_t, no, 0.5, selector_t=tensor([[9.0, 0, 0]])).item() == 1 + 0.5 * 2
    assert q_targets(rewards, q_t, ~no, 0.5).item() == 1


@pytest.mark.parametrize("terminated", [False, True])
def test_a_state_with_no_legal_action_is_worth_nothing(terminated):
    assert (
        q_targets(tensor([1.0]), tensor([[2.0, 6.0]]), tensor([terminated]), 0.5, tensor([[False] * 2])) == 1
    )


def test_losses_by_hand():
    # Errors 0.5 and 3: Huber gives 0.5²/2 and 3 − 1/2.
    batch = tensor([[1.0, 9.0], [9.0, 5.0]]), tensor([0, 1]), tensor([1.5, 2.0])
    assert q_loss(*batch).item() == (0.125 + 2.5) / 2
    assert q_loss(*batch, "squared").item() == (0.125 + 4.5) / 2
    assert q_loss(*batch, "l1", tensor([4.0, 1.0])).item() == (4 * 0.5 + 3) / 2


def test_epsilon_greedy_shares():
    q, legal = tensor([1.0, 9.0, 2.0]).expand(20_000, 3), tensor([True, False, True]).expand(20_000, 3)
    actions = epsilon_greedy(q, 0.4, torch.Generator().manual_seed(0), legal)
    assert (actions.bincount() / 20_000).tolist() == pytest.approx([0.2, 0, 0.8], abs=0.01)


def test_repeated_entries_move_once_towards_their_mean():
    moved = tabular_update(
        tensor([[2.0, 0.0]]), tensor([0, 0, 0]), tensor([0, 0, 1]), tensor([4.0, 8.0, 1.0]), 0.5
    )
    assert moved.tolist() == [4, 4, 0.5]


def test_replay_keeps_the_latest_rows_together():
    replay, generator = Replay(4), torch.Generator().manual_seed(0)
    for first, count, kept in [(0, 3, {0, 1, 2}), (3, 3, {2, 3, 4, 5}), (6, 9, {11, 12, 13, 14})]:
        rows = torch.arange(first, first + count)
        replay.add(number=rows, double=2 * rows)
        batch = replay.sample(200, generator)
        assert set(batch["number"].tolist()) == kept
        assert torch.equal(batch["double"], 2 * batch["number"])
