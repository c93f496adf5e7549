"""Accuracy and cost on the defaults, beside the peers."""

import json
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import measure, microseconds
from scipy import sparse
from sets import real
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier

from benchmarking import print_table, spread
from rdt_recoc import RDTClassifier, RECOCClassifier
from rdt_recoc.codes.index import CodeIndex, pack

SEEDS = range(3)
COLUMNS = {
    "accuracy": ("Accuracy (%)", 2), "loss": ("Log loss", 2), "operations": ("Dot products", 0),
    "batch": ("µs a row", 2), "single": ("µs for one row", 1), "seconds": ("Training CPU s", 1),
    "megabytes": ("File MB", 1), "peak": ("Peak GB", 1),
}  # fmt: skip
HEADER = ["Data", "Model", *(title for title, _ in COLUMNS.values())]


def row(data_name, model_name, runs):
    def cell(key, digits):
        if key not in runs[0]:
            return ""
        values = [run[key] for run in runs]
        return (
            spread(values, digits, statistics.mean) if key == "accuracy" else f"{np.mean(values):,.{digits}f}"
        )

    return data_name, model_name, *(cell(key, digits) for key, (_, digits) in COLUMNS.items())


def ours(model, seed, X, y, X_test, y_test):
    model = clone(model).set_params(random_state=seed)
    # These load or compile the kernels.
    clone(model).set_params(epochs=1).fit(X[:300], y[:300])
    if isinstance(model, RDTClassifier):
        RDTClassifier(method="nodewise", leaf_size=8).fit(X[:300], y[:300])
    one = model.predict_one if sparse.issparse(X) else lambda rows: model.predict_one(rows[0])
    results = measure(model.fit, model.predict, one, X, y, X_test, y_test)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        results["megabytes"] = (Path(folder) / "model").stat().st_size / 1e6
    losses = -np.log(model.probability_of(X_test, y_test).clip(min=1e-15))
    return results | {"loss": losses.mean(), "operations": model.count_operations(X_test).mean()}


def apart(function, *arguments):
    """Run in a fresh process, whose peak memory is then its own."""
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(function, arguments)


def on_real(model, data, name):
    return [ours(model, seed, *real(data, name)) for seed in SEEDS]


def cart(data, name):
    models = [DecisionTreeClassifier(random_state=seed) for seed in SEEDS]
    return [measure(model.fit, model.predict, model.predict, *real(data, name)) for model in models]


def small(data):
    def rows():
        for name, depth in (("letter", 10), ("pendigits", 8), ("mnist", 8)):
            yield row(
                name,
                f"RDT, depth {depth}",
                apart(on_real, RDTClassifier(depth=depth, leaf="constant"), data, name),
            )
            yield row(name, "CART", apart(cart, data, name))

    print_table(HEADER, rows())


def pecos_python():
    """Return a Python that has PECOS, without the packages that only its transformer models need."""
    folder = Path(sys.prefix).with_name(".venv-pecos")
    python = folder / "bin" / "python"
    if not list(folder.glob("lib/*/site-packages/pecos")):
        subprocess.check_call([sys.executable, "-m", "venv", folder])
        for packages in (["numpy<2", "scipy<1.14", "scikit-learn"], ["--no-deps", "libpecos==1.2.8"]):
            subprocess.check_call([python, "-m", "pip", "install", "--quiet", *packages])
    return python


def peer(peer_name, X, Y, X_test, Y_test):
    """Measure a peer on rows whose labels are classes' numbers, or indicator matrices."""
    if not sparse.issparse(Y):
        one_hot = sparse.identity(Y.max() + 1, format="csr")
        Y, Y_test = one_hot[Y], one_hot[Y_test]
    with tempfile.TemporaryDirectory() as folder:
        for name, matrix in {"X": X, "X_test": X_test, "Y": Y, "Y_test": Y_test}.items():
            sparse.save_npz(Path(folder) / name, sparse.csr_matrix(matrix), compressed=False)
        python = pecos_python() if peer_name == "PECOS" else sys.executable
        command = [python, Path(__file__).with_name("peers.py"), peer_name, folder]
        # omikuji's progress bars cannot be turned off.
        run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(f"{peer_name} failed: {run.stderr[-2000:]}")
    # A child starts with its parent's peak memory, so its own is not known.
    return {key: value for key, value in json.loads(run.stdout.splitlines()[-1]).items() if key != "peak"}


def beside_peers(data, name, *peer_names):
    yield row(name, "RDT", apart(on_real, RDTClassifier(), data, name))
    for peer_name in peer_names:
        yield row(name, peer_name, [peer(peer_name, *real(data, name))])


def aloi(data):
    print_table(HEADER, beside_peers(data, "aloi", "napkinXC"))


def wordnet(data):
    def rows():
        for name in ("wordnet-1k", "wordnet-7k"):
            yield from beside_peers(data, name, "omikuji", "napkinXC", "PECOS", "fastText")
            joint = apart(ours, RDTClassifier(method="joint"), 0, *real(data, name))
            yield row(name, "RDT, joint", [joint])

    print_table(HEADER, rows())


def codes(data):
    runs = ((bits, apart(on_real, RECOCClassifier(n_bits=bits), data, "aloi")) for bits in (24, 64, 200))
    print_table(HEADER, (row("aloi", f"RECOC, {bits} bits", results) for bits, results in runs))


def index(_):
    def times(n_bits, n_codes, flipped):
        generator = np.random.default_rng(0)
        stored = generator.integers(2, size=(n_codes, n_bits), dtype=np.uint8)
        flips = generator.permuted(np.tile(np.arange(n_bits) < flipped, (200, 1)), axis=1)
        codes, queries = CodeIndex(pack(stored), n_bits), pack(stored[:200] ^ flips)
        return [
            f"{microseconds(lambda m=m: codes.nearest(queries, 1, m), 200, 3):,.2f}"
            for m in ("index", "scan", "auto")
        ]

    cases = [
        (24, 100_000, 2),
        (64, 1000, 8),
        (64, 100_000, 4),
        (64, 100_000, 16),
        (64, 1_000_000, 8),
        (200, 100_000, 20),
        (200, 100_000, 60),
    ]
    header = ["Bits", "Stored codes", "Bits flipped in the query", "Index µs", "Scan µs", "Default µs"]
    print_table(header, ((bits, f"{n:,}", flipped, *times(bits, n, flipped)) for bits, n, flipped in cases))
