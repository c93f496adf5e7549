"""Pseudo-projective parsing (Nivre and Nilsson, 2005).

Before training, a word whose arc crosses another is lifted to its grandparent, and marked with the
relation of its real head. After parsing, a marked word is lowered onto the nearest word with that relation.
"""

from collections.abc import Sequence

import numpy as np

from backtrack_parser.arrays import Flags, Integers, Records
from backtrack_parser.kernel import kernel, subroutine
from backtrack_parser.trees.constraints import OBJECT, SUBJECT, ConstraintTables

UNKNOWN_HEAD = -1
# This bounds the search for a real head, which keeps lowering linear in the length of the sentence.
_FARTHEST = 100


def lift(heads: Sequence[int]) -> Integers:
    """Return the heads of a tree made projective, by lifting the shortest offending arc each time.

    A word whose head is `UNKNOWN_HEAD` is taken to be in the way of no arc.
    """
    lifted = np.array([0, *heads], np.int32)
    _lift(lifted, np.zeros(len(lifted), np.bool_))
    return lifted[1:]


@kernel
def _lift(heads: Integers, descends: Flags) -> None:
    while True:
        shortest = len(heads)
        chosen = 0
        for word in range(1, len(heads)):
            length = abs(heads[word] - word)
            if heads[word] > 0 and length < shortest and _is_non_projective(heads, word, descends):
                shortest = length
                chosen = word
        if not chosen:
            return
        heads[chosen] = heads[heads[chosen]]


@subroutine
def _is_non_projective(heads: Integers, word: int, descends: Flags) -> bool:
    """Say whether a word under this word's arc does not descend from its head.

    Args:
        descends: Room to mark the words that are already known to descend from it.
    """
    head = heads[word]
    low = min(word, head)
    high = max(word, head)
    for between in range(low + 1, high):
        descends[between] = False
    for between in range(low + 1, high):
        ancestor = heads[between]
        while ancestor > 0 and ancestor != head and not (low < ancestor < high and descends[ancestor]):
            ancestor = heads[ancestor]
        if not ancestor:
            return True
        descends[between] = True
    return False


@kernel
def lower(analysis: Records, bounds: Integers, lift_of_label: Integers, tables: ConstraintTables) -> None:
    """Lower each marked word, in place, onto the shallowest fitting descendant of its head.

    Of equally deep ones the nearest wins. The word's own subtree is left out, so a tree stays a tree.
    Afterwards, a word whose head must be a leaf is raised to the nearest ancestor that need not.

    Args:
        analysis: The ``tag``, ``head``, ``label`` and ``lift`` of each word of several sentences.
        bounds: Where each sentence starts, and the last one ends.
        lift_of_label: For each label, the mark of the words that may be lowered onto a word that has it.
    """
    for sentence in range(len(bounds) - 1):
        words = analysis[bounds[sentence] : bounds[sentence + 1]]
        for index in range(1, len(words) + 1):
            if words[index - 1].lift:
                words[index - 1].head = _real_head(words, index, lift_of_label, tables)
        for word in words:
            while word.head and tables.is_leaf[words[word.head - 1].tag] and words[word.head - 1].head:
                word.head = words[word.head - 1].head


@subroutine
def _real_head(words: Records, index: int, lift_of_label: Integers, tables: ConstraintTables) -> int:
    word = words[index - 1]
    best = word.head
    best_rank = np.inf
    for candidate in range(max(1, index - _FARTHEST), min(len(words), index + _FARTHEST) + 1):
        if lift_of_label[words[candidate - 1].label] != word.lift:
            continue
        ancestor = candidate
        depth = 0
        while ancestor and ancestor != word.head and ancestor != index and depth < _FARTHEST:
            ancestor = words[ancestor - 1].head
            depth += 1
        rank = depth * len(words) + abs(candidate - index)
        is_better = ancestor == word.head and depth and rank < best_rank
        if is_better and _may_take(words, candidate, tables.kinds[word.label], tables):
            best = candidate
            best_rank = rank
    return best


@subroutine
def _may_take(words: Records, head: int, kind: int, tables: ConstraintTables) -> bool:
    """Say whether a word may take another dependent whose label is of this kind."""
    if kind == SUBJECT or kind == OBJECT:  # noqa: SIM109
        for word in words:
            if word.head == head and tables.kinds[word.label] == kind:
                return False
    return not tables.is_leaf[words[head - 1].tag]
