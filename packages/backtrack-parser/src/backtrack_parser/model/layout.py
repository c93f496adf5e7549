"""The shape of a model: its rules, its features, and which rows of the weights each one has."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from backtrack_parser.arrays import Floats, Integers
from backtrack_parser.decoding.packing import Packed
from backtrack_parser.decoding.policy import Policy
from backtrack_parser.features import FEATURE_COLUMNS, FEATURES, choose_features, count_values
from backtrack_parser.model.inventory import Inventory
from backtrack_parser.sentence import Sentence
from backtrack_parser.settings import ResolvedSettings
from backtrack_parser.transitions import MOVE_NAMES, Rules, make_rules
from rl_core.runtime.errors import InputError

# Added to the score of BACK, or taken from it, this settles the choice.
DECISIVE_BIAS = 1e6
_MAX_TAGS = 500
_MAX_LABELS = 1_000


@dataclass(frozen=True)
class Layout:
    """Which rows of the weights belong to which feature and output."""

    rules: Rules
    inventory: Inventory
    features: tuple[str, ...]

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        """The moves, and then the tags if the machine tags."""
        return MOVE_NAMES + self.inventory.tags if self.rules.tagging else MOVE_NAMES

    @cached_property
    def word_features(self) -> list[str]:
        """The features whose value is a word."""
        return [name for name in self.features if FEATURES[name] == "word"]

    @cached_property
    def symbol_sizes(self) -> dict[str, int]:
        """The other features, each with its number of values."""
        n_tags = len(self.inventory.tags)
        n_labels = len(self.inventory.labels)
        return {
            name: count_values(name, n_tags, n_labels) for name in self.features if FEATURES[name] != "word"
        }

    @cached_property
    def output_sizes(self) -> dict[str, int]:
        """The groups of outputs. The first of the ``lifts`` says whether the word is lifted at all."""
        return {
            "actions": len(self.action_names),
            "left": len(self.inventory.labels),
            "right": len(self.inventory.labels),
            "lifts": 1 + len(self.inventory.lifts),
        }

    @cached_property
    def _columns(self) -> Integers:
        names = [*self.word_features, *self.symbol_sizes]
        return np.array([FEATURE_COLUMNS[name] for name in names], np.int32)

    @cached_property
    def _offsets(self) -> Integers:
        slots = range(len(self.word_features))
        first_rows = list(accumulate(self.symbol_sizes.values(), initial=0))[:-1]
        return np.array([*slots, *first_rows], np.int32)

    def policy(self, words: Packed, symbols: Packed, output: Floats, bias: Floats) -> Policy:
        """Return these weights as the decoder takes them."""
        return Policy(
            words=words,
            symbols=symbols,
            columns=self._columns,
            offsets=self._offsets,
            slots=len(self.word_features),
            output=output,
            bias=bias,
            n_actions=len(self.action_names),
            n_labels=len(self.inventory.labels),
            constraints=self.inventory.constraint_tables,
        )


def lay_out(settings: ResolvedSettings, sentences: Sequence[Sentence], base: Layout | None = None) -> Layout:
    """Return the layout for these settings and sentences, extending ``base`` if there is one."""
    rules = make_rules(
        settings.machine,
        lookahead=settings.lookahead,
        backs=settings.backs if settings.regime == "rlb" else 0,
        reach=settings.reach,
        waits=settings.back_to == "first-doubt",
        trust=settings.trust,
        back_bias=DECISIVE_BIAS if settings.always_back else 0,
    )
    known = base.inventory if base else Inventory()
    inventory = known.extended(sentences, rules.parsing)
    if len(inventory.tags) > _MAX_TAGS or len(inventory.labels) > _MAX_LABELS:
        found = f"{len(inventory.tags):,} tags and {len(inventory.labels):,} labels"
        raise InputError(f"the treebank has {found}; the limits are {_MAX_TAGS:,} and {_MAX_LABELS:,}")
    if not inventory.tags:
        raise InputError("no training word has a UPOS")
    if rules.parsing and not inventory.labels:
        raise InputError("no training word has both a head and a label, so there are no arcs to learn")
    features = base.features if base else tuple(choose_features(rules, settings.drafts))
    return Layout(rules, inventory, features)
