"""What holds for every estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from rdt_recoc import RDTClassifier, RDTRegressor, RECOCClassifier, load

CLASSIFIERS = pytest.mark.parametrize(
    "model",
    [
        RDTClassifier(leaf="constant", epochs=20, random_state=0),
        RDTClassifier(leaf="linear", epochs=20, random_state=0),
        RECOCClassifier(n_bits=24, hidden=32, epochs=5, random_state=0),
        RECOCClassifier(n_bits=24, hidden=0, decoder="nearest", epochs=5, random_state=0),
    ],
    ids=["constant", "linear", "codes", "nearest"],
)


@pytest.mark.parametrize(
    "model",
    [RDTClassifier(epochs=20), RDTRegressor(epochs=20), RECOCClassifier(n_bits=16, hidden=16, epochs=20)],
    ids=str,
)
@pytest.mark.release
def test_scikit_learns_checks(model):
    estimator_checks.check_estimator(model, on_skip=None)
    estimator_checks.check_dataframe_column_names_consistency("model", model)
    with pytest.raises(NotFittedError):
        model.predict_one(np.zeros(2))


@pytest.mark.parametrize(
    "check",
    ["get_feature_names_out_error", "transformer_get_feature_names_out_pandas", "set_output_transform"],
)
def test_codes_are_named_as_scikit_learn_expects(check):
    getattr(estimator_checks, f"check_{check}")("codes", RECOCClassifier(n_bits=4, hidden=0, epochs=1))


def test_class_weights_may_name_a_class_that_a_fold_lacks():
    X, y = np.eye(4), ["a", "b"] * 2
    assert RDTClassifier(class_weight={"a": 1, "b": 2, "c": 3}).fit(X, y).classes_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="class_weight must be"):
        RDTClassifier(class_weight={"a": 1, "B": 2}).fit(X, y)


@CLASSIFIERS
def test_every_kind_of_prediction_agrees(blobs, model):
    X, y, X_test, y_test = blobs(50, 10, noise=0.7)
    model = clone(model).fit(X, y)
    labels, table = model.predict(X_test), model.predict_proba(X_test)
    np.testing.assert_array_equal(table.argmax(1), labels)
    np.testing.assert_allclose(table.sum(1), 1)
    assert [model.predict_one(x) for x in X_test[:50]] == labels[:50].tolist()
    assert (
        model.predict_one(X_test[0].tolist()) == model.predict_one(sparse.csr_array(X_test[:1])) == labels[0]
    )
    np.testing.assert_array_equal(model.predict(sparse.csr_array(X_test)), labels)
    np.testing.assert_array_equal(model.set_params(n_jobs=2).predict(X_test), labels)
    np.testing.assert_allclose(model.probability_of(X_test, y_test), table[np.arange(500), y_test], rtol=1e-4)
    for k in (1, 5, 50):
        top, scores = model.predict_top_k(X_test, k, return_scores=True)
        np.testing.assert_array_equal(top[:, 0], labels)
        np.testing.assert_allclose(scores, np.take_along_axis(table, top, 1), rtol=1e-4)
        np.testing.assert_allclose(scores, -np.sort(-table, 1)[:, :k], rtol=1e-4)
        assert all(len(set(row)) == k for row in top)


@CLASSIFIERS
@pytest.mark.parametrize("names", [["007", "NA", "crème"], [True, False], [-5, 2**40], [1.0, 3.0]], ids=str)
def test_a_saved_model_is_the_same(blobs, tmp_path, model, names):
    X, y, X_test, _ = blobs(len(names), 20)
    frame, test = (pd.DataFrame(rows, columns=list("abcdefgh")) for rows in (X, X_test))
    model = clone(model).set_params(class_weight={names[0]: 2.0}).fit(frame, pd.Series(names)[y])
    model.save(tmp_path / "model")
    for again in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert again.get_params() == model.get_params()
        assert again.predict(test).dtype == model.predict(test).dtype
        assert set(again.predict(test)) == set(names)
        np.testing.assert_array_equal(again.predict_proba(test), model.predict_proba(test))


@CLASSIFIERS
def test_unscaled_features_and_single_rows(blobs, model):
    X, y, X_test, y_test = blobs(12, 60, noise=0.1)
    kept = (y > 3) | (np.arange(len(y)) % 60 == 0)

    def unscaled(rows):
        return np.c_[rows * np.logspace(-8, 8, 8) + [0, 0, 0, 1.7e9, 0, 0, 0, 0], np.full(len(rows), 5.0)]

    model = clone(model).set_params(epochs=None).fit(unscaled(X[kept]), y[kept])
    assert model.score(unscaled(X_test), y_test) > 0.9


@CLASSIFIERS
def test_weights_move_the_boundary(blobs, model):
    X, y, X_test, _ = blobs(2, 200, noise=3.0)
    plain, heavy = (
        clone(model).set_params(class_weight=weight).fit(X, y).predict(X_test) for weight in (None, {1: 10})
    )
    assert heavy.mean() > plain.mean() + 0.1
    np.testing.assert_array_equal(
        clone(model).fit(X[::-1], y[::-1], sample_weight=1 + 9 * y[::-1]).predict(X_test), heavy
    )


@CLASSIFIERS
def test_bad_rows_are_refused(blobs, model):
    X, y, *_ = blobs(3, 20)
    model = clone(model).fit(X, y)
    for row, cause in (
        (np.full(8, np.nan), "NaN"),
        (np.full(8, 1e300), "too large"),
        (np.zeros(7), "7 features"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.predict_one(row)
        with pytest.raises(ValueError, match=cause):
            model.predict([row])


def test_a_grid_search_over_a_pipeline(blobs):
    X, y, *_ = blobs(8, 20)
    pipeline = make_pipeline(StandardScaler(), RDTClassifier(leaf="constant", epochs=10, random_state=0))
    search = GridSearchCV(pipeline, {"rdtclassifier__depth": [1, 4]}, cv=2).fit(X, y)
    assert search.best_params_ == {"rdtclassifier__depth": 4}


@CLASSIFIERS
def test_a_refused_refit_leaves_the_old_model_whole(blobs, model):
    X, y, X_test, _ = blobs(3, 20)
    names = list("abcdefgh")
    test = pd.DataFrame(X_test, columns=names)
    model = clone(model).fit(pd.DataFrame(X, columns=names), y)
    before = model.predict_proba(test)
    with pytest.raises(ValueError, match="every weight is zero"):
        model.fit(X[:, :2], np.array(["x", "y", "z"])[y], sample_weight=np.zeros(len(y)))
    assert (model.classes_.tolist(), model.feature_names_in_.tolist()) == ([0, 1, 2], names)
    np.testing.assert_array_equal(model.predict_proba(test), before)


def test_a_refused_first_fit_leaves_no_model():
    model = RDTClassifier(depth=24, width=8)
    with pytest.raises(ValueError, match="over 2 GB"):
        model.fit(np.eye(4), [0, 1, 0, 1])
    with pytest.raises(NotFittedError):
        model.predict(np.eye(4))


def test_settings_may_be_numpy_numbers(tmp_path):
    model = RDTClassifier(depth=np.int64(2), learning_rate=np.float32(0.5), class_weight={np.int64(1): 2})
    model.fit(np.eye(4), [0, 1, 0, 1]).save(tmp_path / "model")
    assert load(tmp_path / "model").get_params() == model.get_params()


@pytest.mark.parametrize("kind", [RDTClassifier, RECOCClassifier])
def test_seeds_that_differ_give_models_that_differ(blobs, kind):
    X, y, X_test, _ = blobs(4, 20, noise=1.0)
    first, again, other = (kind(epochs=2, random_state=s).fit(X, y).predict_proba(X_test) for s in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - other).max() > 0.01
