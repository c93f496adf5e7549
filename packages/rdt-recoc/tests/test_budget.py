import copy

import numpy as np
import pytest

from rdt_recoc import RDTClassifier, RDTRegressor, RECOCClassifier, Source, load
from rdt_recoc.plots import cost_curve
from rl_core import InputError

TREES = {
    "constant": {"leaf": "constant", "depth": 7, "epochs": 10},
    "linear": {"leaf_size": 8, "epochs": 10},
    "sparse": {"method": "nodewise", "leaf_size": 16},
    "one leaf": {"epochs": 5},
}


@pytest.fixture(scope="module", params=TREES)
def fitted(request, blobs, topics):
    is_sparse = request.param in ("sparse", "one leaf")
    X, y, X_test, y_test = topics(60, 8) if is_sparse else blobs(60, 12, noise=0.4)
    return RDTClassifier(random_state=0, **TREES[request.param]).fit(X, y), X_test, y_test


def test_no_row_goes_over_and_more_buys_more(fitted):
    model, X, y = fitted
    scores = []
    for budget in (1, 2, 5, 11, 23, 1000):
        model.set_params(budget=budget)
        assert model.count_operations(X).max() <= budget
        np.testing.assert_array_equal(model.predict(X), model.predict_top_k(X, 3)[:, 0])
        assert model.predict_one(X[:1]) == model.predict(X[:1])[0]
        scores.append(model.score(X, y))
    assert np.diff(scores).min() > -0.02
    assert scores[0] < 0.2
    assert scores[-1] >= model.set_params(budget=None).score(X, y) - 0.01


def test_what_is_not_counted_is_not_used(topics):
    X, y, X_test, _ = topics(60, 8)
    model = RDTClassifier(epochs=5, random_state=0).fit(X, y)
    among_first_ten = model.predict_proba(X_test)[:, :10].argmax(1)
    is_sure = model.predict(X_test) < 10
    limited = model.set_params(budget=10).predict(X_test)
    assert limited.max() == 9
    np.testing.assert_array_equal(limited[is_sure], among_first_ten[is_sure])


def test_unsure_rows_get_more_and_the_curve_rises(blobs, tmp_path):
    X, y, X_test, y_test = blobs(60, 12, features=32, noise=0.9)
    RDTClassifier(leaf_size=8, epochs=10, budget=60, random_state=0).fit(X, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    costs = model.count_operations(X_test)
    first_leaf_is_right = copy.copy(model).set_params(beam=1).predict(X_test) == y_test
    assert costs.max() <= 60
    assert costs[~first_leaf_is_right].mean() > 1.2 * costs[first_leaf_is_right].mean()
    np.savez(tmp_path / "rows.npz", X=X_test, y=y_test)
    curve = cost_curve(model, Source(tmp_path / "rows.npz"))
    assert curve[0][1] + 0.3 < curve[-1][1] == model.set_params(budget=10**6).score(X_test, y_test)


def test_codes_cost_far_less_than_their_classes_and_keep_to_a_budget(blobs):
    X, y, X_test, y_test = blobs(5000, 2, features=32, noise=0.1)
    model = RECOCClassifier(hidden=0, epochs=2, random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    assert model.count_operations(X_test).mean() < 100
    assert model.set_params(budget=66).count_operations(X_test).max() == 66
    assert model.count_operations(-3 * X_test[:, ::-1]).min() > 64
    with pytest.raises(InputError, match="needs a budget of at least 65"):
        model.set_params(budget=64).predict(X_test)


def test_a_budget_that_makes_no_sense_is_refused(blobs):
    X, y, *_ = blobs(3, 5)
    with pytest.raises(InputError, match="budget"):
        RDTClassifier(epochs=1).fit(X, y).set_params(budget=0).predict(X)
    with pytest.raises(InputError, match="at least 451, not 100"):
        RECOCClassifier(budget=100).fit(X, y)
    with pytest.raises(InputError, match="--budget is for classifiers"):
        RDTRegressor(epochs=1).fit(X, y).as_predictor().with_budget(5)
