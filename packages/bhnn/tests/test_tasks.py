"""The tank and the drone, against their rules worked by hand."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import bhnn  # noqa: F401
from bhnn.envs.escort import pursue


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", ["Tank", "Escort"])
def test_gymnasium_accepts_them(name):
    check_env(gym.make(f"bhnn/{name}-v0").unwrapped)


def test_the_level_follows_the_pump_less_the_demand():
    env = gym.make("bhnn/Tank-v0", chance=0)
    before, _ = env.reset(seed=0)
    after, reward, *_ = env.step(4)
    assert after["level"] == pytest.approx(before["level"] + 0.1 * (4 - before["demand"]), abs=0.015)
    assert reward == pytest.approx(-abs(after["level"][0]))


def test_the_sound_is_four_deviations_louder_when_the_demand_changes():
    vector = gym.make_vec("bhnn/Tank-v0", 20_000, chance=0.1)
    before, _ = vector.reset(seed=0)
    after, *_ = vector.step(np.zeros(20_000, int))
    changed = (after["demand"] != before["demand"])[:, 0]
    assert changed.mean() == pytest.approx(0.1, abs=0.01)
    sounds = after["sound"][:, 0]
    assert (sounds[changed].mean(), sounds[~changed].mean(), sounds[~changed].std()) == pytest.approx(
        (4, 0, 1), abs=0.1
    )


def test_the_drone_reaches_the_animal_in_ten_steps():
    env = gym.make("bhnn/Escort-v0", gusts=0, moves=0)
    observation, _ = env.reset(seed=0)
    for _ in range(10):
        observation, reward, *_ = env.step(pursue(observation))
    assert reward > -0.02
