import numpy as np
import pytest
from scipy import sparse, special
from sklearn.datasets import make_friedman1

from rdt_recoc import RDTClassifier, RDTRegressor
from rdt_recoc.tree.model import ClassificationTree, Tree
from rdt_recoc.tree.parameters import TreeParameters
from rdt_recoc.tree.units import decay_weights, make_units
from rl_core import InputError


def walk(tree, x, node=0, mass=1.0):
    """Yield every (class, probability) by the layout's definition, with the greedy path's first."""
    layout, units = tree.layout, slice(*tree.layout.nodes[node : node + 2, 0])
    branches = layout.branches[tree.branches_of(node)]
    shares = layout.values[tree.branches_of(node)]
    if units.stop > units.start:
        if tree.is_sparse:
            arrays = tuple(tree.arrays[f"feature_{part}"] for part in ("weights", "units", "starts"))
            logits = sparse.csc_array(arrays, (len(layout.bias), len(x))).tocsr()[units] @ x
        else:
            logits = layout.weights[units] @ ((x - layout.standardisation[0]) * layout.standardisation[1])
        shares = special.softmax(np.r_[[0.0] * (len(branches) - len(logits)), logits + layout.bias[units]])
    for branch in np.argsort(-shares, kind="stable"):
        if node < layout.n_inner:
            yield from walk(tree, x, branches[branch], mass * shares[branch])
        elif branches[branch] >= 0:
            yield branches[branch], mass * shares[branch], node


@pytest.mark.parametrize(
    "settings",
    [
        {"leaf": "constant", "depth": 3},
        {"leaf": "constant", "width": 3, "depth": 2},
        {"depth": 2},
        {"sparse": 1},
    ],
)
def test_the_search_equals_a_walk_over_every_path(blobs, topics, settings):
    X, y, X_test, _ = topics(12, 10, 400) if "sparse" in settings else blobs(12, 30, noise=1.0)
    model = RDTClassifier(
        random_state=0, epochs=20, **({"width": 3} if "sparse" in settings else settings)
    ).fit(X, y)
    rows, tree = X_test[:40], model.tree_
    full = tree.search(rows, 12, beam=1, min_leaves=tree.n_leaves)
    for number, x in enumerate(rows.toarray() if tree.is_sparse else rows):
        outcomes = list(walk(tree, x))
        assert (outcomes[0][0], outcomes[0][2]) == (
            ClassificationTree(tree, 1).predict(rows)[number],
            model.apply(rows)[number],
        )
        masses = np.bincount([label for label, *_ in outcomes], [mass for _, mass, _ in outcomes], 12)
        # The first class is the greedy path's, and the rest are in the order of their mass.
        others, scores = full.classes[number, 1:4], full.scores[number, 1:4]
        sizable = (others >= 0) & (masses[others] > 0.02)
        np.testing.assert_allclose(
            scores[sizable] / scores[0], masses[others][sizable] / masses[others[0]], rtol=0.05
        )
        assert masses[others[0]] >= np.delete(masses, full.classes[number, 0]).max() - 1e-3


