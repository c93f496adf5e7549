"""Generated rows of 48 features, beside scikit-learn's models of about the same accuracy."""

from functools import cache
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd
from harness import PLAIN_PLOT, Case, as_png, kept, plain_plot, script
from sklearn.base import clone
from sklearn.datasets import dump_svmlight_file, load_svmlight_file, make_classification
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

import rdt_recoc
from benchmarking import measure
from rdt_recoc import RDTClassifier, RDTRegressor, RECOCClassifier, Source, plots
from rdt_recoc.io.reading import read_training

MLP = MLPClassifier((128,), early_stopping=True, n_iter_no_change=5, learning_rate_init=3e-3, random_state=0)
MODELS = {
    "tree": RDTClassifier(random_state=0),
    "codes": RECOCClassifier(random_state=0),
    "regressor": RDTRegressor(random_state=0),
    "mlp": MLP,
    "boosting": HistGradientBoostingRegressor(random_state=0),
    "brief": RDTClassifier(epochs=10, random_state=0),
    "cart": DecisionTreeClassifier(random_state=0),
}
PEER = """import sys, joblib, numpy as np, pandas as pd
verb, model, file, out = sys.argv[1:]
model, X = joblib.load(model), pd.read_csv(file)
y = X.pop("label")
if verb == "train":
    joblib.dump(model.fit(X.values, y), out)
elif verb == "evaluate":
    table = model.predict_proba(X.values)
    print((model.classes_[table.argmax(1)] == y).mean(), table[range(len(y)), y].mean())
elif verb == "predict":
    pd.Series(model.predict(X.values)).to_csv(out, index=False)
else:
    table = model.predict_proba(X.values)
    top = table.argpartition(-5)[:, -5:]
    pd.DataFrame(np.c_[top, np.take_along_axis(table, top, 1)]).to_csv(out, float_format="%.6g")"""


def problem(classes, rows):
    """Return rows to train on, and 50,000 more."""
    X, y = make_classification(
        rows + 50_000, 48, n_informative=24, n_redundant=8, n_classes=classes, class_sep=3.0, random_state=1
    )
    X = X.round(3)
    value = np.sin(X[:, 0] / 4) * X[:, 1] + abs(X[:, 2])
    return [
        SimpleNamespace(X=X[part], y=y[part], value=value[part]) for part in np.split(range(len(y)), [rows])
    ]


def fit(name, rows):
    return clone(MODELS[name]).fit(rows.X, rows.value if name in ("regressor", "boosting") else rows.y)


def with_files(rows, stem):
    frame = pd.DataFrame(rows.X).add_prefix("x").assign(label=rows.y)
    rows.csv = kept(stem.with_suffix(".csv"), lambda path: frame.to_csv(path, index=False))
    rows.npz = kept(stem.with_suffix(".npz"), lambda path: np.savez(path, X=rows.X, y=rows.y))
    rows.svm = kept(stem.with_suffix(".svm"), lambda path: dump_svmlight_file(rows.X, rows.y, str(path)))
    words = np.abs(rows.X[:, :12] * 100).astype(int).tolist()
    lines = (f"c{y}\t{' '.join(f'w{n}' for n in own)}\n" for y, own in zip(rows.y, words, strict=True))
    rows.tsv = kept(stem.with_suffix(".tsv"), lambda path: path.write_text("".join(lines)))
    return rows


def cases(_, folder):
    (few, _), (many, test) = problem(10, 1000), problem(300, 30_000)
    one = SimpleNamespace(X=test.X[:1], y=test.y[:1])
    for name, rows in {"few": few, "many": many, "one": one, "test": test}.items():
        with_files(rows, folder / name)
    saved = {
        name: kept(folder / name, lambda path, n=name: joblib.dump(fit(n, many), path)) for name in MODELS
    }
    fitted = {name: joblib.load(path) for name, path in saved.items()}
    scores = (
        f"{name} {model.score(test.X, test.value if name in ('regressor', 'boosting') else test.y):.3f}"
        for name, model in fitted.items()
    )
    print("Accuracy, or R²:", ", ".join(scores), end="\n\n")
    yield from training((few, many), folder)
    yield from methods(fitted, (one, test), saved, folder)
    yield from files(fitted, (few, test), (one, test), saved, folder)
    yield from pictures(fitted, (few, test), folder)


def training(sizes, folder):
    for title, name, peer, theirs in (
        ("RDTClassifier", "tree", "MLP", "mlp"),
        ("RDTClassifier(epochs=10)", "brief", "MLP", "mlp"),
        ("RECOCClassifier", "codes", "MLP", "mlp"),
        ("RDTRegressor", "regressor", "Boosting", "boosting"),
    ):
        yield Case(f"`{title}.fit`", lambda r, n=name: fit(n, r), peer, lambda r, n=theirs: fit(n, r), sizes)
    joblib.dump(MLP, blank := folder / "blank")
    yield Case(
        "`rdt-recoc train`, `fit_file`",
        lambda r: measure("rdt-recoc", "train", r.csv, "--out", folder / "out"),
        "pandas and MLP",
        lambda r: script(PEER, "train", blank, r.csv, folder / "out"),
        sizes,
    )


