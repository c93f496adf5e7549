"""The ``rdt-recoc`` command. Each verb imports what it needs, so that help is instant."""

import os
import time
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

from rdt_recoc.io.source import Format, ReadOptions, Source
from rdt_recoc.settings import Bits, CodeSettings, OutputOptions, TreeSettings
from rl_core import InputError
from rl_core.runtime.cli import (
    FLAGS,
    Device,
    Jobs,
    JsonFlag,
    OutputFile,
    OutputFileOrFolder,
    Ray,
    Resume,
    claim_files,
    make_app,
    print_results,
    run_app,
    thread_count,
)
from rl_core.runtime.files.output import check_picture, save_picture
from rl_core.runtime.settings import check_number
from rl_core.runtime.training import train_to

if TYPE_CHECKING:
    from rdt_recoc.estimators.base import Estimator

app = make_app("rdt-recoc", "Train and run classifiers whose cost is logarithmic in the number of classes.")
plot = app.command(App(name="plot", help="Draw a model, as PNG, SVG or PDF."))
# scikit-learn's limit.
_MAX_SEED = 2**32 - 1


@dataclass(frozen=True)
class _ReadFlags(ReadOptions):
    format: Annotated[Format | None, Parameter(name="--input")] = None
    """CSV or TSV; svmlight; arrays X and y; or lines of label, tab, text. By default, the contents decide."""
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    """Whether a table has a header, where its first row could be either."""


Reading = Annotated[_ReadFlags | None, Parameter(name="*", group="Reading")]
Budget = Annotated[int | None, Parameter(help="The most dot products that a row may take.")]


@dataclass(frozen=True)
class _AllSettings(TreeSettings, CodeSettings):
    n_bits: Annotated[Bits, Parameter(name="--bits")] = CodeSettings.n_bits
    """The length of a code."""
    summary: Annotated[bool, Parameter(negative="--no-summary")] = True
    """Keep the means of groups of training rows in the model, which --init needs."""


def _source(file: Path, reading: ReadOptions | None) -> Source:
    return Source(file, **asdict(reading or ReadOptions()))


def _changed_settings(settings: _AllSettings) -> dict[str, object]:
    """Return the settings that are not at their defaults, as an estimator's keywords."""
    values = asdict(settings)
    return {
        field.name: values[field.name] for field in fields(settings) if values[field.name] != field.default
    }


def _estimator(model: str | None, regression: bool, multilabel: bool, init: Path | None) -> "Estimator":
    from rdt_recoc.estimators.files import ESTIMATORS, load

    if regression and multilabel:
        raise InputError("give --regression or --multilabel, not both")
    if (regression or multilabel) and model == "recoc":
        raise InputError(f"only --model rdt does {'regression' if regression else 'several labels a row'}")
    kind = model
    if regression:
        kind = "rdt-regressor"
    elif multilabel:
        kind = "rdt-multilabel"
    if init is None:
        return ESTIMATORS[kind or "rdt"]()
    estimator = load(init)
    if kind is not None and not estimator.kind.startswith(kind):
        raise InputError(f"holds a model of kind {estimator.kind}, not {kind}", init)
    return estimator


