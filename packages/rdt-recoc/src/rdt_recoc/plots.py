"""Pictures of a trained classifier. Each function returns a matplotlib figure."""

from collections.abc import Mapping
from dataclasses import replace
from operator import contains
from statistics import fmean

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, NoNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from numpy.typing import ArrayLike
from scipy import sparse

from rdt_recoc.arrays import IntArray, LabelArray, Matrix
from rdt_recoc.data.dataset import to_dense
from rdt_recoc.data.table import Table
from rdt_recoc.io.chunk import Chunk, join_chunks
from rdt_recoc.io.reading import read_chunks
from rdt_recoc.io.source import Source
from rdt_recoc.prediction.files import features_of, label_kind_of
from rdt_recoc.prediction.label_predictor import LabelPredictor
from rdt_recoc.prediction.predictor import ClassPredictor, Model
from rdt_recoc.settings import MAX_BUDGET
from rdt_recoc.tree.model import ClassificationTree, RegressionTree, Tree
from rl_core import InputError

_GRID_SIZE = 600
_MAX_POINTS = 5000
_MAX_DRAWN_NODES = 64
# The budgets of a curve rise by this factor, until the model spends no more or has this many.
_BUDGET_STEP = 2**0.5
_MAX_BUDGETS = 24
# A curve starts from a budget that is this share of what the model spends without one.
_LEAST_BUDGET_SHARE = 1 / 8


def plot_regions(model: Model, X: Matrix | ArrayLike, y: ArrayLike) -> Figure:
    """Draw the decision regions of a model of two features, under its rows (thesis, figure 3.4)."""
    classifier = _classifier(model)
    columns = classifier.schema.columns
    if columns.n_inputs != 2:
        raise InputError(f"regions can be drawn for 2 features, and this model has {columns.n_inputs}")
    if any(column.role != "number" for column in columns.inputs):
        raise InputError("regions can be drawn only for columns of numbers")
    points = np.asarray(to_dense(X) if sparse.issparse(X) else X, float)
    margin = 0.05 * (np.nanmax(points, 0) - np.nanmin(points, 0)) + 1e-9
    left, bottom = np.nanmin(points, 0) - margin
    right, top = np.nanmax(points, 0) + margin
    across, up = np.meshgrid(np.linspace(left, right, _GRID_SIZE), np.linspace(bottom, top, _GRID_SIZE))
    grid = np.stack([across.ravel(), up.ravel()], 1)
    regions = classifier.targets.encode(classifier.predict(columns.encode(Table(grid)).X)).reshape(
        across.shape
    )
    palette = np.concatenate([colormaps["tab20"](range(20)), colormaps["tab20b"](range(20))])

    figure = Figure(figsize=(6, 6), layout="constrained")
    axes = figure.subplots()
    axes.imshow(
        regions % len(palette),
        cmap=ListedColormap(palette),
        norm=NoNorm(),
        origin="lower",
        extent=(left, right, bottom, top),
        aspect="auto",
        alpha=0.45,
        interpolation="nearest",
    )
    labels = np.asarray(y)
    stride = 1 + len(labels) // _MAX_POINTS
    shown = np.flatnonzero(np.isin(labels, classifier.targets.names))[::stride]
    colours = palette[classifier.targets.encode(labels[shown]) % len(palette)]
    axes.scatter(points[shown, 0], points[shown, 1], c=colours, s=14, edgecolors="black", linewidths=0.4)
    name = "RDTClassifier" if isinstance(classifier.core, ClassificationTree) else "RECOCClassifier"
    axes.set_title(f"{name}, {len(classifier.targets)} classes")
    return figure


def plot_hierarchy(model: Model, X: Matrix | ArrayLike, y: ArrayLike) -> Figure:
    """Draw a tree's top levels, and at each tip the classes of the rows that go there."""
    core = model.as_predictor().core
    if not isinstance(core, ClassificationTree | RegressionTree):
        raise InputError("only a tree has a hierarchy")
    tree = core.tree
    # An estimator also takes data frames and texts.
    leaves = model.apply(X) if hasattr(model, "apply") else tree.leaves(X)
    figure = Figure(layout="constrained")
    axes = figure.subplots()
    dendrogram = _Dendrogram(axes, tree, leaves, np.asarray(y))
    dendrogram.draw(node=0)
    figure.set_size_inches(9, 1 + 0.22 * dendrogram.n_tips)
    axes.set(
        xlim=(-0.1, 2.2 * dendrogram.levels),
        ylim=(dendrogram.n_tips + 1, 0),
        title=f"The first {dendrogram.levels} of {tree.layout.depth} levels",
    )
    axes.set_axis_off()
    return figure


