"""Counts of classes in bounded memory, for a tree's leaves and for RECOC's table of codes."""

from typing import NamedTuple

import numpy as np

from rdt_recoc.arrays import Float32Array, Int32Array
from rdt_recoc.compiled import inlined


class ClassCounts(NamedTuple):
    """The commonest classes of each cell, which is a leaf or a code.

    Attributes:
        classes: Their numbers, ``[cells, slots]``, with −1 in an empty slot.
        counts: How often each was seen, ``[cells, slots]``.
        totals: How many rows each cell has seen, of any class, ``[cells]``.
    """

    classes: Int32Array
    counts: Float32Array
    totals: Float32Array


def empty_counts(n_cells: int, n_slots: int) -> ClassCounts:
    return ClassCounts(
        classes=np.full((n_cells, n_slots), -1, np.int32),
        counts=np.zeros((n_cells, n_slots), np.float32),
        totals=np.zeros(n_cells, np.float32),
    )


def decay_counts(table: ClassCounts, kept_share: float) -> None:
    table.counts[:] *= kept_share
    table.totals[:] *= kept_share


@inlined
def slot_of(classes: Int32Array, cell: int, label: int) -> np.int32:
    """Return the slot in which a cell keeps a class, or −1."""
    found = np.int32(-1)
    # A loop with no early exit can use vector instructions.
    for slot in range(classes.shape[1]):
        found = max(found, np.int32(slot) if classes[cell, slot] == label else np.int32(-1))
    return found


@inlined
def class_frequency(table: ClassCounts, cell: int, label: int, smoothing: float) -> float:
    """Return a class's share of a cell's rows, plus ``smoothing``."""
    slot = slot_of(table.classes, cell, label)
    count = table.counts[cell, slot] if slot >= 0 else 0.0
    return count / (table.totals[cell] + 0.1) + smoothing


@inlined
def add_count(table: ClassCounts, cell: int, label: int, amount: float) -> None:
    """Add to a class's count. In a full cell it wears the rarest class down, and may replace it."""
    table.totals[cell] += amount
    slot = slot_of(table.classes, cell, label)
    if slot < 0:
        slot = table.counts[cell].argmin()
        amount -= table.counts[cell, slot]
        if amount <= 0:
            table.counts[cell, slot] = -amount
            return
        table.classes[cell, slot] = label
        table.counts[cell, slot] = 0
    table.counts[cell, slot] += amount
