"""PPO on tasks that chose none of its defaults, beside Stable-Baselines3 with RL-Zoo's settings for each."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import numpy as np
from scipy.stats import trim_mean

import rl_core
from benchmarking import each, kept, print_table, timed

KEPT = Path(__file__).resolve().parents[3] / "build" / "rl-core"
OUR_SEEDS = range(3)
SB3_SEEDS = range(1)
CHECKS = 40
CHECK_EPISODES = 20
FINAL_EPISODES = 100
# A return counts as SB3's once it has come this much of the way to it from an untrained policy's.
GOAL_SHARE = 0.98


def door_and_key():
    from minigrid.wrappers import ImgObsWrapper

    env = gym.wrappers.FlattenObservation(ImgObsWrapper(gym.make("MiniGrid-DoorKey-5x5-v0")))
    # SB3 would store its normalised observations as the bytes that the space declares.
    return gym.wrappers.DtypeObservation(env, np.float32)


def cartpole_without_speeds():
    env = gym.make("CartPole-v1")
    positions = np.float32([1, 0, 1, 0])
    return gym.wrappers.TransformObservation(env, lambda seen: seen * positions, env.observation_space)


class Task(NamedTuple):
    """An environment, with RL-Zoo's number of steps and of copies, and its other settings for PPO."""

    make: Callable[[], gym.Env]
    steps: int
    copies: int
    normalises: bool
    settings: dict
    needs_memory: bool = False


TASKS = {
    "Acrobot": Task(
        partial(gym.make, "Acrobot-v1"), 10**6, 16, True, {"n_steps": 256, "gae_lambda": 0.94, "n_epochs": 4}
    ),
    "LunarLanderContinuous": Task(partial(gym.make, "LunarLanderContinuous-v3"), 10**6, 16, False, {
        "n_steps": 1024, "gae_lambda": 0.98, "gamma": 0.999, "n_epochs": 4, "ent_coef": 0.01,
    }),
    "MiniGrid-DoorKey-5x5": Task(door_and_key, 10**5, 8, True, {"n_steps": 128, "learning_rate": 2.5e-4}),
    "Reacher": Task(partial(gym.make, "Reacher-v5"), 10**6, 1, True, {
        "batch_size": 32, "n_steps": 512, "gamma": 0.9, "learning_rate": 1.04019e-4, "ent_coef": 7.52585e-8,
        "clip_range": 0.3, "n_epochs": 5, "gae_lambda": 1.0, "max_grad_norm": 0.9, "vf_coef": 0.950368,
    }),
    "CartPole without speeds": Task(cartpole_without_speeds, 10**5, 8, False, {
        "n_steps": 32, "batch_size": 256, "gae_lambda": 0.8, "gamma": 0.98, "n_epochs": 20,
        "learning_rate": lambda left: 1e-3 * left, "clip_range": lambda left: 0.2 * left,
    }, needs_memory=True),
}  # fmt: skip


class Curve:
    """Plays a policy's greedy episodes at intervals, off the clock, and notes (CPU seconds, return)."""

    def __init__(self, task, predict):
        self.task = task
        self.predict = predict
        self.env = gym.vector.SyncVectorEnv([task.make] * CHECK_EPISODES)
        self.points = [(0.0, self.play(0))]
        self.start = time.process_time()

    def play(self, number):
        observations, _ = self.env.reset(seed=10**6 + CHECK_EPISODES * number)
        alive = np.ones(CHECK_EPISODES, bool)
        starting = alive.copy()
        total = 0.0
        while alive.any():
            observations, rewards, terminated, truncated, _ = self.env.step(
                self.predict(observations, starting)
            )
            total += rewards @ alive
            alive &= ~(terminated | truncated)
            starting = np.zeros(CHECK_EPISODES, bool)
        return float(total / CHECK_EPISODES)

    def note(self, steps):
        if steps * CHECKS // self.task.steps >= len(self.points):
            seconds = time.process_time() - self.start
            mean_return, spent = timed(self.play, 0)
            self.points.append((seconds, mean_return))
            self.start += spent

    def results(self):
        seconds = time.process_time() - self.start
        final = statistics.mean(self.play(1 + number) for number in range(FINAL_EPISODES // CHECK_EPISODES))
        # The goal is set on the episodes that the curve plays, and the final return on others.
        return {"points": [*self.points, (seconds, self.play(0))], "final": final}


def ours(name, seed):
    task = TASKS[name]
    agent = rl_core.PPO(task.make, seed=seed, recurrent=task.needs_memory)
    curve = Curve(task, lambda rows, starting: agent.predict(rows, episode_start=starting))
    agent.learn(task.steps, lambda progress: curve.note(progress.steps))
    return curve.results()


def theirs(name, seed):
    from sb3_contrib import RecurrentPPO
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    task = TASKS[name]
    env = make_vec_env(task.make, task.copies, seed=seed)
    if task.normalises:
        env = VecNormalize(env, gamma=task.settings.get("gamma", 0.99))
    algorithm, policy = (RecurrentPPO, "MlpLstmPolicy") if task.needs_memory else (PPO, "MlpPolicy")
    model = algorithm(policy, env, seed=seed, device="cpu", **task.settings)
    memory = None

    def predict(rows, starting):
        nonlocal memory
        rows = env.normalize_obs(rows) if task.normalises else rows
        actions, memory = model.predict(rows, memory, starting, deterministic=True)
        return actions

    curve = Curve(task, predict)
    model.learn(task.steps, lambda *_: curve.note(model.num_timesteps) or True)
    return curve.results()


def run(side, name, seed):
    return kept(KEPT / f"{side.__name__}-{name}-{seed}.json", partial(side, name, seed))


def seconds_to(goal, runs):
    """Return the median time at which the runs first reached a return: infinite if most never did."""
    return statistics.median(
        next((seconds for seconds, reached in own["points"] if reached >= goal), np.inf) for own in runs
    )


def held_out(_):
    speed_ups = []

    def row(name):
        our_runs = list(each(partial(run, ours, name), OUR_SEEDS))
        their_runs = list(each(partial(run, theirs, name), SB3_SEEDS))
        first, last = (statistics.mean(own["points"][end][1] for own in their_runs) for end in (0, -1))
        goal = first + GOAL_SHARE * (last - first)
        cells = [name, f"{TASKS[name].steps:,}"]
        for runs in (our_runs, their_runs):
            finals = [own["final"] for own in runs]
            seconds = seconds_to(goal, runs)
            cells.append(f"{trim_mean(finals, 0.25):.4g} / {min(finals):.4g}")
            cells.append(f"{seconds:.1f}" if np.isfinite(seconds) else "never")
        speed_ups.append(seconds_to(goal, their_runs) / seconds_to(goal, our_runs))
        return *cells, f"{speed_ups[-1]:.1f}x"

    header = [
        "Task",
        "Steps",
        "rl-core's return",
        "CPU s to the goal",
        "SB3's return",
        "CPU s to the goal",
        "Sooner",
    ]
    print_table(header, map(row, TASKS))
    reached = [speed_up for speed_up in speed_ups if speed_up > 0]
    mean = statistics.geometric_mean(reached)
    print(f"Geometric mean, over the {len(reached)} tasks whose goal was reached: {mean:.1f}x")
