"""Targets, training rows and class counts, against hand calculation."""

import numpy as np
import pytest

from rdt_recoc.data.class_counts import add_count, empty_counts
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.targets import Classes, Numbers


def test_classes_are_numbered_in_order():
    classes = Classes(np.array(["ant", "cat"]))
    assert classes.encode(np.array(["cat", "bee", "ant", "dog"])).tolist() == [1, -1, 0, -1]
    assert classes.decode(np.array([1, 0])).tolist() == ["cat", "ant"]


def test_numbers_are_standardised():
    # With weights 3 and 1, the mean of 0 and 4 is 1, and the variance is (3 × 1 + 9) / 4 = 3.
    numbers = Numbers.fit(np.array([0, 4]), np.array([3.0, 1.0]))
    assert numbers.encode(np.array([4])) == pytest.approx([3 / 3**0.5])
    assert numbers.decode(np.array([3 / 3**0.5])) == pytest.approx([4])


def test_repeated_rows_are_merged():
    data = Dataset.from_rows(np.array([[1.0], [2], [1], [3]]), np.zeros(4), np.array([1.0, 1, 2, 0]))
    assert dict(zip(data.X.ravel().tolist(), data.weights.tolist(), strict=True)) == {1: 1.5, 2: 0.5}


def test_a_new_class_wears_down_the_rarest_of_a_full_cell():
    table = empty_counts(n_cells=1, n_slots=2)
    for label, amount in ((7, 5.0), (8, 2.0), (9, 1.5)):
        add_count(table, 0, label, amount)
    assert (table.classes.tolist(), table.counts.tolist()) == ([[7, 8]], [[5, 0.5]])
    add_count(table, 0, 9, 1.5)
    assert (table.classes.tolist(), table.counts.tolist(), table.totals.item()) == ([[7, 9]], [[5, 1]], 10)
