"""A model's file. The page docs/backtrack-parser.md lists its arrays and metadata."""

from dataclasses import asdict
from typing import Annotated, get_args

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import DTypeLike, NDArray

from backtrack_parser.arrays import Floats
from backtrack_parser.encoders import WordPartEncoder
from backtrack_parser.features import FEATURES
from backtrack_parser.model.analyses import SENTENCES
from backtrack_parser.model.inventory import Inventory
from backtrack_parser.model.layout import Layout
from backtrack_parser.model.migration import migrate
from backtrack_parser.model.model import Description, Model, Weights
from backtrack_parser.model.second_reader import (
    read_second_reader,
    second_reader_arrays,
    second_reader_metadata,
)
from backtrack_parser.morphology.stored import morphology_arrays, morphology_metadata, read_morphology
from backtrack_parser.settings import MAX_BACKS, PACKAGE, Lookahead, Machine, Reach
from backtrack_parser.text.stored import read_segmenter, segmenter_arrays, segmenter_metadata
from backtrack_parser.transitions import N_MARKERS, make_rules
from backtrack_parser.trees.constraints import Constraints
from rl_core.runtime.errors import StrPath
from rl_core.runtime.files.model_file import ModelFile, find_model, open_model, save_model
from rl_core.runtime.settings import Share

# Beyond this, sums could overflow, and a beam cannot rank what is not a number.
_MAX_WEIGHT = 10_000
_Weight = Annotated[float, Meta(ge=-_MAX_WEIGHT, le=_MAX_WEIGHT)]


class _StoredRules(Struct):
    lookahead: Lookahead
    backs: Annotated[int, Meta(ge=0, le=MAX_BACKS)]
    reach: Reach
    waits: bool
    trust: Share
    back_bias: Annotated[float, Meta(ge=-1e9, le=1e9)]


class _Metadata(Struct):
    rules: _StoredRules
    features: tuple[str, ...]
    tags: Annotated[tuple[str, ...], Meta(min_length=1)]
    labels: tuple[str, ...]
    lifts: tuple[str, ...]
    root_label: str
    constraints: Constraints = Constraints()
    sentence_calibration: tuple[_Weight, _Weight] = (1, 0)


def half_precision(array: Floats) -> Floats:
    """Return a copy that is rounded as the features' weights are in a file."""
    return array.astype(np.float16).astype(np.float32)


def write_model(model: Model, path: StrPath) -> None:
    """Save a model. An existing file is replaced only by a complete one."""
    layout = model.layout
    arrays: dict[str, NDArray[np.generic]] = {
        "calibration": model.calibration[:SENTENCES],
        **model.encoder.to_arrays(),
    }
    for name, block in model.weights.blocks(layout).items():
        arrays[name] = block.astype(np.float16) if name.startswith("feature/") else block
    metadata = _Metadata(
        rules=msgspec.convert(layout.rules._asdict(), _StoredRules),
        features=layout.features,
        sentence_calibration=tuple(model.calibration[SENTENCES].tolist()),
        **asdict(layout.inventory),
    )
    values = {
        **asdict(model.description),
        **msgspec.to_builtins(metadata),
        "encoder": model.encoder.to_metadata(),
    }
    if model.segmenter:
        arrays |= segmenter_arrays(model.segmenter)
        values["segmenter"] = segmenter_metadata(model.segmenter)
    if model.morphology:
        arrays |= morphology_arrays(model.morphology)
        values["morphology"] = morphology_metadata(model.morphology)
    if model.second_reader:
        arrays |= second_reader_arrays(model.second_reader)
        values["second_reader"] = second_reader_metadata(model.second_reader)
    save_model(path, PACKAGE, model.machine, arrays, values)


def read_model(path: StrPath) -> Model:
    """Open a model file, or an included model by its name, and check all that a kernel will rely on."""
    with open_model(find_model(path, PACKAGE), PACKAGE, *get_args(Machine), migrate=migrate) as file:
        metadata = file.checked(_Metadata)
        for array in file.arrays.values():
            if array.dtype.kind == "f" and np.abs(array).max(initial=0) > _MAX_WEIGHT:
                raise ValueError(f"a weight is larger than {_MAX_WEIGHT:,}")
        layout = _read_layout(file.kind, metadata)
        weights = _read_weights(file, layout)
        word_calibration = file.array("calibration", np.float32, (2, 2))
        return Model(
            layout=layout,
            encoder=WordPartEncoder.from_file(file, width=weights.markers.shape[1]),
            weights=weights,
            calibration=np.vstack([word_calibration, metadata.sentence_calibration], dtype=np.float32),
            segmenter=read_segmenter(file) if "segmenter" in file.metadata else None,
            description=file.checked(Description),
            morphology=read_morphology(file) if "morphology" in file.metadata else None,
            second_reader=read_second_reader(file) if "second_reader" in file.metadata else None,
        )


def _read_layout(machine: str, metadata: _Metadata) -> Layout:
    rules = make_rules(machine, **msgspec.structs.asdict(metadata.rules))
    if rules.parsing and not metadata.labels:
        raise ValueError("it has no labels")
    features = set(metadata.features)
    unknown = features.difference(FEATURES)
    if unknown:
        raise ValueError(f"the feature {min(unknown)} is unknown; a newer {PACKAGE} may have it")
    if len(features) < len(metadata.features):
        raise ValueError("a feature is listed twice")
    inventory = Inventory(
        metadata.tags, metadata.labels, metadata.lifts, metadata.root_label, metadata.constraints
    )
    return Layout(rules, inventory, metadata.features)


def _read_weights(file: ModelFile, layout: Layout) -> Weights:
    markers = file.array("markers", np.float32, (N_MARKERS, None))
    width = markers.shape[1]
    hidden = file.array("output/actions", np.float32, (None, None)).shape[1]
    if width == 0 or hidden == 0:
        raise ValueError("a layer has no units")

    def join_rows(prefix: str, dtype: DTypeLike, sizes: dict[str, int], row_shape: tuple[int, ...]) -> Floats:
        blocks = [file.array(f"{prefix}/{name}", dtype, (size, *row_shape)) for name, size in sizes.items()]
        return np.concatenate(blocks, dtype=np.float32)

    slots = [file.array(f"feature/{name}", np.float16, (width, 2 * hidden)) for name in layout.word_features]
    return Weights(
        markers=markers,
        projection=np.concatenate(slots, axis=1, dtype=np.float32),
        symbols=join_rows("feature", np.float16, layout.symbol_sizes, (2 * hidden,)),
        output=join_rows("output", np.float32, layout.output_sizes, (hidden,)),
        bias=join_rows("bias", np.float32, layout.output_sizes, ()),
    )
