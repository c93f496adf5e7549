"""What an engineer would write for the tank and the drone, tuned by a grid search on other episodes.

These rules have only to meet the budget on average, which asks less than bhnn's bucket does.
"""

import itertools
import math
from typing import NamedTuple

import gymnasium as gym
import numpy as np

import bhnn  # noqa: F401
from bhnn.envs import escort, tank

STEPS = 300
TUNING = {"copies": 200, "seed": 1}
SCORING = {"copies": 1000, "seed": 2}
# For each task's sensors: the keys that it reads, its hint, and its share of the cost.
SENSORS = {
    "Tank": [(("level", "demand"), "sound", 1.0)],
    "Escort": [(("gps",), "jolt", 1 / 9), (("camera",), "call", 8 / 9)],
}


class Rule(NamedTuple):
    """A sensor is read after ``periods`` steps, or when its hint, summed as it fades, passes ``thresholds``.

    Attributes:
        gain: Scales the controller's corrections. Below 1 it overshoots less on a stale observation.
        reckons: Moves the estimate by the task's own equations.
    """

    periods: tuple
    thresholds: tuple
    gain: float
    reckons: bool


def act(name, estimate, rule):
    if name == "Tank":
        wanted = estimate["demand"] - rule.gain * estimate["level"] / tank.FLOW
        speeds = wanted.round().clip(0, tank.SPEEDS - 1)
        if rule.reckons:
            estimate["level"] += tank.FLOW * (speeds - estimate["demand"])
        return speeds[:, 0].astype(int)
    velocities = (rule.gain * (estimate["camera"] - estimate["gps"]) / escort.SPEED).clip(-1, 1)
    if rule.reckons:
        estimate["gps"] += escort.SPEED * velocities
    return velocities


def play(name, rule, copies, seed):
    """Return the mean return, and the share of the full cost that was spent."""
    vector = gym.make_vec(f"bhnn/{name}-v0", copies)
    observation, _ = vector.reset(seed=seed)
    estimate = {key: values.copy() for key, values in observation.items()}
    ages = np.full((len(SENSORS[name]), copies), math.inf)
    heard = np.zeros_like(ages)
    total = spent = 0.0
    for _ in range(STEPS):
        for number, (keys, hint, cost) in enumerate(SENSORS[name]):
            heard[number] = heard[number] / 2 + observation[hint][:, 0]
            looks = (ages[number] >= rule.periods[number]) | (heard[number] > rule.thresholds[number])
            for key in keys:
                estimate[key][looks] = observation[key][looks]
            ages[number] = np.where(looks, 1, ages[number] + 1)
            heard[number, looks] = 0
            spent += cost * looks.mean()
        observation, rewards, *_ = vector.step(act(name, estimate, rule))
        total += rewards.mean()
    return total, spent / STEPS


def always_looking(name):
    sensors = len(SENSORS[name])
    return play(name, Rule((1,) * sensors, (0,) * sensors, 1, False), **SCORING)[0]


def never_looking(name):
    """The middle speed for the tank, and for the drone no movement."""
    vector = gym.make_vec(f"bhnn/{name}-v0", SCORING["copies"])
    vector.reset(seed=SCORING["seed"])
    actions = np.full(vector.num_envs, tank.SPEEDS // 2) if name == "Tank" else np.zeros((vector.num_envs, 2))
    return sum(vector.step(actions)[1].mean() for _ in range(STEPS))


def affordable_periods(name, budget):
    """Yield each way to share an episode's budget among the sensors, as their periods."""
    tokens = budget * STEPS
    cheapest, *dearer = (cost for _, _, cost in SENSORS[name])
    for counts in itertools.product(range(1, STEPS), repeat=len(dearer)):
        left = tokens - sum(count * cost for count, cost in zip(counts, dearer, strict=True))
        if (first_count := math.floor(left / cheapest + 1e-9)) >= 1:
            yield tuple(math.ceil(STEPS / count) for count in (first_count, *counts))


def tuned(name, budget, listens, reckons):
    sensors = len(SENSORS[name])
    if listens:
        periods = [(period,) * sensors for period in (50, 75, 100, 150, 300)]
        periods += [(20, 100), (20, 300), (8, 150), (8, 300)] if sensors == 2 else []
        thresholds = list(itertools.product((2, 2.6, 2.9, 3.3), repeat=sensors))
    else:
        periods = list(affordable_periods(name, budget))
        thresholds = [(math.inf,) * sensors]
    gains = (1,) if reckons else (0.01, 0.02, 0.03, 0.05, 0.1, 0.2)
    rules = [Rule(*choice, reckons) for choice in itertools.product(periods, thresholds, gains)]
    trials = [(play(name, rule, **TUNING), rule) for rule in rules]
    _, best = max((total, rule) for (total, rate), rule in trials if rate <= budget * 1.005)
    return play(name, best, **SCORING)
