"""Several labels a row, up to a million classes, the budget, and threads."""

import time
from itertools import product

import numpy as np
from measure import label_lists, measure_ranking, microseconds
from sets import gaussians, multilabel_set, real
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from targets import HEADER, SEEDS, apart, ours, peer, row

from benchmarking import print_table, spread
from rdt_recoc import RDTClassifier, RDTMultiLabelClassifier, RECOCClassifier
from rdt_recoc.data.dataset import group_means
from rdt_recoc.data.fields.text import TextField

PEERS = ("omikuji", "napkinXC", "PECOS", "fastText")
RANKING_COLUMNS = {
    "P@1": ("P@1", 1), "P@3": ("P@3", 1), "P@5": ("P@5", 1),
    "batch": ("µs for a row's top 5", 1), "seconds": ("Training CPU s", 1), "peak": ("Peak GB", 1),
}  # fmt: skip
# The indexes that faiss is given, and how many of their lists a query may probe.
FAISS_LISTS = (256, 1024)
FAISS_CODES = ("PQ16x4fs,RFlat", "PQ32x4fs,RFlat")
FAISS_PROBES = (4, 6, 8, 10, 12, 16, 24, 32, 48)
FAISS_RERANKED = (2, 4, 16, 48)


def word_tfidf(texts, test_texts):
    vectoriser = TfidfVectorizer(sublinear_tf=True)
    return vectoriser.fit_transform(texts), vectoriser.transform(test_texts)


def our_features(texts, test_texts):
    field = TextField.fit(texts)
    return field.encode(texts).X, field.encode(test_texts).X


def rank_with_tree(data, name, seed, featurise=None):
    X, Y, X_test, Y_test = multilabel_set(data, name)
    if featurise is not None:
        X, X_test = featurise(X, X_test)
    model = RDTMultiLabelClassifier(random_state=seed)
    labels = label_lists(Y)
    # This loads or compiles the kernels.
    clone(model).set_params(leaf_size=8).fit(X[:300], labels[:300]).predict(X_test[:5])
    return measure_ranking(lambda: model.fit(X, labels), model.predict_top_k, X_test, Y_test)


def multilabel(data):
    def cells(name, model, runs):
        figures = (
            spread([run[key] for run in runs], digits, np.mean) if key in runs[0] else ""
            for key, (_, digits) in RANKING_COLUMNS.items()
        )
        return name, model, *figures

    def rows():
        yield cells("bibtex", "RDT", [apart(rank_with_tree, data, "bibtex", seed) for seed in SEEDS])
        for name in PEERS:
            yield cells("bibtex", name, [peer(name, *multilabel_set(data, "bibtex"))])
        yield cells("yso, raw text", "RDT", [apart(rank_with_tree, data, "yso", seed) for seed in SEEDS])
        yield cells("yso, word TF-IDF", "RDT", [apart(rank_with_tree, data, "yso", 0, word_tfidf)])
        texts, Y, test_texts, Y_test = multilabel_set(data, "yso")
        X, X_test = word_tfidf(texts, test_texts)
        for name in PEERS:
            yield cells("yso, word TF-IDF", name, [peer(name, X, Y, X_test, Y_test)])
        X, X_test = our_features(texts, test_texts)
        yield cells("yso, our features", "omikuji", [peer("omikuji", X, Y, X_test, Y_test)])

    print_table(["Data", "Model", *(title for title, _ in RANKING_COLUMNS.values())], rows())


def on_gaussians(model, n_classes, rows_per_class, seed):
    return ours(model, seed, *gaussians(n_classes, seed, rows_per_class))


def exact_means(n_classes, rows_per_class):
    X, y, X_test, y_test = gaussians(n_classes, 0, rows_per_class)
    means, _ = group_means(X, y, np.ones(len(y)), n_classes)
    halves = np.square(means).sum(1) / 2

    def predict():
        return np.concatenate([(rows @ means.T - halves).argmax(1) for rows in np.split(X_test[:500], 5)])

    accuracy = 100 * np.mean(predict() == y_test[:500])
    return {"accuracy": accuracy, "batch": microseconds(predict, 500, 1), "operations": n_classes}


