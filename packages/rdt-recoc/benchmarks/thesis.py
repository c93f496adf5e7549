"""The thesis's tables 3.1 to 3.4 and 3.6, as accuracies in %, beside the printed figures."""

import statistics
import warnings

import numpy as np
import torch
from sets import real, toy
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarking import each, print_table, spread
from rdt_recoc import RDTClassifier, RECOCClassifier
from rl_core.nn.optimizer import Optimizer
from rl_core.nn.weights import seeded

warnings.simplefilter("ignore", ConvergenceWarning)
# Every network on ALOI stops here, to keep the tables within minutes.
PAPER_EPOCHS = 8

# (width, depth): printed RDT, random tree and RECOC.
TOY = {
    16: {(2, 3): (46, 18, 34), (2, 4): (70, 25, 46), (2, 5): (83, 26, 58), (2, 6): (None, None, 68),
         (2, 7): (None, None, 76), (2, 8): (None, None, 79), (3, 2): (51, 25, None), (3, 3): (75, 24, None)},
    32: {(2, 5): (71, 10, 34), (2, 6): (84, 11, 41), (2, 7): (None, None, 50), (2, 8): (None, None, 55),
         (2, 9): (None, None, 62), (2, 10): (None, None, 72), (3, 3): (58, 12, None), (3, 4): (79, 14, None)},
}  # fmt: skip
# Linear SVM, CART at depths 5, 10 and 50, and a network without a hidden layer.
TOY_BASELINES = {16: (50, 46, 80, 79, 85), 32: (54, 77, 88, 86, 88)}
# Training rows; printed errors of the SVM, of unlimited CART, and of CART and RDT at depths 5, 8 and 10.
REAL = {
    "pendigits": (3745, 17.38, 9.74, (22.61, 11.40, 9.99), (5.35, 4.45, 3.43)),
    "optdigits": (1911, 6.84, 16.00, (31.47, 18.89, 16.63), (7.24, 5.86, 5.35)),
    "letter": (6661, 29.98, 17.90, (63.24, 37.22, 30.73), (30.89, 15.81, 12.34)),
    "mnist": (50_000, 8.47, 12.87, (32.53, 18.44, 14.09), (7.73, 6.25, 5.41)),
}


def accuracy(model, X, y, X_test, y_test, seed=0):
    model = clone(model)
    model.set_params(**{name: seed for name in model.get_params() if name.endswith("random_state")})
    return 100 * model.fit(X, y).score(X_test, y_test)


def svm(**settings):
    return make_pipeline(StandardScaler(), LinearSVC(**settings))


def toy_tables(_):
    def cell(model, n_classes, printed=0):
        scores = each(lambda seed: accuracy(model, *toy(n_classes, seed), seed), range(3))
        return "" if printed is None else spread(scores, 0, statistics.mean)

    def row(n_classes, width, depth, printed):
        tree = RDTClassifier(width=width, depth=depth, leaf="constant")
        paper = clone(tree).set_params(preset="paper")
        code = RECOCClassifier(n_bits=depth, preset="paper", gradient="reinforce", decoder="table", epochs=25)
        groups = (
            (paper, tree),
            (clone(paper).set_params(leaf="random"),),
            (code, RECOCClassifier(n_bits=depth, epochs=25)),
        )
        cells = [
            [figure or "", *(cell(m, n_classes, figure) for m in group)]
            for figure, group in zip(printed, groups, strict=True)
        ]
        return n_classes, width, depth, *(text for group in cells for text in group)

    header = [
        "Classes",
        "W",
        "D",
        "RDT printed",
        "paper",
        "default",
        "Random printed",
        "paper",
        "RECOC printed",
        "paper",
        "default",
    ]
    print_table(header, (row(n, *shape, printed) for n in TOY for shape, printed in TOY[n].items()))
    models = (
        svm(),
        *(DecisionTreeClassifier(max_depth=d) for d in (5, 10, 50)),
        LogisticRegression(C=1e4, max_iter=500),
    )
    rows = (
        (n, *(f"{figure} / {cell(model, n)}" for figure, model in zip(TOY_BASELINES[n], models, strict=True)))
        for n in TOY
    )
    print_table(["Classes (printed / rerun)", "Linear SVM", "CART 5", "CART 10", "CART 50", "Softmax"], rows)


def table_3_3(data):
    def rows(name, n_rows, svm_error, cart_error, cart_errors, rdt_errors):
        X, y, *test = real(data, name)
        split = X[:n_rows], y[:n_rows], *test

        def beside(error, *models):
            return " / ".join(
                f"{figure:.2f}" for figure in (100 - error, *(accuracy(m, *split) for m in models))
            )

        trees = [
            [
                RDTClassifier(depth=d, leaf="constant", preset=p, epochs=30 if n_rows > 10_000 else None)
                for p in ("paper", "default")
            ]
            for d in (5, 8, 10)
        ]
        carts = [DecisionTreeClassifier(max_depth=depth) for depth in (5, 8, 10, None)]
        return [
            *(beside(error, *pair) for error, pair in zip(rdt_errors, trees, strict=True)),
            *(beside(error, model) for error, model in zip((*cart_errors, cart_error), carts, strict=True)),
            beside(
                svm_error,
                svm(dual=True, C=0.01 if n_rows > 10_000 else 1.0, max_iter=100 if n_rows > 10_000 else 1000),
            ),
        ]

    names = (
        [f"RDT {d}: printed / paper / default" for d in (5, 8, 10)]
        + [f"CART {d}" for d in (5, 8, 10, "unlimited")]
        + ["Linear SVM"]
    )
    print_table(
        ["", *REAL], zip(names, *(rows(name, *figures) for name, figures in REAL.items()), strict=True)
    )


