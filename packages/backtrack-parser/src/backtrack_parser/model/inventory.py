"""The tags and labels that a model knows, and their numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from backtrack_parser.arrays import Integers, Records
from backtrack_parser.oracle import GOLD
from backtrack_parser.sentence import Sentence
from backtrack_parser.trees.constraints import Constraints, ConstraintTables, learn_constraints, relation
from backtrack_parser.trees.projective import UNKNOWN_HEAD, lift


@dataclass(frozen=True)
class Inventory:
    """Names that are numbered from 1, which leaves 0 for "none".

    Attributes:
        lifts: The relations of the words onto which a lifted word can be lowered.
    """

    tags: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    lifts: tuple[str, ...] = ()
    root_label: str = "root"
    constraints: Constraints = Constraints()  # noqa: RUF009

    @cached_property
    def tag_names(self) -> NDArray[np.object_]:
        """The tag of each number."""
        return np.array(["_", *self.tags], object)

    @cached_property
    def label_names(self) -> NDArray[np.object_]:
        """The label of each number. The one word that is left without a label is the root."""
        return np.array([self.root_label, *self.labels], object)

    @cached_property
    def lift_of_label(self) -> Integers:
        """For each label's number, the number of its relation among the ``lifts``."""
        numbers = _numbered(self.lifts)
        return np.array([numbers.get(relation(label), 0) for label in self.label_names], np.int32)

    @cached_property
    def constraint_tables(self) -> ConstraintTables:
        """The constraints, by the numbers of tags and labels."""
        return self.constraints.tables(self.tag_names.tolist(), self.label_names.tolist())

    def extended(self, sentences: Sequence[Sentence], trees: bool) -> "Inventory":
        """Append the tags that these sentences add and, with ``trees``, their labels and lifts."""
        tags = {tag for sentence in sentences for tag in sentence.upos or ()} - {"_"}
        if not trees:
            return replace(self, tags=_appended(self.tags, tags))
        labels = set()
        lifts = set()
        root_labels = Counter[str]()
        for sentence in sentences:
            for head, label, lift_name in _projective_arcs(sentence):
                if label == "_" or head == UNKNOWN_HEAD:
                    continue
                if head:
                    labels.add(label)
                else:
                    root_labels[label] += 1
                if lift_name is not None:
                    lifts.add(lift_name)
        return Inventory(
            tags=_appended(self.tags, tags),
            labels=_appended(self.labels, labels),
            lifts=_appended(self.lifts, lifts),
            root_label=max(sorted(root_labels), key=root_labels.__getitem__, default=self.root_label),
            constraints=learn_constraints(map(_arcs_with_tags, sentences)),
        )

    def encode_tags(self, sentences: Sequence[Sentence]) -> Integers:
        """Return the number of each word's tag, with 0 for one that is missing or unknown."""
        numbers = _numbered(self.tags)
        tags = (tag for sentence in sentences for tag in sentence.upos or [""] * len(sentence.words))
        return np.array([numbers.get(tag, 0) for tag in tags], np.int32)

    def encode(self, sentences: Sequence[Sentence], trees: bool) -> Records:
        """Return the oracle's `GOLD` rows for these sentences, with their trees made projective."""
        tags = self.encode_tags(sentences)
        gold = np.zeros(len(tags), GOLD)
        gold["tag"] = tags
        if trees:
            label_numbers = _numbered(self.labels)
            lift_numbers = _numbered(self.lifts)
            arcs = [arc for sentence in sentences for arc in _projective_arcs(sentence)]
            gold["head"] = [head for head, _, _ in arcs]
            gold["label"] = [label_numbers.get(label, 0) for _, label, _ in arcs]
            gold["lift"] = [0 if name is None else lift_numbers.get(name, 0) for _, _, name in arcs]
        return gold


def _projective_arcs(sentence: Sentence) -> list[tuple[int, str, str | None]]:
    """Return each word's head after lifting, its label and, if it was lifted, its real head's relation."""
    heads = [UNKNOWN_HEAD if head is None else head for head in sentence.given_heads]
    labels = sentence.deprels or ["_"] * len(heads)
    arcs = []
    for real_head, head, label in zip(heads, lift(heads).tolist(), labels, strict=True):
        is_marked = head != real_head and labels[real_head - 1] != "_"
        arcs.append((head, label, relation(labels[real_head - 1]) if is_marked else None))
    return arcs


def _arcs_with_tags(sentence: Sentence) -> list[tuple[str, int | None, str]]:
    blanks = ["_"] * len(sentence.words)
    return list(zip(sentence.upos or blanks, sentence.given_heads, sentence.deprels or blanks, strict=True))


def _numbered(names: Sequence[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, 1)}


def _appended(known: tuple[str, ...], found: set[str]) -> tuple[str, ...]:
    return known + tuple(sorted(found.difference(known)))
