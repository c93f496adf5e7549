"""Pictures of a trained agent. Each ``plot_`` function returns a matplotlib figure."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from PIL import Image, ImageDraw

from bhnn.agent import BHNN
from bhnn.analysis.episodes import Episode, Walk, film_episode, record_episodes
from bhnn.envs.adapters import Floats, Indices
from bhnn.grids.rooms import ROOM_SIDE
from rl_core import InputError
from rl_core.envs.observations import Part
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.output import replacing
from rl_core.runtime.settings import check_number

_MOST_PANELS = 24
_MOST_OPTIONS = 2000
_LOOK_COLOUR = "#d62728"


def plot_tradeoff(results: Iterable[Mapping[str, Any]]) -> Figure:
    """Draw what ``sweep`` yields, with two standard errors of each mean return."""
    rows = sorted(results, key=lambda row: row["observation_rate"])
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    for kind in sorted({row["agent"] for row in rows}):
        points = [
            (100 * row["observation_rate"], row["return"], 2 * row["return_std"] / math.sqrt(row["episodes"]))
            for row in rows
            if row["agent"] == kind
        ]
        axes.errorbar(*np.transpose(points), marker="o", capsize=3, label=kind)
    axes.set(xscale="log", xlabel="steps observed (%)", ylabel="mean return")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    return figure


def plot_trajectories(agent: BHNN, episodes: int = 6, seed: int = 0) -> Figure:
    """Draw episodes with a dot at each look, and a colour for each discrete option (figures 4.5a and 4.7).

    Off the grids, the observation's first numbers are drawn against time, with a line at each look.
    """
    check_number("episodes", episodes, 1, _MOST_PANELS, whole=True)
    played = record_episodes(agent, episodes, seed)[:episodes]
    columns = min(3, len(played))
    rows = math.ceil(len(played) / columns)
    figure = Figure((3.3 * columns, 3.4 * rows), layout="constrained")
    for number, episode in enumerate(played, 1):
        axes = figure.add_subplot(rows, columns, number)
        if episode.walk is None:
            _draw_over_time(axes, episode)
        else:
            _draw_on_grid(axes, episode, episode.walk)
        looks = episode.looks.sum()
        steps = len(episode.looks)
        axes.set_title(f"{looks} of {steps} steps observed, return {episode.total_reward:.0f}", fontsize=10)
    if played[0].walk is None:
        names = _column_names(agent.task.parts)[: len(axes.lines)]
        figure.legend(axes.lines, names, loc="outside lower center", ncols=2 * columns, frameon=False)
    return figure


def _column_names(parts: list[Part]) -> list[str]:
    names = []
    for part in parts:
        # A dollar sign would start a formula.
        name = "/".join(map(str, part.path)).replace("$", r"\$") or "observation"
        names += (
            [name] if part.width == 1 else [f"{name}[{column}]" for column in range(min(part.width, 100))]
        )
    return names


def _option_colours(options: Indices) -> Floats:
    return colormaps["tab10" if options.max() < 10 else "tab20"](options % 20)


def _draw_on_grid(axes: Axes, episode: Episode, walk: Walk) -> None:
    axes.imshow(walk.floor_plan, extent=(-0.5, walk.side - 0.5, walk.side - 0.5, -0.5))
    y, x = walk.places[:-1].T
    down, right = np.diff(walk.places, axis=0).T
    colours = _option_colours(episode.options)
    axes.quiver(x, y, right, down, color=colours, angles="xy", scale_units="xy", scale=1, width=0.01)
    axes.scatter(x[episode.looks], y[episode.looks], 22, "black", zorder=3)
    axes.scatter(
        walk.goal[1], walk.goal[0], 170, "gold", marker="*", edgecolors="black", linewidths=0.5, zorder=4
    )
    axes.set(xticks=[], yticks=[])


def _draw_over_time(axes: Axes, episode: Episode) -> None:
    axes.plot(episode.observations, linewidth=1)
    colours = _option_colours(episode.options[episode.looks]).tolist() if episode.options.any() else "black"
    steps = np.flatnonzero(episode.looks)
    axes.vlines(steps, 0, 1, colours, linewidth=0.7, alpha=0.5, transform=axes.get_xaxis_transform())
    axes.set_xlabel("step")


def plot_options(agent: BHNN, episodes: int = 300, seed: int = 0) -> Figure:
    """Draw each distinct option by t-SNE (figure 4.5b), coloured by the goal in sight or by first action."""
    from sklearn.manifold import TSNE

    played = record_episodes(agent, episodes, seed)
    options = np.concatenate([episode.states[episode.looks] for episode in played])
    # t-SNE would blow the many copies of one option up into a cloud.
    distinct = np.unique(options.round(3), axis=0, return_index=True)[1]
    if len(distinct) < 4 or options.shape[1] < 2:
        raise InputError(
            f"t-SNE needs 4 different options of 2 numbers or more, and there are {len(distinct)}"
        )
    in_rooms = played[0].walk is not None and any(part.path == ["goal"] for part in agent.task.parts)
    colours = np.concatenate(
        [(_goal_colours if in_rooms else _action_colours)(episode) for episode in played]
    )
    chosen = np.random.default_rng(seed).permutation(distinct)[:_MOST_OPTIONS]
    embedding = TSNE(perplexity=min(30, len(chosen) / 3), init="random", random_state=seed % 2**32)
    figure = Figure((6, 5.4), layout="constrained")
    axes = figure.subplots()
    x, y = embedding.fit_transform(options[chosen]).T
    axes.scatter(x, y, s=24, c=colours[chosen])
    axes.set(xticks=[], yticks=[], title=f"Options, by {'the goal in sight' if in_rooms else 'first action'}")
    if in_rooms:
        key = axes.inset_axes((1.02, 0.8, 0.2, 0.2), xticks=[], yticks=[], xlabel="in the room;\ngrey: none")
        key.imshow(_place_colours(np.moveaxis(np.indices((ROOM_SIDE, ROOM_SIDE)), 0, -1)))
    return figure


def _place_colours(places: Indices) -> Floats:
    row, column = np.moveaxis(places / (ROOM_SIDE - 1), -1, 0)
    return np.stack([column, 0.85 * row, 1 - column], -1)


def _goal_colours(episode: Episode) -> Floats:
    assert episode.walk is not None
    room, place = np.divmod(episode.walk.goal, ROOM_SIDE)
    in_sight = (episode.walk.places[:-1][episode.looks] // ROOM_SIDE == room).all(1)
    return np.where(in_sight[:, None], _place_colours(place), 0.8)


def _action_colours(episode: Episode) -> Floats:
    actions = episode.actions[episode.looks]
    if actions.ndim == 1:
        return colormaps["tab10"](actions % 10)
    return colormaps["coolwarm"]((actions[:, 0] + 1) / 2)


def save_gif(agent: BHNN, path: StrPath, seed: int = 0) -> None:
    """Write one episode, with a red frame round each step that the agent observed."""
    images = []
    for frame in film_episode(agent, seed):
        # Browsers slow down frames shorter than 20 ms.
        milliseconds = max(20, 1000 / frame.per_second)
        image = Image.fromarray(frame.pixels)
        if frame.looked:
            ImageDraw.Draw(image).rectangle((0, 0, image.width - 1, image.height - 1), None, _LOOK_COLOUR, 5)
        images.append(image.quantize(method=Image.Quantize.FASTOCTREE))
    with replacing(path) as file:
        images[0].save(file, "GIF", save_all=True, append_images=images[1:], duration=milliseconds, loop=0)
