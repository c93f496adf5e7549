"""Pictures of a trained classifier. Each function returns a matplotlib figure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from scipy import sparse

from rdt_recoc.compiled import Array
from rdt_recoc.io.labels import like_classes
from rdt_recoc.io.source import Source
from rdt_recoc.prediction.files import read_for
from rdt_recoc.prediction.predictor import Predictor, as_predictor
from rdt_recoc.tree.model import TreeSearch
from rl_core import InputError

_GRID = 600
_MOST_POINTS = 5000
_MOST_TIPS = 32


def plot_regions(model: Any, X: Array, y: Array) -> Figure:
    """Draw the decision regions of a model of two features, under its rows (thesis, figure 3.4)."""
    model = as_predictor(model)
    if model.core.n_features != 2:
        raise InputError(f"regions can be drawn for 2 features, and this model has {model.core.n_features}")
    X, y = np.asarray(X.toarray() if sparse.issparse(X) else X, float), np.asarray(y)
    margin = 0.05 * np.ptp(X, axis=0) + 1e-9
    low, high = X.min(0) - margin, X.max(0) + margin
    grid = np.stack(np.meshgrid(*np.linspace(low, high, _GRID).T), -1).reshape(-1, 2)
    palette = np.r_[colormaps["tab20"](range(20)), colormaps["tab20b"](range(20))]
    style: dict[str, Any] = {"cmap": ListedColormap(palette), "vmin": -0.5, "vmax": len(palette) - 0.5}
    regions = np.searchsorted(model.classes, model.predict(grid)).reshape(_GRID, _GRID) % len(palette)
    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.subplots()
    extent = (low[0], high[0], low[1], high[1])
    axes.imshow(
        regions, origin="lower", extent=extent, aspect="auto", alpha=0.45, interpolation="nearest", **style
    )
    shown = np.flatnonzero(np.isin(y, model.classes))[:: 1 + len(y) // _MOST_POINTS]
    colours = np.searchsorted(model.classes, y[shown]) % len(palette)
    axes.scatter(X[shown, 0], X[shown, 1], c=colours, s=14, edgecolors="black", linewidths=0.4, **style)
    axes.set_title(
        f"{'RDT' if isinstance(model.core, TreeSearch) else 'RECOC'}Classifier, {len(model.classes)} classes"
    )
    return figure


def plot_hierarchy(model: Any, X: Any, y: Array) -> Figure:
    """Draw a tree's top levels, and at each tip the classes of the rows that go there."""
    core = as_predictor(model).core
    if not isinstance(core, TreeSearch):
        raise InputError("only a tree has a hierarchy")
    tree, y = core.tree, np.asarray(y)
    levels = max(1, max(d for d in range(tree.layout.depth + 1) if (tree.depths <= d).sum() < 2 * _MOST_TIPS))
    ends = tree.leaves(X) if isinstance(model, Predictor) else model.apply(X)
    while (deep := tree.depths[ends] > levels).any():
        ends = np.where(deep, tree.parents[ends], ends)
    tips: list[int] = []
    figure = Figure(layout="constrained")
    axes = figure.subplots()

    def draw(node: int) -> float:
        depth = tree.depths[node]
        if node >= tree.layout.n_inner or depth == levels:
            tips.append(node)
            axes.text(
                depth + 0.05, len(tips), _caption(y[ends == node]), va="center", size=9, parse_math=False
            )
            return len(tips)
        heights = [draw(child) for child in tree.layout.branches[tree.branches_of(node)]]
        axes.vlines(depth, heights[0], heights[-1], color="0.3")
        axes.hlines(heights, depth, depth + 1, color="0.3")
        return float(np.mean(heights))

    draw(0)
    figure.set_size_inches(9, 1 + 0.22 * len(tips))
    axes.set(
        xlim=(-0.1, 2.2 * levels),
        ylim=(len(tips) + 1, 0),
        title=f"The first {levels} of {tree.layout.depth} levels",
    )
    axes.set_axis_off()
    return figure


def _caption(labels: Array) -> str:
    names, counts = np.unique(labels, return_counts=True)
    common = [
        index for index in np.argsort(-counts, kind="stable")[:3] if counts[index] >= 0.2 * counts.max()
    ]
    shares = ", ".join(f"{str(names[index])[:24]} {counts[index] / len(labels):.0%}" for index in common)
    return f"{shares}  ({len(labels):,} rows)"


def plot_tradeoff(curves: Mapping[str, list[tuple[float, float]]], n_classes: int | None = None) -> Figure:
    """Draw named (operations per row, accuracy) points against each other (thesis, figure 3.5)."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    lines = [
        axes.plot(*zip(*sorted((cost, 100 * score) for cost, score in points), strict=True), "o-")[0]
        for points in curves.values()
    ]
    names = list(curves)
    if n_classes is not None:
        lines.append(axes.axvline(n_classes, color="0.5", linestyle=":"))
        names.append("cost of a linear model")
    for text in axes.legend(lines, names).get_texts():
        text.set_parse_math(False)
    axes.set(xscale="log", xlabel="dot products per row", ylabel="accuracy (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
    axes.grid(alpha=0.3)
    return figure


def plot_file(picture: str, models: Mapping[str, Any], source: Source) -> Figure:
    """Draw ``regions``, ``hierarchy`` or ``tradeoff`` for named classifiers, from a labelled file."""
    models = {name: as_predictor(model) for name, model in models.items()}
    if any(model.classes is None for model in models.values()):
        raise InputError("pictures are drawn for classifiers only")
    model = next(iter(models.values()))
    if picture == "tradeoff":
        curves = {name: _cost_curve(each, *_labelled_rows(each, source)) for name, each in models.items()}
        return plot_tradeoff(curves, len(model.classes))
    return (plot_hierarchy if picture == "hierarchy" else plot_regions)(model, *_labelled_rows(model, source))


def _labelled_rows(model: Predictor, source: Source) -> tuple[Array, Array]:
    if not (chunks := list(read_for(model, source, labelled=True))):
        raise InputError("there are no rows in it", source.path)
    parts = [chunk.X for chunk in chunks]
    X = sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
    return X, np.concatenate([like_classes(chunk, model.classes, source.path) for chunk in chunks])


def _cost_curve(model: Predictor, X: Array, y: Array) -> list[tuple[float, float]]:
    variants = [model]
    if isinstance(model.core, TreeSearch):
        variants = [replace(model, core=TreeSearch(model.core.tree, beam)) for beam in (1, 2, 4, 32)]
    return [(variant.operations(X).mean(), (variant.predict(X) == y).mean()) for variant in variants]
