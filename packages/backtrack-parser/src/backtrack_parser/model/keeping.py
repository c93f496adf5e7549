"""Keeping the annotations that a sentence was given with, so that only its blanks are filled."""

import numpy as np

from backtrack_parser.model.inventory import Inventory
from backtrack_parser.sentence import Sentence
from backtrack_parser.trees.constraints import OBJECT, PUNCTUATION_TAG, SUBJECT, kind_of
from backtrack_parser.trees.spanning import best_tree

# Universal Dependencies' label for a relation that cannot be named.
_UNSPECIFIED = "dep"


def given_heads(sentence: Sentence, root_label: str) -> list[int | None]:
    """Return the heads that are known. A word that has the root's label is the root."""
    heads = sentence.given_heads
    labels = sentence.deprels or ()
    if root_label in labels and 0 not in heads and heads[labels.index(root_label)] is None:
        heads[labels.index(root_label)] = 0
    return heads


def restore_given(parsed: Sentence, given: Sentence, inventory: Inventory) -> None:
    """Put the given tags, heads and labels into an analysis, which stays one tree.

    A decoder keeps most of them itself, but not a tag or a label that the model lacks, nor arcs that cross.
    """
    if given.upos and parsed.upos:
        parsed.upos = _given_or(given.upos, parsed.upos)
    if not (parsed.heads and parsed.deprels and parsed.arc_confidence):
        return
    known = given_heads(given, inventory.root_label)
    labels = given.deprels or ["_"] * len(known)
    is_dependent = [
        head is None and label not in ("_", inventory.root_label)
        for head, label in zip(known, labels, strict=True)
    ]
    lost_an_arc = any(head not in (None, ours) for head, ours in zip(known, parsed.heads, strict=True))
    if lost_an_arc or is_dependent[parsed.heads.index(0)]:
        heads = _nearest_tree(parsed.heads, known, is_dependent, parsed.upos or [])
        for index, (head, ours) in enumerate(zip(heads, parsed.heads, strict=True)):
            if head != ours and known[index] is None:
                parsed.arc_confidence[index] = 0.0
                parsed.confidence = 0.0
            if (head == 0) != (ours == 0):
                parsed.deprels[index] = _UNSPECIFIED if head else inventory.root_label
        parsed.heads = heads
    parsed.deprels = _given_or(labels, parsed.deprels)
    _drop_repeated_arguments(parsed.heads, parsed.deprels, labels, inventory)


def _given_or(given: list[str], predicted: list[str]) -> list[str]:
    return [ours if value == "_" else value for value, ours in zip(given, predicted, strict=True)]


def _nearest_tree(
    predicted: list[int], known: list[int | None], is_dependent: list[bool], tags: list[str]
) -> list[int]:
    """Return the tree that has all the known arcs, as many predicted ones as can be, and else short ones.

    Args:
        is_dependent: The words whose given label says that they are not the root.
    """
    n_words = len(predicted)
    words = np.arange(n_words)
    scores = -np.abs(np.arange(n_words + 1) - words[:, None] - 1) / n_words**2
    scores[:, [number for number, tag in enumerate(tags, 1) if tag == PUNCTUATION_TAG]] -= 1
    scores[words, predicted] += 1
    scores[is_dependent, 0] -= 3 * n_words
    for index, head in enumerate(known):
        if head is not None:
            scores[index, head] += 6 * n_words
    return best_tree(scores)


def _drop_repeated_arguments(
    heads: list[int], labels: list[str], given: list[str], inventory: Inventory
) -> None:
    """Take the label from any predicted subject or object whose head already has one."""
    is_single = {SUBJECT: inventory.constraints.one_subject, OBJECT: inventory.constraints.one_object}
    taken = {(head, kind_of(label)) for head, label in zip(heads, given, strict=True)}
    for index, (head, label) in enumerate(zip(heads, labels, strict=True)):
        kind = kind_of(label)
        if given[index] == "_" and is_single.get(kind):
            if (head, kind) in taken:
                labels[index] = _UNSPECIFIED
            taken.add((head, kind))
