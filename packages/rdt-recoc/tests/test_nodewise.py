import numpy as np
import pytest
from scipy import sparse, special

from rdt_recoc import RDTClassifier, load
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.nodewise.centroids import ClassShape
from rdt_recoc.nodewise.hierarchy import grow_hierarchy
from rdt_recoc.nodewise.k_means import k_means
from rdt_recoc.nodewise.rows import kernel_rows
from rdt_recoc.nodewise.sgd import Learner, Lesson, Rule, run_epoch
from rl_core import InputError


def test_no_single_move_improves_a_settled_k_means():
    points = np.random.default_rng(0).normal(size=(24, 3)) + 3 * np.eye(3)[np.arange(24) % 3]
    clusters = k_means(kernel_rows(points), 3, np.arange(24), k=3, capacity=24)

    def scatter(assignment):
        return sum(
            np.square(points[assignment == c] - points[assignment == c].mean(0)).sum() for c in range(3)
        )

    for point in range(24):
        for cluster in range(3):
            assert scatter(np.where(np.arange(24) == point, cluster, clusters)) >= scatter(clusters) - 1e-4


@pytest.mark.parametrize(
    "centroids", [np.ones((90, 2)), sparse.csr_array((90, 2)), np.arange(90.0)[:, None] ** 8]
)
def test_any_classes_end_in_one_leaf_each(centroids):
    hierarchy = grow_hierarchy(centroids, np.ones(90), 3, 4, np.random.default_rng(0), threads=1)
    tree = hierarchy.with_weights(None, np.zeros(len(hierarchy.targets)))
    tree.check_structure(90)
    assert sorted(hierarchy.targets[hierarchy.first_units[hierarchy.n_inner] :]) == list(range(90))
    assert tree.unit_counts[: tree.n_inner].max() <= 3
    assert tree.unit_counts[tree.n_inner :].max() <= 4


@pytest.mark.parametrize(
    ("rule", "right", "gradient"),
    [
        # The biases are (1, 0). Each unit has its own sigmoid, 2 lower if it is right and 3 higher if not.
        (Rule(True, 0.5, 2.0, 0.0, negative_margin=3.0), [0], [1, 0] - special.expit([-1, 3])),
        (Rule(False, 0.5, 2.0, 0.0), [0], [1, 0] - special.softmax([-1, 0])),
        (Rule(False, 0.5, 2.0, 0.0, stray_weight=0.1), [], -0.1 * special.softmax([1, 0, 0])[:2]),
    ],
)
def test_a_step_follows_the_gradient(rule, right, gradient):
    row = np.array([0.6, 0.8])
    learner = Learner(
        slots=np.arange(2, dtype=np.uint32),
        weights=np.zeros((2, 2), np.float32),
        bias=np.array([1, 0], np.float32),
        squared_gradients=np.zeros(2, np.float32),
        rivals=np.zeros((1, 1), np.int32),
        gradient=np.zeros(3, np.float32),
        row_slots=np.zeros(2, np.uint32),
        row_values=np.zeros(2, np.float32),
        random_state=np.zeros(1, np.uint64),
    )
    lesson = Lesson(np.array([0]), np.array([0, len(right)]), np.array(right, np.int64))
    run_epoch(kernel_rows(row[None]), lesson, np.array([0]), rule, np.ones(1, np.float32), learner)
    np.testing.assert_allclose(learner.weights, 0.5 * np.outer(row, gradient), atol=1e-5)
    assert learner.rivals.item() == np.argmin(gradient)


def test_blobs_are_told_from_classes_of_two_parts(blobs):
    X, y, *_ = blobs(200, 6, features=16)
    assert ClassShape.of(Dataset.from_rows(X, y, np.ones(len(y)))).are_blobs
    assert not ClassShape.of(Dataset.from_rows(X, y // 4, np.ones(len(y)))).are_blobs


def test_very_many_blobs_get_a_tree_of_their_means(blobs, tmp_path):
    X, y, X_test, y_test = blobs(3000, 3, features=64, noise=0.3)
    units = np.geomspace(1e-3, 1e3, 64)
    RDTClassifier(random_state=0).fit(X * units + 1e4, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.tree_.arrays["weights"].dtype == np.int8
    assert model.score(X_test * units + 1e4, y_test) > 0.99
    assert model.count_operations(X_test * units + 1e4).mean() < 100


@pytest.mark.parametrize("kind", ["dense", "sparse"])
def test_the_model_is_the_same_on_any_number_of_threads(blobs, topics, kind):
    X, y, X_test, y_test = blobs(300, 4, features=32) if kind == "dense" else topics(300, 6)
    one, three = (
        RDTClassifier(method="nodewise", width=5, leaf_size=20, n_jobs=threads, random_state=0).fit(X, y)
        for threads in (1, 3)
    )
    assert one.tree_.layout.depth > 1
    assert one.score(X_test, y_test) > 0.95
    for name, array in one.tree_.arrays.items():
        np.testing.assert_array_equal(array, three.tree_.arrays[name])


def test_a_setting_that_would_be_ignored_is_refused(blobs):
    with pytest.raises(InputError, match="depth is not a setting of a node-wise tree"):
        RDTClassifier(method="nodewise", depth=3).fit(*blobs(3, 5)[:2])
