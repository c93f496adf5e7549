"""napkinXC and PECOS, measured by this script on a file of arrays: PECOS needs its own Python."""

import json
import sys
import tempfile

import numpy as np
from measure import measure
from scipy import sparse
from sklearn.preprocessing import normalize


def napkinxc(folder, strength):
    from napkinxc.models import PLT

    # Its default dual solver takes many minutes on a few dense features.
    solver = None if strength == 1 else "L2R_LR"
    model = PLT(folder, threads=1, seed=0, liblinear_c=10 * strength, liblinear_solver=solver)
    return lambda X, y: model.fit(X, y[:, None].tolist()), lambda X: np.ravel(model.predict(X, top_k=1))


def pecos(folder, strength):
    from pecos.xmc import Indexer, LabelEmbeddingFactory
    from pecos.xmc.xlinear.model import XLinearModel

    loaded = []

    def fit(X, y):
        Y = sparse.csr_matrix((np.ones(len(y), np.float32), (np.arange(len(y)), y)))
        tree = Indexer.gen(LabelEmbeddingFactory.create(Y, X, method="pifa", threads=1), threads=1)
        XLinearModel.train(X, Y, C=tree, Cp=strength, Cn=strength, threads=1).save(folder)
        # The form that it recommends for fast prediction.
        loaded[:] = [XLinearModel.load(folder, is_predict_only=True)]

    return fit, lambda X: loaded[0].predict(X, beam_size=10, only_topk=1, threads=1).indices


def main(peer, file):
    with np.load(file, allow_pickle=False) as arrays:
        X, X_test = (
            normalize(
                sparse.csr_matrix(
                    tuple(arrays[f"{side}_{part}"] for part in ("data", "indices", "indptr")),
                    (len(arrays[f"{side}_y"]), int(arrays["width"])),
                )
            )
            for side in ("train", "test")
        )
        y, y_test = arrays["train_y"], arrays["test_y"]
    held_out = np.random.default_rng(0).random(len(y)) < 0.2
    kept, held_out = (y < 100) & ~held_out, (y < 100) & held_out

    def score(strength):
        with tempfile.TemporaryDirectory() as folder:
            fit, predict = peer(folder, strength)
            fit(X[kept], y[kept])
            return np.mean(predict(X[held_out]) == y[held_out])

    # Their default regularisation is made for TF-IDF; on other features it is chosen on held-out rows
    # of the first hundred classes.
    strength = 1.0 if X.nnz < 0.01 * X.shape[0] * X.shape[1] else max((3.0, 10.0, 30.0), key=score)
    with tempfile.TemporaryDirectory() as folder:
        fit, predict = peer(folder, strength)
        print(json.dumps(measure(fit, predict, predict, X, y, X_test, y_test)))


if __name__ == "__main__":
    main({"napkinXC": napkinxc, "PECOS": pecos}[sys.argv[1]], sys.argv[2])
