"""rl-core on its defaults, beside Stable-Baselines3 on RL-Zoo's settings. See docs/rl-core.md."""

import statistics
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import stable_baselines3 as sb3
from held_out import held_out
from matplotlib.figure import Figure
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

import rl_core
from benchmarking import each, print_table, run_sections, spread, timed

PICTURE = Path(__file__).resolve().parents[3] / "build" / "rl-core-cartpole.png"
GOAL, CHECK_EVERY, CHECK_EPISODES = 475, 1000, 20

# (seeds, step budget, environments, settings): RL-Zoo's for CartPole-v1. Both sides get that budget.
ZOO = {
    "A2C": (5, 500_000, 8, {"ent_coef": 0.0}),
    "PPO": (5, 100_000, 8, {
        "n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20, "ent_coef": 0.0,
        "learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left,
    }),
    "DQN": (3, 50_000, 1, {
        "learning_rate": 2.3e-3, "batch_size": 64, "buffer_size": 100_000, "learning_starts": 1000,
        "target_update_interval": 10, "train_freq": 256, "gradient_steps": 128, "exploration_fraction": 0.16,
        "exploration_final_eps": 0.04, "policy_kwargs": {"net_arch": [256, 256]},
    }),
}  # fmt: skip


class Judge:
    """Plays the greedy policy every thousand steps, off the clock, and says when it is good enough."""

    def __init__(self):
        self.env, self.start = gym.make_vec("CartPole-v1", CHECK_EPISODES), time.process_time()
        self.steps, self.checks, self.solved = 0, 0, False

    def go_on(self, steps, predict):
        self.steps = steps
        if steps // CHECK_EVERY > self.checks:
            self.checks = steps // CHECK_EVERY
            mean_return, seconds = timed(self.play, predict)
            self.start, self.solved = self.start + seconds, mean_return >= GOAL
        return not self.solved

    def play(self, predict):
        observations, _ = self.env.reset(seed=10**6 + self.checks)
        alive, total = np.ones(CHECK_EPISODES, bool), 0
        while alive.any():
            observations, rewards, terminated, truncated, _ = self.env.step(predict(observations))
            total += rewards @ alive
            alive &= ~(terminated | truncated)
        return total / CHECK_EPISODES

    def verdict(self):
        return time.process_time() - self.start, self.steps, self.solved


def ours(name, seed, budget):
    judge = Judge()
    agent = getattr(rl_core, name)("CartPole-v1", seed=seed)
    agent.learn(budget, lambda progress: judge.go_on(progress.steps, agent.predict))
    return judge.verdict()


def theirs(name, seed, budget):
    judge = Judge()

    class Check(BaseCallback):
        def _on_step(self):
            return judge.go_on(
                self.num_timesteps, lambda rows: self.model.predict(rows, deterministic=True)[0]
            )

    env = make_vec_env("CartPole-v1", ZOO[name][2], seed=seed)
    getattr(sb3, name)("MlpPolicy", env, seed=seed, device="cpu", **ZOO[name][3]).learn(budget, Check())
    return judge.verdict()


def draw(times):
    figure = Figure((6, 2.8), layout="constrained")
    axes = figure.subplots()
    for side, (label, colour) in enumerate((("rl-core", "C0"), ("Stable-Baselines3", "C1"))):
        points = [
            (value, row + 0.16 * side - 0.08) for row, name in enumerate(ZOO) for value in times[name][side]
        ]
        axes.scatter(*zip(*points, strict=True), color=colour, alpha=0.75, label=label)
    axes.set(xscale="log", xlabel="CPU seconds to solve CartPole-v1; a dot for each seed", ylim=(2.5, -0.5))
    axes.set_yticks(range(len(ZOO)), ZOO)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(axis="x", alpha=0.3)
    axes.legend(loc="upper right")
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=110)


def cartpole(_):
    times = {name: [] for name in ZOO}

    def rows():
        for name, (seeds, budget, *_) in ZOO.items():
            cells, medians = [], []
            for side in (ours, theirs):
                side(name, 99, 1300)  # warm-up
                seconds, steps, solved = zip(
                    *(side(name, seed, budget) for seed in range(seeds)), strict=True
                )
                cells += [spread(seconds, 2), spread(steps, 0), f"{sum(solved)}/{seeds}"]
                times[name].append(seconds)
                medians.append(statistics.median(seconds))
            yield name, *cells, f"{medians[1] / medians[0]:.1f}x"

    print_table(["", "rl-core CPU s", "Steps", "Solved", "SB3 CPU s", "Steps", "Solved", "Sooner"], rows())
    draw(times)


TASKS = [
    ("PPO", "LunarLander-v3", 500_000), ("PPO", "MountainCarContinuous-v0", 200_000),
    ("PPO", "MountainCar-v0", 200_000), ("PPO", "Pendulum-v1", 200_000), ("PPO", "CartPole-v1", 100_000),
    ("A2C", "CartPole-v1", 100_000), ("DQN", "CartPole-v1", 50_000), ("Reinforce", "CartPole-v1", 150_000),
    ("DQN", "Acrobot-v1", 60_000), ("TabularQ", "Taxi-v4", 200_000),
]  # fmt: skip
# Each of PPO's two remedies, undone on the task that needs it.
CONTROLS = [
    ("PPO", "LunarLander-v3", 500_000, {"activation": "tanh"}),
    ("PPO", "MountainCarContinuous-v0", 200_000, {"held_noise": 0}),
]


def final_returns(name, env, steps, settings=None):
    n_seeds = 5 if name == "PPO" and settings is None else 3
    agents = [getattr(rl_core, name)(env, seed=seed, **settings or {}) for seed in range(n_seeds)]
    seconds = [timed(agent.learn, steps)[1] for agent in agents]
    returns = [agent.evaluate(100, seed=10**6)["return"] for agent in agents]
    changes = "".join(f", `{key}={value!r}`" for key, value in (settings or {}).items())
    return name + changes, env, f"{steps:,}", spread(returns), spread(seconds, 0)


def defaults(_):
    rows = each(lambda task: final_returns(*task), TASKS + CONTROLS)
    print_table(["Agent", "Task", "Steps", "Greedy return", "CPU s"], rows)


def a3c(_):
    def run(workers, seed):
        seen = []
        agent = rl_core.A3C("CartPole-v1", seed=seed, workers=workers).learn(300_000, seen.append)
        # From a third of the way in, when every worker has started.
        first, last = seen[len(seen) // 3], seen[-1]
        return (last.steps - first.steps) / (last.seconds - first.seconds), agent.evaluate(100)["return"]

    def row(workers):
        speeds, returns = zip(*(run(workers, seed) for seed in range(3)), strict=True)
        return workers, spread(speeds, 0), spread(returns)

    print_table(["Workers", "Steps per wall second", "Greedy return after 300,000 steps"], map(row, (1, 2)))


if __name__ == "__main__":
    run_sections(cartpole, defaults, held_out, a3c)
