"""A trained model, as plain arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from backtrack_parser.arrays import Floats
from backtrack_parser.decoding.packing import Packed, pack
from backtrack_parser.encoders import StoredEncoder
from backtrack_parser.model.analyses import uncalibrated
from backtrack_parser.model.layout import Layout
from backtrack_parser.model.second_reader import SecondReader
from backtrack_parser.morphology import Morphology
from backtrack_parser.settings import Machine
from backtrack_parser.text.segmenter import Segmenter


class Weights(NamedTuple):
    """The network's weights. D is the width of a word's vector, and H the number of hidden units.

    Attributes:
        markers: The vectors of no word, an unseen word and the end of the sentence, ``[3, D]``.
        projection: From a word's vector to its row for each word feature, ``[D, slots * 2H]``.
            A row has a gate and an input for each hidden unit.
        symbols: The row of each value of the other features, ``[values, 2H]``.
        output: ``[outputs, H]``, with its ``bias``.
    """

    markers: Floats
    projection: Floats
    symbols: Floats
    output: Floats
    bias: Floats

    def blocks(self, layout: Layout) -> dict[str, Floats]:
        """Return a view for each feature and each group of outputs, under its name in a model file."""
        slots = np.split(self.projection, len(layout.word_features), axis=1)
        return {
            "markers": self.markers,
            **{f"feature/{name}": slot for name, slot in zip(layout.word_features, slots, strict=True)},
            **_split_rows("feature", self.symbols, layout.symbol_sizes),
            **_split_rows("output", self.output, layout.output_sizes),
            **_split_rows("bias", self.bias, layout.output_sizes),
        }


def _split_rows(prefix: str, array: Floats, sizes: dict[str, int]) -> dict[str, Floats]:
    blocks = {}
    first = 0
    for name, size in sizes.items():
        blocks[f"{prefix}/{name}"] = array[first : first + size]
        first += size
    return blocks


@dataclass(frozen=True)
class Description:
    """How a model was made, in JSON values for people to read.

    Parsing depends on none of it, so settings can come and go without old files ceasing to open.
    """

    settings: dict[str, Any] = field(default_factory=dict)
    trained_on: dict[str, Any] = field(default_factory=dict)
    dev_scores: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    """All that is needed to parse.

    Attributes:
        encoder: Turns words into the vectors that the ``weights`` take.
        calibration: Turns the probabilities of tags, of arcs and of sentences into confidences.
        segmenter: Turns text into words. Without one, the model must be given words.
        morphology: Predicts LEMMA, XPOS and FEATS, if the treebank had any.
        second_reader: Reads again, through a pretrained encoder, the sentences that a budget pays for.
    """

    layout: Layout
    encoder: StoredEncoder
    weights: Weights
    calibration: Floats = field(default_factory=uncalibrated)
    segmenter: Segmenter | None = None
    description: Description = field(default_factory=Description)
    morphology: Morphology | None = None
    second_reader: SecondReader | None = None

    @cached_property
    def packed_symbols(self) -> Packed:
        """The rows of the features that are not words, as the decoder takes them."""
        return pack(self.weights.symbols)

    @property
    def machine(self) -> Machine:
        """What the model predicts."""
        if not self.layout.rules.parsing:
            return "tagger"
        return "tagparser" if self.layout.rules.tagging else "parser"
