"""Raw texts and tables, outliers, and classes added later: the defaults, beside scikit-learn."""

import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import microseconds
from sets import real
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarking import print_table, spread, timed
from rdt_recoc import RDTClassifier, RDTRegressor, Source, evaluate_file, fit_file, load
from rdt_recoc.data.calibration import Calibration
from rdt_recoc.io.reading import read_training
from rdt_recoc.prediction.metrics import calibration_error

SEEDS = range(3)
TEXTS = ("banking77", "clinc150", "thucnews")
TABLES = {"titanic": "survived", "penguins": "species", "taxis": "payment", "diamonds": "price"}


def mean_and_range(values, digits=2):
    return spread(values, digits, statistics.mean)


def texts_in(folder, part):
    """Return a file's texts and labels, or ``None`` if there is no such file."""
    for path in folder.glob(f"{part}.*"):
        rows = read_training(Source(path)).rows
        return rows.table.strings[0], np.array(rows.labels)
    return None


def linear_svc(lengths, strength):
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=lengths, sublinear_tf=True)
    return make_pipeline(make_union(words, characters), LinearSVC(C=strength, random_state=0))


def best_linear_svc(texts, labels):
    """Choose the n-grams' lengths, and then C, on a quarter of the training rows."""
    X, X_valid, y, y_valid = train_test_split(texts, labels, random_state=0)
    scores = {}

    def score(settings):
        if settings not in scores:
            scores[settings] = linear_svc(*settings).fit(X, y).score(X_valid, y_valid)
        return scores[settings]

    lengths, _ = max([((2, 5), 1.0), ((1, 3), 1.0)], key=score)
    return linear_svc(*max([(lengths, 1.0), (lengths, 0.3)], key=score))


def error_of_scores(model, texts, labels):
    best, scores = model.predict_top_k(texts, 1, return_scores=True)
    return calibration_error(scores[:, 0], best[:, 0] == labels)


def text_row(name, title, models, train, tests):
    seconds = [timed(model.fit, *train)[1] for model in models]
    texts, _ = tests[0]
    speeds = [microseconds(lambda model=model: model.predict(texts), len(texts), 3) for model in models]

    def on_each_test(measure, digits):
        cells = [mean_and_range([measure(model, *test) for model in models], digits) for test in tests]
        return " / ".join(cells)

    accuracy = on_each_test(lambda model, X, y: 100 * model.score(X, y), 2)
    errors = ["", ""]
    if isinstance(models[0], RDTClassifier):
        errors[0] = on_each_test(error_of_scores, 3)
        for model in models:
            model.calibration_ = Calibration()
        errors[1] = " / ".join(
            f"{np.mean([error_of_scores(m, *test) for m in models]):.3f}" for test in tests
        )
    return name, title, accuracy, *errors, f"{np.mean(speeds):.1f}", f"{np.mean(seconds):.1f}"


def text(data):
    def rows():
        RDTClassifier().fit(["loads the", "kernels", "loads"], [0, 1, 0]).predict(["first"])
        for name in TEXTS:
            train, *tests = (texts_in(data / "text" / name, part) for part in ("train", "test", "test-typos"))
            tests = [test for test in tests if test is not None]
            yield text_row(name, "RDT", [RDTClassifier(random_state=seed) for seed in SEEDS], train, tests)
            yield text_row(name, "LinearSVC", [best_linear_svc(*train)], train, tests)

    titles = [
        "Accuracy (%), clean / typos",
        "Calibration error",
        "Uncalibrated",
        "µs a row",
        "Training CPU s",
    ]
    print_table(["Data", "Model", *titles], rows())


def for_boosting(folder, label):
    """Return training and test rows, with dates as numbers, and without ids or columns of too many values."""
    train, test = (pd.read_csv(folder / f"{part}.csv.xz").dropna(subset=label) for part in ("train", "test"))
    frame = pd.concat([train, test], ignore_index=True)
    y = frame.pop(label)
    for name in list(frame):
        known = frame[name][: len(train)]
        if known.dtype.kind in "if":
            if known.is_unique and known.dtype.kind == "i":
                del frame[name]
        elif known.str.match(r"\d{4}-\d\d-\d\d", na=True).all():
            moments = pd.to_datetime(frame[name])
            frame[name] = moments.astype("int64")
            frame[f"{name} hour"], frame[f"{name} day"] = moments.dt.hour, moments.dt.weekday
        elif known.nunique() > 255:
            del frame[name]
        else:
            frame[name] = frame[name].astype("category")
    return frame[: len(train)], y[: len(train)], frame[len(train) :], y[len(train) :]


