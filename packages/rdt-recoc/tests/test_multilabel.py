import copy
import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

from rdt_recoc import RDTMultiLabelClassifier, evaluate_file, fit_file, load, partial_fit_file, predict_file
from rdt_recoc.data.columns import Features
from rdt_recoc.data.label_calibration import LabelCalibration
from rdt_recoc.data.label_lists import as_object_array
from rdt_recoc.io.reading import read_training
from rdt_recoc.prediction.label_metrics import LabelMetrics
from rdt_recoc.prediction.output import write_predictions
from rdt_recoc.settings import OutputOptions
from rl_core import InputError


def tagged(n_rows, n_labels=30, seed=0, per_row=2.0):
    """Return texts that hold one of two words for each of their labels, and an indicator of those."""
    generator = np.random.default_rng(seed)
    Y = generator.random((n_rows, n_labels)) < per_row / n_labels
    words = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (n_labels + 9, 2, 7))
    rows = [[*np.flatnonzero(marks), n_labels + generator.integers(9)] for marks in Y]
    return [" ".join("".join(words[word, generator.integers(2)]) for word in row) for row in rows], Y


def as_lists(Y):
    return [[f"t{label:02}" for label in np.flatnonzero(marks)] for marks in Y]


@pytest.fixture(scope="module")
def tree():
    texts, Y = tagged(900)
    return RDTMultiLabelClassifier(width=4, leaf_size=6, beam=99, random_state=0).fit(texts, as_lists(Y))


def test_it_finds_each_rows_labels_and_no_others(tree):
    texts, Y = tagged(200, seed=1)
    assert tree.tree_.layout.depth > 1
    predicted = tree.predict(texts)
    assert np.mean([sorted(own) == truth for own, truth in zip(predicted, as_lists(Y), strict=True)]) > 0.9
    assert tree.predict_one(texts[3]) == predicted[3]
    assert tree.score(texts, as_lists(Y)) == pytest.approx(Y.any(1).mean(), abs=0.02)


def test_the_search_equals_the_product_along_each_path(tree):
    X = tree._features(tagged(20, seed=1)[0]).X
    parameters = tree.tree_.parameters
    weights = parameters.weights
    matrix = sparse.csc_array(
        (weights.values, weights.units, weights.starts), (len(parameters.bias), X.shape[1])
    )
    of_unit = special.expit((X @ matrix.T).toarray() + parameters.bias)
    of_node = np.ones((20, parameters.n_nodes))
    of_label = np.zeros((20, 30))
    for node in range(parameters.n_nodes):
        branches = parameters.branches[tree.tree_.branches_of(node)]
        masses = of_node[:, [node]] * of_unit[:, slice(*parameters.nodes[node : node + 2, 0])]
        if node < parameters.n_inner:
            of_node[:, branches] = masses
        else:
            of_label[:, branches[1:]] = masses
    _, scores = tree.as_predictor().core.rank(X, 4)
    np.testing.assert_allclose(scores, -np.sort(-of_label)[:, :4], atol=2e-4)


def test_every_kind_of_prediction_agrees_even_past_five_labels(tree):
    texts, _ = tagged(30, seed=2, per_row=7)
    table = tree.predict_proba(texts)
    predicted = tree.predict(texts, min_score=0.02)
    assert max(map(len, predicted)) > 5
    assert [sorted(own) for own in predicted] == as_lists(table >= 0.02)
    _, scores = tree.predict_top_k(texts, 3, return_scores=True)
    np.testing.assert_allclose(scores, -np.sort(-table)[:, :3])


def test_a_budget_holds(tree):
    texts, _ = tagged(50, seed=1)
    limited = copy.copy(tree).set_params(budget=12)
    assert limited.count_operations(texts).max() == 12 < tree.count_operations(texts).mean()


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, sparse.csr_matrix, pd.DataFrame])
def test_a_matrix_of_labels_on_dense_rows(form, tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 3))
    Y = np.c_[X > 0.5, np.zeros(300)].astype(int)
    RDTMultiLabelClassifier(random_state=0).fit(1e3 * X[:200], form(Y[:200])).save(tmp_path / "model")
    predicted = load(tmp_path / "model").predict(1e3 * X[200:])
    if form is pd.DataFrame:
        predicted = np.array([np.isin(range(4), own) for own in predicted])
    assert sparse.issparse(predicted) == (form is sparse.csr_matrix)
    assert (sparse.csr_array(predicted).toarray() == Y[200:]).mean() > 0.95


def test_the_model_depends_neither_on_order_nor_on_threads(tree):
    texts, Y = tagged(900)
    other = clone(tree).set_params(n_jobs=3).fit(texts[::-1], [set(own) for own in as_lists(Y)[::-1]])
    np.testing.assert_array_equal(other.predict_proba(texts[:50]), tree.predict_proba(texts[:50]))


def test_it_works_in_cross_validation():
    texts, Y = tagged(120, n_labels=4)
    assert cross_val_score(RDTMultiLabelClassifier(), texts, Y, cv=2, scoring="f1_micro").min() > 0.9


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (["a", "b"], "row 0 of y is 'a', not a list"),
        ([["a"], [None]], "row 1 of y has a gap"),
        ([[], []], "no row has a label"),
        (sparse.csr_array([[2, 0], [0, 1]]), "only 0 and 1"),
    ],
)
def test_unusable_labels_are_refused(y, cause):
    with pytest.raises(InputError, match=cause):
        RDTMultiLabelClassifier().fit(np.eye(2), y)