@pytest.mark.parametrize("leaf", ["constant", "linear"])
@pytest.mark.parametrize("loss", ["log", "squared", "hinge"])
@pytest.mark.parametrize("paths", [None, 3])
def test_every_loss_leaf_and_estimator_learns(blobs, leaf, loss, paths):
    X, y, X_test, y_test = blobs(10, 40)
    model = RDTClassifier(leaf=leaf, loss=loss, paths=paths, epochs=40, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.95


@pytest.mark.parametrize(
    "settings", [{"preset": "paper"}, {"preset": "paper", "width": 3}, {"leaf": "random"}]
)
def test_the_thesis_methods_learn_from_a_random_start(blobs, settings):
    X, y, X_test, y_test = blobs(6, 100)
    assert RDTClassifier(depth=4, random_state=0, **settings).fit(X, y).score(X_test, y_test) > 0.8


@pytest.mark.parametrize("leaf", ["constant", "linear"])
def test_no_class_is_lost_among_tight_ones_far_from_the_origin(leaf):
    generator = np.random.default_rng(0)
    y = np.tile(np.arange(25), 60)
    X = np.stack(np.divmod(y, 5), 1) + generator.normal(0, 0.15, (len(y), 2))
    assert RDTClassifier(leaf=leaf, random_state=0).fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.97


def test_weight_decay_leaves_a_far_boundary_on_its_pivot():
    units = make_units(1, 1, 2, pivoted=True)
    units.weights[:], units.pivots[:], units.bias[:] = [2, -1], [10, 4], -16
    decay_weights(units, 0.25)
    assert units.weights.ravel().tolist() == [1.5, -0.75]
    assert units.weights.ravel() @ [10, 4] + units.bias.item() == 0


def test_random_leaves_keep_their_classes(blobs):
    X, y, *_ = blobs(20, 20)
    assert len(set(RDTClassifier(leaf="random", depth=2, random_state=0).fit(X, y).predict(X))) <= 4


def test_cost_grows_far_slower_than_the_classes(blobs):
    costs = []
    for classes in (100, 3200):
        X, y, X_test, y_test = blobs(classes, 4, features=48)
        model = RDTClassifier(epochs=5, random_state=0).fit(X, y)
        assert model.score(X_test, y_test) > 0.9
        costs.append(model.count_operations(X_test).mean())
    assert costs[1] < 3 * costs[0]
    assert model.score(X_test, y_test) > model.set_params(beam=1).score(X_test, y_test) + 0.03


def test_a_wide_sparse_problem_stays_sparse(topics):
    X, y, X_test, y_test = topics(400, 6, features=2_000_000)
    model = RDTClassifier(epochs=10, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    assert model.tree_.is_sparse
    assert len(model.tree_.layout.entries) < 50 * X.nnz


def test_unused_branches_are_pruned_and_paths_lead_to_the_leaf(blobs):
    X, y, X_test, _ = blobs(3, 100, noise=0.01)
    model = RDTClassifier(depth=10, epochs=10, random_state=0).fit(X, y)
    assert model.tree_.n_leaves < 20
    paths, leaves = model.decision_path(X_test), model.apply(X_test)
    for row, leaf in zip(np.split(paths.indices, paths.indptr[1:-1]), leaves, strict=True):
        assert (row[-1], model.tree_.parents[row].tolist()) == (leaf, [-1, *row[:-1]])
    np.testing.assert_array_equal(model.count_operations(X_test), paths.sum(1).A1 - 1)


@pytest.mark.parametrize(("leaf", "least"), [("linear", 0.85), ("constant", 0.75)])
def test_regression_beats_any_plane(leaf, least):
    # The best plane explains 0.72 to 0.76 of this function's variance.
    X, y = make_friedman1(3000, random_state=0)
    model = RDTRegressor(leaf=leaf, epochs=40, random_state=0).fit(X[:2000], 1e6 + 1e3 * y[:2000])
    assert model.score(X[2000:], 1e6 + 1e3 * y[2000:]) > least
    assert model.predict_one(X[0]) == model.predict(X[:1])[0]


@pytest.mark.parametrize(
    ("name", "position", "value", "cause"),
    [
        ("branches", 0, 0, "do not form a tree"),
        ("branches", 1, 10**6, "do not form a tree"),
        ("branches", -1, 99, "class that does not exist"),
        ("nodes", (1, 0), 3, "do not match its branches"),
        ("nodes", (-1, 1), 10**6, "do not cover"),
        ("n_inner", (), 10**6, "do not cover"),
        ("weights", (0, 0), np.nan, "not finite"),
    ],
)
def test_a_damaged_tree_reaches_no_kernel(blobs, name, position, value, cause):
    X, y, *_ = blobs(4, 20)
    arrays = RDTClassifier(depth=2, epochs=1, random_state=0).fit(X, y).tree_.arrays
    arrays[name][position] = value
    with pytest.raises(ValueError, match=cause):
        Tree(TreeParameters.from_arrays(arrays, 8), 8, 4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"depth": 24, "width": 8}, "over 2 GB"),
        ({"depth": 1, "leaf_size": 2}, "cannot hold all 12"),
        ({"leaf": "oak"}, "leaf must be one of"),
    ],
)
def test_impossible_trees_are_refused(blobs, settings, cause):
    with pytest.raises(InputError, match=cause):
        RDTClassifier(**settings).fit(*blobs(12, 5)[:2])
