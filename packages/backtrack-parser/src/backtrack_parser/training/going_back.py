"""Fitting a second reader to a first: how much the first counts, and where going back pays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from backtrack_parser.arrays import Floats
from backtrack_parser.evaluation.scores import accuracies, correct_words
from backtrack_parser.model import Model
from backtrack_parser.model.analyses import uncalibrated
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.parser import Parser
from backtrack_parser.rereading.choice import word_features
from backtrack_parser.rereading.decoder import SecondDecoder
from backtrack_parser.sentence import Sentence
from backtrack_parser.training.calibration import fit_calibration
from rl_core.budget import net_rewards
from rl_core.nn.optimizer import Optimizer
from rl_core.q_learning import q_loss, q_targets

# With the last of these, a second reader that is worse than the first changes next to nothing.
_FIRST_WEIGHTS = (0.0, 1.0, 2.0, 4.0, 50.0)
_NO_BACK, _BACK = range(2)
_N_STEPS = 300
_LEARNING_RATE = 0.01
# The weights stay near the rule of least confidence unless about this many words say otherwise.
_PRIOR_WORDS = 100


def fit_to_first(
    reader: SecondReader, model: Model, dev: Sequence[Sentence], vectors: NDArray[np.floating]
) -> tuple[SecondReader, dict[str, float]]:
    """Return the second reader as it serves this model, and its scores on ``dev``.

    Args:
        vectors: The encoder's, for the words of ``dev``.
    """
    first = Parser(model).parse(dev)
    reader = replace(reader, calibration=uncalibrated())

    def second_reading(candidate: SecondReader) -> list[Sentence]:
        return SecondDecoder(candidate, model.layout.inventory).decode(dev, vectors, first)

    candidates = [replace(reader, first_weight=weight) for weight in _FIRST_WEIGHTS]
    readings = [second_reading(candidate) for candidate in candidates]
    best = int(np.argmax([accuracies(reading, dev)["las"] for reading in readings]))
    reader = candidates[best]
    second = readings[best]

    mended = correct_words(second, dev)["las"].astype(np.float32) - correct_words(first, dev)["las"]
    gains = learn_gains(word_features(first, reader.tags, reader.labels), mended)
    calibration = fit_calibration(lambda trial: second_reading(replace(reader, calibration=trial)), dev)
    return replace(reader, gains=gains, calibration=calibration), accuracies(second, dev)


def learn_gains(features: Floats, mended: Floats) -> Floats:
    """Return the weights of BACK's Q-value at no price, by Q-learning.

    Going back over a word earns the error that it mends, less a price, and ends the episode. NO_BACK earns
    nothing. The price is simply taken from the Q-value, so one set of weights serves every budget.

    Args:
        features: Of each word's first reading, ``[words, features]``.
        mended: 1 where a second reading mended the word, -1 where it spoiled it, and else 0.
    """
    states = torch.from_numpy(features)
    rewards = torch.from_numpy(mended)
    costs = torch.ones_like(rewards)
    prices = torch.linspace(0, 1, len(rewards))
    actions = torch.full(rewards.shape, _BACK)
    nothing_follows = torch.zeros(len(rewards), 2)
    targets = q_targets(net_rewards(rewards, costs, prices), nothing_follows, costs.bool(), discount=1)

    # By the rule of least confidence, the gain is a share of the doubt, which is the first feature.
    rule = torch.zeros(states.shape[1])
    rule[0] = max(float(rewards.sum()), 1) / (float(states[:, 0].sum()) + 1)
    weights = nn.Parameter(rule.clone())
    module = nn.ParameterList([weights])
    optimizer = Optimizer(module)
    for step in range(_N_STEPS):
        q = torch.zeros(len(rewards), 2)
        q[:, _BACK] = net_rewards(states @ weights, costs, prices)
        prior = 0.5 * _PRIOR_WORDS * (weights - rule).square().sum() / len(rewards)
        loss = q_loss(q, actions, targets, "squared") + prior
        optimizer.minimise(loss, module, _LEARNING_RATE * (1 - step / _N_STEPS))
    return weights.detach().numpy()
