"""What users of Stable-Baselines3 expect of an agent."""

import csv
import math
import os

import numpy as np
import pytest
import torch
from gymnasium import spaces

from rl_core import DQN, PPO, InputError, load
from rl_core.envs.actions import Actions
from rl_core.nn.layers import ActionHead


@pytest.mark.parametrize(
    ("space", "answers"),
    [
        (
            spaces.MultiDiscrete([[2, 4], [3, 1]], start=[[5, -1], [0, 7]]),
            [[[5, 2], [1, 7]], [[6, -1], [2, 7]]],
        ),
        (spaces.MultiBinary(3), [[0, 1, 1], [1, 0, 1]]),
    ],
)
def test_actions_of_several_parts_are_learned_and_saved(quiz, tmp_path, space, answers):
    env = quiz(action_space=space, grade=lambda coin, action: (action == answers[coin]).sum())
    PPO(env, copies=8, rollout_steps=16).learn(1000).save(tmp_path / "agent")
    agent = load(tmp_path / "agent")
    assert agent.predict(np.array([0, 1])).tolist() == answers
    assert space.contains(agent.predict(1))


def test_each_part_has_its_own_softmax_and_mask():
    head = ActionHead(Actions.of(spaces.MultiDiscrete([2, 3])))
    # The parts' probabilities are (1/4, 3/4) and, without the illegal one, (1/2, 0, 1/2).
    logits = torch.tensor([[0, math.log(3), 0, 9, 0]])
    legal = torch.tensor([[True, True, True, False, True]])
    log_probs, entropies = head.score(logits, legal, torch.tensor([[1, 2]]))
    assert log_probs.item() == pytest.approx(math.log(3 / 8))
    assert entropies.item() == pytest.approx(math.log(4) - 0.75 * math.log(3) + math.log(2))
    nothing_legal = torch.zeros(200, 5, dtype=torch.bool)
    drawn = head.choose(logits.expand(200, 5), nothing_legal, torch.Generator(), greedy=False)
    assert (drawn < torch.tensor([2, 3])).all()


def test_keywords_reach_the_environment_and_the_model_file(tmp_path):
    PPO("Pendulum-v1", env_kwargs={"g": 3}).save(tmp_path / "agent")

    def gravity(**options):
        return load(tmp_path / "agent", **options).task.make(1).get_attr("g")[0]

    assert (gravity(), gravity(env="Pendulum-v1"), gravity(env_kwargs={"g": 5})) == (3, 3, 5)
    PPO("Pendulum-v1", env_kwargs={"g": np.ones(1)}).save(tmp_path / "agent")
    with pytest.raises(InputError, match="objects in env_kwargs"):
        gravity()


@pytest.mark.parametrize(
    ("keywords", "cause"), [({"mass": 1}, "mass"), ({"wrappers": []}, "takes no wrappers")]
)
def test_a_wrong_keyword_for_the_environment_is_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        PPO("Pendulum-v1", env_kwargs=keywords)


@pytest.mark.parametrize("agent_class", [PPO, DQN])
def test_layers_have_the_widths_given(agent_class, tmp_path):
    agent_class("CartPole-v1", hidden=(7, 5, 3)).save(tmp_path / "agent")
    network = load(tmp_path / "agent").network
    layers = network.actor if agent_class is PPO else network.layers
    assert [layer.out_features for layer in layers if isinstance(layer, torch.nn.Linear)][:3] == [7, 5, 3]
    with pytest.raises(InputError, match="hidden must be"):
        agent_class("CartPole-v1", hidden=())


def test_sampled_actions_follow_the_policy():
    agent = PPO("CartPole-v1")
    agent.network.actor[-1].bias.data = torch.tensor([0, math.log(3)])
    observations = np.zeros((4000, 4))
    assert agent.predict(observations).all()
    assert agent.predict(observations, deterministic=False).mean() == pytest.approx(0.75, abs=0.03)


def test_the_best_weights_are_kept_even_across_an_interruption(quiz, tmp_path, monkeypatch):
    monkeypatch.setattr("rl_core.runtime.checkpoint.SECONDS_APART", 0)
    options = {
        "evaluate_every": 200,
        "keep_best": True,
        "checkpoint": tmp_path / "run",
        "log": tmp_path / "log",
    }
    first = PPO(quiz(), copies=8, rollout_steps=16)

    def forget(agent, progress):
        # From here on it always gives one answer.
        if progress.steps > 600:
            agent.network.actor[-1].bias.data[0] = 1e3
        return progress.steps < 900

    first.learn(1500, lambda progress: forget(first, progress), **options)
    resumed = PPO(quiz(), copies=8, rollout_steps=16).learn(1500, resume=True, **options)
    with (tmp_path / "log").open() as file:
        returns = [float(row["evaluation_return"]) for row in csv.DictReader(file)]
    assert returns[-1] < 0.8
    assert resumed.evaluate()["return"] == np.nanmax(returns) == 1
    with pytest.raises(InputError, match="keep_best needs evaluate_every"):
        first.learn(10, keep_best=True)


def test_each_copy_can_have_a_process_and_learns_the_same(quiz):
    agents = [PPO(quiz(), copies=2, processes=processes).learn(100) for processes in (False, True)]
    torch.testing.assert_close(*(agent.network.state_dict() for agent in agents), rtol=0, atol=0)
    task = PPO(quiz(grade=lambda *_: os.getpid()), processes=True).task
    vector = task.make(3)
    vector.reset(seed=0)
    assert len({os.getpid(), *vector.step(np.zeros(3, int))[1]}) == 4
    vector.close()
