"""Writing each row's labels above a threshold: joined on a line, in a CSV's cell, or as a list in JSON."""

import csv
import json
from collections.abc import Iterator
from typing import TextIO

from rdt_recoc.data.label_lists import split_rows
from rdt_recoc.data.labels import SEPARATORS
from rdt_recoc.io.reading import read_chunks
from rdt_recoc.io.source import Source
from rdt_recoc.prediction.files import features_of, locating_refusal
from rdt_recoc.prediction.label_predictor import LabelPredictor
from rdt_recoc.settings import OutputOptions
from rl_core import InputError
from rl_core.runtime.files.output import as_cell


def write_label_lists(predictor: LabelPredictor, source: Source, out: TextIO, options: OutputOptions) -> None:
    records = _records(predictor, source, options)
    suffix = options.suffix(has_ids=source.options.id is not None)
    if suffix == ".jsonl":
        out.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        return
    separator = _separator(predictor)
    writer = csv.writer(out, lineterminator="\n")
    for number, record in enumerate(records):
        labels = separator.join(map(str, record["labels"]))
        if suffix == ".txt":
            out.write(labels + "\n")
            continue
        cells = {source.options.id: record["id"]} if "id" in record else {}
        cells["labels"] = labels
        if options.scores:
            cells["scores"] = separator.join(f"{score:.6g}" for score in record["scores"])
        # The header waits for the first row, so that a file which is refused gives no output.
        if number == 0:
            writer.writerow(map(as_cell, cells))
        writer.writerow(map(as_cell, cells.values()))


def _records(predictor: LabelPredictor, source: Source, options: OutputOptions) -> Iterator[dict]:
    for chunk in read_chunks(source, predictor.schema):
        X = features_of(chunk, predictor, source).X
        with locating_refusal(X, chunk, predictor, source):
            chosen = predictor.choose(X, options.min_score)
        fields: dict[str, list] = {"id": list(chunk.ids)} if chunk.ids else {}
        fields["labels"] = predictor.lists(chosen).tolist()
        if options.scores:
            fields["scores"] = split_rows(chosen.scores.tolist(), chosen.starts)
        for values in zip(*fields.values(), strict=True):
            yield dict(zip(fields, values, strict=True))


def _separator(predictor: LabelPredictor) -> str:
    """Return the training file's separator, or else the first that no label holds."""
    names = "".join(map(str, predictor.targets.names.tolist()))
    for separator in filter(None, [predictor.schema.conventions.separator, *SEPARATORS]):
        if separator not in names and "\n" not in names:
            return separator
    raise InputError("the labels' names hold a line break or every separator; add --json or --top-k")
