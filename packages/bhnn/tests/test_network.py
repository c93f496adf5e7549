import gymnasium as gym
import numpy as np
import pytest
import torch

import bhnn
from rl_core.envs.environments import Environments, Observation
from rl_core.nn.weights import seeded
from rl_core.policy.rollout import Runner, collect

VARIANTS = [
    {"budget": 0.3},
    {"budget": 0.3, "critic": "paid", "free": [0, 2]},
    {"budget": 0.3, "option_memory": "gru"},
    {"budget": 0.3, "option_memory": "lstm", "critic": "paid"},
    {"budget": 0.3, "agent": "discrete"},
    {"budget": 0.3, "agent": "periodic"},
    {"agent": "figar"},
    {"agent": "rpg"},
    {"cost": 0.1, "preset": "paper"},
]


def untrained(env="CartPole-v1", **settings):
    """An agent with large random weights, so that every input shows in its outputs."""
    agent = bhnn.BHNN(env, max_episode_steps=15, **settings)
    with seeded(0), torch.no_grad():
        for parameter in agent.network.parameters():
            parameter.normal_(0, 0.3)
    agent.network.gate.eagerness.fill_(-1)
    return agent


@pytest.mark.parametrize("settings", [variant for variant in VARIANTS if variant.get("agent") != "rpg"])
def test_poisoning_every_unpaid_observation_changes_nothing(settings):
    network, generator = untrained(**settings).network, torch.Generator().manual_seed(0)
    clean = poisoned = torch.zeros(32, network.state_size)
    costly = torch.tensor([column not in network.free_columns for column in range(4)])
    skipped = 0
    with torch.no_grad():
        for features in torch.randn(30, 32, 4, generator=generator):
            decision = network.act(Observation(features), clean, generator, greedy=True)
            unpaid = ~decision.record["looks"]
            poison = Observation(features.masked_fill(unpaid[:, None] & costly, torch.nan))
            assert network.value(poison, poisoned).isfinite().all() == (
                not network.sees_state or not unpaid.any()
            )
            other = network.act(poison, poisoned, generator, greedy=True)
            torch.testing.assert_close(other, decision, rtol=0, atol=0)
            clean, poisoned, skipped = decision.state, other.state, skipped + unpaid.sum()
    assert skipped > 100


@pytest.mark.parametrize("settings", VARIANTS)
def test_scoring_a_rollout_retraces_its_steps(settings):
    agent = untrained(**settings)
    network, runner = agent.network, Runner(agent.network, Environments(agent.task, 8, 0), torch.Generator())
    collect(network, runner, 5)
    values, log_probs, act = [], [], network.act

    def act_and_note(observation, state, *rest):
        values.append(network.value(observation, state))
        decision = act(observation, state, *rest)
        logits = network.actor(network.unpack(decision.state).hidden)
        log_probs.append(logits.log_softmax(-1)[range(8), decision.choices])
        return decision

    network.act = act_and_note
    rollout = collect(network, runner, 40)
    scores = network.score(rollout.record, rollout.state, rollout.starting)
    assert rollout.starting.any()
    assert rollout.record["looks"][rollout.starting].all()
    torch.testing.assert_close(scores.values, torch.stack(values))
    torch.testing.assert_close(scores.log_probs[..., -1], torch.stack(log_probs))


@pytest.mark.parametrize(
    ("kind", "heads"),
    [
        ("bhnn", ["later", "all"]),
        ("discrete", ["looks", "later", "all"]),
        ("figar", ["looks", "looks"]),
        ("periodic", ["all"]),
    ],
)
def test_only_real_decisions_get_a_gradient_term(kind, heads):
    agent = untrained(agent=kind, budget=0.3)
    network = agent.network
    rollout = collect(network, Runner(network, Environments(agent.task, 4, 0), torch.Generator()), 40)
    steps = {"later": ~rollout.starting, "looks": rollout.record["looks"], "all": torch.ones(40, 4).bool()}
    decided = network.score(rollout.record, rollout.state, rollout.starting).decided
    assert torch.equal(decided, torch.stack([steps[head] for head in heads], -1))


@pytest.mark.parametrize("kind", ["bhnn", "discrete", "figar"])
def test_box_actions_train_by_reinforce_and_survive_saving(kind, tmp_path):
    settings = {"agent": kind, "algorithm": "reinforce", "copies": 4, "max_episode_steps": 10}
    agent = bhnn.BHNN("Pendulum-v1", cost=0.1, **settings).learn(80)
    assert gym.make("Pendulum-v1").action_space.contains(agent.act(lambda: np.zeros(3)))
    agent.save(tmp_path / "agent")
    assert bhnn.load(tmp_path / "agent").evaluate(4) == agent.evaluate(4)