def methods(fitted, sizes, saved, folder):
    tree, codes, regressor, mlp, boosting, _, cart = fitted.values()
    calls = {
        "predict": (lambda m, r: m.predict(r.X), lambda r: mlp.predict(r.X)),
        "score": (lambda m, r: m.score(r.X, r.y), lambda r: mlp.score(r.X, r.y)),
        "predict_proba": (lambda m, r: m.predict_proba(r.X), lambda r: mlp.predict_proba(r.X)),
        "predict_top_k": (
            lambda m, r: m.predict_top_k(r.X),
            lambda r: mlp.predict_proba(r.X).argpartition(-5),
        ),
        "probability_of": (
            lambda m, r: m.probability_of(r.X, r.y),
            lambda r: mlp.predict_proba(r.X)[np.arange(len(r.y)), r.y],
        ),
    }
    for title, model in (("Tree", tree), ("RECOC", codes)):
        for name, (ours, theirs) in calls.items():
            yield Case(f"{title}: `{name}`", lambda r, m=model, f=ours: f(m, r), "MLP", theirs, sizes)
    for title, model, peer, theirs in (
        ("Tree", tree, "MLP", mlp),
        ("RECOC", codes, "MLP", mlp),
        ("Regressor", regressor, "Boosting", boosting),
    ):
        yield Case(
            f"{title}: `predict_one`",
            lambda r, m=model: m.predict_one(r.X[0]),
            peer,
            lambda r, m=theirs: m.predict(r.X),
            sizes[:1],
        )
        yield Case(
            f"{title}: `count_operations`",
            lambda r, m=model: m.count_operations(r.X),
            "Floor: `predict`",
            lambda r, m=model: m.predict(r.X),
            sizes,
        )
    for title, ours, peer, theirs in (
        ("Regressor: `predict`", regressor.predict, "Boosting", boosting.predict),
        ("Tree: `apply`", tree.apply, "CART", cart.apply),
        ("Tree: `decision_path`", tree.decision_path, "CART", cart.decision_path),
        ("RECOC: `transform`", codes.transform, "MLP's `predict`", mlp.predict),
    ):
        yield Case(title, lambda r, f=ours: f(r.X), peer, lambda r, f=theirs: f(r.X), sizes)
    pairs = (("codes", "mlp"), ("tree", "mlp"))
    for name, _ in pairs:
        fitted[name].save(folder / f"{name}.safetensors")
    yield Case(
        "`save`",
        lambda pair: fitted[pair[0]].save(folder / "out"),
        "joblib, MLP",
        lambda pair: joblib.dump(fitted[pair[1]], folder / "out"),
        pairs,
    )
    yield Case(
        "`load`",
        lambda pair: rdt_recoc.load(folder / f"{pair[0]}.safetensors"),
        "joblib, MLP",
        lambda pair: joblib.load(saved[pair[1]]),
        pairs,
    )


def files(fitted, tables, sizes, saved, folder):
    def score(rows):
        frame = pd.read_csv(rows.csv)
        return log_loss(frame.pop("label"), mlp.predict_proba(frame.values), labels=mlp.classes_)

    for title, kind, floor, read in (
        ("CSV", "csv", "pandas", pd.read_csv),
        ("svmlight", "svm", "scikit-learn's reader", lambda path: load_svmlight_file(str(path))),
        ("npz", "npz", "numpy's reader", lambda path: dict(np.load(path))),
        ("labelled text", "tsv", "pandas", lambda path: pd.read_csv(path, sep="\t", header=None)),
    ):
        yield Case(
            f"Reading {title}",
            lambda r, kind=kind: read_training(Source(getattr(r, kind))),
            f"Floor: {floor}",
            lambda r, kind=kind, read=read: read(getattr(r, kind)),
            tables,
        )
    tree, mlp, model, out = fitted["tree"], fitted["mlp"], folder / "tree.safetensors", folder / "out"
    yield Case(
        "`predict_file`",
        lambda r: list(rdt_recoc.predict_file(tree, r.csv)),
        "pandas and MLP",
        lambda r: mlp.predict(pd.read_csv(r.csv).values[:, :-1]),
        sizes,
    )
    yield Case(
        "`evaluate_file`", lambda r: rdt_recoc.evaluate_file(tree, r.csv), "pandas and MLP", score, sizes
    )
    for verb, flags, theirs in (
        ("predict", [], "predict"),
        ("predict", ["--top-k", "5", "--scores"], "top"),
        ("evaluate", [], "evaluate"),
    ):
        target = ["--out", out] * (verb == "predict")
        yield Case(
            f"`rdt-recoc {' '.join([verb, *flags])}`",
            lambda r, verb=verb, flags=flags + target: measure("rdt-recoc", verb, model, r.csv, *flags),
            "pandas and MLP",
            lambda r, verb=theirs: script(PEER, verb, saved["mlp"], r.csv, out),
            sizes,
        )


def pictures(fitted, sizes, folder):
    @cache
    def flat():
        return RDTClassifier(random_state=0).fit(sizes[0].X[:, :2], sizes[0].y)

    tree = fitted["tree"]
    for name, draw in {
        "plot_regions": lambda r: plots.plot_regions(flat(), r.X[:, :2], r.y % 10),
        "plot_hierarchy": lambda r: plots.plot_hierarchy(tree, r.X, r.y),
        "plot_tradeoff": lambda r: plots.plot_tradeoff({"tree": [(10, 0.5), (40, 0.9)]}, 300),
    }.items():
        yield Case(
            f"`{name}`", lambda r, f=draw: as_png(f(r)), "Floor: a plain plot", lambda _: plain_plot(), sizes
        )
    yield Case(
        "`rdt-recoc plot`",
        lambda r: measure(
            "rdt-recoc", "plot", "hierarchy", folder / "tree.safetensors", r.csv, "--out", folder / "out.png"
        ),
        "Floor: a plain plot",
        lambda _: script(PLAIN_PLOT),
        sizes,
    )
