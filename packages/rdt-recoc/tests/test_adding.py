"""Adding rows and classes to a model without its old rows."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy import sparse

from rdt_recoc import RDTClassifier, RDTRegressor, RECOCClassifier, load
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.summary import Summary
from rl_core import InputError


def test_a_summary_keeps_each_class_and_its_modes_apart():
    draw = np.random.default_rng(0)
    y = np.tile(np.arange(7), 24)
    X = np.c_[y, np.repeat([0, 50], 84)] + 0.01 * draw.normal(size=(168, 2))
    data = Dataset.from_rows(X, y, np.ones(168))
    summary = Summary.of(data, data.targets, draw)
    groups = sorted(zip(summary.targets.tolist(), summary.means.round().tolist(), strict=True))
    assert groups == [(label, [label, mode]) for label in range(7) for mode in (0, 50)]
    assert summary.sizes.tolist() == [12] * 14


def test_sparse_stand_ins_have_their_groups_features_as_often():
    X = sparse.csr_array(np.array([[2.0, 0, 0], [2, 3, 0]]))
    data = Dataset.from_rows(X, np.zeros(2, int), np.ones(2), is_sparse=True)
    draw = np.random.default_rng(0)
    summary = Summary.of(data, data.targets, draw)
    rows = np.vstack([summary.stand_ins(draw)[0].toarray() for _ in range(300)])
    np.testing.assert_allclose(rows.mean(0), [2, 1.5, 0], atol=0.2)


@pytest.mark.parametrize(("classes", "width"), [(20, None), (100, 4)])
def test_new_classes_and_words_are_added_to_a_saved_text_model(sentences, tmp_path, classes, width):
    (texts, y), (test, y_test) = sentences(classes, 20), sentences(classes, 5, seed=1)
    texts, is_new = np.array(texts), y % 10 == 0
    RDTClassifier(width=width, epochs=8, random_state=0).fit(texts[~is_new], y[~is_new]).save(
        tmp_path / "model"
    )
    model = load(tmp_path / "model").partial_fit(texts[is_new], y[is_new])
    is_right = model.predict(test) == y_test
    assert min(is_right.mean(), is_right[y_test % 10 == 0].mean()) > 0.95
    assert (model.classes_.tolist(), model.n_rows_) == (list(range(classes)), len(y))


@pytest.mark.parametrize("model", [RDTClassifier(epochs=20), RECOCClassifier(hidden=32, epochs=10)], ids=str)
def test_classes_may_come_a_few_at_a_time(blobs, model):
    X, y, X_test, y_test = blobs(12, 40)
    for part in range(4):
        model.set_params(random_state=0).partial_fit(X[y % 4 == part], y[y % 4 == part])
    assert model.score(X_test, y_test) > 0.95


def test_a_regression_keeps_its_old_range_and_meets_a_new_category():
    x = np.linspace(0, 1, 300)
    old, new = (pd.DataFrame({"x": x, "site": site}) for site in ("inland", "coast"))
    model = RDTRegressor(epochs=30, random_state=0).fit(old, 5 * x).partial_fit(new, 10 - 5 * x)
    assert min(model.score(old, 5 * x), model.score(new, 10 - 5 * x)) > 0.9


def test_rows_that_cannot_be_added_leave_the_model_whole(blobs):
    X, y, *_ = blobs(3, 20)
    model = RDTClassifier(epochs=5, random_state=0).fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(InputError, match="not of the type"):
        model.partial_fit(X[:1], ["new"])
    np.testing.assert_array_equal(model.predict_proba(X), before)
    with pytest.raises(InputError, match="no summary"):
        model.set_params(summary=False).fit(X, y).partial_fit(X, y)


def test_init_and_the_reports_on_the_command_line(run_tool, write, tmp_path):
    old = write("ref,text,desk\n1,cold oven,cook\n2,the tap drips,pipes\n3,lost,\n", "old.csv").path
    new = write("desk,text\nlocks,my key broke\n", "new.csv").path
    done = run_tool("rdt-recoc", "train", old, "--out", tmp_path / "first", "--id", "ref")
    assert done.stderr.splitlines()[:3] == ["label: desk", "text: text", "left out (id): ref"]
    done = run_tool(
        "rdt-recoc", "train", new, "--init", tmp_path / "first", "--out", tmp_path / "both", "--json"
    )
    assert json.loads(done.stdout)["classes"] == 3
    answers = run_tool(
        "rdt-recoc", "predict", tmp_path / "both", "-", "--min-score", 0.4, stdin="oven\nkey\nψ\n"
    )
    assert answers.stdout == "cook\nlocks\n\n"
    report = run_tool("rdt-recoc", "evaluate", tmp_path / "first", new, "--per-class").stdout
    assert all(word in report for word in ("calibration error", "min score", "weakest classes", "locks"))


def test_a_saved_model_holds_no_copy_of_a_lone_row(tmp_path):
    X = np.random.default_rng(0).normal(size=(41, 6)).astype(np.float32)
    RDTClassifier(random_state=0).fit(X, [0] * 20 + [1] * 20 + [2]).save(tmp_path / "model")
    means = load_file(tmp_path / "model")["summary/means"].astype(np.float32)
    assert means.shape[1] == 6
    assert abs(means - X[-1]).max(1).min() > 0.1
