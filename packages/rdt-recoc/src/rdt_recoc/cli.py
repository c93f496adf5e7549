"""The ``rdt-recoc`` command."""

import time
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

from rdt_recoc.io.source import Format, ReadOptions, Source
from rdt_recoc.settings import CodeSettings, TreeSettings
from rl_core import InputError
from rl_core.runtime.cli import (
    FLAGS,
    Device,
    Jobs,
    JsonFlag,
    Ray,
    Resume,
    make_app,
    print_results,
    run_app,
    thread_count,
)
from rl_core.runtime.output import check_output, check_picture, save_picture
from rl_core.runtime.settings import check_number
from rl_core.runtime.training import train_to

app = make_app("rdt-recoc", "Train and run classifiers whose cost is logarithmic in the number of classes.")
plot = app.command(App(name="plot", help="Draw a model, as PNG, SVG or PDF."))


@dataclass(frozen=True)
class _ReadFlags(ReadOptions):
    format: Annotated[Format | None, Parameter(name=("--input", "--format"))] = None
    """CSV or TSV; svmlight; arrays X and y; or lines of label, tab, text. By default, the contents decide."""


Reading = Annotated[_ReadFlags | None, Parameter(name="*", group="Reading")]


@dataclass(frozen=True)
class _AllSettings(TreeSettings, CodeSettings):
    n_bits: Annotated[int, Parameter(name="--bits")] = CodeSettings.n_bits
    """The length of a code."""


def _source(file: Path, reading: ReadOptions | None) -> Source:
    return Source(file, **asdict(reading or ReadOptions()))


def _load(model: Path) -> Any:
    from rdt_recoc.prediction.predictor import open_predictor

    return open_predictor(model, thread_count())


@app.command
def train(
    file: Path,
    /,
    *,
    out: Path,
    model: Literal["rdt", "recoc"] = "rdt",
    regression: bool = False,
    settings: Annotated[_AllSettings | None, FLAGS] = None,
    balanced: bool = False,
    seed: int = 0,
    resume: Resume = False,
    device: Device = "cpu",
    reading: Reading = None,
    as_json: JsonFlag = False,
) -> None:
    """Train on a labelled file: CSV or TSV, svmlight, npz, or lines of label, tab, text.

    Args:
        out: The model file to write.
        model: A tree, or binary codes.
        regression: Predict a number rather than a class (trees only).
        balanced: Weigh every class the same, however rare.
        seed: Covers the weights and every random choice.
    """
    check_output(out, file)
    check_number("seed", seed, 0, 2**32 - 1, whole=True)
    if regression and model != "rdt":
        raise InputError("only --model rdt does regression")
    from rdt_recoc.estimators.loading import ESTIMATORS
    from rdt_recoc.prediction.files import fit_file

    estimator = ESTIMATORS["rdt-regressor" if regression else model]()
    given = {
        f.name: value
        for f in fields(_AllSettings)
        if (value := getattr(settings, f.name, f.default)) != f.default
    }
    given |= {"class_weight": "balanced"} if balanced else {}
    given |= {"device": device} if device == "cuda" or model == "recoc" else {}
    if foreign := given.keys() - estimator.get_params().keys():
        raise InputError(f"{min(foreign)} is not a setting of {type(estimator).__name__}; see --model")
    start = time.process_time()
    estimator.set_params(random_state=seed, verbose=True, **given)
    source = _source(file, reading)
    if (
        train_to(
            out, [file], lambda checkpoint: fit_file(estimator, source, checkpoint=checkpoint, resume=resume)
        )
        is None
    ):
        return
    seen = {**estimator.trained_on_, "features": estimator.n_features_in_}
    seen |= {} if regression else {"classes": len(estimator.classes_)}
    print_results(seen | {"training_cpu_seconds": time.process_time() - start}, as_json)


@app.command
def predict(
    model: Path,
    /,
    *files: Path,
    out: Path | None = None,
    top_k: int | None = None,
    scores: bool = False,
    jobs: Jobs = 1,
    ray: Ray = None,
    reading: Reading = None,
) -> None:
    """Print one label a line, in input order; with --top-k, --scores or --id, a CSV.

    Args:
        files: One, or - for standard input; or several, with a folder for --out.
        out: Write here, once all is predicted, instead of to standard output.
        top_k: Give this many classes for each row, best first.
        scores: Give each class's probability.
    """
    from rdt_recoc.prediction.output import predict_path
    from rl_core.runtime.shards import convert_files

    options: Any = {"top_k": top_k, "scores": scores, "reading": asdict(reading or ReadOptions())}
    convert = partial(predict_path, model.resolve() if ray else model, threads=thread_count(), **options)
    is_table = top_k is not None or scores or options["reading"]["id"] is not None
    convert_files(convert, files, out, ".csv" if is_table else ".txt", model, options, jobs, ray)


@app.command
def evaluate(model: Path, file: Path, /, *, reading: Reading = None, as_json: JsonFlag = False) -> None:
    """Report accuracy and log loss on a labelled file, and the cost of a row."""
    from rdt_recoc.prediction.files import evaluate_file

    print_results(evaluate_file(_load(model), _source(file, reading)), as_json)


def _draw(out: Path, models: list[Path], source: Source, picture: str) -> None:
    check_picture(out, source.path, *models)
    from rdt_recoc.plots import plot_file

    save_picture(plot_file(picture, {str(model): _load(model) for model in models}, source), out)


@plot.command
def regions(model: Path, file: Path, /, *, out: Path, reading: Reading = None) -> None:
    """Draw the decision regions of a model of two features, under a labelled file's rows."""
    _draw(out, [model], _source(file, reading), "regions")


@plot.command
def hierarchy(model: Path, file: Path, /, *, out: Path, reading: Reading = None) -> None:
    """Draw the top of a tree, with the classes that a labelled file's rows bring to each branch."""
    _draw(out, [model], _source(file, reading), "hierarchy")


@plot.command
def tradeoff(file: Path, /, *models: Path, out: Path, reading: Reading = None) -> None:
    """Draw models' accuracy on a labelled file against their cost; a tree's at several beams."""
    if not models:
        raise InputError("name at least one model after the file")
    _draw(out, list(models), _source(file, reading), "tradeoff")


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Train a tree on scikit-learn's handwritten digits, beside scikit-learn's own."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split
    from sklearn.tree import DecisionTreeClassifier

    from rdt_recoc.estimators.rdt import RDTClassifier

    X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=seed)
    start = time.process_time()
    tree = RDTClassifier(random_state=seed, verbose=True).fit(X, y)
    seconds, cart = time.process_time() - start, DecisionTreeClassifier(random_state=seed).fit(X, y)
    results = {
        "task": "8×8 digits, 10 classes",
        "accuracy": tree.score(X_test, y_test),
        "accuracy_of_CART": cart.score(X_test, y_test),
        "operations_per_row": tree.count_operations(X_test).mean(),
        "training_cpu_seconds": seconds,
    }
    print_results(results, as_json)


def main() -> None:
    run_app(app)