def faiss_means(n_classes, rows_per_class, target):
    """Return the fastest index of the class means that reaches an accuracy on half of the test rows."""
    import faiss

    faiss.omp_set_num_threads(1)
    X, y, X_test, y_test = gaussians(n_classes, 0, rows_per_class)
    tuning, test = slice(5000), slice(5000, None)

    def trial(index, settings, part):
        faiss.ParameterSpace().set_index_parameters(index, settings)
        start = time.process_time()
        found = index.search(X_test[part], 1)[1][:, 0]
        seconds = time.process_time() - start
        return {"accuracy": 100 * np.mean(found == y_test[part]), "batch": 1e6 * seconds / len(found)}

    reached = []
    for n_lists, code in product(FAISS_LISTS, FAISS_CODES):
        start = time.process_time()
        means, _ = group_means(X, y, np.ones(len(y)), n_classes)
        index = faiss.index_factory(X.shape[1], f"IVF{n_lists},{code}")
        index.train(means)
        index.add(means)
        seconds = time.process_time() - start
        for n_reranked in FAISS_RERANKED:
            for n_probes in FAISS_PROBES:
                settings = f"nprobe={n_probes},k_factor_rf={n_reranked}"
                tuned = trial(index, settings, tuning)
                if tuned["accuracy"] >= target:
                    best = min((trial(index, settings, test) for _ in range(3)), key=lambda run: run["batch"])
                    name = f"faiss `IVF{n_lists},{code}`, `{settings}`"
                    reached.append((tuned["batch"], name, best | {"seconds": seconds}))
                    break
    return min(reached)[1:]


def scaling(_):
    def rows():
        for n_classes, rows_per_class, target in ((10_000, 8, None), (100_000, 8, 99.5), (1_000_000, 4, 97)):
            size = (n_classes, rows_per_class)
            name = f"{n_classes:,} classes"
            seeds = SEEDS[:1] if n_classes > 100_000 else SEEDS
            yield row(name, "RDT", [apart(on_gaussians, RDTClassifier(), *size, seed) for seed in seeds])
            yield row(name, "every mean", [apart(exact_means, *size)])
            if target is not None:
                index, results = apart(faiss_means, *size, target)
                yield row(name, index, [results])

    print_table(HEADER, rows())


def many_codes(_):
    print_table(
        HEADER, [row("100,000 classes", "RECOC", [apart(on_gaussians, RECOCClassifier(), 100_000, 8, 0)])]
    )


def budgets(data):
    def rows(name, limits):
        X, y, X_test, y_test = gaussians(100_000, 0) if name == "100,000 classes" else real(data, name)
        model = RDTClassifier(random_state=0).fit(X, y)
        for budget in (*limits, None):
            costs = model.set_params(budget=budget).count_operations(X_test)
            accuracy = 100 * model.score(X_test, y_test)
            yield name, f"{budget:,}" if budget else "none", f"{costs.mean():.0f}", f"{accuracy:.1f}"

    cases = {"aloi": (20, 40, 80), "wordnet-7k": (100, 200, 400), "100,000 classes": (60, 120, 240, 480)}
    lines = (cells for name, limits in cases.items() for cells in rows(name, limits))
    print_table(["Data", "Budget", "Mean dot products", "Accuracy (%)"], lines)


def threads(data):
    def cells(name, model, X, y):
        seconds = []
        arrays = []
        for count in (1, 2):
            start = time.perf_counter()
            arrays.append(clone(model).set_params(n_jobs=count, random_state=0).fit(X, y).tree_.arrays)
            seconds.append(time.perf_counter() - start)
        is_same = all(np.array_equal(array, arrays[1][key]) for key, array in arrays[0].items())
        return (
            name,
            *(f"{own:.1f}" for own in seconds),
            f"{seconds[0] / seconds[1]:.2f}",
            "yes" if is_same else "no",
        )

    def rows():
        texts, Y, *_ = multilabel_set(data, "yso")
        RDTMultiLabelClassifier(leaf_size=8).fit(texts[:300], label_lists(Y[:300]))
        yield cells("yso", RDTMultiLabelClassifier(), texts, label_lists(Y))
        yield cells("wordnet-7k", RDTClassifier(), *real(data, "wordnet-7k")[:2])
        RDTClassifier().fit(*gaussians(3000, 0)[:2])
        yield cells("100,000 classes", RDTClassifier(), *gaussians(100_000, 0)[:2])

    print_table(["Data", "One thread, s", "Two, s", "Speed-up", "Same model"], rows())
