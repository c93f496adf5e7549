"""The featuriser: against hand calculation and brute force, and through the estimators."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest

from rdt_recoc import RDTClassifier, RDTRegressor, RECOCClassifier, fit_file, load, predict_file
from rdt_recoc.data.fields.dates import date_numbers, fitting_orders
from rdt_recoc.data.fields.numbers import NumberFields, spread_over_knots
from rdt_recoc.data.fields.text import TextField
from rl_core import InputError


def terms_of(text):
    """Return the terms of lower-case ASCII, by their definition."""
    words = re.findall(r"[a-z0-9]+|\S", text)
    padded = [f" {chunk} " for chunk in text.split()]
    ngrams = {chunk[i : i + n] for chunk in padded for n in (2, 3, 4) for i in range(len(chunk) - n + 1)}
    return {*((word,) for word in words), *zip([None, *words], words, strict=False), *ngrams}


def test_texts_share_the_terms_that_brute_force_finds():
    draw = np.random.default_rng(0)
    texts = ["".join(draw.choice(list("aab c+"), draw.integers(25))) for _ in range(60)]
    has_term = (TextField.fit(texts).encode(texts).X > 0).astype(int)
    expected = [[len(terms_of(a) & terms_of(b)) for b in texts] for a in texts]
    assert (has_term @ has_term.T).toarray().tolist() == expected


def test_a_text_is_a_unit_row_unless_it_holds_unknown_terms():
    field = TextField.fit(["blue sky", "red sky"])
    X, is_known = field.encode(["Ｂlue  SKY", "blue sky", "blue ψψψψ", "ψψ", ""])
    lengths = np.linalg.norm(X.toarray(), axis=1)
    assert (X[[0]] != X[[1]]).nnz == 0
    assert (lengths[1], lengths[2] < 0.95, lengths[3]) == (pytest.approx(1), True, 0)
    assert is_known.tolist() == [True, True, True, False, False]


def test_the_hashes_that_models_store_never_change():
    assert TextField.fit(["a"]).keys.tolist() == [
        6110722294915771293,
        11723065616784615171,
        12687135225471723435,
        14014360366954777558,
        17416725596268424227,
    ]


@pytest.mark.parametrize(
    ("first", "second", "new"),
    [
        (["ฉันชอบกินข้าว", "ข้าวอร่อยมาก"], ["รถไฟมาสาย", "ฉันขึ้นรถไฟ"], ["หิวข้าว", "รอรถไฟ"]),
        (
            ["ラーメンをたべる", "ラーメンがすき"],
            ["バスをまつ", "バスがこない"],
            ["ラーメンはどこ", "バスはどこ"],
        ),
        (["我想吃米饭", "米饭很好"], ["我想坐火车", "火车很快"], ["没有米饭", "没有火车"]),
        (["मुझे चावल पसंद है"], ["मुझे रेलगाड़ी पसंद है"], ["चावलों", "रेलगाड़ियाँ"]),
        (["f# tutor"], ["f* tutor"], ["learn f#", "learn f*"]),
        (["a broken window"], ["a leaking radiator"], ["windwo", "radaitor"]),
    ],
)
def test_any_script_and_signs_and_typos(first, second, new):
    model = RDTClassifier(random_state=0).fit(first + second, [0] * len(first) + [1] * len(second))
    assert model.predict(new).tolist() == [0, 1]


def test_a_large_corpus_loses_only_the_common_runs_of_words(monkeypatch):
    monkeypatch.setattr("rdt_recoc.data.fields.text._LENGTHS_BY_SIZE", {10**9: (4, 4)})
    field = TextField.fit([*(f"station สถานีรถไฟ {number}" for number in range(999)), "walrus"])
    assert field.encode(["stations", "walruses", "station", "รถไฟ"]).is_known.tolist() == [
        False,
        True,
        True,
        True,
    ]


def test_a_rare_class_keeps_its_words_in_a_large_corpus(sentences, monkeypatch):
    monkeypatch.setattr("rdt_recoc.data.fields.text._MAX_TERMS_WITH_RARE_ONES", 1000)
    texts, y = sentences(5, 2100)
    model = RDTClassifier(random_state=0).fit([*texts, "walrus narwhal beluga"], [*y, 5])
    assert model.predict(["walrus narwhal beluga", "a narwhal"]).tolist() == [5, 5]


@pytest.mark.parametrize("kind", [RDTClassifier, RECOCClassifier])
def test_the_default_noise_lets_a_lookup_table_be_learned(kind):
    X, y = np.tile(np.eye(7), (30, 1)), np.tile([0, 1, 2, 3, 3, 4, 4], 30)
    assert kind(random_state=0).fit(X, y).score(X, y) == 1
    assert kind(random_state=0).fit(X[:7], y[:7]).score(X, y) == 1


def test_synonyms_and_a_grid_of_codes_are_learned():
    words, codes = ["ash", "oak", "elm", "yew", "linden", "lime", "fir"], [1, 2, 3, 4, 5, 5, 6]
    assert RDTClassifier(random_state=0).fit(words, codes).score(words, codes) == 1
    grid = np.tile(np.stack(np.divmod(np.arange(25), 5), 1), (8, 1))
    y = np.tile(np.random.default_rng(0).integers(4, size=25), 8)
    assert RDTClassifier(random_state=0).fit(grid, y).score(grid, y) > 0.95


def test_gaps_and_wild_values_by_hand():
    X = np.array([[1.0, 2, 3, 4, 5, np.nan, -999]]).T
    fields = NumberFields.fit(X, np.ones(7))
    # The middle value is 2, and the tame ones lie within 3 of it, so they may lie within 12.
    assert (fields.medians, fields.repairs[0].tame) == ([3], (-10, 14))
    # −999 is 989 past that range, whose width is 24.
    expected = [[5, 0, 0], [3, 1, 0], [3, 0, -1 - np.log((989 + 24) / 24)]]
    np.testing.assert_allclose(fields.encode(X)[4:], expected)


def test_ordinary_columns_are_left_alone():
    draw = np.random.default_rng(0)
    pixels = np.where(draw.random(3000) < 0.98, 0, draw.integers(256, size=3000))
    corner = np.r_[np.zeros(2997), 2, 3, 254]
    X = np.c_[
        corner, draw.normal(size=3000), draw.exponential(size=3000), pixels, draw.integers(2, size=3000)
    ]
    assert NumberFields.fit(X, np.ones(3000)).repairs == []


def test_a_number_is_shared_between_its_knots():
    # With three knots there are two resolutions: the ends alone, and all three.
    X = spread_over_knots(np.array([[1.0], [7], [99]]), [[0, 4, 10]]).toarray()
    np.testing.assert_allclose(
        X, [[0.9, 0.1, 0.75, 0.25, 0], [0.3, 0.7, 0, 0.5, 0.5], [0, 1, 0, 0, 1]], atol=1e-6
    )


@pytest.mark.parametrize("damage", ["row", "cells", "exp"])
def test_outliers_and_heavy_tails_barely_move_a_model(blobs, damage):
    X, y, X_test, y_test = blobs(10, 60, noise=0.5)
    model = RDTClassifier(epochs=30, random_state=0)
    clean = model.fit(X, y).score(X_test, y_test)
    if damage == "exp":
        X, X_test = np.exp(4 * X), np.exp(4 * X_test)
    else:
        X[0 if damage == "row" else np.random.default_rng(0).random(X.shape) < 0.01] = 99_999
    assert model.fit(X, y).score(X_test, y_test) > clean - 0.02
    assert model.predict_one(X_test[0]) == model.predict(X_test[:1])[0]


def test_dates_by_hand():
    # 2 January 1970 was a Friday.
    for cell in (
        "1970-01-02T06:00:00+09:00",
        "2 Jan 1970 6:00",
        "January 2, 1970 6:00 AM",
        "02.01.1970 06:00",
    ):
        assert date_numbers([cell], "day first").tolist() == [[1.25, 1.25, 4, 6]]
    assert fitting_orders(["1/13/24", ""]) == ["month first"]
    assert fitting_orders(["1.2.10"]) == fitting_orders(["12 angry 20"]) == []


def orders(n_rows, seed):
    """Return a frame in which each kind of column decides one bit of the class."""
    draw = np.random.default_rng(seed)
    bits = draw.integers(2, size=(4, n_rows))
    frame = pd.DataFrame(
        {
            "order_id": np.arange(n_rows),
            "weight": 3.0 * bits[0] + draw.random(n_rows),
            "depot": np.array([["north", "east"], ["south", None]])[bits[1], draw.integers(2, size=n_rows)],
            "sent": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(200 * bits[2] + draw.integers(60, size=n_rows), "D"),
            "note": [f"{['keep cold', 'this way up'][bit]}, bay {draw.integers(999)}" for bit in bits[3]],
            "floors": pd.array(np.where(draw.random(n_rows) < 0.2, None, 2), "Int64"),
        }
    )
    return frame, bits


@pytest.mark.parametrize(
    "columns", [["weight", "depot", "sent", "floors"], slice(None)], ids=["dense", "sparse"]
)
def test_a_frame_and_its_file_give_one_model(write, tmp_path, columns):
    (frame, bits), (test, test_bits) = orders(500, 0), orders(200, 1)
    frame, test = frame.loc[:, columns], test.loc[:, columns]
    places = [1, 2, 4, 8 * ("note" in frame)]
    model = RDTClassifier(epochs=30, random_state=0).fit(frame, places @ bits)
    assert model.score(test, places @ test_bits) > 0.97
    model.save(tmp_path / "model")
    for again in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(again.predict_proba(test), model.predict_proba(test))
    assert list(predict_file(model, write(test.to_csv(index=False)))) == model.predict(test).tolist()
    assert model.predict_one(test.iloc[3]) == model.predict_one(test.iloc[[3]]) == model.predict(test)[3]
    from_file = fit_file(RDTClassifier(epochs=1), write(frame.assign(label=bits[0]).to_csv(index=False)))
    features = [own.schema_.columns.n_features for own in (model, from_file)]
    assert features[0] == features[1]
    assert (from_file._features(test).X != model._features(test).X).sum() == 0


def test_new_categories_and_gaps_get_answers():
    frame, bits = orders(300, 0)
    frame = frame[["weight", "depot"]]
    new = pd.DataFrame({"weight": [0.5, 3.5, None], "depot": ["west", "west", "north"]})
    answers = RDTRegressor(epochs=30, random_state=0).fit(frame, 10.0 * bits[0]).predict(new)
    assert (answers[:2].round(-1).tolist(), np.isfinite(answers[2])) == ([0, 10], True)


def test_predict_one_is_as_predict_for_any_order_of_columns_or_bytes(blobs, write):
    X, y, X_test, _ = blobs(4, 120, features=3)
    frame = pd.DataFrame(X, columns=list("abc")).assign(label=y)
    model = fit_file(RDTClassifier(epochs=10, random_state=0), write(frame.to_csv(index=False)))
    shuffled = pd.DataFrame(X_test[:20], columns=list("abc"))[list("cab")]
    expected = model.predict(X_test[:20]).tolist()
    assert [model.predict_one(shuffled.iloc[[row]]) for row in range(20)] == expected
    assert [model.predict_one(row) for row in X_test[:20].astype(">f8")] == expected
    with pytest.raises(InputError, match="lacks the column 'a'"):
        model.predict(shuffled[["b", "c"]])
