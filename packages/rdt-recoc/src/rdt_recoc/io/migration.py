"""Bringing files of formats 1 and 2 to today's. No other code knows of those."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from rdt_recoc.data.columns import Columns, NumberColumns, TableColumns
from rdt_recoc.data.dataset import Dataset
from rdt_recoc.data.fields.numbers import NumberFields
from rdt_recoc.data.fields.words import WordField
from rdt_recoc.data.table import Table
from rdt_recoc.settings import CodeSettings, CommonSettings, TreeSettings
from rl_core import InputError
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import FORMAT_VERSION, ModelFile, open_model

Settings = TypeVar("Settings", bound=CommonSettings)

# A run of an older format keeps this key in its identity when it is saved again.
OLDER_RUN = "older_run"

_TREE_ARRAYS = {
    "nodes/energy": "nodes/squared_gradients",
    "leaves/energy": "leaves/squared_gradients",
    "nodes/index": "nodes/block_table",
    "leaves/index": "leaves/block_table",
    "note/members": "note/leaf_classes",
}
_RECOC_NETWORKS = {"0": "encoder", "1": "decoder"}
_RECOC_NOTES = ("regulariser_weight", "average_reward", "held_out_accuracy")
_SPARSE_LEAF_SIZE = 80
_MAX_SHORT_CODE_BITS = 32
_MAX_LINEAR_CLASSES = 4096


def migrate(file: ModelFile) -> None:
    if file.kind != "checkpoint":
        _migrate_model(file)
    elif file.metadata["run"]["model"] == "recoc":
        _migrate_recoc_checkpoint(file)
    else:
        for old_name, name in _TREE_ARRAYS.items():
            file.arrays[name] = file.arrays.pop(old_name)


def _migrate_model(file: ModelFile) -> None:
    metadata = file.metadata
    frame_names = metadata.pop("feature_names")
    metadata["conventions"] = {
        "label": metadata.pop("input_label", None),
        "index_base": metadata.pop("input_index_base", None),
        "frame_names": frame_names,
    }
    names = frame_names or metadata.pop("input_columns", None)
    if metadata.get("input_words") is not None:
        field = {"type": "words", "words": metadata.pop("input_words"), "idf": metadata.pop("input_idf")}
        metadata["columns"] = _stored_columns([{"role": "text"}], [], fields=[field], knots=[])
    elif names is not None:
        names = msgspec.convert(names, list[str | int])
        inputs = [{"role": "number", "name" if isinstance(name, str) else "position": name} for name in names]
        metadata["columns"] = _stored_columns(inputs, _centres(file, len(names)), fields=[])


def _stored_columns(inputs: list[Any], medians: list[float], **rest: object) -> dict[str, object]:
    return {"inputs": inputs, "numbers": {"medians": medians, "repairs": []}, "date_orders": [], **rest}


def _centres(file: ModelFile, n_features: int) -> list[float]:
    """Return the features' means, which fill gaps in place of the medians that were not kept."""
    if "frame" in file.arrays:
        return file.array("frame", np.float64, (2, n_features))[0].tolist()
    return (
        file.array("centre", np.float64, (n_features,)).tolist()
        if "centre" in file.arrays
        else [0.0] * n_features
    )


def _migrate_recoc_checkpoint(file: ModelFile) -> None:
    for old_name in list(file.arrays):
        network, _, rest = old_name.partition(".")
        if network in _RECOC_NETWORKS:
            file.arrays[f"{_RECOC_NETWORKS[network]}.{rest}"] = file.arrays.pop(old_name)
    notes = file.metadata["notes"]
    notes.update(zip(_RECOC_NOTES, notes.pop("adapted"), strict=True))


def is_older_run(checkpoint: StrPath | None, package: str) -> bool:
    """Say whether a checkpoint's run began in an older release. It must go on with that one's features."""
    if checkpoint is None or not Path(checkpoint).is_file():
        return False
    with open_model(checkpoint, package, "checkpoint") as file:
        return file.format_version < FORMAT_VERSION or OLDER_RUN in file.metadata["run"]


def older_columns(table: Table) -> Columns:
    """Return an older run's features: words alone, or numbers as they are."""
    if table.columns is None:
        return NumberColumns(table.numbers.shape[1])
    if not table.strings:
        medians = np.median(np.asarray(table.numbers), axis=0).tolist()
        return TableColumns(table.columns, NumberFields(medians, []), [], [])
    if [column.role for column in table.columns] != ["text"]:
        raise InputError("the checkpoint is from a run that differs in data")
    return TableColumns(table.columns, NumberFields([], []), [], [WordField.fit(table.strings[0])], knots=[])


def older_settings(settings: Settings, data: Dataset) -> Settings:
    """Return settings that give an older run's model: a joint tree, or a coder that is not hashed."""
    if isinstance(settings, CodeSettings) and settings.decoder is None:
        is_linear = settings.n_bits > _MAX_SHORT_CODE_BITS and data.targets.max() < _MAX_LINEAR_CLASSES
        return replace(settings, decoder="linear" if is_linear else "nearest")
    if not isinstance(settings, TreeSettings):
        return settings
    leaf_size = settings.leaf_size
    # Sparse rows never had one leaf alone.
    if data.is_sparse and not (settings.depth or settings.width):
        leaf_size = leaf_size or _SPARSE_LEAF_SIZE
    return replace(settings, method="joint", leaf_size=leaf_size)