def standardised(data):
    X, y, X_test, y_test = real(data, "aloi")
    scaler = StandardScaler().fit(X)
    return (
        torch.from_numpy(scaler.transform(X)),
        torch.from_numpy(y),
        torch.from_numpy(scaler.transform(X_test)),
        y_test,
    )


def fit_by_adam(network, loss, X, targets):
    optimizer, batches = (
        Optimizer(network),
        [b for _ in range(PAPER_EPOCHS) for b in torch.randperm(len(X)).split(512)],
    )
    for step, rows in enumerate(batches):
        optimizer.minimise(loss(network(X[rows]), targets[rows]), network, 0.05 * (1 - step / len(batches)))
    return network


def mlp(data, hidden):
    X, y, X_test, y_test = standardised(data)
    with seeded(0):
        # On held-out rows, a narrow layer did far better without a sigmoid or a tanh.
        middle = torch.nn.BatchNorm1d(hidden) if hidden < 128 else torch.nn.Sigmoid()
        network = torch.nn.Sequential(torch.nn.Linear(128, hidden), middle, torch.nn.Linear(hidden, 1000))
        fit_by_adam(network, torch.nn.functional.cross_entropy, X, y).eval()
    return f"{100 * np.mean(network(X_test).argmax(1).numpy() == y_test):.1f}"


def random_ecoc(data, n_bits):
    X, y, X_test, y_test = standardised(data)
    with seeded(0):
        book = torch.randint(2, (1000, n_bits)).float()
        network = fit_by_adam(
            torch.nn.Linear(128, n_bits), torch.nn.functional.binary_cross_entropy_with_logits, X, book[y]
        )
    return f"{100 * np.mean((network(X_test) @ (2 * book - 1).T).argmax(1).numpy() == y_test):.1f}"


def recoc(data, **settings):
    return f"{accuracy(RECOCClassifier(epochs=PAPER_EPOCHS, **settings), *real(data, 'aloi')):.1f}"


def table_3_4(data):
    def row(n_bits, *printed):
        paper = {"n_bits": n_bits, "preset": "paper", "gradient": "reinforce"}
        reruns = (recoc(data, baseline=baseline, **paper) for baseline in ("none", "moving_average"))
        return (
            n_bits,
            *(f"{figure} / {rerun}" for figure, rerun in zip(printed, reruns, strict=True)),
            recoc(data, n_bits=n_bits),
        )

    printed = (12, 38, 43), (14, 47, 54), (16, 50, 62), (18, 62, 67)
    print_table(
        ["Bits", "No baseline: printed / paper", "Moving average: printed / paper", "Default"],
        (row(*p) for p in printed),
    )
    networks = (
        f"{figure} / {mlp(data, hidden)}" for hidden, figure in ((8, 67), (12, 76), (16, 84), (20, 87))
    )
    X, y, X_test, y_test = standardised(data)
    with seeded(0):
        linear = fit_by_adam(torch.nn.Linear(128, 1000), one_against_all_hinge, X, y)
    linear_score = 100 * np.mean(linear(X_test).argmax(1).numpy() == y_test)
    header = ["", "Linear SVM", "MLP 8", "MLP 12", "MLP 16", "MLP 20"]
    print_table(header, [("printed / rerun", f"77 / {linear_score:.1f}", *networks)])


def one_against_all_hinge(scores, labels):
    signs = torch.full_like(scores, -1).scatter_(1, labels[:, None], 1)
    return (1 - signs * scores).relu().square().sum(1).mean()


def table_3_6(data):
    def row(n_bits, printed):
        variants = {"decoder": "linear"}, {"decoder": "nearest"}, {"decoder": "nearest", "regulariser": 1.0}
        reruns = [recoc(data, n_bits=n_bits, preset="paper", **variant) for variant in variants]
        return (
            n_bits,
            printed,
            *reruns,
            recoc(data, n_bits=n_bits, decoder="linear" if n_bits > 32 else None),
            random_ecoc(data, n_bits),
            mlp(data, n_bits),
        )

    header = [
        "Bits",
        "Printed",
        "Paper: linear",
        "nearest",
        "nearest, regularised",
        "Default",
        "Random ECOC",
        "MLP",
    ]
    print_table(header, (row(*case) for case in ((24, "67.9"), (60, "83.5"), (200, "91.3; nearest 91.9"))))
