"""Time limits, the two ways of resetting, and recurrent state."""

import pytest
import torch
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from rl_core import A2C, DQN, PPO, InputError
from rl_core.envs.environments import Environments
from rl_core.policy.rollout import Runner, collect
from rl_core.trainer import Learner

MODES = pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])


def vector_of(env, mode, copies=4):
    return lambda: SyncVectorEnv([env] * copies, autoreset_mode=mode)


def learner_and_runner(agent):
    runner = Runner(agent.network, Environments(agent.task, agent.settings.copies, 0), torch.Generator())
    return Learner(agent.network, agent.optimizer, agent.settings, runner.generator), runner


def scored_rollout(runner, steps):
    rollout = collect(runner.actor, runner, steps)
    return rollout, runner.actor.score(rollout.record, rollout.state, rollout.starting)


@MODES
def test_a_time_limit_bootstraps_from_the_final_observation(counter, mode):
    agent = A2C(vector_of(counter, mode), discount=0.5, trace_decay=1.0)
    # V(count) = 10·count: the final observation is worth 30, the next episode's first 0.
    agent.network.critic = torch.nn.Linear(1, 1, bias=False)
    agent.network.critic.weight.detach().fill_(10)
    learner, runner = learner_and_runner(agent)
    targets = learner.targets(*scored_rollout(runner, 6))
    returns = agent.network.value_moments.restore(targets.values)[:3, 0]
    assert returns.tolist() == pytest.approx([1 + 0.5 * 9, 1 + 0.5 * 16, 1 + 0.5 * 30])


@MODES
def test_dqn_stores_only_real_steps_and_bootstraps_at_a_time_limit(counter, mode):
    agent = DQN(vector_of(counter, mode), discount=0.5, n_steps=5, rollout_steps=3).learn(50)
    rows = agent.replay.sample(500, torch.Generator().manual_seed(0))
    assert set(rows["features"].flatten().tolist()) == {0, 1, 2}
    steps = (rows["next_features"] - rows["features"]).flatten()
    assert set(steps.tolist()) == {1, 2, 3}
    assert not rows["terminated"].any()
    torch.testing.assert_close((rows["discounts"], rows["rewards"]), (0.5**steps, 2 * (1 - 0.5**steps)))


@pytest.mark.parametrize("agent_class", [A2C, PPO])
def test_the_dummy_step_reaches_no_loss(counter, agent_class):
    losses = []
    for poison in (0.0, 1000.0):
        learner, runner = learner_and_runner(agent_class(vector_of(counter, AutoresetMode.NEXT_STEP)))
        rollout = collect(learner.policy, runner, 8)
        assert rollout.valid[:, 0].tolist() == [True, True, True, False] * 2
        rollout.rewards[3::4] += poison
        rollout.record.features[3::4] += poison
        scores = learner.policy.score(rollout.record, rollout.state, rollout.starting)
        losses.append(learner.loss(scores, learner.targets(rollout, scores)).item())
        assert runner.environments.take_counts() == (4 * 6, [3.0] * 8)
    assert losses[0] == losses[1]


def test_the_native_cartpole_is_used_and_its_dummy_steps_are_left_out():
    agent = PPO("CartPole-v1")
    environments = Environments(agent.task, 8, 0)
    assert type(environments.vector.unwrapped).__name__ == "CartPoleVectorEnv"
    rollout = collect(agent.network, Runner(agent.network, environments, torch.Generator()), 60)
    assert not rollout.valid.all()
    assert torch.equal(rollout.valid, rollout.rewards == 1)


def test_a_vector_environment_that_does_not_reset_is_refused(counter):
    with pytest.raises(InputError, match="must reset by itself"):
        PPO(vector_of(counter, AutoresetMode.DISABLED)).learn(10)


@MODES
def test_memory_is_cleared_at_each_start_and_kept_across_rollouts(counter, mode):
    _, runner = learner_and_runner(PPO(vector_of(counter, mode), recurrent=True))
    # Every episode is the same, so a value depends on the count alone, if memory is handled right.
    by_count = {}
    for _ in range(4):
        rollout, scores = scored_rollout(runner, 5)
        for count, value in zip(
            rollout.record.features[rollout.valid], scores.values[rollout.valid], strict=True
        ):
            assert by_count.setdefault(count.item(), value.item()) == pytest.approx(value.item(), abs=1e-7)
    assert len(by_count) == 3


def test_recurrent_minibatches_are_whole_sequences():
    learner, runner = learner_and_runner(
        PPO("CartPole-v1", recurrent=True, copies=8, minibatches=4, epochs=1)
    )
    collect(learner.policy, runner, 7)
    rollout, scores = scored_rollout(runner, 30)
    batches = list(learner.minibatches(rollout, learner.targets(rollout, scores)))
    assert [tuple(targets.valid.shape) for _, targets in batches] == [(30, 2)] * 4
    for again, targets in batches:
        torch.testing.assert_close(again.log_probs[..., 0], targets.old_log_probs, atol=1e-6, rtol=0)


def test_reinforce_takes_one_whole_episode_from_each_copy():
    learner, runner = learner_and_runner(PPO("CartPole-v1", copies=6))
    for _ in range(2):
        runner.environments.reset(seed=1)
        rollout = collect(learner.policy, runner, 1000, whole_episodes=True)
        assert rollout.starting[0].all()
        assert (rollout.terminated & rollout.valid).sum(0).tolist() == [1] * 6
        assert rollout.terminated[rollout.valid.sum(0) - 1, torch.arange(6)].all()