def test_calibration_recovers_a_known_line():
    generator = np.random.default_rng(0)
    log_odds = generator.normal(0, 4, 20_000)
    is_right = generator.random(20_000) < special.expit(0.5 * log_odds - 1)
    fitted = LabelCalibration.fit(special.expit(log_odds), is_right, is_right.sum())
    assert (fitted.slope, fitted.shift) == pytest.approx((0.5, -1), abs=0.05)


def test_the_measures_equal_a_hand_calculation(tree, monkeypatch):
    predictor = tree.as_predictor()
    ranked = np.array([["t00", "t01", "t02", "t03", "t04"]] * 2)
    monkeypatch.setattr(type(predictor), "top_k", lambda *_: (ranked, None))
    metrics = LabelMetrics(predictor)
    truths = as_object_array([["t00", "t02", "new"], ["t01"]])
    metrics.add(Features(None), as_object_array([["t00"], ["t00", "t01"]]), truths)
    results = metrics.results()
    assert (results["P@1"], results["P@3"], results["P@5"]) == (1 / 2, 3 / 6, 3 / 10)
    second = 1 / np.log2(3)
    assert results["nDCG@3"] == pytest.approx((1.5 / (1.5 + second) + second) / 2)
    # Jain et al.: 1 / p = 1 + (ln N − 1) × (2.5 / (count + 1.5))^0.55. The unseen label is worth most.
    counts = np.r_[tagged(900)[1].sum(0)[:3], 0]
    t00, t01, t02, new = 1 + (np.log(900) - 1) * (2.5 / (counts + 1.5)) ** 0.55
    assert results["PSP@1"] == pytest.approx(t00 / (new + t01))
    assert results["PSP@3"] == pytest.approx((t00 + t01 + t02) / (t00 + t01 + t02 + new))
    assert (results["precision"], results["recall"], results["unseen_labels"]) == (2 / 3, 2 / 4, 1)


@pytest.mark.parametrize(
    ("content", "name", "options"),
    [
        ("3 9 4\n1,2 3:1\n 4:1\n2 8:1\n", "rows.txt", {}),
        ("1,2 0:1\n4:1\n2 8:1\n", "rows.svm", {}),
        ("__label__1 __label__2 a b\nc d\ne f __label__2\n", "rows.txt", {}),
        ("1,2\tone two.\n\tthree, four.\n2\tfive six.\n", "rows.tsv", {}),
        ('text,tags\na b,"1, 2"\nc d,\ne f,2\n', "rows.csv", {}),
        ('text,tags\na b,"1,2"\n,\nc d,\ne f,2\n,\n', "rows.csv", {}),
        ("text;labels\na b;1|2|\nc d;\ne f;2\n", "rows.csv", {}),
        ("text,tags\na b,\"['1', '2']\"\nc d,[]\ne f,['2']\n", "rows.csv", {}),
        ("text,tags\na b,['1' '2']\nc d,[]\ne f,[2]\n", "rows.csv", {}),
        ("text,tags\na b,1 2\nc d,\ne f,2\n", "rows.csv", {"separator": " "}),
    ],
)
def test_each_format_gives_the_same_lists(write, content, name, options):
    rows = read_training(write(content, name, **options), "lists").rows
    assert [[int(label) for label in own] for own in rows.labels] == [[1, 2], [], [2]]


@pytest.mark.parametrize(
    ("cell", "cause"), [('"a,b|c"', "both ',' and '|'"), ("a b", "spaces could separate")]
)
def test_a_doubtful_separator_is_asked_for(write, cell, cause):
    with pytest.raises(InputError, match=cause.replace("|", r"\|")):
        read_training(write(f"text,tags\none two,{cell}\nthree four,a\n"), "lists")


def test_from_a_file_to_a_file(write, tmp_path):
    texts, Y = tagged(150, n_labels=5)
    cells = ["|".join(own).replace("t00", "=t,0") for own in as_lists(Y)]
    content = pd.DataFrame({"key": range(150), "text": texts, "tags": cells}).to_csv(index=False)
    fit_file(RDTMultiLabelClassifier(random_state=0), write(content, id="key", separator="|")).save(
        tmp_path / "m"
    )
    model = load(tmp_path / "m")
    assert evaluate_file(model, write(content))["f1"] == 1
    assert ["|".join(sorted(own)) for own in predict_file(model, write(content))] == cells

    def output(source, **options):
        out = io.StringIO()
        write_predictions(model, source, out, OutputOptions(**options))
        return out.getvalue()

    assert [sorted(line.split("|")) for line in output(write(content)).splitlines()] == [
        c.split("|") for c in cells
    ]
    table = pd.read_csv(io.StringIO(output(write(content, id="key"), scores=True)), keep_default_na=False)
    assert list(table) == ["key", "labels", "scores"]
    assert not table["labels"].str.startswith("=").any()
    first = json.loads(output(write(content), as_json=True, scores=True, min_score=0).splitlines()[0])
    assert len(first["labels"]) == len(first["scores"]) == 5
    assert output(write(content), top_k=2).startswith("label_1,label_2\n")
    with pytest.raises(InputError, match="cannot be added to a multi-label"):
        partial_fit_file(model, write(content))
