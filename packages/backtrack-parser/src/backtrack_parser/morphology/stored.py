"""A morphology's part of a model file. The page docs/backtrack-parser-python.md lists its arrays."""

import json
from dataclasses import asdict

import msgspec
import numpy as np
from numpy.typing import NDArray

from backtrack_parser.morphology.lexicon import ENTRY, TARGETS, Decision, Inventory, Lexicon
from backtrack_parser.morphology.model import N_WEIGHTS, Morphology
from backtrack_parser.morphology.words import N_CAPITALS
from rl_core.runtime.files.model_file import ModelFile


class _Metadata(msgspec.Struct):
    classifiers: list[Decision]
    trees: bool


def _ranges(inventory: Inventory) -> dict[str, tuple[int, int]]:
    """Return, for each field of an entry, its least value and the one after its greatest."""
    return {
        "form": (0, len(inventory.forms)),
        "capitals": (0, N_CAPITALS),
        "tag": (0, len(inventory.tags)),
        **{target: (-1, inventory.size(target)) for target in TARGETS},
        "count": (1, 2**31),
    }


def morphology_arrays(morphology: Morphology) -> dict[str, NDArray[np.generic]]:
    """Return the arrays that a model file keeps of a morphology, by their names there."""
    lexicon = morphology.lexicon
    text = json.dumps(asdict(lexicon.inventory), ensure_ascii=False, separators=(",", ":"))
    arrays: dict[str, NDArray[np.generic]] = {
        "morphology/inventory": np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    }
    for name, (_, end) in _ranges(lexicon.inventory).items():
        arrays[f"morphology/entries/{name}"] = lexicon.entries[name].astype(np.min_scalar_type(-end))
    for decision, classifier in morphology.classifiers.items():
        arrays[f"morphology/weights/{decision}"] = classifier.weights
    return arrays


def morphology_metadata(morphology: Morphology) -> dict[str, object]:
    """Return the JSON values that a model file keeps under ``morphology``."""
    return msgspec.to_builtins(_Metadata(list(morphology.classifiers), morphology.trees))


def read_morphology(file: ModelFile) -> Morphology:
    """Return the morphology of a model file that has one, after checking all that a kernel will rely on."""
    metadata = msgspec.convert(file.metadata["morphology"], _Metadata)
    text = file.array("morphology/inventory", np.uint8, (None,)).tobytes()
    inventory = msgspec.convert(json.loads(text), Inventory)
    if not (inventory.forms and inventory.tags and inventory.feats and inventory.xpos and inventory.edits):
        raise ValueError("a list of the morphology's values is empty")
    if len({name in metadata.classifiers for name in ("edit", "casing", "borrow")}) > 1:
        raise ValueError("it has only some of the classifiers that make a lemma")

    entries = np.zeros(len(file.arrays["morphology/entries/form"]), ENTRY)
    for name, within in _ranges(inventory).items():
        dtype = np.min_scalar_type(-within[1])
        entries[name] = file.array(f"morphology/entries/{name}", dtype, entries.shape, within)
    weights = {
        name: file.array(f"morphology/weights/{name}", np.int8, (N_WEIGHTS[name],))
        for name in metadata.classifiers
    }
    return Morphology(Lexicon(entries, inventory), weights, metadata.trees)
