"""Pictures of a route on its map, and of the actor's attention."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import colormaps, colors, rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from speaker_actor.model import Model
from speaker_actor.worlds.grid import STEPS, Action, Pose, Route, World

_STYLES: Any = ("-", "--", ":", "-.")
_MOST_SENTENCES = 12
# Users' words are not formulas.
_plain_text = rc_context({"text.parse_math": False})


def _floor_colours(floors: list[str]) -> dict[str, Any]:
    """A floor that is named like a colour gets it."""
    palette = colormaps["tab10"]
    others = [palette(number) for number in (1, 7, 6, 2, 4, 5, 9, 3)]
    unnamed = [floor for floor in floors if floor not in colors.CSS4_COLORS]
    return {
        floor: others[unnamed.index(floor) % len(others)] if floor in unnamed else floor for floor in floors
    }


@_plain_text
def plot_route(world: World, route: Route, text: str = "") -> Figure:
    """Draw the halls by floor and picture, the objects, and the route from a ring to an arrow."""
    places = np.array(list(world.objects))
    width, height = (np.ptp(places, axis=0) + 2).clip(3, 20) * 0.7
    figure = Figure((width + 2.2, height + 0.8), layout="constrained")
    axes = figure.subplots()
    floors, pictures = (sorted({hall[side] for hall in world.halls.values()}) for side in (0, 1))
    paint = _floor_colours(floors)
    styles = {picture: _STYLES[number % len(_STYLES)] for number, picture in enumerate(pictures)}
    ends, halls = [sorted(pair) for pair in world.halls], list(world.halls.values())
    axes.add_collection(
        LineCollection(ends, colors=[paint[hall.floor] for hall in halls], linewidths=13, alpha=0.55)
    )
    if any(pictures):
        lines: Any = [styles[hall.picture] for hall in halls]
        axes.add_collection(
            LineCollection(np.add(ends, 0.16).tolist(), colors="0.35", linewidths=0.8, linestyles=lines)
        )
    axes.scatter(places[:, 0], places[:, 1], s=230, c="white", edgecolors="0.6", zorder=2)
    for (x, y), name in world.objects.items():
        if name:
            axes.text(
                x + 0.12, y - 0.22, name, fontsize=8, zorder=5, bbox={"fc": "white", "ec": "none", "pad": 0.5}
            )
    walked = np.array(route.poses)[:, :2]
    axes.plot(*walked.T, color="black", linewidth=2.2, zorder=3)
    axes.scatter(walked[0, 0], walked[0, 1], s=90, c="white", edgecolors="black", linewidths=2, zorder=4)
    for (x, y, degrees), colour in ((route.poses[0], "black"), (route.poses[-1], "crimson")):
        axes.arrow(
            x, y, *np.multiply(STEPS[degrees], 0.22), width=0.04, head_length=0.16, color=colour, zorder=6
        )
    keys = [
        Line2D([], [], color=paint[name], linewidth=8, alpha=0.55, label=f" {name}")
        for name in floors
        if name
    ]
    keys += [
        Line2D([], [], color="0.35", linestyle=styles[name], label=f" {name}") for name in pictures if name
    ]
    keys += [
        Line2D([], [], color=c, marker=">", label=f" {name}")
        for name, c in (("start", "black"), ("end", "crimson"))
    ]
    figure.legend(handles=keys, loc="outside right center", frameon=False)
    low, high = places.min(0) - 0.6, places.max(0) + 0.8
    axes.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", xlabel="x", ylabel="y")
    axes.locator_params(integer=True)
    axes.set_title(textwrap.fill(text, round(11 * width), max_lines=5), fontsize=10)
    return figure


@_plain_text
def plot_attention(actor: Model, text: str, world: World, start: Pose) -> Figure:
    """Draw which words the actor attends to at each action, for up to twelve sentences."""
    rows = actor.attention(text, world, start)[:_MOST_SENTENCES]
    heights = [1.1 + 0.25 * len(actions) for _, actions, _ in rows]
    figure = Figure((2.5 + 0.4 * max(len(words) for words, _, _ in rows), sum(heights)), layout="constrained")
    panels = figure.subplots(
        len(rows), squeeze=False, height_ratios=[len(actions) for _, actions, _ in rows]
    )[:, 0]
    for axes, (words, actions, weights) in zip(panels, rows, strict=True):
        image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(len(words)), words, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(actions)), [Action(action).name for action in actions])
    figure.colorbar(image, ax=panels.tolist(), label="attention")
    return figure


def as_pixels(figure: Figure) -> Any:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
