"""Writing predictions: a label a line, or a CSV."""

import csv
from typing import Any, TextIO

from rdt_recoc.io.source import Source
from rdt_recoc.prediction.files import read_for
from rdt_recoc.prediction.predictor import as_predictor, open_predictor
from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.output import as_cell


def write_predictions(
    model: Any, source: Source, out: TextIO, top_k: int | None = None, scores: bool = False
) -> None:
    """Stream a file's predictions to ``out``: as a CSV if ranks, scores or ids are asked for."""
    model = as_predictor(model)
    ranked, has_ids = top_k is not None or scores, source.options.id is not None
    if ranked and model.classes is None:
        raise InputError("--top-k and --scores are for classifiers")
    if not (ranked or has_ids or model.classes is None) and "\n" in "".join(map(str, model.classes.tolist())):
        raise InputError("a class's name holds a line break, so one label a line will not do; add --top-k 1")
    k, writer = 1 if top_k is None else min(top_k, len(model.classes)), csv.writer(out, lineterminator="\n")
    names = [
        f"{name}_{rank}" if top_k else name
        for rank in range(1, k + 1)
        for name in ("label", "score")[: 1 + scores]
    ]
    header = [[as_cell(source.options.id)] * has_ids + names]
    for chunk in read_for(model, source, labelled=False):
        if not (ranked or has_ids):
            out.write("\n".join(map(str, model.predict(chunk.X).tolist())) + "\n")
            continue
        labels, shares = model.top_k(chunk.X, k) if ranked else (model.predict(chunk.X)[:, None], None)
        columns = [list(map(as_cell, chunk.ids))] if chunk.ids else []
        for rank in range(k):
            columns.append(list(map(as_cell, labels[:, rank].tolist())))
            if scores and shares is not None:
                columns.append([f"{share:.6g}" for share in shares[:, rank].tolist()])
        writer.writerows([*header, *zip(*columns, strict=True)])
        header = []
    if ranked or has_ids:
        writer.writerows(header)


def predict_path(
    model: StrPath, path: StrPath, out: TextIO, threads: int, reading: dict[str, Any], **options: Any
) -> None:
    """Do as ``write_predictions``, in a process that has only the model's name."""
    write_predictions(open_predictor(model, threads), Source(path, **reading), out, **options)