class _Dendrogram:
    """Draws as many of a tree's levels as fit, from left to right, with one tip on each line."""

    def __init__(self, axes: Axes, tree: Tree, leaves: IntArray, labels: LabelArray) -> None:
        self.axes = axes
        self.tree = tree
        self.labels = labels
        self.n_tips = 0
        nodes_down_to_depth = np.bincount(tree.depths).cumsum()
        self.levels = max(1, int(np.flatnonzero(nodes_down_to_depth < _MAX_DRAWN_NODES)[-1]))
        self.tip_of_row = leaves
        for _ in range(tree.layout.depth - self.levels):
            is_too_deep = tree.depths[self.tip_of_row] > self.levels
            self.tip_of_row = np.where(is_too_deep, tree.parents[self.tip_of_row], self.tip_of_row)

    def draw(self, node: int) -> float:
        """Draw a node and all that is under it, and return its height."""
        tree = self.tree
        depth = tree.depths[node]
        if node >= tree.layout.n_inner or depth == self.levels:
            self.n_tips += 1
            caption = _caption(self.labels[self.tip_of_row == node])
            self.axes.text(depth + 0.05, self.n_tips, caption, va="center", size=9, parse_math=False)
            return self.n_tips
        heights = [self.draw(child) for child in tree.layout.branches[tree.branches_of(node)].tolist()]
        self.axes.vlines(depth, heights[0], heights[-1], color="0.3")
        self.axes.hlines(heights, depth, depth + 1, color="0.3")
        return float(np.mean(heights))


def _caption(labels: LabelArray) -> str:
    """Name up to three of the commonest classes, with their shares."""
    names, counts = np.unique(labels, return_counts=True)
    shares = []
    for index in np.argsort(-counts, kind="stable")[:3]:
        if counts[index] >= 0.2 * counts.max():
            shares.append(f"{str(names[index])[:24]} {counts[index] / len(labels):.0%}")
    return f"{', '.join(shares)}  ({len(labels):,} rows)"


def plot_tradeoff(
    curves: Mapping[str, list[tuple[float, float]]], n_classes: int | None = None, measure: str = "accuracy"
) -> Figure:
    """Draw named curves of (operations per row, accuracy) against each other (thesis, figure 3.5)."""
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    lines = []
    for points in curves.values():
        costs = [cost for cost, _ in sorted(points)]
        percentages = [100 * accuracy for _, accuracy in sorted(points)]
        lines += axes.plot(costs, percentages, "o-")
    names = list(curves)
    if n_classes is not None:
        lines.append(axes.axvline(n_classes, color="0.5", linestyle=":"))
        names.append("cost of a linear model")
    for text in axes.legend(lines, names).get_texts():
        text.set_parse_math(False)
    axes.set(xscale="log", xlabel="dot products per row", ylabel=f"{measure} (%)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=False))
    axes.grid(alpha=0.3)
    return figure


def plot_file(picture: str, models: Mapping[str, Model], source: Source) -> Figure:
    """Draw ``regions``, ``hierarchy`` or ``tradeoff`` for named classifiers, from a labelled file."""
    if picture == "tradeoff":
        rankers = {name: _ranker(model) for name, model in models.items()}
        curves = {name: cost_curve(ranker, source) for name, ranker in rankers.items()}
        ranker = next(iter(rankers.values()))
        measure = "precision at 1" if isinstance(ranker, LabelPredictor) else "accuracy"
        return plot_tradeoff(curves, len(ranker.targets), measure)
    first = _classifier(next(iter(models.values())))
    rows, y = _labelled_rows(first, source)
    if picture == "hierarchy":
        return plot_hierarchy(first, features_of(rows, first, source).X, y)
    return plot_regions(first, rows.table.numbers, y)


def _ranker(model: Model) -> ClassPredictor | LabelPredictor:
    predictor = model.as_predictor()
    return predictor if isinstance(predictor, LabelPredictor) else _classifier(predictor)


def _classifier(model: Model) -> ClassPredictor:
    predictor = model.as_predictor()
    if isinstance(predictor, LabelPredictor):
        raise InputError("only the tradeoff is drawn for a multi-label model")
    if not isinstance(predictor, ClassPredictor):
        raise InputError("pictures are drawn for classifiers only")
    return predictor


def _labelled_rows(classifier: ClassPredictor, source: Source) -> tuple[Chunk, LabelArray]:
    rows = join_chunks(read_chunks(source, classifier.schema, "classes"), source.path)
    with rows.locating_errors(source.path):
        return rows, classifier.targets.parse(rows.labels)


def cost_curve(model: Model, source: Source) -> list[tuple[float, float]]:
    """Return (operations per row, accuracy) at rising budgets. With several labels, a row's first counts."""
    ranker = _ranker(model)
    rows = join_chunks(read_chunks(source, ranker.schema, label_kind_of(ranker)), source.path)
    X = features_of(rows, ranker, source).X
    with rows.locating_errors(source.path):
        if isinstance(ranker, LabelPredictor):
            truths = ranker.parse(rows.labels).tolist()
        else:
            truths = ranker.targets.parse(rows.labels)[:, None].tolist()
    unlimited = replace(ranker, core=ranker.core.with_budget(None))
    least = max(ranker.core.least_budget, _LEAST_BUDGET_SHARE * unlimited.operations(X).mean())
    points = []
    for budget in np.unique(np.ceil(least * _BUDGET_STEP ** np.arange(_MAX_BUDGETS))).astype(int).tolist():
        limited = ranker.with_budget(min(budget, MAX_BUDGET))
        operations = limited.operations(X)
        first = limited.targets.decode(limited.map_chunks(limited.core.predict, X)).tolist()
        points.append((float(operations.mean()), fmean(map(contains, truths, first))))
        if operations.max() < budget:
            break
    return points