@app.command
def train(
    file: Path,
    /,
    *,
    out: OutputFile,
    model: Literal["rdt", "recoc"] | None = None,
    regression: bool = False,
    multilabel: bool = False,
    init: Path | None = None,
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
        model: A tree, which is the default, or binary codes.
        regression: Predict a number rather than a class (trees only).
        multilabel: Give each row any number of labels (trees only).
        init: Add the file's rows, and any new classes, to this model. Its old rows are not needed.
        balanced: Weigh every class the same, however rare.
        seed: Covers the weights and every random choice.
    """
    check_number("seed", seed, 0, _MAX_SEED, whole=True)
    from rdt_recoc.estimators.files import fit_file, partial_fit_file
    from rdt_recoc.reports import report_file

    estimator = _estimator(model, regression, multilabel, init)
    keywords = _changed_settings(settings or _AllSettings())
    if balanced:
        keywords["class_weight"] = "balanced"
    if device == "cuda" or estimator.kind == "recoc":
        keywords["device"] = device
    unknown = keywords.keys() - estimator.get_params().keys()
    if unknown:
        raise InputError(f"{min(unknown)} is not a setting of {type(estimator).__name__}; see --model")
    estimator.set_params(random_state=seed, n_jobs=thread_count(), verbose=True, **keywords)
    source = _source(file, reading)
    results: dict[str, object] = {}

    start = time.process_time()
    fit = partial(
        partial_fit_file if init else fit_file,
        estimator,
        source,
        partial(report_file, results if as_json else None),
    )
    saved = train_to(out, [file, *filter(None, [init])], lambda path: fit(checkpoint=path, resume=resume))
    # Under torchrun, only the first rank saves and reports.
    if saved is None:
        return
    results |= {"rows": estimator.n_rows_, "features": estimator.schema_.columns.n_features}
    if hasattr(estimator, "threshold_"):
        results |= {"labels": len(estimator.classes_), "threshold": estimator.threshold_}
    elif hasattr(estimator, "classes_"):
        results["classes"] = len(estimator.classes_)
    results["training_cpu_seconds"] = time.process_time() - start
    print_results(results, as_json)


@app.command
def predict(
    model: Path,
    /,
    *files: Path,
    out: OutputFileOrFolder | None = None,
    top_k: int | None = None,
    scores: bool = False,
    min_score: float | None = None,
    budget: Budget = None,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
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
        min_score: Leave a label empty where its probability is lower than this. A multi-label model
            gives all the labels that reach it, and has a default of its own.
        as_json: Write a line of JSON for each row, with its id and labels exactly as they are.
    """
    from rdt_recoc.prediction.output import predict_path
    from rl_core.runtime.parallel.shards import convert_files

    output = OutputOptions(top_k, scores, as_json, min_score, budget)
    read_options = ReadOptions(**asdict(reading or ReadOptions()))
    convert = partial(predict_path, model.resolve() if ray else model, thread_count(), read_options, output)
    suffix = output.suffix(has_ids=read_options.id is not None)
    convert_files(convert, files, out, suffix, model, asdict(output) | asdict(read_options), jobs, ray)


@app.command
def evaluate(
    model: Path,
    file: Path,
    /,
    *,
    per_class: bool = False,
    budget: Budget = None,
    reading: Reading = None,
    as_json: JsonFlag = False,
) -> None:
    """Report accuracy, calibration and accuracy against coverage on a labelled file, and the cost of a row.

    A multi-label model gets P@k, nDCG@k, propensity-scored P@k and F1 instead.

    Args:
        per_class: Also list the weakest classes, and the commonest confusions.
    """
    claim_files(reads=[model, file])
    from rdt_recoc.prediction.files import evaluate_file
    from rdt_recoc.prediction.model_file import open_predictor
    from rdt_recoc.reports import print_evaluation

    predictor = open_predictor(model, thread_count()).with_budget(budget)
    print_evaluation(evaluate_file(predictor, _source(file, reading), per_class), as_json)


def _draw(picture: str, models: list[Path], source: Source, out: Path) -> None:
    check_picture(out)
    claim_files(reads=[source.path, *models], writes=[out])
    from rdt_recoc.plots import plot_file
    from rdt_recoc.prediction.model_file import open_predictor

    predictors = {}
    for model in models:
        # A file's name need not be UTF-8, and a legend must be.
        name = os.fsencode(model).decode(errors="backslashreplace")
        predictors[name] = open_predictor(model, thread_count())
    save_picture(plot_file(picture, predictors, source), out)


@plot.command
def regions(model: Path, file: Path, /, *, out: OutputFile, reading: Reading = None) -> None:
    """Draw the decision regions of a model of two features, under a labelled file's rows."""
    _draw("regions", [model], _source(file, reading), out)


@plot.command
def hierarchy(model: Path, file: Path, /, *, out: OutputFile, reading: Reading = None) -> None:
    """Draw the top of a tree, with the classes that a labelled file's rows bring to each branch."""
    _draw("hierarchy", [model], _source(file, reading), out)


@plot.command
def tradeoff(file: Path, /, *models: Path, out: OutputFile, reading: Reading = None) -> None:
    """Draw models' accuracy on a labelled file against their cost, from the least --budget to the most."""
    if not models:
        raise InputError("name at least one model after the file")
    _draw("tradeoff", list(models), _source(file, reading), out)


@app.command
def demo(*, seed: int = 0, as_json: JsonFlag = False) -> None:
    """Train a tree on scikit-learn's handwritten digits, beside scikit-learn's own."""
    check_number("seed", seed, 0, _MAX_SEED, whole=True)
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split
    from sklearn.tree import DecisionTreeClassifier

    from rdt_recoc.estimators.rdt import RDTClassifier

    images, digits = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(images, digits, random_state=seed)
    start = time.process_time()
    tree = RDTClassifier(random_state=seed, verbose=True).fit(X, y)
    seconds = time.process_time() - start
    cart = DecisionTreeClassifier(random_state=seed).fit(X, y)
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
