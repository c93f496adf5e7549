"""Pictures of a route on its map, and of the actor's attention."""

import textwrap
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import colormaps, colors, rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.typing import ColorType, LineStyleType
from numpy.typing import NDArray

from speaker_actor.model import Model
from speaker_actor.worlds.floor_plan import STEPS
from speaker_actor.worlds.grid import World
from speaker_actor.worlds.landmarks import LIGHTS
from speaker_actor.worlds.protocol import Navigable
from speaker_actor.worlds.routes import Action, Pose, Route

if TYPE_CHECKING:
    from speaker_actor.worlds.streets import Streets

_LINE_STYLES: tuple[LineStyleType, ...] = ("-", "--", ":", "-.")
_START_COLOUR = "black"
_END_COLOUR = "crimson"
_PICTURE_COLOUR = "0.35"
_LANDMARK_COLOUR = "tab:blue"
_NAMED_STREET_COLOUR = "wheat"
_MOST_LISTED = 28
_MARGIN_METRES = 60.0
_FLOOR_OPACITY = 0.55
_MOST_SENTENCES = 12
# Users' words are not formulas.
_plain_text = rc_context({"text.parse_math": False})


@_plain_text
def plot_route(
    world: "World | Streets", route: Route, text: str = "", landmarks: Collection[str] = ()
) -> Figure:
    """Draw a route on its map, under a text. In streets, only ``landmarks`` are drawn: those of an answer."""
    if isinstance(world, World):
        return _plot_grid(world, route, text)
    return _plot_streets(world, route, text, landmarks)


def _plot_streets(world: "Streets", route: Route, text: str, things: Collection[str]) -> Figure:
    """Draw the streets around a route, north up and in metres from its start."""
    origin = world.graph.positions[route.poses[0][0]]
    path = world.graph.positions[[pose[0] for pose in route.poses]] - origin
    centre = (path.min(0) + path.max(0)) / 2
    reach = 0.55 * np.ptp(path, axis=0).max() + _MARGIN_METRES
    is_near = (np.abs(world.graph.positions - origin - centre) < reach + _MARGIN_METRES).all(1)
    links = world.graph.segments()
    links = links[is_near[links].all(1)]

    title = textwrap.fill(text, 90, max_lines=12)
    figure = Figure((9.5, 7.2 + 0.17 * title.count("\n")), layout="constrained")
    axes = figure.subplots()
    streets = (world.graph.positions[links] - origin).tolist()
    is_named = [f"street:{world.graph.street_name(*link)}" in things for link in links.tolist()]
    colours = [_NAMED_STREET_COLOUR if named else "0.85" for named in is_named]
    axes.add_collection(
        LineCollection(streets, colors=colours, linewidths=min(7, 1500 / reach), capstyle="round")
    )
    axes.plot(*path.T, color="black", linewidth=2, zorder=3)
    axes.scatter(
        path[0, 0],
        path[0, 1],
        s=90,
        c="white",
        edgecolors=_START_COLOUR,
        linewidths=2,
        zorder=4,
        label="start",
    )
    axes.scatter(path[-1, 0], path[-1, 1], s=130, c=_END_COLOUR, marker="*", zorder=4, label="end")
    _draw_landmarks(axes, world, route, things, origin)
    _name_streets(axes, world, route, things, origin)
    left, bottom = centre - reach
    right, top = centre + reach
    axes.set(
        xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="metres east", ylabel="metres north"
    )
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    axes.set_title(title, fontsize=10)
    return figure


def _draw_landmarks(
    axes: Axes, world: "Streets", route: Route, things: Collection[str], origin: NDArray[np.float64]
) -> None:
    """Number the landmarks in the order of their naming, since their names would overlap on the map."""
    found = world.landmarks_along(route, things)
    places: dict[str, list[NDArray[np.float64]]] = {thing: [] for thing in things if thing in dict(found)}
    for thing, landmark in found:
        places[thing].append(world.graph.project(np.array(landmark[:2])) - origin)
    if LIGHTS in places:
        xs, ys = np.array(places.pop(LIGHTS)).T
        axes.scatter(xs, ys, s=22, c="gold", edgecolors="0.3", marker="s", zorder=3.5, label="traffic lights")
    for number, (thing, own) in enumerate(places.items(), 1):
        xs, ys = np.array(own).T
        label = f"{number}  {world.names_of(thing)[0]}" if number <= _MOST_LISTED else None
        axes.scatter(xs, ys, s=130, c="white", edgecolors=_LANDMARK_COLOUR, zorder=3.7, label=label)
        for x, y in own:
            axes.text(
                x, y, str(number), ha="center", va="center", fontsize=7, color=_LANDMARK_COLOUR, zorder=3.8
            )


