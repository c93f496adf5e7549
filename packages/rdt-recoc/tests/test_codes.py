import itertools

import numpy as np
import pytest
import torch

from rdt_recoc import RECOCClassifier
from rdt_recoc.codes.index import CodeIndex, pack
from rdt_recoc.codes.networks import Encoder, pair_regulariser
from rdt_recoc.codes.probing import probe
from rdt_recoc.codes.training import adapted_weight
from rl_core import InputError
from rl_core.nn.weights import seeded


@pytest.mark.parametrize("n_bits", [1, 7, 24, 64, 65, 200])
@pytest.mark.parametrize("n_codes", [1, 5, 700])
def test_the_index_equals_brute_force(n_bits, n_codes):
    generator = np.random.default_rng(n_bits)
    stored = generator.random((n_codes, n_bits)) < 0.5
    flips = generator.random((60, n_bits)) < np.linspace(0, 0.5, 60)[:, None]
    queries = stored[generator.integers(n_codes, size=60)] ^ flips
    distances = (queries[:, None] != stored).sum(2)
    index = CodeIndex(pack(stored), n_bits)
    for k, method in itertools.product((1, 4), ("index", "scan", "auto")):
        numbers, found, _ = index.nearest(pack(queries), k, method)
        np.testing.assert_array_equal(numbers, np.argsort(distances, axis=1, kind="stable")[:, :k])
        np.testing.assert_array_equal(found, np.sort(distances, axis=1)[:, :k])


def test_the_index_is_used_only_where_it_saves_work():
    bits = np.random.default_rng(0).random((20_050, 64)) < 0.5
    index, near = CodeIndex(pack(bits[50:]), 64), bits[50:100] ^ np.eye(50, 64, dtype=bool)
    assert index.nearest(pack(near), 1)[2].max() < 100
    assert index.nearest(pack(bits[:50]), 4)[2].min() >= 20_000


def test_the_regulariser_equals_its_sum_over_pairs():
    with seeded(0):
        probabilities, labels = torch.rand(12, 5), torch.randint(4, (12,))
    gaps = {True: [], False: []}
    for i, j in itertools.combinations(range(12), 2):
        gaps[bool(labels[i] == labels[j])].append(
            (probabilities[i] - probabilities[j]).square().mean().item()
        )
    assert pair_regulariser(probabilities, labels).item() == pytest.approx(
        np.mean(gaps[True]) - np.mean(gaps[False]), abs=1e-5
    )


def test_its_weight_follows_the_held_out_score():
    assert [adapted_weight(2.0, 1.0, score, 0.5) for score in (0.6, 0.5, 0.4)] == [4, 2, 1]
    assert adapted_weight(16.0, 1.0, 0.6, 0.5) == 16


def test_the_regulariser_draws_a_classs_codes_together(blobs):
    X, y, *_ = blobs(5, 60, noise=0.8)
    plain, drawn = (
        RECOCClassifier(n_bits=32, regulariser=w, random_state=0).fit_transform(X, y) for w in (0, 1)
    )
    assert np.mean([drawn[y == c].var(0) for c in range(5)]) < 0.7 * np.mean(
        [plain[y == c].var(0) for c in range(5)]
    )


@pytest.mark.parametrize("hidden", [0, 6])
def test_folded_layers_equal_the_trained_encoder(hidden):
    with seeded(0):
        encoder, rows = Encoder(4, hidden, 5, 1.0), 3 * torch.randn(30, 4) + 1
    encoder(rows)
    hidden_layer, bit_layer = encoder.layers()
    values = rows.numpy()
    if hidden:
        values = np.maximum(values @ hidden_layer.weights + hidden_layer.bias, 0)
    values = values @ bit_layer.weights + bit_layer.bias
    np.testing.assert_allclose(values, encoder.eval()(rows).detach(), atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"hidden": 0, "decoder": "nearest"},
        {"hidden": 0, "decoder": "hashed"},
        {"preset": "paper"},
        {"gradient": "reinforce"},
        {"gradient": "reinforce", "baseline": "moving_average", "decoder": "nearest"},
        {"gradient": "reinforce", "baseline": "none", "hidden": 0},
        {"gradient": "reinforce", "decoder": "table"},
    ],
    ids=str,
)
def test_every_variant_learns(blobs, settings):
    X, y, X_test, y_test = blobs(10, 40)
    model = RECOCClassifier(n_bits=10, random_state=0, **settings).fit(X, y)
    assert model.score(X_test, y_test) > 0.9
    codes = model.transform(X_test)
    assert (codes.shape, set(codes.flat)) == ((500, 10), {0, 1})


def test_sparse_rows(topics):
    X, y, X_test, y_test = topics(30, 10)
    assert RECOCClassifier(random_state=0).fit(X, y).score(X_test, y_test) > 0.95


def test_probing_flips_the_least_sure_bits():
    bits = np.random.default_rng(0).random((5000, 64)) < 0.5
    index = CodeIndex(pack(bits), 64)
    # Every third bit is wrong, so no substring is whole.
    is_wrong = np.arange(64) % 3 == 0
    signs = np.where(bits[:50] ^ is_wrong, 1, -1).astype(np.float32)

    def finds(sureness):
        logits = signs * sureness.astype(np.float32)
        found = probe(index, pack(logits > 0), logits, k=5000, max_comparisons=5000)
        return ((found.numbers == np.arange(50)[:, None]) & (found.distances == 22)).any(1)

    assert finds(np.where(is_wrong, 0.1, 1)).all()
    assert not finds(np.where(is_wrong, 1, 0.1)).any()


def test_a_table_needs_short_codes_and_reinforce(blobs):
    with pytest.raises(InputError, match="22 bits at most"):
        RECOCClassifier(decoder="table", gradient="reinforce").fit(*blobs(3, 5)[:2])
