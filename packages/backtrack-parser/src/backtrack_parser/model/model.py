"""A trained model as plain arrays, and its file.

The file holds what decoding needs under its own names. ``settings`` and ``trained_on`` only describe the
model, so that settings can come and go without old files ceasing to open.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.decoding.policy import Floats, Integers, Policy
from backtrack_parser.features import FEATURES, choose_features, count_values
from backtrack_parser.oracle import GOLD
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import RULE_LIMITS, Machine
from backtrack_parser.text.segmenter import Segmenter
from backtrack_parser.transitions import FIRST_TAG, N_MARKERS, Rules
from backtrack_parser.trees.projective import lift
from rl_core.runtime.errors import InputError, StrPath
from rl_core.runtime.model_file import ModelFile, find_model, open_model, save_model
from rl_core.runtime.settings import check_number

PACKAGE = "backtrack-parser"
# Added to the score of BACK, this settles the choice.
ALWAYS = 1e6
_MAX_TAGS, _MAX_LABELS, _MAX_WEIGHT = 500, 1_000, 10_000


def relation(label: str) -> str:
    """Return a label without its subtype."""
    return label.partition(":")[0]


def numbered(names: Sequence[str]) -> dict[str, int]:
    """Number names from 1, which leaves 0 for "none"."""
    return {name: number for number, name in enumerate(names, 1)}


def make_rules(
    machine: str,
    lookahead: int,
    backs: int,
    reach: int,
    waits: bool = False,
    trust: float = 1,
    back_bias: float = 0,
) -> Rules:
    """Return rules whose fields have exactly the types that the kernels are compiled for."""
    distances = int(lookahead), int(backs), int(reach)
    return Rules(
        machine != "parser", machine != "tagger", *distances, bool(waits), float(trust), float(back_bias)
    )


@dataclass(frozen=True)
class Inventory:
    """The tags and labels that a model knows; ``lifts`` are the relations that words can be lowered onto."""

    tags: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    lifts: tuple[str, ...] = ()
    root_label: str = "root"

    def extended(self, sentences: Sequence[Sentence], trees: bool) -> "Inventory":
        """Append what these sentences add."""
        tags = {tag for sentence in sentences for tag in sentence.upos or ()}
        labels, lifts, roots = set[str](), set[str](), []
        for sentence in sentences if trees else ():
            heads, deprels = sentence.heads or [], sentence.deprels or []
            labels.update(label for head, label in zip(heads, deprels, strict=True) if head)
            lifts.update(
                relation(deprels[old - 1]) for old, new in zip(heads, lift(heads), strict=True) if old != new
            )
            roots.append(deprels[heads.index(0)])
        known = (self.tags, self.labels, self.lifts)
        merged = [
            (*old, *sorted(new - set(old))) for old, new in zip(known, (tags, labels, lifts), strict=True)
        ]
        return Inventory(
            merged[0], merged[1], merged[2], max(sorted(set(roots)), key=roots.count, default=self.root_label)
        )

    def encode(self, sentences: Sequence[Sentence], trees: bool) -> NDArray[Any]:
        """Return the oracle's rows for these sentences, with their trees made projective."""
        tags, labels, lifts = numbered(self.tags), numbered(self.labels), numbered(self.lifts)
        gold = np.zeros(sum(len(sentence.words) for sentence in sentences), GOLD)
        gold["tag"] = [tags.get(tag, 0) for s in sentences for tag in s.upos or [""] * len(s.words)]
        if trees:
            rows = []
            for sentence in sentences:
                heads, deprels = sentence.heads or [], sentence.deprels or []
                for old, new, label in zip(heads, lift(heads).tolist(), deprels, strict=True):
                    mark = 0 if old == new else lifts.get(relation(deprels[old - 1]), 0)
                    rows.append((new, labels.get(label, 0), mark))
            gold["head"], gold["label"], gold["lift"] = np.array(rows).T
        return gold