def _name_streets(
    axes: Axes, world: "Streets", route: Route, things: Collection[str], origin: NDArray[np.float64]
) -> None:
    """Write each street that was named beside the middle of the route's part along it."""
    points = defaultdict(list)
    for point, neighbour, *_ in route.poses:
        points[world.graph.street_name(point, neighbour)].append(point)
    for name, own in points.items():
        if f"street:{name}" in things:
            x, y = world.graph.positions[own[len(own) // 2]] - origin
            axes.annotate(name, (x, y), (6, -12), textcoords="offset points", fontsize=8, style="italic")


def _plot_grid(world: World, route: Route, text: str) -> Figure:
    """Draw the halls by floor and picture, the objects, and the route from a ring to an arrow."""
    places = np.array(world.places)
    width, height = (np.ptp(places, axis=0) + 2).clip(3, 20) * 0.7
    figure = Figure((width + 2.2, height + 0.8), layout="constrained")
    axes = figure.subplots()
    legend = _draw_floors(axes, world)
    legend += _draw_wall_pictures(axes, world)
    _draw_places(axes, world)
    legend += _draw_route(axes, route)
    figure.legend(handles=legend, loc="outside right center", frameon=False)
    left, top = places.min(0) - 0.6
    right, bottom = places.max(0) + 0.8
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", xlabel="x", ylabel="y")
    axes.locator_params(integer=True)
    axes.set_title(textwrap.fill(text, round(11 * width), max_lines=5), fontsize=10)
    return figure


def _label(name: str) -> str:
    # A legend leaves out a label that starts with an underscore.
    return f" {name}"


def _draw_floors(axes: Axes, world: World) -> list[Line2D]:
    """Draw each hall in its floor's colour, and return the legend's entries."""
    colours = _floor_colours(sorted({hall.floor for hall in world.halls.values()}))
    segments = [sorted(ends) for ends in world.halls]
    hall_colours = [colours[hall.floor] for hall in world.halls.values()]
    axes.add_collection(LineCollection(segments, colors=hall_colours, linewidths=13, alpha=_FLOOR_OPACITY))
    return [
        Line2D([], [], color=colour, linewidth=8, alpha=_FLOOR_OPACITY, label=_label(floor))
        for floor, colour in colours.items()
        if floor
    ]


def _floor_colours(floors: list[str]) -> dict[str, ColorType]:
    """Give a floor that is named like a colour that colour, and the others those of a palette in turn."""
    palette = [colormaps["tab10"](number) for number in (1, 7, 6, 2, 4, 5, 9, 3)]
    colours: dict[str, ColorType] = {floor: floor for floor in floors}
    others = [floor for floor in floors if floor not in colors.CSS4_COLORS]
    for number, floor in enumerate(others):
        colours[floor] = palette[number % len(palette)]
    return colours


def _draw_wall_pictures(axes: Axes, world: World) -> list[Line2D]:
    """Draw a line beside each hall in the style of its picture, and return the legend's entries."""
    pictures = sorted({hall.picture for hall in world.halls.values()})
    if not any(pictures):
        return []
    styles = {picture: _LINE_STYLES[number % len(_LINE_STYLES)] for number, picture in enumerate(pictures)}
    segments = np.add([sorted(ends) for ends in world.halls], 0.16).tolist()
    hall_styles = [styles[hall.picture] for hall in world.halls.values()]
    axes.add_collection(
        LineCollection(segments, colors=_PICTURE_COLOUR, linewidths=0.8, linestyles=hall_styles)
    )
    return [
        Line2D([], [], color=_PICTURE_COLOUR, linestyle=style, label=_label(picture))
        for picture, style in styles.items()
        if picture
    ]


def _draw_places(axes: Axes, world: World) -> None:
    xs, ys = np.array(world.places).T
    axes.scatter(xs, ys, s=230, c="white", edgecolors="0.6", zorder=2)
    background = {"fc": "white", "ec": "none", "pad": 0.5}
    for (x, y), name in world.objects.items():
        if name:
            axes.text(x + 0.12, y - 0.22, name, fontsize=8, zorder=5, bbox=background)


def _draw_route(axes: Axes, route: Route) -> list[Line2D]:
    """Draw the route with an arrow at each end, and return the legend's entries."""
    xs, ys, _ = np.array(route.poses).T
    axes.plot(xs, ys, color="black", linewidth=2.2, zorder=3)
    axes.scatter(xs[0], ys[0], s=90, c="white", edgecolors="black", linewidths=2, zorder=4)
    legend = []
    for name, pose, colour in (
        ("start", route.poses[0], _START_COLOUR),
        ("end", route.poses[-1], _END_COLOUR),
    ):
        x, y, degrees = pose
        dx, dy = STEPS[degrees]
        axes.arrow(x, y, 0.22 * dx, 0.22 * dy, width=0.04, head_length=0.16, color=colour, zorder=6)
        legend.append(Line2D([], [], color=colour, marker=">", label=_label(name)))
    return legend


@_plain_text
def plot_attention(actor: Model, text: str, world: Navigable, start: Pose) -> Figure:
    """Draw which words the actor attends to at each action, for up to twelve sentences."""
    sentences = actor.attention(text, world, start)[:_MOST_SENTENCES]
    action_counts = [len(sentence.actions) for sentence in sentences]
    width = 2.5 + 0.4 * max(len(sentence.words) for sentence in sentences)
    height = sum(1.1 + 0.25 * count for count in action_counts)
    figure = Figure((width, height), layout="constrained")
    panels = figure.subplots(len(sentences), squeeze=False, height_ratios=action_counts)[:, 0]
    for axes, (words, actions, weights) in zip(panels, sentences, strict=True):
        image = axes.imshow(weights, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        axes.set_xticks(range(len(words)), words, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(actions)), [Action(action).name for action in actions])
    figure.colorbar(image, ax=panels.tolist(), label="attention")
    return figure


def as_pixels(figure: Figure) -> NDArray[np.uint8]:
    """Return a figure as an RGB image, ``[height, width, 3]``."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
