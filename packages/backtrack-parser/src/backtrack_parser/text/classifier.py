"""Linear classifiers over hashed features of neighbouring spans. All share one table of weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Doubles, Flags, Floats, Hashes, Indices, Integers
from backtrack_parser.kernel import int64, kernel
from backtrack_parser.text.spans import ATTRIBUTES, N_COLUMNS, mix

# The table has two parts, so that a model which has only the first gives the later features no weight.
FIRST_PART = 2**18
_SECOND_PART = 2**19
TABLE_SIZE = FIRST_PART + _SECOND_PART
# Stands among an example's rows for a feature that it lacks.
NO_ROW = -1

# A template is the start and the mask of its part of the table, a seed, and pairs of a column and an offset.
_START, _MASK, _SEED, _N_PAIRS, _PAIRS = range(5)
_MAX_PAIRS = 4
_LEARNING_RATE = 0.1


class Examples(NamedTuple):
    """Choices to learn. Each is among some options, which stand together.

    Attributes:
        rows: Where the features of each option are in the table, ``[options, templates]``.
        targets: Whether each option is the right one.
        sizes: How many options each choice has. With a single one, the choice is yes or no.
    """

    rows: Integers
    targets: Flags
    sizes: Indices


def yes_or_no(rows: Integers, targets: Flags) -> Examples:
    """Return examples in which each option is a choice of its own."""
    return Examples(rows, targets, np.ones(len(rows), np.int64))


def parse_templates(classifier: int, own_columns: Sequence[str], first: str, second: str) -> Hashes:
    """Turn feature templates like ``form-1 shape0, gap0`` into one row each.

    Args:
        own_columns: The names of the attributes that follow the shared ones.
        first: The templates whose weights are in the first part of the table.
        second: The others. An attribute without an offset is that of the option, such as a token's stem.
    """
    names = [*ATTRIBUTES, *own_columns]
    listed = [(template, 0, FIRST_PART) for template in first.split(",")]
    listed += [(template, FIRST_PART, _SECOND_PART) for template in second.split(",")]
    rows = np.zeros((len(listed), _PAIRS + 2 * _MAX_PAIRS), np.int64)
    for number, (template, start, size) in enumerate(listed):
        row = [start, size - 1, 1000 * classifier + number, len(template.split())]
        for part in template.split():
            name = part.rstrip("-0123456789")
            offset = part.removeprefix(name)
            row += [names.index(name), int(offset)] if offset else [N_COLUMNS + names.index(name), 0]
        rows[number, : len(row)] = row
    return rows


def lookahead(templates: Hashes) -> int:
    """Return how many of the following spans the templates read."""
    return int(templates[:, _PAIRS + 1 :: 2].max())


def in_first_part(templates: Hashes) -> Flags:
    """Say which templates have their weights in the first part of the table."""
    return templates[:, _START] == 0


@kernel
def _feature_row(attributes: Hashes, span: int, option: Hashes, templates: Hashes, number: int) -> int:
    """Return where in the table the weight of one feature is."""
    key = mix(int64(1), templates[number, _SEED])
    for pair in range(_MAX_PAIRS):
        if pair == templates[number, _N_PAIRS]:
            break
        # Unsigned indices spare numba's test for negative ones.
        column = np.uint64(templates[number, _PAIRS + 2 * pair])
        neighbour = np.uint64(span + templates[number, _PAIRS + 2 * pair + 1])
        value = int64(0)
        if column >= N_COLUMNS:
            value = option[column - np.uint64(N_COLUMNS)]
        elif neighbour < np.uint64(len(attributes)):
            value = attributes[neighbour, column]
        key = mix(key, value)
    return templates[number, _START] + (key & templates[number, _MASK])


@kernel
def score_span(attributes: Hashes, span: int, templates: Hashes, weights: Floats, rows: Indices) -> float:
    """Return the sum of a span's weights. ``rows`` is room to work in."""
    option = attributes[span]
    for number in range(len(templates)):
        rows[number] = _feature_row(attributes, span, option, templates, number)
    # In a loop of their own, the weights are fetched from memory together.
    score = np.float32(0)
    for row in rows:
        score += weights[np.uint64(row)]
    return float(score)


def score_spans(attributes: Hashes, spans: Indices, templates: Hashes, weights: Floats) -> Floats:
    """Return the sum of each span's weights."""
    scores = np.empty(len(spans), np.float32)
    _score_spans(attributes, spans, templates, weights, np.empty(len(templates), np.int64), scores)
    return scores


@kernel
def _score_spans(
    attributes: Hashes, spans: Indices, templates: Hashes, weights: Floats, rows: Indices, scores: Floats
) -> None:
    for index, span in enumerate(spans):
        scores[index] = score_span(attributes, span, templates, weights, rows)


def feature_rows(
    attributes: Hashes, spans: Indices, templates: Hashes, options: Hashes | None = None
) -> Integers:
    """Return where in the table the features of these spans are, ``[spans, templates]``.

    Args:
        options: The attributes of an option for each of ``spans``. By default they are the span's own.
    """
    rows = np.empty((len(spans), len(templates)), np.int32)
    _fill_rows(attributes, spans, attributes[spans] if options is None else options, templates, rows)
    return rows


@kernel
def _fill_rows(
    attributes: Hashes, spans: Indices, options: Hashes, templates: Hashes, rows: Integers
) -> None:
    for index in range(len(spans)):
        for number in range(len(templates)):
            rows[index, number] = _feature_row(attributes, spans[index], options[index], templates, number)


def score_rows(rows: Integers, weights: Floats) -> Floats:
    """Return the sum of each option's weights."""
    return weights.take(rows).sum(1, where=rows != NO_ROW)


def fit(
    parts: Sequence[Examples],
    weights: Floats,
    inertia: float,
    epochs: int,
    dropout: float,
    random: np.random.Generator,
) -> None:
    """Train ``weights`` in place, as a logistic regression, by Adagrad.

    Args:
        inertia: Where Adagrad's sums of squared gradients start. The larger, the less the weights move.
        dropout: The share of features left out of each step, so that general ones learn to stand alone.
    """
    rows, targets, sizes = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    bounds = np.append(0, sizes.cumsum())
    squares = np.full(len(weights), inertia, np.float32)
    odds = np.empty(sizes.max(initial=0))
    # Drawing anew for each step would take longer than the step.
    scales = (random.random((1009, rows.shape[1])) >= dropout) / (1 - dropout)
    for _ in range(epochs):
        _fit_epoch(rows, targets, bounds, random.permutation(len(sizes)), scales, weights, squares, odds)


@kernel
def _fit_epoch(
    rows: Integers,
    targets: Flags,
    bounds: Indices,
    order: Indices,
    scales: Doubles,
    weights: Floats,
    squares: Floats,
    odds: Doubles,
) -> None:
    for step, choice in enumerate(order):
        scale = scales[step % len(scales)]
        first = bounds[choice]
        size = bounds[choice + 1] - first
        total = 1.0 if size == 1 else 0.0
        for option in range(size):
            logit = 0.0
            for number, row in enumerate(rows[first + option]):
                if row != NO_ROW:
                    logit += scale[number] * weights[row]
            odds[option] = np.exp(min(max(logit, -200.0), 200.0))
            total += odds[option]
        for option in range(size):
            error = odds[option] / total - targets[first + option]
            if abs(error) < 1e-4:
                continue
            for number, row in enumerate(rows[first + option]):
                if row != NO_ROW and scale[number]:
                    squares[row] += error * error
                    weights[row] -= _LEARNING_RATE * error / np.sqrt(squares[row])