@dataclass(frozen=True)
class Layout:
    """Which rows of the weights belong to which feature and output."""

    rules: Rules
    inventory: Inventory
    features: tuple[str, ...]

    @cached_property
    def word_features(self) -> list[str]:
        return [name for name in self.features if FEATURES[name] == "word"]

    @cached_property
    def symbol_sizes(self) -> dict[str, int]:
        counts = len(self.inventory.tags), len(self.inventory.labels)
        return {name: count_values(name, *counts) for name in self.features if FEATURES[name] != "word"}

    @cached_property
    def output_sizes(self) -> dict[str, int]:
        tags, labels, lifts = self.inventory.tags, self.inventory.labels, self.inventory.lifts
        actions = FIRST_TAG + len(tags) * self.rules.tagging
        return {"actions": actions, "left": len(labels), "right": len(labels), "lifts": 1 + len(lifts)}

    @cached_property
    def _addresses(self) -> tuple[Integers, Integers]:
        columns = [list(FEATURES).index(name) for name in (*self.word_features, *self.symbol_sizes)]
        offsets = [*range(len(self.word_features)), *np.cumsum([0, *self.symbol_sizes.values()])[:-1]]
        return np.array(columns, np.int32), np.array(offsets, np.int32)

    def policy(self, words: Floats, symbols: Floats, output: Floats, bias: Floats) -> Policy:
        sizes, slots = self.output_sizes, len(self.word_features)
        return Policy(words, symbols, *self._addresses, slots, output, bias, sizes["actions"], sizes["left"])


def lay_out(settings: Any, sentences: Sequence[Sentence], base: Layout | None = None) -> Layout:
    """Return the layout for resolved settings and these sentences, extending ``base`` if there is one."""
    backs = settings.backs if settings.regime == "rlb" else 0
    rules = make_rules(
        settings.machine,
        settings.lookahead,
        backs,
        settings.reach,
        settings.back_to == "first-doubt",
        settings.trust,
        ALWAYS * settings.always_back,
    )
    inventory = (base.inventory if base else Inventory()).extended(sentences, rules.parsing)
    if len(inventory.tags) > _MAX_TAGS or len(inventory.labels) > _MAX_LABELS:
        found = f"{len(inventory.tags):,} tags and {len(inventory.labels):,} labels"
        raise InputError(f"the treebank has {found}; the limits are {_MAX_TAGS:,} and {_MAX_LABELS:,}")
    if rules.parsing and not inventory.labels:
        raise InputError("no training sentence has more than one word, so there are no arcs to learn")
    return Layout(
        rules,
        inventory,
        base.features if base else tuple(choose_features(rules, settings.drafts)),
    )


@dataclass(frozen=True)
class Model:
    """The weights. With D the width of a word and H the hidden units, each with a gate and an input:

    Attributes:
        keys: The word parts that have an embedding, ``[parts]``.
        embeddings: ``[parts, D]``.
        markers: The vectors of no word, an unseen word and the end of the sentence, ``[3, D]``.
        projection: From a word's vector to its row for each word feature, ``[D, slots * 2H]``.
        symbols: ``[values, 2H]``.
        output: ``[outputs, H]``, with its ``bias``.
        calibration: Slope and intercept, on logits, from certainty to confidence: tags, then arcs.
        segmenter: What turns text into words. Models of format 1 have none.
    """

    layout: Layout
    keys: NDArray[np.int64]
    embeddings: Floats
    markers: Floats
    projection: Floats
    symbols: Floats
    output: Floats
    bias: Floats
    calibration: Floats = field(default_factory=lambda: np.array([[1, 0], [1, 0]], np.float32))
    description: dict[str, Any] = field(default_factory=dict)
    segmenter: Segmenter | None = None

    @property
    def machine(self) -> str:
        return "tag" * self.layout.rules.tagging + ("parser" if self.layout.rules.parsing else "ger")

    def blocks(self) -> dict[str, Floats]:
        """Return views of the dense weights, one for each feature and each group of outputs."""
        layout, blocks = self.layout, {"markers": self.markers}
        slots = np.split(self.projection, len(layout.word_features), axis=1)
        blocks |= {f"feature/{name}": part for name, part in zip(layout.word_features, slots, strict=True)}
        for prefix, array, sizes in (
            ("feature", self.symbols, layout.symbol_sizes),
            ("output", self.output, layout.output_sizes),
            ("bias", self.bias, layout.output_sizes),
        ):
            parts = np.split(array, np.cumsum(list(sizes.values()))[:-1])
            blocks |= {f"{prefix}/{name}": part for name, part in zip(sizes, parts, strict=True)}
        return blocks