def tables(data):
    def rows():
        for name, label in TABLES.items():
            folder = data / "tables" / name
            is_regression = name == "diamonds"
            kind = RDTRegressor if is_regression else RDTClassifier
            source = Source(folder / "train.csv.xz", label=label)
            runs = [timed(fit_file, kind(random_state=seed), source) for seed in SEEDS]
            results = [evaluate_file(model, folder / "test.csv.xz") for model, _ in runs]
            scores = [100 * own["r2" if is_regression else "accuracy"] for own in results]
            errors = "" if is_regression else mean_and_range([own["calibration_error"] for own in results], 3)

            X, y, X_test, y_test = for_boosting(folder, label)
            peer = (HistGradientBoostingRegressor if is_regression else HistGradientBoostingClassifier)()
            grid = {"learning_rate": [0.03, 0.1], "max_leaf_nodes": [8, 31]}
            tuned = GridSearchCV(peer, grid, cv=3).fit(X, y)
            peer_scores = [f"{100 * model.score(X_test, y_test):.2f}" for model in (peer.fit(X, y), tuned)]
            seconds = min(seconds for _, seconds in runs)
            yield name, mean_and_range(scores), *peer_scores, errors, f"{seconds:.1f}"

    header = ["Data", "RDT", "Boosting", "Boosting, tuned", "RDT's calibration error", "Its training CPU s"]
    print_table(header, rows())


def outliers(data):
    X, y, X_test, y_test = real(data, "letter")

    def damaged(rows, seed):
        return np.where(np.random.default_rng(seed).random(rows.shape) < 0.001, 99_999, rows)

    def accuracies(train, *tests):
        models = [RDTClassifier(random_state=seed).fit(train(seed), y) for seed in SEEDS]
        return [mean_and_range([100 * model.score(test, y_test) for model in models]) for test in tests]

    def rows():
        yield "None", *accuracies(lambda _: X, X_test)
        first_row = np.arange(len(X))[:, None] == 0
        yield "One training row is 99999", *accuracies(lambda _: np.where(first_row, 99_999, X), X_test)
        on_clean, on_damaged = accuracies(lambda seed: damaged(X, seed), X_test, damaged(X_test, 9))
        yield "0.1% of the training cells are 99999", on_clean
        yield "So are 0.1% of the test cells", on_damaged
        yield "Every feature goes through exp", *accuracies(lambda _: np.exp(X), np.exp(X_test))

    print_table(["Damage to letter", "Accuracy (%)"], rows())


def adding(data):
    texts, y = texts_in(data / "text" / "clinc150", "train")
    test, y_test = texts_in(data / "text" / "clinc150", "test")
    texts = np.array(texts, object)
    runs = {"Trained on all": [], "Added with `partial_fit`": [], "The new rows alone": []}
    for seed in SEEDS:
        new_classes = np.random.default_rng(seed).choice(np.unique(y), len(set(y)) // 10, replace=False)
        is_new, is_new_test = np.isin(y, new_classes), np.isin(y_test, new_classes)
        with tempfile.TemporaryDirectory() as folder:
            RDTClassifier(random_state=seed).fit(texts[~is_new], y[~is_new]).save(Path(folder) / "model")
            added = load(Path(folder) / "model").partial_fit(texts[is_new], y[is_new])
        whole = RDTClassifier(random_state=seed).fit(texts, y)
        alone = RDTClassifier(random_state=seed).fit(texts[is_new], y[is_new])
        for own, model in zip(runs.values(), (whole, added, alone), strict=True):
            is_right = 100 * (model.predict(test) == y_test)
            own.append((is_right.mean(), is_right[~is_new_test].mean(), is_right[is_new_test].mean()))
    rows = ((name, *map(mean_and_range, zip(*own, strict=True))) for name, own in runs.items())
    print_table(["clinc150", "Accuracy (%)", "On the old classes", "On the new"], rows)
