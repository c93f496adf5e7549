"""The peers, each measured by this script on a file of arrays, since PECOS needs its own Python.

A peer is a function of a folder, training rows and their indicator matrix. It returns two more: one that
trains, and one that gives each row's k best labels. Files that it needs are written before any timing.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import label_lists, measure, measure_ranking, precisions
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

# Settings are chosen on a fifth of the rows of this many of the commonest labels.
TUNING_LABELS = 200


def napkinxc(folder, X, Y, strength):
    from napkinxc.models import PLT

    # Its default dual solver takes many minutes on a few dense features.
    solver = None if strength <= 1 else "L2R_LR"
    model = PLT(str(folder), threads=1, seed=0, liblinear_c=10 * strength, liblinear_solver=solver)
    labels = label_lists(Y)
    return lambda: model.fit(X, labels), lambda rows, k: model.predict(rows, top_k=k)


def pecos(folder, X, Y, strength):
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    loaded = []

    def fit():
        tree = Indexer.gen(LabelEmbeddingFactory.create(Y, X, method="pifa", threads=1), threads=1)
        XLinearModel.train(X, Y, C=tree, Cp=strength, Cn=strength, threads=1).save(str(folder))
        # The form that it recommends for fast prediction.
        loaded[:] = [XLinearModel.load(str(folder), is_predict_only=True)]

    def rank(rows, k):
        # Each row's entries come best first.
        ranked = loaded[0].predict(rows, beam_size=10, only_topk=k, threads=1)
        return ranked.indices.reshape(-1, k)

    return fit, rank


def pairs_of(X):
    bounds = zip(X.indptr[:-1], X.indptr[1:], strict=True)
    return [list(zip(X.indices[a:b].tolist(), X.data[a:b].tolist(), strict=True)) for a, b in bounds]


def omikuji(folder, X, Y, strength):
    import omikuji

    lines = [f"{X.shape[0]} {X.shape[1]} {Y.shape[1]}"]
    for labels, pairs in zip(label_lists(Y), pairs_of(X), strict=True):
        lines.append(" ".join([",".join(map(str, labels)), *(f"{i}:{value:.5g}" for i, value in pairs)]))
    (folder / "rows.txt").write_text("\n".join(lines) + "\n")
    settings = omikuji.Model.default_hyper_param()
    settings.linear_c = strength
    loaded = []

    def fit():
        model = omikuji.Model.train_on_data(str(folder / "rows.txt"), settings, n_threads=1)
        # As its command does before it predicts.
        model.densify_weights(0.1, n_threads=1)
        model.init_prediction_thread_pool(1)
        loaded[:] = [model]

    return fit, lambda rows, k: [
        [label for label, _ in loaded[0].predict(x, top_k=k)] for x in pairs_of(rows)
    ]


def fasttext(folder, X, Y, strength):
    import fasttext

    def texts(rows):
        return [" ".join(map(str, features)) for features in label_lists(rows)]

    prefixes = [" ".join(f"__label__{label}" for label in labels) for labels in label_lists(Y)]
    lines = [f"{prefix} {text}\n" for prefix, text in zip(prefixes, texts(X), strict=True)]
    (folder / "rows.txt").write_text("".join(np.random.default_rng(0).permutation(lines)))
    loaded = []

    def fit():
        # Its hierarchical softmax is the loss whose cost is logarithmic.
        options = {"loss": "hs", "epoch": 50, "lr": 0.2 * strength, "thread": 1, "verbose": 0}
        loaded[:] = [fasttext.train_supervised(str(folder / "rows.txt"), **options)]

    def rank(rows, k):
        ranked, _ = loaded[0].predict(texts(rows), k)
        return [[int(label.removeprefix("__label__")) for label in labels] for labels in ranked]

    return fit, rank


PEERS = {"napkinXC": napkinxc, "PECOS": pecos, "omikuji": omikuji, "fastText": fasttext}


def best_of(peer, candidates, Y):
    """Return the pair of (training rows, test rows) and a strength that does best on held-out rows."""
    common = np.argsort(-np.ravel(Y.sum(0)), kind="stable")[:TUNING_LABELS]
    Y = sparse.csr_matrix(Y[:, np.sort(common)]).sorted_indices()
    is_held_out = np.random.default_rng(0).random(Y.shape[0]) < 0.2
    kept = np.flatnonzero((Y.getnnz(1) > 0) & ~is_held_out)[:10_000]
    held_out = np.flatnonzero((Y.getnnz(1) > 0) & is_held_out)[:2500]

    def score(candidate):
        (X, _), strength = candidate
        with tempfile.TemporaryDirectory() as folder:
            fit, rank = peer(Path(folder), X[kept], Y[kept], strength)
            fit()
            return precisions(rank(X[held_out], 1), Y[held_out])["P@1"]

    return max(candidates, key=score) if len(candidates) > 1 else candidates[0]


def main(name, folder):
    # napkinXC crashes on a row whose labels are out of order.
    X, X_test, Y, Y_test = (
        sparse.csr_matrix(sparse.load_npz(folder / f"{part}.npz"), dtype=np.float32).sorted_indices()
        for part in ("X", "X_test", "Y", "Y_test")
    )
    features = [(normalize(X), normalize(X_test))]
    if (X.data == 1).all():
        weighting = TfidfTransformer().fit(X)
        features.append((weighting.transform(X), weighting.transform(X_test)))
    for rows in (rows for pair in features for rows in pair):
        rows.sort_indices()
    # The linear peers' default regularisation is made for large sets of TF-IDF.
    is_like_tfidf = X.nnz < 0.01 * X.shape[0] * X.shape[1]
    strengths = [0.3, 1.0, 3.0] if X.shape[0] < 10_000 or name == "fastText" else [1.0]
    if not is_like_tfidf and X.shape[0] >= 10_000:
        strengths = [3.0, 10.0, 30.0]
    peer = PEERS[name]
    (X, X_test), strength = best_of(peer, [(pair, own) for pair in features for own in strengths], Y)
    (folder / "model").mkdir()
    fit, rank = peer(folder / "model", X, Y, strength)
    if Y.nnz > Y.shape[0]:
        return measure_ranking(fit, rank, X_test, Y_test)

    def predict(rows):
        return np.array([labels[0] if len(labels) else -1 for labels in rank(rows, 1)])

    return measure(lambda *_: fit(), predict, predict, X, None, X_test, Y_test.indices)


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]))))