def rounded(model: Model) -> Model:
    """Return a copy of a model with the precision that its file has."""
    halved = {
        name: getattr(model, name).astype(np.float16).astype(np.float32)
        for name in ("embeddings", "projection", "symbols")
    }
    return replace(deepcopy(model), **halved)


def write_model(model: Model, path: StrPath) -> None:
    layout, rules = model.layout, model.layout.rules
    arrays: dict[str, Any] = {
        "keys": model.keys,
        "embeddings": model.embeddings.astype(np.float16),
        **model.blocks(),
    }
    arrays |= {
        name: array.astype(np.float16) for name, array in arrays.items() if name.startswith("feature/")
    }
    metadata = {
        **model.description,
        "rules": {name: getattr(rules, name) for name in (*RULE_LIMITS, "waits", "trust", "back_bias")},
        "features": layout.features,
        **vars(layout.inventory),
    }
    if model.segmenter:
        arrays["segmenter"], metadata["segmenter"] = (
            model.segmenter.weights.astype(np.float16),
            model.segmenter.to_metadata(),
        )
    save_model(path, PACKAGE, model.machine, {**arrays, "calibration": model.calibration}, metadata)


def read_model(path: StrPath) -> Model:
    with open_model(find_model(path, PACKAGE), PACKAGE, *get_args(Machine)) as file:
        layout = _read_layout(file)
        keys = file.array("keys", np.int64, (None,))
        embeddings = file.array("embeddings", np.float16, (len(keys), None)).astype(np.float32)
        width, hidden = embeddings.shape[1], file.array("output/actions", np.float32, (None, None)).shape[1]
        check_number("the width of a layer", min(width, hidden), 1)

        def joined(prefix: str, sizes: dict[str, int], *shape: int, axis: int = 0) -> Floats:
            stored = np.float16 if prefix == "feature" else np.float32
            parts = [file.array(f"{prefix}/{name}", stored, (n, *shape)) for name, n in sizes.items()]
            return np.concatenate(parts, axis, dtype=np.float32)

        # Beyond this, sums could overflow, and a beam cannot rank what is not a number.
        weights = (array for array in file.arrays.values() if array.dtype.kind == "f")
        if any(np.abs(array).max(initial=0) > _MAX_WEIGHT for array in weights):
            raise ValueError(f"a weight is larger than {_MAX_WEIGHT:,}")
        return Model(
            layout,
            keys,
            embeddings,
            file.array("markers", np.float32, (N_MARKERS, width)),
            joined("feature", dict.fromkeys(layout.word_features, int(width)), 2 * hidden, axis=1),
            joined("feature", layout.symbol_sizes, 2 * hidden),
            joined("output", layout.output_sizes, hidden),
            joined("bias", layout.output_sizes),
            file.array("calibration", np.float32, (2, 2)),
            {name: dict(file.metadata[name]) for name in ("settings", "trained_on", "dev_scores")},
            Segmenter.from_file(file) if "segmenter" in file.metadata else None,
        )


def _read_layout(file: ModelFile) -> Layout:
    metadata = file.metadata
    for name, (low, high) in RULE_LIMITS.items():
        check_number(name, metadata["rules"][name], low, high, whole=True)
    check_number("trust", metadata["rules"]["trust"], 0, 1)
    check_number("back_bias", metadata["rules"]["back_bias"], -1e9, 1e9)
    rules = make_rules(file.kind, **metadata["rules"])
    tags, labels, lifts, features = (
        tuple(metadata[name]) for name in ("tags", "labels", "lifts", "features")
    )
    if not all(isinstance(name, str) for name in (*tags, *labels, *lifts, metadata["root_label"])):
        raise ValueError("a tag or label is not text")
    if not tags or (rules.parsing and not labels):
        raise ValueError("it has no tags or no labels")
    if unknown := set(features) - set(FEATURES):
        raise ValueError(f"the feature {min(unknown)} is unknown; a newer {PACKAGE} may have it")
    if len(set(features)) < len(features):
        raise ValueError("a feature is listed twice")
    return Layout(rules, Inventory(tags, labels, lifts, metadata["root_label"]), features)
