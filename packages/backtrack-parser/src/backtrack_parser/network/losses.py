"""What the network learns from a trajectory. Each loss is a sum over decisions or words."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from backtrack_parser.arrays import Flags, Records
from backtrack_parser.decoding import Trajectory
from backtrack_parser.decoding.policy import TEMPERATURE
from backtrack_parser.network.module import Network
from backtrack_parser.settings import ResolvedSettings
from backtrack_parser.transitions import BACK, NO_BACK, RIGHT
from rl_core.q_learning import q_loss, q_targets

_BACK_WEIGHT = 2.0
_FEATS_WEIGHT = 0.3
_FORBIDDEN_LOGIT = -1e4


def action_loss(
    q: Tensor, trajectory: Trajectory, settings: ResolvedSettings, has_target: Flags | None = None
) -> Tensor:
    """Return the loss on the Q-values, ``[decisions, actions]``, for the regime of these settings.

    Args:
        has_target: The steps that Q-learning learns from, if not all.
    """
    costs = torch.as_tensor(trajectory.costs, device=q.device)
    if settings.regime == "sl":
        return imitation_loss(q, costs)
    weights = None if has_target is None else torch.as_tensor(has_target, device=q.device)
    loss = _q_learning_loss(q, costs, trajectory.steps, settings, weights)
    if settings.imitation:
        loss = loss + settings.imitation * imitation_loss(q, costs)
    return loss


def _q_learning_loss(
    q: Tensor, costs: Tensor, steps: Records, settings: ResolvedSettings, weights: Tensor | None
) -> Tensor:
    """Return the error of each taken action's Q-value against its one-step target."""
    actions = torch.as_tensor(steps["action"].astype(np.int64), device=q.device)
    rewards = -costs.gather(1, actions[:, None])[:, 0]
    starts = steps["start"]
    ends_sentence = np.append(starts[1:] != starts[:-1], True)
    terminated = torch.as_tensor(ends_sentence, device=q.device)
    next_q = q.detach().roll(-1, 0)
    next_legal = costs.isfinite().roll(-1, 0)
    targets = q_targets(rewards, next_q, terminated, settings.discount, next_legal)
    return len(q) * q_loss(q, actions, targets, "l1" if settings.preset == "paper" else "huber", weights)


def imitation_loss(q: Tensor, costs: Tensor) -> Tensor:
    """Return the loss against the oracle, which knows the cost of every action.

    Among tags and moves, it is the cross-entropy of the set of cheapest actions. BACK has no right
    answer, but its reward is known even when it is not taken, so its advantage is fitted to that.
    """
    logits = (q / TEMPERATURE).masked_fill(costs.isinf(), _FORBIDDEN_LOGIT)
    is_cheapest = costs == costs.amin(1, keepdim=True)
    cheapest_probability = (logits.softmax(1) * is_cheapest).sum(1)

    back_advantage = q[:, BACK] - q[:, NO_BACK]
    back_reward = -costs[:, BACK].nan_to_num(posinf=0)
    back_loss = _BACK_WEIGHT * functional.huber_loss(back_advantage, back_reward, reduction="none")

    cross_entropy = -(cheapest_probability + 1e-12).log()
    may_go_back = costs[:, BACK].isfinite()
    return torch.where(may_go_back, back_loss, cross_entropy).sum()


def label_loss(network: Network, hidden: Tensor, trajectory: Trajectory, gold: Records) -> Tensor:
    """Return the cross-entropy of label and lift, wherever a gold arc joins the two words at hand."""
    device = hidden.device
    moves = np.flatnonzero(trajectory.steps["action"] <= RIGHT)
    steps = trajectory.steps[moves]
    top_rows = steps["start"] + steps["top"] - 1
    front_rows = steps["start"] + steps["front"] - 1
    is_left_arc = gold["head"][top_rows] == steps["front"]
    is_right_arc = gold["head"][front_rows] == steps["top"]
    is_arc = is_left_arc | is_right_arc
    dependents = gold[np.where(is_left_arc, top_rows, front_rows)[is_arc]]
    # Labels and lifts count from 1, so a word that is not lifted, or whose label is blank, gets -1 here.
    gold_labels = torch.as_tensor(dependents["label"].astype(np.int64) - 1, device=device)
    gold_lifts = torch.as_tensor(dependents["lift"].astype(np.int64) - 1, device=device)

    n_labels = len(network.layout.inventory.labels)
    n_lifts = len(network.layout.inventory.lifts)
    scores = network.label_scores(hidden.index_select(0, torch.as_tensor(moves[is_arc], device=device)))
    left, right, is_lifted, lifts = scores.split([n_labels, n_labels, 1, n_lifts], dim=1)
    labels = torch.where(torch.as_tensor(is_left_arc[is_arc], device=device)[:, None], left, right)
    loss = functional.cross_entropy(labels, gold_labels, reduction="sum", ignore_index=-1)
    if n_lifts:
        gold_is_lifted = (gold_lifts >= 0).float()
        loss += functional.binary_cross_entropy_with_logits(is_lifted[:, 0], gold_is_lifted, reduction="sum")
        loss += functional.cross_entropy(lifts, gold_lifts, reduction="sum", ignore_index=-1)
    return loss


def feats_loss(logits: Tensor, feats: Tensor) -> Tensor:
    """Return the cross-entropy of each word's morphological features, ``[words, feats]``."""
    return _FEATS_WEIGHT * functional.binary_cross_entropy_with_logits(logits, feats, reduction="sum")
