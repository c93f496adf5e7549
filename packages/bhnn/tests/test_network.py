import gymnasium as gym
import numpy as np
import pytest
import torch

import bhnn
from bhnn.envs.escort import pursue
from rl_core.policy import Observation
from rl_core.policy.rollout import collect, running

VARIANTS = [
    {"budget": 0.3},
    {"budget": 0.3, "critic": "paid", "free": [0, 2]},
    {"budget": 0.3, "option_memory": "none"},
    {"budget": 0.3, "option_memory": "lstm", "critic": "paid"},
    {"budget": 0.3, "agent": "discrete"},
    {"budget": 0.3, "agent": "periodic"},
    {"agent": "figar"},
    {"agent": "rpg"},
    {"cost": 0.1, "preset": "paper"},
]
TWO_SENSORS = [{"env": "bhnn/Escort-v0", "budget": 0.3, "critic": critic} for critic in ("state", "paid")]


def rollout_of(agent, copies, steps):
    with running(agent.network, agent.trainer.played_task, copies, seed=0) as runner:
        collect(agent.network, runner, 5)
        return collect(agent.network, runner, steps)


@pytest.mark.parametrize("settings", [own for own in VARIANTS + TWO_SENSORS if own.get("agent") != "rpg"])
def test_poisoning_every_unpaid_observation_changes_nothing(untrained, settings):
    agent = untrained(**settings)
    network = agent.network
    width = sum(part.width for part in agent.task.parts)
    generator = torch.Generator().manual_seed(0)
    clean = poisoned = torch.zeros(32, network.state_size)
    skipped = 0
    with torch.no_grad():
        for features in torch.randn(30, 32, width, generator=generator):
            decision = network.act(Observation(features), clean, generator, greedy=True)
            poison = features.clone()
            for sensor, looks in zip(network.sensors, decision.record.looks.T, strict=True):
                poison[~looks, sensor.channel.columns] = torch.nan
                skipped += (~looks).sum()
            poison[:, network.free_columns] = features[:, network.free_columns]
            if not network.critic.sees_state:
                assert network.value(Observation(poison), poisoned).isfinite().all()
            other = network.act(Observation(poison), poisoned, generator, greedy=True)
            torch.testing.assert_close(other, decision, rtol=0, atol=0)
            clean = decision.state
            poisoned = other.state
    assert skipped > 100


@pytest.mark.parametrize("settings", VARIANTS + TWO_SENSORS)
def test_scoring_a_rollout_retraces_its_steps(untrained, settings):
    agent = untrained(**settings)
    network = agent.network
    controller = network.controller
    values, log_probs, act = [], [], network.act

    def act_and_note(observation, state, *rest):
        values.append(network.value(observation, state))
        decision = act(observation, state, *rest)
        outputs = controller.actor(network.unpack(decision.state).hidden)
        log_probs.append(controller.head.score(outputs, None, decision.choices)[0])
        return decision

    network.act = act_and_note
    rollout = rollout_of(agent, 8, 40)
    scores = network.score(rollout.record, rollout.state, rollout.starting)
    assert rollout.starting.any()
    torch.testing.assert_close(scores.values, torch.stack(values[5:]))
    torch.testing.assert_close(scores.log_probs[..., -1], torch.stack(log_probs[5:]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "heads"),
    [
        ("bhnn", ["free to choose", "all"]),
        ("discrete", ["looks", "free to choose", "all"]),
        ("figar", ["looks", "looks"]),
        ("periodic", ["all"]),
    ],
)
def test_only_real_decisions_get_a_gradient_term(untrained, kind, heads):
    agent = untrained(agent=kind, budget=0.3)
    rollout = rollout_of(agent, 4, 40)
    record = rollout.record
    has_a_token = record.funds[..., 0] > 0.999
    steps = {
        "free to choose": has_a_token & (record.ages[..., 0] > 0),
        "looks": record.looks[..., 0],
        "all": torch.ones(40, 4).bool(),
    }
    decided = agent.network.score(record, rollout.state, rollout.starting).decided
    assert torch.equal(decided, torch.stack([steps[head] for head in heads], -1))


def test_a_forecasts_errors_are_those_of_the_estimates_that_were_used(untrained):
    agent = untrained("bhnn/Escort-v0", budget=0.2, controller=pursue)
    network = agent.network
    rollout = rollout_of(agent, 4, 40)
    fits = []
    fit = network.controller.fit
    network.controller.fit = lambda moment, known: fits.append(fit(moment, known)) or fits[-1]
    record = rollout.record
    network.score(record, rollout.state, rollout.starting)
    # The choices are the estimates; the deviations are still 1.
    squares = (record.choices - record.readings).square().view(40, 4, 2, 2).mean(-1)
    blind = ~record.looks & (record.ages > 0)
    assert blind.sum() > 50
    torch.testing.assert_close(fits[0].errors[blind], squares[blind], atol=1e-5, rtol=1e-4)


def test_the_uncertainty_settles_on_the_log_of_the_mean_error(untrained):
    uncertainty = untrained(budget=0.3).network.uncertainty
    errors = torch.tensor([[0.09], [0.29], [1.09]])
    # With 0.01 added to each, their mean is 0.5.
    for mean, sign in ((0.4, -1), (0.5, 0), (0.6, 1)):
        predictions = (torch.tensor(mean).log() - uncertainty.usual).requires_grad_()
        uncertainty.loss(predictions.expand(3, 1), errors, torch.ones(3, 1)).sum().backward()
        assert predictions.grad.round(decimals=4).sign() == sign


@pytest.mark.parametrize("kind", ["bhnn", "discrete", "figar"])
def test_box_actions_train_by_reinforce_and_survive_saving(kind, tmp_path):
    settings = {"agent": kind, "algorithm": "reinforce", "copies": 4, "max_episode_steps": 10}
    agent = bhnn.BHNN("Pendulum-v1", cost=0.1, **settings).learn(80)
    assert gym.make("Pendulum-v1").action_space.contains(agent.act(lambda: np.zeros(3)))
    agent.save(tmp_path / "agent")
    assert bhnn.load(tmp_path / "agent").evaluate(4) == agent.evaluate(4)
