"""MountainCar and FrozenLake, for which no default was chosen, beside Stable-Baselines3's defaults."""

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
import torch
from harness import Case
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

import rl_core
from rl_core import distributions, policy_gradient, q_learning, returns

ENV, STEPS = "MountainCar-v0", (2048, 20_480)


def step_alone(env, steps, copies=32):
    vector = gym.make_vec(env, copies)
    vector.reset(seed=0)
    actions = vector.action_space.sample()
    for _ in range(steps // copies):
        vector.step(actions)


def peer(name):
    return getattr(sb3, name)("MlpPolicy", make_vec_env(ENV, 8 if name == "A2C" else 1), device="cpu")


def cases(_, folder):
    for ours, theirs in (("PPO", "PPO"), ("A2C", "A2C"), ("Reinforce", "A2C"), ("DQN", "DQN")):
        yield Case(
            f"`{ours}.learn`",
            lambda steps, name=ours: getattr(rl_core, name)(ENV).learn(steps),
            f"SB3's {theirs}",
            lambda steps, name=theirs: peer(name).learn(steps),
            STEPS,
        )
    yield Case(
        "`TabularQ.learn`",
        lambda steps: rl_core.TabularQ("FrozenLake-v1").learn(steps),
        "Floor: stepping the environment",
        lambda steps: step_alone("FrozenLake-v1", steps),
        STEPS,
    )
    agent, other = rl_core.PPO(ENV), peer("PPO")
    agent.save(folder / "ours"), other.save(folder / "theirs.zip")
    rows = np.zeros(2, np.float32), np.zeros((100_000, 2), np.float32)
    yield Case("`predict`", agent.predict, "SB3", lambda x: other.predict(x, deterministic=True), rows)
    yield Case(
        "`evaluate`",
        agent.evaluate,
        "SB3",
        lambda episodes: evaluate_policy(other, make_vec_env(ENV, episodes), episodes),
        (1, 200),
    )
    yield Case(
        "`save`", lambda _: agent.save(folder / "ours"), "SB3", lambda _: other.save(folder / "theirs.zip")
    )
    yield Case(
        "`load`",
        lambda _: rl_core.load(folder / "ours"),
        "SB3",
        lambda _: sb3.PPO.load(folder / "theirs.zip"),
    )
    yield from primitives()


def primitives():
    def rollout(steps, copies):
        buffer = RolloutBuffer(steps, gym.spaces.Discrete(1), gym.spaces.Discrete(1), "cpu", n_envs=copies)
        return (
            torch.randn(steps, copies),
            torch.rand(steps, copies) < 0.01,
            torch.randn(steps, copies, 6),
            buffer,
        )

    def by_sb3(given):
        given[3].compute_returns_and_advantage(given[0][0], given[1][0].numpy())

    def by_torch(given):
        policy = torch.distributions.Categorical(logits=given[2])
        return policy.log_prob(policy.sample()), policy.entropy()

    def categorical(given):
        return distributions.score_categorical(
            given[2], distributions.sample_categorical(given[2], torch.default_generator)
        )

    def losses(given):
        values, ended, q, _ = given
        policy_gradient.clipped_surrogate_loss(values, values, values, 0.2)
        return q_learning.q_loss(q, ended.long(), q_learning.q_targets(values, q, ended, 0.99))

    def plain_losses(given):
        values, ended, q, _ = given
        ratios = (values - values).exp()
        torch.min(ratios * values, ratios.clamp(0.8, 1.2) * values).mean()
        targets = values + 0.99 * ~ended * q.max(-1).values
        return torch.nn.functional.smooth_l1_loss(q.gather(-1, ended.long()[..., None])[..., 0], targets)

    sizes = rollout(8, 4), rollout(1024, 256)
    for name, ours in {
        "discounted_returns": lambda g: returns.discounted_returns(g[0], g[1], g[1], 0.99),
        "n_step_returns": lambda g: returns.n_step_returns(g[0], g[1], g[1], 0.99, g[0], 3),
        "generalized_advantages": lambda g: returns.generalized_advantages(
            g[0], g[1], g[1], 0.99, g[0], g[0], 0.95
        ),
    }.items():
        yield Case(f"`{name}`", ours, "SB3's advantages", by_sb3, sizes)
    yield Case("`distributions`", categorical, "`torch.distributions`", by_torch, sizes)
    yield Case(
        "`policy_gradient`, `q_learning`", losses, "Floor: the formulas, unchecked", plain_losses, sizes
    )
