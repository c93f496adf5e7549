import gymnasium as gym
import numpy as np
import pytest
from PIL import Image, ImageSequence

import bhnn
from bhnn import plots
from bhnn.analysis.episodes import record_episodes


@pytest.fixture(scope="module")
def walker():
    settings = {"agent": "discrete", "copies": 16, "max_episode_steps": 12, "slip": 0.5}
    return bhnn.BHNN("bhnn/Rooms-v0", budget=0.4, **settings).learn(3000)


def test_recorded_episodes_are_those_that_evaluate_plays():
    walker = bhnn.BHNN("bhnn/Rooms-v0", cost=1, max_episode_steps=12, slip=0.5)
    played, results = record_episodes(walker, 20, seed=4), walker.evaluate(20, seed=4)
    assert np.mean([episode.total_reward for episode in played]) == results["return"]
    assert np.mean([episode.looks.sum() for episode in played]) == results["observations_per_episode"]
    assert all(abs(np.diff(episode.walk.places, axis=0)).sum(1).max() <= 1 for episode in played)


def test_the_dots_are_where_the_agent_looked(walker):
    figure = plots.plot_trajectories(walker, 2, seed=1)
    for axes, episode in zip(figure.axes, record_episodes(walker, 2, seed=1), strict=True):
        assert np.array_equal(
            axes.collections[1].get_offsets(), episode.walk.places[:-1][episode.looks, ::-1]
        )


def test_each_distinct_option_is_a_point():
    # Episodes of one step in one room differ only in which of the 24 other cells holds the goal.
    agent = bhnn.BHNN(lambda: gym.make_vec("bhnn/Rooms-v0", 300, k=1, max_episode_steps=1), cost=1)
    assert len(plots.plot_options(agent).axes[0].collections[0].get_offsets()) == 24


def test_a_gif_frames_the_observed_steps_in_red(walker, tmp_path):
    plots.save_gif(walker, tmp_path / "episode.gif")
    with Image.open(tmp_path / "episode.gif") as gif:
        corners = [frame.convert("RGB").getpixel((1, 1)) for frame in ImageSequence.Iterator(gif)]
    reds = [red > 2 * green for red, green, _ in corners]
    assert (reds[0], reds[-1]) == (True, False)
