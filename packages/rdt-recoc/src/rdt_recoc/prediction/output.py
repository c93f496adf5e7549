"""Writing predictions: a label a line, a CSV, or JSON Lines."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import TextIO

from rdt_recoc.arrays import Float64Array, LabelArray
from rdt_recoc.io.reading import read_chunks
from rdt_recoc.io.source import ReadOptions, Source
from rdt_recoc.prediction.files import features_of, locating_refusal
from rdt_recoc.prediction.label_output import write_label_lists
from rdt_recoc.prediction.label_predictor import LabelPredictor
from rdt_recoc.prediction.model_file import open_predictor
from rdt_recoc.prediction.predictor import ClassPredictor, Model, Predictor, abstaining
from rdt_recoc.settings import OutputOptions
from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.output import as_cell


@dataclass(frozen=True)
class _Answers:
    """A chunk's ``labels`` ``[N, k]``, with its ids and the labels' scores if they are wanted."""

    ids: Sequence[str]
    labels: LabelArray
    scores: Float64Array | None


def write_predictions(model: Model, source: Source, out: TextIO, options: OutputOptions) -> None:
    """Stream a file's predictions to ``out``."""
    predictor = model.as_predictor().with_budget(options.budget)
    if isinstance(predictor, LabelPredictor) and options.top_k is None:
        write_label_lists(predictor, source, out, options)
        return
    k = 1
    if isinstance(predictor, ClassPredictor | LabelPredictor):
        if options.top_k is not None:
            k = min(options.top_k, len(predictor.targets))
    elif options.needs_scores:
        raise InputError("--top-k, --scores and --min-score are for classifiers")
    chunks = _answer(predictor, source, options, k)
    match options.suffix(has_ids=source.options.id is not None):
        case ".jsonl":
            _write_json_lines(chunks, out, as_lists=options.top_k is not None)
        case ".csv":
            _write_csv(chunks, out, _header(source.options.id, options, k))
        case ".txt":
            _refuse_line_breaks(predictor)
            for answers in chunks:
                labels = answers.labels[:, 0].tolist()
                if options.min_score is not None:
                    labels = ["" if label is None else label for label in labels]
                out.write("\n".join(map(str, labels)) + "\n")


def predict_path(
    model: StrPath, threads: int, reading: ReadOptions, options: OutputOptions, path: StrPath, out: TextIO
) -> None:
    """Do as ``write_predictions``, in a process that has only the model's name."""
    write_predictions(open_predictor(model, threads), Source(path, **asdict(reading)), out, options)


def _answer(predictor: Predictor, source: Source, options: OutputOptions, k: int) -> Iterator[_Answers]:
    for chunk in read_chunks(source, predictor.schema):
        features = features_of(chunk, predictor, source)
        with locating_refusal(features.X, chunk, predictor, source):
            if options.needs_scores and isinstance(predictor, ClassPredictor | LabelPredictor):
                labels, scores = predictor.top_k(features, k)
            else:
                labels, scores = predictor.predict(features.X)[:, None], None
        if options.min_score is not None and scores is not None:
            labels = abstaining(labels, scores, options.min_score)
        yield _Answers(chunk.ids, labels, scores if options.scores else None)


def _refuse_line_breaks(predictor: Predictor) -> None:
    if isinstance(predictor, ClassPredictor) and "\n" in "".join(map(str, predictor.targets.names.tolist())):
        raise InputError("a class's name holds a line break, so one label a line will not do; add --top-k 1")


def _header(id_column: str | None, options: OutputOptions, k: int) -> list[object]:
    header = [] if id_column is None else [as_cell(id_column)]
    suffixes = [""] if options.top_k is None else [f"_{rank}" for rank in range(1, k + 1)]
    for suffix in suffixes:
        header.append(f"label{suffix}")
        if options.scores:
            header.append(f"score{suffix}")
    return header


def _write_csv(chunks: Iterator[_Answers], out: TextIO, header: list[object]) -> None:
    writer = csv.writer(out, lineterminator="\n")
    # The header waits for the first rows, so that a file which is refused gives no output.
    unwritten = [header]
    for answers in chunks:
        columns = [list(map(as_cell, answers.ids))] if answers.ids else []
        for rank in range(answers.labels.shape[1]):
            columns.append(list(map(as_cell, answers.labels[:, rank].tolist())))
            if answers.scores is not None:
                columns.append([f"{score:.6g}" for score in answers.scores[:, rank].tolist()])
        writer.writerows(unwritten)
        unwritten = []
        writer.writerows(zip(*columns, strict=True))
    writer.writerows(unwritten)


def _write_json_lines(chunks: Iterator[_Answers], out: TextIO, as_lists: bool) -> None:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for answers in chunks:
        fields: dict[str, Sequence[object]] = {"id": answers.ids} if answers.ids else {}
        for name, table in (("label", answers.labels), ("score", answers.scores)):
            if table is not None and as_lists:
                fields[f"{name}s"] = table.tolist()
            elif table is not None:
                fields[name] = table[:, 0].tolist()
        for values in zip(*fields.values(), strict=True):
            out.write(encode(dict(zip(fields, values, strict=True))) + "\n")
