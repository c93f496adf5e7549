"""What no analysis may do, unless the treebank does it as a rule."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from backtrack_parser.arrays import Flags, Integers

# The kinds of label. A head has one dependent at most of the kind SUBJECT, and one of the kind OBJECT.
FREE, SUBJECT, OBJECT, PUNCTUATION = range(4)
PUNCTUATION_TAG = "PUNCT"
# A treebank that breaks a constraint more often than this does so as a rule, and not by mistake.
_TOLERANCE = 0.02


def relation(label: str) -> str:
    """Return a label without its subtype."""
    return label.partition(":")[0]


def kind_of(label: str) -> int:
    """Return the kind of a label of Universal Dependencies. An outer subject may stand beside another."""
    if relation(label) in ("nsubj", "csubj") and not label.endswith(":outer"):
        return SUBJECT
    return {"obj": OBJECT, "punct": PUNCTUATION}.get(relation(label), FREE)


class ConstraintTables(NamedTuple):
    """Constraints as a decoder reads them, by the numbers of tags and labels.

    Attributes:
        is_leaf: Whether a word with this tag can have no dependent.
        is_punctuation: Whether a word with this tag takes a label of the kind PUNCTUATION, as no other does.
        kinds: Each label's kind, or FREE if the constraint on its kind does not hold.
    """

    is_leaf: Flags
    is_punctuation: Flags
    kinds: Integers


@dataclass(frozen=True)
class Constraints:
    """Which of these hold for a model.

    Attributes:
        one_subject: No word has two subjects.
        one_object: No word has two objects.
        childless_punctuation: A word tagged PUNCT has no dependent, unless the sentence has no other words.
        punctuation_label: The label ``punct`` goes to the words tagged PUNCT, and only to them.
    """

    one_subject: bool = False
    one_object: bool = False
    childless_punctuation: bool = False
    punctuation_label: bool = False

    def tables(self, tags: Sequence[str], labels: Sequence[str]) -> ConstraintTables:
        """Return the tables for tags and labels that are numbered in this order."""
        holds = {SUBJECT: self.one_subject, OBJECT: self.one_object, PUNCTUATION: self.punctuation_label}
        is_punctuation = np.array([tag == PUNCTUATION_TAG for tag in tags])
        return ConstraintTables(
            is_leaf=is_punctuation & self.childless_punctuation,
            is_punctuation=is_punctuation & self.punctuation_label,
            kinds=np.array([kind if holds.get(kind) else FREE for kind in map(kind_of, labels)], np.int32),
        )


def learn_constraints(sentences: Iterable[Sequence[tuple[str, int | None, str]]]) -> Constraints:
    """Return the constraints that a treebank keeps, from each word's tag, head and label."""
    cases = Counter[str]()
    breaches = Counter[str]()
    for words in sentences:
        arguments = Counter((head, kind_of(label)) for _, head, label in words if head)
        for (_, kind), count in arguments.items():
            if kind in (SUBJECT, OBJECT):
                name = "one_subject" if kind == SUBJECT else "one_object"
                cases[name] += 1
                breaches[name] += count > 1
        heads = {head for _, head, _ in words}
        for number, (tag, head, label) in enumerate(words, 1):
            has_tag = tag == PUNCTUATION_TAG
            has_label = kind_of(label) == PUNCTUATION
            if has_tag:
                cases["childless_punctuation"] += 1
                breaches["childless_punctuation"] += number in heads
            if head and "_" not in (tag, label) and (has_tag or has_label):
                cases["punctuation_label"] += 1
                breaches["punctuation_label"] += has_tag != has_label
    return Constraints(
        **{
            field.name: breaches[field.name] <= _TOLERANCE * cases[field.name]
            for field in fields(Constraints)
        }
    )
