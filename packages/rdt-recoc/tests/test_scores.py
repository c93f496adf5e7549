"""Scores that can be acted on."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

from rdt_recoc import RDTClassifier, RECOCClassifier, evaluate_file
from rdt_recoc.data.calibration import Calibration, hold_out, rehearsal_folds
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.prediction.metrics import calibration_error
from rdt_recoc.prediction.output import write_predictions
from rdt_recoc.settings import OutputOptions


def overconfidence(model, X, y):
    labels, scores = model.predict_top_k(X, 1, return_scores=True)
    return scores.mean() - (labels[:, 0] == y).mean()


def test_calibration_and_its_error_by_hand():
    # The roots of 0.64 and 0.36 are 0.8 and 0.6, and 0.3 of the result is set aside.
    np.testing.assert_allclose(Calibration(0.5, 0.3).apply(np.array([[0.64, 0.36]])), [[0.4, 0.3]])
    # Two rows at 0.9 are right once, and one at 0.3 is wrong: (0.8 + 0.3) / 3.
    error = calibration_error(np.array([0.9, 0.9, 0.3]), np.array([True, False, False]))
    assert error == pytest.approx(1.1 / 3)


def test_a_known_temperature_is_recovered():
    draw = np.random.default_rng(0)
    logits = -np.sort(-2 * draw.normal(size=(4000, 5)))
    right = (logits + draw.gumbel(size=logits.shape)).argmax(1)
    found = Calibration.fit(special.softmax(2 * logits, 1), right[:, None] == np.arange(5), np.ones(4000), 5)
    assert (found.power, found.even_share) == (pytest.approx(0.5, abs=0.04), pytest.approx(0, abs=0.02))


def test_held_out_rows_are_unseen_and_cost_no_class():
    y = np.r_[np.arange(50), np.arange(10, 50), np.zeros(110, int)]
    data = Dataset.from_rows(np.arange(200.0)[:, None], y, np.ones(200))
    for trained, scored in [*rehearsal_folds(data), hold_out(data)]:
        assert sorted(np.r_[trained.X, scored.X].ravel()) == list(range(200))
        assert set(trained.targets) == set(range(50))


def test_few_rows_a_class_are_calibrated(sentences):
    texts, y = sentences(30, 30, seed=99, own_share=0.8)
    models = [RDTClassifier(random_state=0).fit(*sentences(30, 4, seed, own_share=0.8)) for seed in range(3)]
    assert all(0.3 < model.score(texts, y) < 0.8 for model in models)
    assert abs(np.mean([overconfidence(model, texts, y) for model in models])) < 0.08


@pytest.mark.parametrize("model", [RDTClassifier(epochs=30), RECOCClassifier(hidden=64, epochs=30)], ids=str)
def test_a_model_that_overfits_is_calibrated(blobs, model):
    X, y, X_test, y_test = blobs(10, 30, features=40, noise=3.0)
    model.set_params(random_state=0, noise=0.0).fit(X, y)
    calibrated = overconfidence(model, X_test, y_test)
    model.calibration_ = Calibration()
    assert abs(calibrated) < 0.08 < overconfidence(model, X_test, y_test)


def test_rows_held_out_of_a_large_set_are_learned_in_the_end(sentences, monkeypatch):
    monkeypatch.setattr("rdt_recoc.estimators.rdt._MAX_REHEARSED_SPARSE_ROWS", 0)
    texts, _ = sentences(300, 2)
    # Only a row itself tells its label.
    y = np.random.default_rng(0).integers(10, size=600)
    model = RDTClassifier(random_state=0).fit(texts, y)
    assert model.score(texts, y) > 0.99
    assert model.predict_proba(texts).max(1).mean() < 0.6


def test_a_row_with_nothing_known_has_no_likely_class(sentences, blobs):
    texts, y = sentences(4, 30)
    model = RDTClassifier(random_state=0).fit(texts, y.clip(max=1))
    assert model.predict_proba(["", "ψψψ"]).max() < 0.501
    X, y, *_ = blobs(3, 60, features=2)
    model = RDTClassifier(epochs=20, random_state=0).fit(
        pd.DataFrame({"u": X[:, 0], "kind": list("ab") * 90}), y
    )
    blank = pd.DataFrame({"u": [None, None], "kind": [None, "new"]})
    assert model.predict_proba(blank).max() < 0.335
    assert model.predict_proba(blank).argmax(1).tolist() == model.predict(blank).tolist()


def test_min_score_abstains(sentences, write):
    texts, y = sentences(4, 30)
    model = RDTClassifier(random_state=0).fit(texts, y)
    assert model.predict([texts[1], "ψ"], min_score=0.6).tolist() == [1, None]

    def output(**options):
        source = write(f"{texts[1]}\nψ\n", "new.txt")
        write_predictions(model, source, out := io.StringIO(), OutputOptions(min_score=0.6, **options))
        return out.getvalue().splitlines()

    assert output() == ["1", ""]
    assert output(top_k=2) == ["label_1,label_2", "1,", ","]
    assert list(map(json.loads, output(as_json=True))) == [{"label": 1}, {"label": None}]
    with pytest.raises(ValueError, match="min_score"):
        model.predict(texts, min_score=80)


def test_evaluate_finds_the_weak_classes_and_the_coverage(write):
    model = RDTClassifier(random_state=0).fit(["ant", "bee", "cat"] * 30, list("abc") * 30)
    results = evaluate_file(
        model, write("a\tant\na\tant\nb\tant\nb\tbee\nc\tcat\nz\tψ\n", "t.tsv"), per_class=True
    )
    assert results["coverage"][0] == {"min_score": 0.5, "answered": 5 / 6, "accuracy": 0.8}
    assert results["weakest_classes"][0] == {"class": "z", "rows": 1, "recall": 0, "precision": None, "f1": 0}
    assert results["confusions"][0] == {"class": "b", "predicted": "a", "rows": 1}
